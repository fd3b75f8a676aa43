"""Product distributions, under which the variables are independent, and mean-field ascent on them.

A product is an array with a probability for every value. An assignment is the product of ones and zeros.
"""

from typing import NamedTuple

import numpy as np

import as_core
from as_core import Flags, Floats, Ints

from .landscape import Landscape

_NEGLIGIBLE = 1e-6
"""A value this much less likely than the best gets probability 0, so that a product can avoid all zeros."""


class Entries(NamedTuple):
    """Room for a list of table entries, with the probability of each."""

    places: Ints
    chances: Floats

    @classmethod
    def room(cls, tables: as_core.Tables, sizes: Ints) -> Entries:
        longest = int(max(np.diff(tables.table_ptr).max(initial=1), sizes.max(initial=1)))
        return cls(np.empty(2 * longest, np.int64), np.empty(2 * longest))


@as_core.kernel(inline="always")
def list_entries(
    tables: as_core.Tables, f: int, held: int, value_ptr: Ints, product: Floats, entries: Entries
) -> tuple[int, int]:
    """List the entries of table ``f`` that the product can reach while member ``held`` keeps its first
    value, and return where the list starts and ends. Each variable in turn makes a longer list of it."""
    places, chances = entries[:]
    places[0], chances[0] = tables.table_ptr[f], 1.0
    begin, end, stride = 0, 1, 1
    for k in range(tables.scope_ptr[f + 1] - 1, tables.scope_ptr[f] - 1, -1):
        first = value_ptr[tables.scope_vars[k]]
        size = value_ptr[tables.scope_vars[k] + 1] - first
        if k != held and size > 1:
            at = end
            for x in range(size):
                chance = product[np.uint64(first + x)]
                if chance > 0:
                    for i in range(np.uint64(begin), np.uint64(end)):
                        places[np.uint64(at)] = places[i] + x * stride
                        chances[np.uint64(at)] = chances[i] * chance
                        at += 1
            begin, end = end, at
        stride *= size
    return begin, end


@as_core.kernel(inline="always")
def _add_line(
    scores: Floats, first: int, size: int, logs: Floats, place: int, stride: int, chance: float
) -> None:
    for x in range(size):
        scores[np.uint64(first + x)] += chance * logs[np.uint64(place + x * stride)]


@as_core.kernel(allocates=False)
def ascend(
    land: Landscape,
    product: Floats,
    order: Ints,
    bias: Floats,
    temperature: float,
    scores: Floats,
    entries: Entries,
    stop: Flags,
) -> tuple[float, int]:
    """One pass of mean-field updates. Returns the largest change of a probability, and the kernel steps.

    Each variable's ``scores`` become the expected soft log weight of its values, plus ``bias``. At
    temperature 0 it then takes its best value, and at infinity it stays uniform.
    """
    tables = land.tables
    logs, change, steps = land.tables.log_values, 0.0, 0
    for v in order:
        if stop[0]:
            break
        first, size = land.value_ptr[v], land.sizes[v]
        for x in range(first, first + size):
            scores[x] = land.unary[x] + bias[x]
        for j in range(land.member_ptr[v], land.member_ptr[v + 1]):
            member = land.members[j]
            f, stride = land.owners[member], land.strides[member]
            if tables.scope_ptr[f + 1] - tables.scope_ptr[f] == 2:  # the common case needs no list
                other = 2 * tables.scope_ptr[f] + 1 - member
                u, start = tables.scope_vars[other], tables.table_ptr[f]
                for y in range(land.sizes[u]):
                    chance = product[np.uint64(land.value_ptr[u] + y)]
                    if chance > 0:
                        _add_line(scores, first, size, logs, start + y * land.strides[other], stride, chance)
                        steps += 1 + size // 2
                steps += 6 + land.sizes[u] // 2
                continue
            begin, end = list_entries(tables, f, member, land.value_ptr, product, entries)
            for i in range(begin, end):
                _add_line(scores, first, size, logs, entries.places[i], stride, entries.chances[i])
            steps += 10 + end + (end - begin) * size // 2
        best = first
        for x in range(first, first + size):
            best = x if scores[x] > scores[best] else best
        total = 0.0
        for x in range(size):
            odds = np.exp((scores[first + x] - scores[best]) / temperature) if temperature else 0.0
            entries.chances[x] = 1.0 if first + x == best else odds * (odds > _NEGLIGIBLE)
            total += entries.chances[x]
        for x in range(size):
            change = max(change, abs(entries.chances[x] / total - product[first + x]))
            product[first + x] = entries.chances[x] / total
        steps += 5 * size
    return change, steps


@as_core.kernel(allocates=False)
def expectation(
    tables: as_core.Tables, value_ptr: Ints, product: Floats, entries: Entries, stop: Flags
) -> tuple[float, float]:
    """The expected sum of the tables' log entries, and of their absolute values; −inf if stopped."""
    total = magnitude = 0.0
    for f in range(len(tables.scope_ptr) - 1):
        if stop[0]:
            return -np.inf, 0.0
        begin, end = list_entries(tables, f, -1, value_ptr, product, entries)
        for i in range(begin, end):
            term = entries.chances[i] * tables.log_values[entries.places[i]]
            total += term
            magnitude += abs(term)
    return total, magnitude


def entropy(product: Floats) -> float:
    possible = product[product > 0]
    return -float((possible * np.log(possible)).sum())
