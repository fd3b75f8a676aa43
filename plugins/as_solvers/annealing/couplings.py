"""A landscape in whole numbers, arranged so that a change of one variable cheaply updates the others' fields.

A variable of three values or more has a *slot* for each, and a two-valued one has a slot for its second
value. A slot's *field* is what its value would add to the soft log weight, given the other variables. Whole
numbers can be updated for ever without drift. They may wrap round, which leaves the differences between them
right.
"""

from typing import NamedTuple

import numpy as np

import as_core
from as_core import Flags, Floats, Ints

from ..modes import Landscape
from .wide import Int32s, Wide, wide_tables

LANES = 8
"""The whole numbers that :func:`as_core.add_block` adds at once."""


class Rows(NamedTuple):
    """The pairwise tables. While slot s is taken, it adds ``blocks[k]`` to the fields from ``starts[k]`` on,
    for each k in ``ptr[s]:ptr[s + 1]``."""

    ptr: Ints
    starts: Int32s
    blocks: Int32s


class Couplings(NamedTuple):
    """Variables are renumbered. The two-valued come first, so that the number of each is also its slot."""

    slot_ptr: Ints
    layer_ptr: Ints
    """The two-valued variables, in runs of which no two share a table."""
    rows: Rows
    wide: Wide
    unit: float
    """The nats that the whole number 1 stands for."""


class Layout(NamedTuple):
    """Couplings, how they match the landscape, and the state in which every variable has its first value."""

    couplings: Couplings
    ranks: Ints
    """The new number of each variable."""
    slot_values: Ints
    """For each slot, the place of its value in an array such as ``Landscape.unary``."""
    first_weight: float
    """The soft log weight."""
    first_fields: Int32s
    first_places: Int32s
    """The entry of each wide table."""


def unit_of(land: Landscape) -> float:
    """Leaves a factor of eight between the largest change of the log weight and the largest int32."""
    return max(float(land.spans.max(initial=0)), 1.0) * 2.0**-28


@as_core.kernel(allocates=False)
def _colour(land: Landscape, colours: Ints, taken_by: Ints, stop: Flags) -> None:
    """Give each two-valued variable the least colour that no earlier neighbour has."""
    for v in range(len(colours)):
        if land.sizes[v] == 2 and not stop[0]:
            for j in range(land.member_ptr[v], land.member_ptr[v + 1]):
                f = land.owners[land.members[j]]
                for k in range(land.tables.scope_ptr[f], land.tables.scope_ptr[f + 1]):
                    taken_by[colours[land.tables.scope_vars[k]]] = v
            colours[v] = 0
            while taken_by[colours[v]] == v:
                colours[v] += 1


@as_core.kernel(allocates=False, from_python=False)
def _extract(table: Floats, start: int, stride: int, size: int, voters: int, tolerance: float) -> float:
    """Subtract from a row or column the majority among its first ``voters`` entries (by Boyer and Moore's
    vote), and return what was subtracted."""
    leader, lead = 0.0, 0
    for i in range(voters):
        entry = table[np.uint64(start + i * stride)]
        leader = entry if lead == 0 else leader
        lead += 1 if abs(entry - leader) < tolerance else -1
    for i in range(size):
        table[np.uint64(start + i * stride)] -= leader
    return leader


@as_core.kernel(allocates=False)
def _round(land: Landscape, unit: float, table: Floats, unary: Floats, entries: Int32s, stop: Flags) -> None:
    """Round the tables into ``entries``. Pairwise ones first move to ``unary`` what leaves them mostly 0,
    and 0 for every value without a slot."""
    tables = land.tables
    for f in range(len(tables.scope_ptr) - 1):
        if stop[0]:
            return
        start, length = tables.table_ptr[f], tables.table_ptr[f + 1] - tables.table_ptr[f]
        for i in range(length):
            table[i] = tables.log_values[np.uint64(start + i)]
        if tables.scope_ptr[f + 1] - tables.scope_ptr[f] == 2:
            u, v = tables.scope_vars[tables.scope_ptr[f]], tables.scope_vars[tables.scope_ptr[f] + 1]
            height, width = land.sizes[u], land.sizes[v]
            for b in range(width):
                unary[land.value_ptr[v] + b] += _extract(table, b, width, height, 1, unit)
            for a in range(height):
                voters = width if width > 2 else 1
                unary[land.value_ptr[u] + a] += _extract(table, a * width, 1, width, voters, unit)
            for b in range(width if height > 2 else 0):
                unary[land.value_ptr[v] + b] += _extract(table, b, width, height, height, unit)
        for i in range(length):
            entries[np.uint64(start + i)] = np.rint(table[i] / unit)


