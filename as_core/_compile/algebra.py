"""Table kernels: products, sums and the exp and log that they need, for use inside other kernels.

A table is flat, with the last variable of its scope fastest. ``sizes`` are the model's domain sizes.
"""

import math

import numpy as np

from .._basics.arrays import Floats, Ints, Words
from .._basics.tables import Tables
from .kernel import kernel

# A float64 is a sign, an exponent plus a bias, and a mantissa.
_MANTISSA_BITS, _BIAS, _EXPONENT_MASK = 52, 1023, 0x7FF
_INFINITY, _MAGNITUDE = _EXPONENT_MASK << _MANTISSA_BITS, (1 << 63) - 1

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # ln 2, split so that k · high is exact
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in a float's low bits
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_LOG_SERIES = tuple(2 / k for k in range(19, 0, -2))
# Added to a float's bits, it makes the exponent roll over at √2, so that the mantissa lies around 1.
_HALF_OCTAVE = int(np.float64(1).view(np.int64) - np.float64(0.5**0.5).view(np.int64))
_TWO_52 = int(np.float64(2.0**52).view(np.int64))  # an integer in its low bits is added to its value

_inlined = kernel(forceinline=True, fastmath={"contract"}, as_argument=False)
# A callee would otherwise take ``forceinline`` and ``allocates`` from whichever caller compiled it first.
_shared = kernel(forceinline=False, fastmath={"contract"}, as_argument=False, allocates=True)
_viewing = kernel(forceinline=True, as_argument=False, allocates=True)


@_inlined
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Highest power first. Odd and even powers make two chains of Horner's rule, which run side by side."""
    odd, even = coefficients[0], coefficients[1]
    for i in range(2, len(coefficients), 2):
        odd, even = odd * (x * x) + coefficients[i], even * (x * x) + coefficients[i + 1]
    return odd * x + even


