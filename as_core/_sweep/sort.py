"""An exact, stable sort of μ, with almost no branches.

A node's key is 32 bits: the leading bits of its μ within the range at hand, then its position. A bitonic
network sorts the keys eight at a time. The few runs that share leading bits and are out of order are then
finished by insertion or, if long, sorted again on their own narrower range.
"""

from typing import Any, NamedTuple

import numpy as np

from .._basics.arrays import Floats, Ints
from .._compile.intrinsics import (
    INDEX_BLOCK,
    LANES,
    bit_length,
    bits_of,
    first_disorder,
    lane_stages,
    raw,
    row_stages,
)
from .decorators import called_by_driver, inlined, out_of_line

SHORT = 12  # runs up to this length are sorted by insertion
INFINITY = 0x7FF << 52  # the bits of a float's infinity; NaNs lie beyond it
MAGNITUDE = (1 << 63) - 1  # all of a float's bits but its sign
KEY_BITS = 32
LAST_KEY = (1 << KEY_BITS) - 1  # pads the keys, and sorts after them all
FEWEST_KEYS = 64  # the network works on blocks of eight rows of eight
CACHE_LINE = 64  # bytes

# The pieces of the bitonic network. To merge two sorted runs, it compares each key with its mirror image in
# the other run, and then "cleans" each half: it compares keys half its length apart, then a quarter, and
# so on.
_sort_eight = row_stages(1, 3, 1, 7, 2, 1)
_mirror = row_stages(7, 2, 1)
_clean_three, _clean_two, _clean_one = row_stages(4, 2, 1), row_stages(2, 1), row_stages(1)
_join_two, _join_four, _join_eight = lane_stages(2), lane_stages(4), lane_stages(8)


