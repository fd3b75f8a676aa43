"""A counter-based random stream that is the same in plain and in compiled code."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload_method

from .._basics.arrays import Floats, Words
from .kernel import kernel

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Stream(NamedTuple):
    """The ``rng`` of a plugin: SplitMix64, whose state is a counter."""

    state: Words

    def random(self, size: int | None = None) -> Any:
        """A uniform number in [0, 1), or an array of ``size`` of them."""
        return next_uniform(self.state) if size is None else _uniforms(self.state, size)

    def normal(self, loc: float = 0.0, scale: float = 1.0, size: int | None = None) -> Any:
        """A normal number with mean ``loc`` and standard deviation ``scale``, or an array of ``size``."""
        return loc + scale * (_next_normal(self.state) if size is None else _normals(self.state, size))

    def integers(self, n: int) -> int:
        """A uniform integer from 0 to ``n - 1``."""
        return int(next_uniform(self.state) * n)


@kernel(forceinline=True)
def mix(z: Any) -> Any:
    """Scramble 64 bits."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel(forceinline=True)
def uniform_at(counter: Any) -> float:
    return np.int64(mix(counter) >> np.uint64(11)) * 2.0**-53  # type: ignore[return-value]


@kernel
def next_uniform(state: Words) -> float:
    state[0] += GOLDEN
    return uniform_at(state[0])


@kernel
def _next_normal(state: Words) -> float:
    """The Box-Muller transform."""
    radius = math.sqrt(-2 * math.log1p(-next_uniform(state)))
    return radius * math.cos(2 * math.pi * next_uniform(state))


@kernel
def _uniforms(state: Words, size: int) -> Floats:
    return np.array([next_uniform(state) for _ in range(size)])


@kernel
def _normals(state: Words, size: int) -> Floats:
    return np.array([_next_normal(state) for _ in range(size)])


@kernel
def stream_key(seed: int, index: int) -> Any:
    return mix(mix(np.uint64(seed) + GOLDEN) + GOLDEN * np.uint64(index))


@kernel
def stream(seed: int, index: int) -> Stream:
    """The stream of probe ``index`` under ``seed``. Kernels may call this too."""
    state = np.empty(1, np.uint64)
    state[0] = stream_key(seed, index)
    return Stream(state)


def generator(seed: int, index: int) -> np.random.Generator:
    """As :func:`stream`, for code that draws whole arrays with NumPy."""
    return np.random.default_rng([seed, index])


def _is_absent(size: Any) -> bool:
    """Numba has three ways to say that an argument is None."""
    return size is None or isinstance(size, types.NoneType | types.Omitted)


@overload_method(types.BaseNamedTuple, "random")
def _random(rng: Any, size: Any = None) -> Any:
    def one(rng: Any, size: Any = None) -> float:
        return next_uniform(rng.state)

    def many(rng: Any, size: Any = None) -> Floats:
        return _uniforms(rng.state, size)

    return (one if _is_absent(size) else many) if rng.instance_class is Stream else None


@overload_method(types.BaseNamedTuple, "normal")
def _normal(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    def one(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> float:
        return loc + scale * _next_normal(rng.state)

    def many(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Floats:
        return loc + scale * _normals(rng.state, size)

    return (one if _is_absent(size) else many) if rng.instance_class is Stream else None


@overload_method(types.BaseNamedTuple, "integers")
def _integers(rng: Any, n: Any) -> Any:
    def implementation(rng: Any, n: Any) -> int:
        return int(next_uniform(rng.state) * n)

    return implementation if rng.instance_class is Stream else None