@_inlined
def vector_exp(x: float) -> float:
    """exp(x) to rounding for x ≤ 709, and 0 below −708 or for NaN. Unlike libm's, it vectorises."""
    # With x = k ln 2 + r, it is 2^k times a series in r.
    rounded = x * (1 / math.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    power = np.int64((np.float64(rounded).view(np.int64) + _BIAS) << _MANTISSA_BITS).view(np.float64)
    return _polynomial(_EXP_SERIES, r) * power if x >= -708.0 else 0.0


@_inlined
def vector_log(x: float) -> float:
    """log(x) to rounding for zero or a finite, normal, positive x. It lets a loop be vectorised."""
    # With x = 2^k · mantissa, it is k ln 2 + 2 artanh(s).
    bits = np.float64(x).view(np.int64)
    biased = ((bits + _HALF_OCTAVE) >> _MANTISSA_BITS) & _EXPONENT_MASK
    mantissa = np.int64(bits - ((biased - _BIAS) << _MANTISSA_BITS)).view(np.float64)
    k = np.int64(biased | _TWO_52).view(np.float64) - (2.0**52 + _BIAS)
    s = (mantissa - 1) / (mantissa + 1)
    return k * _LN2_HIGH + (s * _polynomial(_LOG_SERIES, s * s) + k * _LN2_LOW) if x > 0 else -np.inf


@_shared
def finite_range(table: Floats) -> tuple[float, float]:
    """The least entry above −inf and the greatest entry; (inf, −inf) if all are −inf."""
    # Integer comparisons vectorise where float ones do not; flipping the negatives' bits keeps the order.
    bits = table.view(np.int64)
    low, high = _INFINITY, ~_INFINITY
    for i in range(len(bits)):
        key = bits[i] ^ _MAGNITUDE if bits[i] < 0 else bits[i]
        high = max(high, key)
        low = min(low, _INFINITY if key == ~_INFINITY else key)
    low, high = (low ^ _MAGNITUDE if low < 0 else low), (high ^ _MAGNITUDE if high < 0 else high)
    return np.int64(low).view(np.float64), np.int64(high).view(np.float64)


@_shared
def block_offsets(scope: Ints, part: Ints, sizes: Ints) -> tuple[Words, Words]:
    """Entry ``i * len(inner) + j`` of a table over ``scope`` agrees with entry ``outer[i] + inner[j]`` of a
    table over ``part``, whose other variables, if it has any, are at 0."""
    entries = 1
    for v in scope:
        entries *= sizes[v]
    split, block = len(scope), 1
    while split > 0 and block < 512 and block * block < 4 * entries:
        split -= 1
        block *= sizes[scope[split]]
    offsets = np.empty(block + entries // block, np.uint64)
    offsets[0] = offsets[block] = 0
    start, filled = 0, 1
    for axis in range(len(scope) - 1, -1, -1):
        if axis == split - 1:
            start, filled = block, 1
        stride = 0
        for v in part:
            stride = 1 if v == scope[axis] else stride * sizes[v]
        for i in range(start, start + filled * (sizes[scope[axis]] - 1)):
            offsets[np.uint64(i + filled)] = offsets[np.uint64(i)] + np.uint64(stride)
        filled *= sizes[scope[axis]]
    return offsets[block:], offsets[:block]


@_shared
def add_onto(out: Floats, scope: Ints, table: Floats, part: Ints, sizes: Ints) -> None:
    """Add ``table``, over ``part``, to ``out``, over ``scope``, which holds all of ``part``."""
    outer, inner = block_offsets(scope, part, sizes)
    block = np.uint64(len(inner))
    for i in range(len(outer)):
        start, base = np.uint64(i) * block, outer[i]
        for j in range(block):
            out[start + j] += table[base + inner[j]]


@_shared
def sum_onto(out: Floats, part: Ints, table: Floats, scope: Ints, sizes: Ints) -> None:
    """Set ``out``, over ``part``, to the sum of the linear ``table`` over the rest of its ``scope``."""
    outer, inner = block_offsets(scope, part, sizes)
    block = np.uint64(len(inner))
    for i in range(len(out)):
        out[i] = 0.0
    for i in range(len(outer)):
        start, base = np.uint64(i) * block, outer[i]
        for j in range(block):
            out[base + inner[j]] += table[start + j]


@_shared
def log_product(
    out: Floats, scope: Ints, factors: Tables, messages: Tables, items: Ints, sizes: Ints
) -> None:
    """Set ``out``, over ``scope``, to the sum of some log tables; ``items`` numbers the messages after
    the factors.

    The table grows from its fastest variable, and each item joins as soon as its scope is there, so small
    items cost little.
    """
    n_factors = len(factors.scope_ptr) - 1
    joins = np.empty(len(items), np.int64)
    for k in range(len(items)):
        tables, i = (factors, items[k]) if items[k] < n_factors else (messages, items[k] - n_factors)
        joins[k] = len(scope)
        for at in range(tables.scope_ptr[i], tables.scope_ptr[i + 1]):
            for axis in range(joins[k]):
                if scope[axis] == tables.scope_vars[at]:
                    joins[k] = axis
    out[0], filled = 0.0, 1
    for axis in range(len(scope), -1, -1):
        size = sizes[scope[axis]] if axis < len(scope) else 1
        for x in range(1, size):
            for j in range(np.uint64(filled)):
                out[np.uint64(x * filled) + j] = out[j]
        filled *= size
        for k in range(len(items)):
            if joins[k] == axis:
                tables, i = (factors, items[k]) if items[k] < n_factors else (messages, items[k] - n_factors)
                add_onto(out, scope[axis:], table_of(tables, i), scope_of(tables, i), sizes)


@_shared
def log_sum_last(out: Floats, table: Floats, weight: float) -> None:
    """Eliminate the fastest variable of a log table: ``out = weight · log Σ exp(table / weight)``."""
    size, power = len(table) // len(out), 1 / weight
    if size == 2:
        for i in range(len(out)):
            out[i] = 1 + vector_exp(-abs(table[2 * i] - table[2 * i + 1]) * power)
        for i in range(len(out)):
            out[i] = max(table[2 * i], table[2 * i + 1]) + weight * vector_log(out[i])
        return
    rows = min(len(out), 1 + 1024 // size)
    terms, sums = np.empty(rows * size), np.empty(rows)
    for first in range(0, len(out), rows):
        tops, block = out[first : first + rows], table[first * size : (first + rows) * size]
        for i in range(len(tops)):
            top = -np.inf
            for j in range(np.uint64(i * size), np.uint64((i + 1) * size)):
                top = max(top, block[j])
            for j in range(np.uint64(i * size), np.uint64((i + 1) * size)):
                terms[j] = block[j] - top
            tops[i] = top
        for i in range(len(block)):
            terms[i] = vector_exp(terms[i] * power)
        for i in range(len(tops)):
            total = 0.0
            for j in range(np.uint64(i * size), np.uint64((i + 1) * size)):
                total += terms[j]
            sums[i] = total
        for i in range(len(tops)):
            tops[i] += weight * vector_log(sums[i])


@_viewing
def scope_of(tables: Tables, i: int) -> Ints:
    """:meth:`Tables.scope`, for kernels."""
    return tables.scope_vars[tables.scope_ptr[i] : tables.scope_ptr[i + 1]]


@_viewing
def table_of(tables: Tables, i: int) -> Floats:
    """:meth:`Tables.log_table`, for kernels."""
    return tables.log_values[tables.table_ptr[i] : tables.table_ptr[i + 1]]
