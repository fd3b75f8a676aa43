"""Multiplying two tables and summing variables out, a cache-sized tile at a time.

Large steps run on linear values, by matrix products, whenever their range proves that no entry can overflow
or underflow. The others run on logs, as do all that take maxima.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

import as_core
from as_core import Budget, Floats, Ints, block_offsets, finite_range, kernel, vector_exp, vector_log

TILE = 1 << 17  # with smaller ones, the workers often wait for each other to leave Python
SMALL = 1 << 11  # a step of so few products is not worth leaving logs for
MATRIX = 1 << 8  # the fewest products for which one matrix product pays
_RUN = 32  # a tile reads its operands in runs of this many entries
_VECTOR = 16  # a run of so many entries is copied faster as a whole
_FEW_TILES = 4  # the products of tiles that repay a thread, or a look at the clock
_CLAIMS = 4  # a worker takes its share in so many stretches, lest two wait for the same fresh page of memory
_SAFE_RANGE = 1380.0  # doubles span about 1417 in natural logs


class Table(NamedTuple):
    """Flat values over a scope, the last variable fastest: logs, unless ``linear`` is given."""

    scope: tuple[int, ...]
    values: Floats
    linear: tuple[float, float, float] | None = None
    """The log of the factor that the values leave out, their least above zero, and their greatest."""

    def logs(self) -> Floats:
        if self.linear is None:
            return self.values
        with np.errstate(divide="ignore"):
            return np.log(self.values) + self.linear[0]

    def log_range(self) -> tuple[float, float]:
        """The logs of the least non-zero entry and of the greatest; any one finite number if all are 0."""
        if self.linear is None:
            low, high = finite_range(self.values)
            return (low, high) if low <= high else (0.0, 0.0)
        scale, low, high = self.linear
        return (scale + math.log(low), scale + math.log(high)) if high > 0 else (scale, scale)

    def starts(self, outer: list[int], sizes: Ints) -> list[int]:
        """Where the tile of each assignment of ``outer`` begins."""
        if not outer:
            return [0]
        return np.add.outer(*block_offsets(_ints(outer), _ints(self.scope), sizes)).ravel().tolist()


class _Operand:
    """Copies tiles of a table, with their variables in the order ``layout``, into one buffer.

    The copies are logs if ``centre`` is None, and otherwise linear and divided by ``exp(centre)``.
    """

    def __init__(self, table: Table, layout: list[int], sizes: Ints, centre: float | None) -> None:
        # Reading in the table's own order uses every cache line whole.
        walk = [v for v in layout if v not in table.scope] + [v for v in table.scope if v in layout]
        self.table, self.start = table, -1
        self.geometry = (_ints(walk), _ints(layout), _ints(table.scope), sizes)
        self.buffer = np.empty(_entries(layout, sizes))
        self.shift = (table.linear[0] if table.linear else 0.0) - (centre or 0.0)
        self.form = (table.linear is not None, centre is not None)

    def tile(self, start: int) -> Floats:
        if start != self.start:
            _pack(self.buffer, self.table.values[start:], *self.geometry, self.shift, *self.form)
            self.start = start
        return self.buffer


def contract(
    out: Floats,
    first: Table,
    second: Table,
    kept: Collection[int],
    sizes: Ints,
    budget: Budget,
    workers: int,
    maximise: bool,
) -> Table:
    """The product of two tables, summed or maximised over the variables that both hold and ``kept`` does
    not. Its values are written to ``out``."""
    if len(first.values) < len(second.values):
        first, second = second, first
    own, other = set(first.scope), set(second.scope)
    # As in a batch of matrix products: second[batch, rows, summed] @ first[batch, summed, columns].
    groups = [
        [v for v in first.scope if v in other and v in kept],
        [v for v in second.scope if v not in own],
        [v for v in first.scope if v not in other],
        [v for v in first.scope if v not in kept],
    ]
    counts = [_entries(group, sizes) for group in groups]
    centres: Sequence[float | None] = (None, None)
    if math.prod(counts) > SMALL and not maximise:
        ranges = first.log_range(), second.log_range()
        if sum(high - low for low, high in ranges) + 2 * math.log(counts[3]) < _SAFE_RANGE:
            centres = [(low + high) / 2 for low, high in ranges]
    linear = centres[0] is not None
    matrix = (linear or maximise) and math.prod(counts[1:]) >= MATRIX
    tile = _choose_tile(first, second, groups, sizes, matrix) if math.prod(counts) > TILE else own | other
    inner = [[v for v in group if v in tile] for group in groups]
    outer = [[v for v in group if v not in tile] for group in groups]
    batch, rows, columns, summed = inner
    cell = batch + rows + columns
    if matrix:
        layouts = batch + summed + columns, batch + rows + summed
    else:
        layouts = (summed + cell,) * 2 if linear or maximise else (cell + summed,) * 2
    tiles = outer[0] + outer[2] + outer[1]
    out = out.reshape(-1, _entries(cell, sizes))
    shape, terms = [_entries(group, sizes) for group in inner], _entries(outer[3], sizes)
    starts_a, starts_b = (table.starts(tiles + outer[3], sizes) for table in (first, second))
    combine = np.maximum if maximise else np.add if linear else np.logaddexp
    # A worker makes whole tiles of the output, so the digits do not depend on the workers.
    workers = max(1, min(workers, len(out), len(out) * terms // _FEW_TILES))
    per_claim, extremes = math.ceil(len(out) / workers / _CLAIMS), []

    def work(claims: Iterable[int]) -> None:
        a, b = _Operand(first, layouts[0], sizes, centres[0]), _Operand(second, layouts[1], sizes, centres[1])
        spare, low, high = np.empty(out.shape[1] if terms > 1 else 0), math.inf, 0.0
        for claim in claims:
            for i in range(claim * terms, min(claim + per_claim, len(out)) * terms):
                if i % _FEW_TILES == 0 and not budget.left():
                    raise as_core.OverBudget("elimination needs more time")
                total, term = out[i // terms], i % terms
                part, of_a, of_b = spare if term else total, a.tile(starts_a[i]), b.tile(starts_b[i])
                if matrix:
                    (_matrix_maxima if maximise else _matrix_products)(part, of_a, of_b, *shape)
                elif maximise:
                    (of_a + of_b).reshape(-1, len(part)).max(axis=0, out=part)
                elif linear:
                    _sum_products(part, of_a, of_b)
                else:
                    as_core.log_sum_last(part, of_a + of_b, 1.0)
                if term:
                    combine(total, part, out=total)
                if linear and term == terms - 1:
                    low, high = _widen(total, low, high)
        extremes.append((low, high))

    as_core.on_workers(work, range(0, len(out), per_claim), workers)
    scale, (lows, highs) = sum(centre or 0.0 for centre in centres), zip(*extremes, strict=True)
    return Table(tuple(tiles + cell), out.ravel(), (scale, min(lows), max(highs)) if linear else None)


def _choose_tile(first: Table, second: Table, groups: list[list[int]], sizes: Ints, matrix: bool) -> set[int]:
    """The operands' fastest variables, then those that keep the matrices squarest, then more of the batch."""
    tile: set[int] = set()
    for table in (first, second):
        run = 1
        for v in reversed(table.scope):
            if run < _RUN and len(table.values) > TILE:
                tile.add(v)
                run *= sizes[v]
    counts = [_entries(tile.intersection(group), sizes) for group in groups]
    waiting = [[v for v in group if v not in tile] for group in groups]
    while open_groups := [g for g in range(4) if waiting[g]]:
        g = min(open_groups, key=lambda g: (g == 0, counts[g]))
        v, grown = waiting[g].pop(), counts.copy()
        grown[g] *= int(sizes[v])
        if math.prod(grown) // (min(grown[1:]) if matrix else 1) <= TILE or math.prod(counts) < _RUN:
            tile.add(v)
            counts = grown
    return tile


