"""The share of the fields (see :mod:`.couplings`) that comes from tables over three variables or more.

A particle remembers its current entry in each such *wide* table, from which the neighbouring entries are a
stride away.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import as_core
from as_core import Flags, Floats, Ints

from ..modes import Landscape

Int32s = NDArray[np.int32]
u64: Any = np.uint64  # an unsigned index spares the test for a negative one


class Wide(NamedTuple):
    link_ptr: Ints
    links: Int32s
    """For each variable, rows of (table, the variable's stride in it)."""
    scope_ptr: Ints
    scopes: Int32s
    """For each table, rows of (variable, stride)."""
    entries: Int32s


@as_core.kernel(allocates=False)
def _fill_wide(land: Landscape, numbers: Ints, ranks: Ints, wide: Wide, fields: Floats, stop: Flags) -> None:
    """Write the links and scopes, given each table's number among the wide ones, or −1. What they add to each
    value while the other variables have their first goes to ``fields``."""
    tables = land.tables
    for f in range(len(numbers)):
        if stop[0]:
            return
        if numbers[f] < 0:
            continue
        at = wide.scope_ptr[numbers[f]]
        for k in range(tables.scope_ptr[f], tables.scope_ptr[f + 1]):
            v, stride = tables.scope_vars[k], land.strides[k]
            if land.sizes[v] > 1:
                wide.scopes[at, 0], wide.scopes[at, 1] = ranks[v], stride
                at += 1
                wide.link_ptr[ranks[v]] -= 1  # each starts at the end of its links
                link = wide.link_ptr[ranks[v]]
                wide.links[link, 0], wide.links[link, 1] = numbers[f], stride
                for x in range(land.sizes[v]):
                    fields[land.value_ptr[v] + x] += wide.entries[tables.table_ptr[f] + x * stride]
        wide.scope_ptr[numbers[f] + 1] = at


def wide_tables(
    land: Landscape, entries: Int32s, ranks: Ints, fields: Floats, stop: Flags
) -> tuple[Wide, Int32s]:
    """The wide tables, and where each starts."""
    tables, n = land.tables, len(ranks)
    is_wide = tables.arities > 2
    counts = np.zeros(n + 1, np.int64)
    counts[ranks] = np.bincount(tables.scope_vars[is_wide[land.owners]], minlength=n) * (land.sizes > 1)
    links, scopes = (np.zeros((counts.sum(), 2), np.int32) for _ in range(2))
    kept = entries if len(links) else np.zeros(0, np.int32)
    wide = Wide(counts.cumsum(), links, np.zeros(is_wide.sum() + 1, np.int64), scopes, kept)
    _fill_wide(land, np.where(is_wide, is_wide.cumsum() - 1, -1), ranks, wide, fields, stop)
    return wide, tables.table_ptr[:-1][is_wide].astype(np.int32)


@as_core.kernel(allocates=False, from_python=False, forceinline=True)
def move_wide(
    wide: Wide, slot_ptr: Ints, n_binary: int, values: Any, fields: Any, places: Any, v: Any, shift: Any
) -> int:
    """Move variable ``v`` by ``shift`` values in its wide tables, update the others' fields, and count the
    members and slots visited."""
    entries, visited = wide.entries, 0
    for j in range(u64(wide.link_ptr[v]), u64(wide.link_ptr[v + u64(1)])):
        f = u64(wide.links[j, 0])
        old = np.int64(places[f])
        jump = shift * wide.links[j, 1]
        places[f] = old + jump
        visited += wide.scope_ptr[f + u64(1)] - wide.scope_ptr[f]
        for k in range(u64(wide.scope_ptr[f]), u64(wide.scope_ptr[f + u64(1)])):
            u, stride = u64(wide.scopes[k, 0]), wide.scopes[k, 1]
            if u == v:
                continue
            at = old - values[u] * stride
            if u < u64(n_binary):
                second = entries[u64(at + stride + jump)] - entries[u64(at + stride)]
                fields[u] += second - (entries[u64(at + jump)] - entries[u64(at)])
            else:
                for s in range(u64(slot_ptr[u]), u64(slot_ptr[u + u64(1)])):
                    fields[s] += entries[u64(at + jump)] - entries[u64(at)]
                    at += stride
                    visited += 1
    return visited
