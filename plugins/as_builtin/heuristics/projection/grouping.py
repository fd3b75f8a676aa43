"""Dividing a bucket: a *centre* over the variable and its most influential neighbours, and *sides* for the
items that do not lie within that."""

from typing import NamedTuple

import numpy as np

from as_core import Floats, Ints, kernel

from ..straying import find_places
from .reference import Reference

ZERO_INFLUENCE = 3.0  # the nats that a change between zero and any other entry counts for


class Limits(NamedTuple):
    """Of a group's scope. An item that exceeds them takes in only what lies within its own."""

    variables: int
    entries: float


@kernel(from_python=False)
def add_influences(
    influences: Floats, table: Floats, scope: Ints, v: int, reference: Reference, sizes: Ints
) -> None:
    """For each other variable of an item, add the expected variance, over the values of v, of the change in
    the log entry when that variable is drawn again."""
    trials = reference.trials
    places = np.empty(trials.shape[1], np.int64)
    own_stride, stride = find_places(places, scope, v, trials, sizes), len(table)
    for u in scope:
        stride //= sizes[u]
        for r in range(len(places) if u != v and sizes[u] > 1 else 0):
            other = trials[u, r] + 1 + (r % (sizes[u] - 1) if sizes[u] > 2 else 0)
            other -= sizes[u] * (other >= sizes[u])
            moved, total, squares = places[r] + (other - trials[u, r]) * stride, 0.0, 0.0
            for x in range(sizes[v]):
                old, new = (
                    table[np.uint64(places[r] + x * own_stride)],
                    table[np.uint64(moved + x * own_stride)],
                )
                change = (
                    new - old if min(old, new) > -np.inf else ZERO_INFLUENCE * ((new > old) - (new < old))
                )
                total, squares = total + change, squares + change * change
            chance = reference.chances[reference.value_ptr[u] + other] * (sizes[u] - 1)
            influences[u] += chance * (squares - total * total / sizes[v])


@kernel(allocates=False, from_python=False)
def insert(scope: Ints, length: int, u: int, position: Ints) -> int:
    """Add u to a scope that ends with the variable that is eliminated first, and return the new length."""
    at = 0
    while at < length and position[scope[at]] > position[u]:
        at += 1
    if at < length and scope[at] == u:
        return length
    for k in range(length, at, -1):
        scope[k] = scope[k - 1]
    scope[at] = u
    return length + 1


@kernel(allocates=False, from_python=False)
def choose_centre(
    centre: Ints, v: int, neighbours: Ints, influences: Floats, limits: Limits, sizes: Ints, position: Ints
) -> int:
    """Write v and as many neighbours as fit, the most influential first, and return how many there are."""
    centre[0], length, entries = v, 1, sizes[v]
    while length < limits.variables:
        best = -1
        for u in neighbours:
            fits = influences[u] > -np.inf and entries * sizes[u] <= limits.entries
            best = u if fits and (best < 0 or influences[u] > influences[best]) else best
        if best < 0:
            break
        length, entries = insert(centre, length, best, position), entries * sizes[best]
        influences[best] = -np.inf
    return length


@kernel(allocates=False, from_python=False)
def growth(group: Ints, scope: Ints, limits: Limits, sizes: Ints) -> float:
    """The factor by which a group's entries grow if it takes in an item; infinite beyond the limits."""
    entries, factor, length = 1.0, 1.0, len(group)
    for u in group:
        entries *= sizes[u]
    for u in scope:
        new = True
        for held in group:
            new &= held != u
        factor, length = factor * (sizes[u] if new else 1), length + new
    fits = length == len(group) or (length <= limits.variables and entries * factor <= limits.entries)
    return factor if fits else np.inf