def _matrix_products(
    out: Floats, a: Floats, b: Floats, batch: int, rows: int, columns: int, summed: int
) -> None:
    multiply = np.matmul if summed > 1 else np.multiply
    shaped = out.reshape(batch, rows, columns)
    multiply(b.reshape(batch, rows, summed), a.reshape(batch, summed, columns), out=shaped)


def _ints(variables: Sequence[int]) -> Ints:
    return np.array(variables, np.int64)


def _entries(variables: Iterable[int], sizes: Ints) -> int:
    return math.prod(map(sizes.item, variables))


@kernel
def _pack(
    out: Floats,
    table: Floats,
    walk: Ints,
    layout: Ints,
    scope: Ints,
    sizes: Ints,
    shift: float,
    from_linear: bool,
    to_linear: bool,
) -> None:
    """Copy a tile, multiplied by ``exp(shift)``."""
    read_outer, read = block_offsets(walk, scope, sizes)
    write_outer, write = block_offsets(walk, layout, sizes)
    factor = math.exp(shift) if from_linear and to_linear else 1.0
    run = 1  # of entries that lie side by side in both
    while run < len(read) and read[run] == run and write[run] == run:
        run += 1
    for i in range(len(read_outer)):
        source, target = table[read_outer[i] :], out[write_outer[i] :]
        if run < _VECTOR:
            for j in range(len(read)):
                target[write[j]] = source[read[j]] * factor
        else:
            for start in range(0, len(read), run):
                for j in range(np.uint64(run)):
                    target[write[start] + j] = source[read[start] + j] * factor
    if from_linear and not to_linear:
        for i in range(len(out)):
            out[i] = vector_log(out[i]) + shift
    elif to_linear and not from_linear:
        for i in range(len(out)):
            out[i] = vector_exp(out[i] + shift)