@as_core.kernel(allocates=False)
def _fill_rows(
    land: Landscape,
    entries: Int32s,
    order: Ints,
    zero_slots: Ints,
    rows: Rows,
    latest: Ints,
    fields: Int32s,
    stop: Flags,
) -> None:
    """Value x of variable v has slot ``zero_slots[v] + x``. ``latest`` is the last block made for each run
    of ``LANES`` slots. The rows of first values are also added to ``fields``."""
    tables, slot, count = land.tables, 0, 0
    for u in order:
        for a in range(1 if land.sizes[u] <= 2 else 0, land.sizes[u]):
            if stop[0]:
                return
            for j in range(land.member_ptr[u], land.member_ptr[u + 1]):
                member = land.members[j]
                f = land.owners[member]
                if tables.scope_ptr[f + 1] - tables.scope_ptr[f] > 2:
                    continue
                other = 2 * tables.scope_ptr[f] + 1 - member
                v, start = tables.scope_vars[other], tables.table_ptr[f] + a * land.strides[member]
                for b in range(land.sizes[v]):
                    entry = entries[np.uint64(start + b * land.strides[other])]
                    if entry != 0:
                        run, lane = divmod(zero_slots[v] + b, LANES)
                        if latest[run] < rows.ptr[slot]:
                            latest[run], rows.starts[count] = count, run * LANES
                            count += 1
                        rows.blocks[latest[run], lane] += entry
                        fields[zero_slots[v] + b] += entry if a == 0 else 0
            slot += 1
            rows.ptr[slot] = count


def _slot_counts(sizes: Ints) -> Ints:
    return sizes - (sizes <= 2)


def _max_blocks(land: Landscape) -> int:
    """A bound on the blocks of the rows."""
    firsts = land.tables.scope_ptr[:-1][land.tables.arities == 2]
    counts = _slot_counts(land.sizes)
    runs = np.minimum(counts, counts // LANES + 2)
    u, v = land.tables.scope_vars[firsts], land.tables.scope_vars[firsts + 1]
    slots = int(counts.sum())
    return min(int((counts[u] * runs[v] + counts[v] * runs[u]).sum()), slots * (slots // LANES + 1))


def layout_seconds(model: as_core.Model) -> float:
    factors, costs = model.factors, as_core.COSTS
    steps = 8 * len(factors.log_values) + 20 * len(factors.scope_vars)
    return costs.kernel_step * steps + 2 * costs.sorted_item * model.n_variables


def layout_bytes(land: Landscape) -> float:
    """The peak of :func:`lay_out`."""
    return 4 * len(land.tables.log_values) + 4 * (LANES + 1) * _max_blocks(land) + 16 * len(land.members)


def lay_out(land: Landscape, stop: Flags) -> Layout | None:
    """None if the stop flag was raised."""
    sizes, n, unit, tables = land.sizes, len(land.sizes), unit_of(land), land.tables
    colours = np.where(sizes == 1, n + 1, n)
    _colour(land, colours, np.full(n + 2, -1), stop)
    unary, entries = land.unary.copy(), np.zeros(len(tables.log_values), np.int32)
    _round(land, unit, np.empty(np.diff(tables.table_ptr).max(initial=0)), unary, entries, stop)
    if stop[0]:
        return None
    order, ranks = np.argsort(colours, kind="stable"), np.empty(n, np.int64)
    ranks[order] = np.arange(n)
    counts = _slot_counts(sizes)[order]
    slot_ptr = as_core.offsets(counts)
    slot_values = np.arange(slot_ptr[-1]) + (land.value_ptr[order + 1] - slot_ptr[1:]).repeat(counts)

    room, n_runs = _max_blocks(land), len(slot_values) // LANES + 1
    rows = Rows(
        np.zeros(len(slot_values) + 1, np.int64), np.empty(room, np.int32), np.zeros((room, LANES), np.int32)
    )
    fields, zero_slots = np.zeros(n_runs * LANES, np.int32), slot_ptr[ranks] - (sizes <= 2)
    _fill_rows(land, entries, order, zero_slots, rows, np.full(n_runs, -1), fields, stop)
    if stop[0]:
        return None
    rows = Rows(rows.ptr, rows.starts[: rows.ptr[-1]], rows.blocks[: rows.ptr[-1]])
    unary = np.rint(unary / unit)
    wide, first_places = wide_tables(land, entries, ranks, unary, stop)
    if stop[0]:
        return None
    odds = unary - unary[land.value_ptr[:-1]].repeat(sizes)
    fields[: len(slot_values)] += odds[slot_values].astype(np.int64)

    layer_ptr = as_core.offsets(np.bincount(colours[colours < n]))
    couplings = Couplings(slot_ptr[: (sizes > 1).sum() + 1], layer_ptr, rows, wide, unit)
    firsts = land.unary[land.value_ptr[:-1]].sum() + tables.log_values[tables.table_ptr[:-1]].sum()
    return Layout(couplings, ranks, slot_values, land.constant + float(firsts), fields, first_places)
