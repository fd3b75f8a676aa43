"""Random noise, logarithms and exponentials in single precision, which compile to vector instructions."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import as_core

f32, i32 = np.float32, np.int32
_LN2 = 0.6931471805599453
_ROOT_HALF_BITS = 0x3F3504F3  # √½ as a float32
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127


class Noise(NamedTuple):
    """Generators that give 32 random bits to every slot at once, and room for what is made of them."""

    lanes: NDArray[np.uint64]
    """A column for each SFC64 generator: its three words of state, its counter and its last output."""
    bits: NDArray[np.int32]
    """That last row, seen as halves."""
    values: NDArray[np.float32]
    flips: NDArray[np.uint32]

    @classmethod
    def seeded(cls, generator: np.random.Generator, n: int) -> Noise:
        lanes = generator.integers(0, 2**64, (5, (n + 1) // 2), np.uint64)
        return cls(lanes, lanes[4].view(np.int32), np.empty(n, np.float32), np.empty(n, np.uint32))


@as_core.kernel(from_python=False, forceinline=True, fastmath={"contract"})
def log_ratio(z: Any) -> Any:
    """ln((1 + z)/(1 − z)), by a series that is good to 1e-7 for |z| up to 0.18."""
    square = z * z
    return z * (f32(2) + square * (f32(2 / 3) + square * (f32(2 / 5) + square * f32(2 / 7))))


@as_core.kernel(from_python=False, forceinline=True, fastmath={"contract"})
def log32(x: Any) -> Any:
    """The log of a positive x, which is split into 2ᵉ·m with m between √½ and √2."""
    bits = i32(f32(x).view(np.int32))
    exponent = i32(i32(bits - i32(_ROOT_HALF_BITS)) >> i32(_MANTISSA_BITS))
    m = i32(bits - i32(exponent << i32(_MANTISSA_BITS))).view(np.float32)
    return f32(exponent) * f32(_LN2) + log_ratio((m - f32(1)) / (m + f32(1)))


@as_core.kernel(from_python=False, forceinline=True, fastmath={"contract"})
def decay32(x: Any) -> Any:
    """exp(−x) for x ≥ 0, as 2⁻ᵏ·exp(r) with a small r. It stays at exp(−60) beyond 60."""
    x = x if x < f32(60) else f32(60)
    k = i32(x * f32(1 / _LN2) + f32(0.5))
    r = f32(k) * f32(_LN2) - x
    tail = f32(1 / 6) + r * (f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720)))
    power = i32(i32(i32(_EXPONENT_BIAS) - k) << i32(_MANTISSA_BITS)).view(np.float32)
    return (f32(1) + r * (f32(1) + r * (f32(0.5) + r * tail))) * power


@as_core.kernel(allocates=False, as_argument=False, fastmath={"contract"})
def shape_noise(bits: Any, logistic: int, base: Any, weight: Any, values: Any) -> None:
    """``weight·base`` plus noise: standard logistic for the first ``logistic`` values, and then Gumbel."""
    for i in range(np.uint64(logistic)):
        u = f32(i32(bits[i] | i32(1)))
        noise = log32((f32(2.0**32) - abs(u)) / abs(u))
        values[i] = (noise if u > 0 else -noise) + weight * base[i]
    for i in range(np.uint64(logistic), np.uint64(len(values))):
        u = f32(i32(bits[i] | i32(1)))
        tail = abs(u) * f32(2.0**-32)  # a uniform number's distance from 0 or from 1, which keeps its digits
        small = u > 0 and tail < f32(0.25)
        exponential = log_ratio(tail / (f32(2) - tail)) if small else -log32(f32(1) - tail if u > 0 else tail)
        values[i] = weight * base[i] - log32(exponential)


@as_core.kernel(allocates=False, from_python=False)
def draw_bits(noise: Noise) -> None:
    a, b, c, counters, words = noise.lanes[0], noise.lanes[1], noise.lanes[2], noise.lanes[3], noise.lanes[4]
    for i in range(len(words)):
        x, y, z = a[i], b[i], c[i]
        word = x + y + counters[i]
        a[i] = y ^ (y >> np.uint64(11))
        b[i] = z + (z << np.uint64(3))
        c[i] = ((z << np.uint64(24)) | (z >> np.uint64(40))) + word
        counters[i] += np.uint64(1)
        words[i] = word