@kernel(fastmath={"contract"})
def _sum_products(out: Floats, a: Floats, b: Floats) -> None:
    """Sum ``a * b`` over their slowest axis."""
    for j in range(len(out)):
        out[j] = a[j] * b[j]
    for start in range(len(out), len(a), len(out)):
        for j in range(np.uint64(len(out))):
            out[j] += a[np.uint64(start) + j] * b[np.uint64(start) + j]


@kernel(fastmath={"nnan", "nsz"}, as_argument=False)
def _matrix_maxima(
    out: Floats, a: Floats, b: Floats, batch: int, rows: int, columns: int, summed: int
) -> None:
    """:func:`_matrix_products` for logs, with the maximum in place of the sum."""
    for row in range(batch * rows):
        target, first = np.uint64(row * columns), row // rows * summed
        for j in range(np.uint64(columns)):
            out[target + j] = -np.inf
        # Four terms at a time spare most of the writes. The last may repeat, which leaves a maximum alone.
        for k in range(0, summed, 4):
            terms = k, min(k + 1, summed - 1), min(k + 2, summed - 1), min(k + 3, summed - 1)
            for j in range(np.uint64(columns)):
                top = out[target + j]
                for term in terms:
                    top = max(top, b[row * summed + term] + a[np.uint64((first + term) * columns) + j])
                out[target + j] = top


@kernel
def _widen(values: Floats, low: float, high: float) -> tuple[float, float]:
    """Stretch a range to hold the positive ``values``, to six digits."""
    # The upper words of non-negative doubles sort as they do, and less 1 a zero's sorts last.
    bits, least, greatest = values.view(np.uint64), np.uint32(0xFFFFFFFF), np.uint32(0)
    for i in range(len(bits)):
        word = np.uint32(bits[i] >> np.uint64(32))
        least, greatest = min(least, np.uint32(word - np.uint32(1))), max(greatest, word)
    if greatest == 0:
        return low, high
    below, above = np.int64(np.int64(least) << 32), np.int64((np.int64(greatest) + 1) << 32)
    return min(low, np.int64(below).view(np.float64)), max(high, np.int64(above).view(np.float64))