class SortSpace(NamedTuple):
    mu: Floats
    """The result."""
    order: Ints
    """For each sorted node, its position in the input."""
    keys: Any
    spare_mu: Floats
    spare_order: Ints
    runs: Ints
    """A stack of (start, length): the long runs that must be sorted again."""

    @classmethod
    def of(cls, n: int) -> SortSpace:
        keys = np.empty(max(FEWEST_KEYS, 1 << (n - 1).bit_length()) + CACHE_LINE // 4, np.uint32)
        aligned = keys[-keys.ctypes.data % CACHE_LINE // keys.itemsize :]
        runs = np.empty(2 * (n // SHORT + 1), np.int64)
        mu = np.zeros(n + INDEX_BLOCK)  # it is read in whole blocks
        return cls(mu, np.empty(n, np.int64), aligned, np.empty(n), np.empty(n, np.int64), runs)


@inlined
def _block_and_offset(j: int, gap: int) -> tuple[int, int]:
    """Where the ``j``-th group of eight rows, ``gap`` apart, begins. ``gap`` is a power of two, so these are
    ``j // gap * gap * 8`` and ``j % gap``."""
    return (j & -gap) * 8, j & (gap - 1)


@out_of_line
def _clean(keys: Any, rows: int, block: int) -> None:
    """Sort each bitonic block of ``block`` rows, three stages to a pass."""
    at = raw(keys)
    while block >= 8:
        gap = block >> 3
        for j in range(rows >> 3):
            start, offset = _block_and_offset(j, gap)
            _clean_three(at, start + offset, start + offset, gap)
        block = gap
    if block == 4:
        for row in range(0, rows, 8):
            _clean_two(at, row, row, 1)
    elif block == 2:
        for row in range(0, rows, 8):
            _clean_one(at, row, row, 1)


@inlined
def _network(keys: Any, rows: int) -> None:
    """Sort ``rows`` rows of eight keys so that they read in order down one column after another."""
    at = raw(keys)
    for row in range(0, rows, 8):
        _sort_eight(at, row, row, 1)
    gap = 2
    while gap * 8 <= rows:
        for j in range(rows >> 3):
            start, offset = _block_and_offset(j, gap)
            _mirror(at, start + offset, start + gap - 1 - offset, gap)
        _clean(keys, rows, gap)
        gap *= 2
    for row in range(rows >> 1):
        _join_two(at, row, rows - 1 - row, 0)
    _clean(keys, rows, rows)
    for row in range(rows >> 1):
        _join_four(at, row, rows - 1 - row, 0)
    _clean(keys, rows, rows)
    for row in range(rows >> 1):
        _join_eight(at, row, rows - 1 - row, 0)
    _clean(keys, rows, rows)


@inlined
def _rank(x: float, flip: Any) -> int:
    """An integer that orders as ``x`` does, or as ``-x`` if ``flip`` is −1."""
    bits = bits_of(x + 0.0)  # adding zero turns −0.0 into 0.0
    negative = bits >> 63  # all ones or all zeros
    return bits ^ (negative & MAGNITUDE) ^ flip


@inlined
def _prefix(x: float, flip: Any, low: int, shift: int) -> Any:
    """The leading bits of the rank of ``x`` above the lowest."""
    return (np.uint64(_rank(x, flip)) - np.uint64(low)) >> np.uint64(shift)


@inlined
def _insert(mu: Any, order: Any, start: int, end: int, sign: float) -> None:
    """Insertion sort of a short run, by ``sign * mu``."""
    for i in range(start + 1, end):
        x, position, j = mu[i], order[i], i
        while j > start and sign * mu[j - 1] > sign * x:
            mu[j], order[j] = mu[j - 1], order[j - 1]
            j -= 1
        mu[j], order[j] = x, position


@inlined
def _sort_by_prefix(source: Any, n: int, flip: Any, mu: Any, order: Any, keys: Any) -> tuple[int, int]:
    """Fill ``mu`` and ``order`` from ``source``, sorted by ``_prefix``; return its ``low`` and ``shift``."""
    low = high = _rank(source[0], flip)
    for i in range(n):
        rank = _rank(source[i], flip)
        low, high = min(low, rank), max(high, rank)
    if high >= INFINITY or low < -INFINITY:
        raise ValueError("μ must be finite, but it holds a NaN or an infinity")
    if n <= 4:
        for i in range(n):
            mu[i], order[i] = source[i], i
        _insert(mu, order, 0, n, 1.0 + 2.0 * flip)
        return low, 0
    position_bits = bit_length(max(n, FEWEST_KEYS) - 1)
    shift = max(0, bit_length(np.uint64(high) - np.uint64(low)) - (KEY_BITS - position_bits))
    key, rows = raw(keys), (1 << position_bits) // LANES
    for i in range(n):
        key[i] = (_prefix(source[i], flip, low, shift) << np.uint64(position_bits)) | np.uint64(i)
    for i in range(n, rows * LANES):
        key[i] = LAST_KEY
    _network(keys, rows)
    for lane in range(LANES):
        for row in range(min(rows, n - lane * rows)):
            position = np.int64(key[row * LANES + lane]) & (rows * LANES - 1)
            mu[lane * rows + row], order[lane * rows + row] = source[position], position
    return low, shift


@inlined
def _next_disorder(mu: Any, i: int, n: int, sign: float) -> int:
    """The first place from ``i`` whose μ belongs before the one that it follows; ``n`` or more if none."""
    for block in range(i, n, INDEX_BLOCK):
        step = first_disorder(mu, block, sign)
        if step < INDEX_BLOCK:
            return block + step
    return n


@called_by_driver
def sort_nodes(values: Floats, descending: bool, space: SortSpace) -> None:
    """Sort ``values`` into ``space.mu`` and ``space.order``. Ties keep their order."""
    flip, sign = -np.int64(descending), 1.0 - 2.0 * descending
    runs, spare_mu, spare_order = raw(space.runs), raw(space.spare_mu), raw(space.spare_order)
    start, n, pending, source, again = 0, len(values), 0, raw(values), False
    while True:
        mu, order = raw(space.mu[start:]), raw(space.order[start:])
        low, shift = _sort_by_prefix(source, n, flip, mu, order, space.keys)
        if again:  # the positions are within the run, and must be within the input
            for i in range(n):
                order[i] = spare_order[order[i]]
        i = _next_disorder(mu, 1, n, sign)
        while i < n:
            first, prefix = i - 1, _prefix(mu[i], flip, low, shift)
            while first > 0 and _prefix(mu[first - 1], flip, low, shift) == prefix:
                first -= 1
            while i < n and _prefix(mu[i], flip, low, shift) == prefix:
                i += 1
            if i - first <= SHORT:
                _insert(mu, order, first, i, sign)
            else:
                runs[pending], runs[pending + 1] = start + first, i - first
                pending += 2
            i = _next_disorder(mu, i + 1, n, sign)
        if pending == 0:
            return
        pending -= 2
        start, n, source, again = runs[pending], runs[pending + 1], spare_mu, True
        for i in range(n):
            spare_mu[i], spare_order[i] = space.mu[start + i], space.order[start + i]
