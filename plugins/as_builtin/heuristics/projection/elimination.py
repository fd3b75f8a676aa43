"""Eliminating buckets, one after another. *Factors* are here all the tables that are given."""

from typing import NamedTuple

import numpy as np

import as_core
from as_core import Flags, Floats, Ints, Tables, kernel, scope_of, table_of

from .fitting import find_cells, fit, remainder
from .grouping import Limits, add_influences, choose_centre, growth, insert
from .reference import Reference, weigh_entries
from .store import Store

_OPEN_SIDES = 12  # an item may join only the latest so many, which keeps a huge bucket linear


class _Groups(NamedTuple):
    """Group 0 is the centre, and the others are sides. Group g has the scope ``scopes[g, :lengths[g]]``."""

    scopes: Ints
    lengths: Ints
    items: Ints
    of_item: Ints


@kernel(from_python=False)
def _item(factors: Tables, messages: Tables, item: int) -> tuple[Ints, Floats]:
    n_factors = len(factors.scope_ptr) - 1
    tables, i = (factors, item) if item < n_factors else (messages, item - n_factors)
    return scope_of(tables, i), table_of(tables, i)


@kernel(from_python=False)
def _divide(
    v: int,
    store: Store,
    factors: Tables,
    sizes: Ints,
    position: Ints,
    limits: Limits,
    reference: Reference,
    influences: Floats,
) -> _Groups:
    """The groups of v's bucket. ``influences`` is room for a number a variable, and is −inf between calls."""
    count, members, widest, item = 0, 0, limits.variables, store.first_item[v]
    while item >= 0:
        length = len(_item(factors, store.messages, item)[0])
        count, members, widest, item = count + 1, members + length, max(widest, length), store.next_item[item]
    items, neighbours = np.empty(count, np.int64), np.empty(members, np.int64)
    found, entries, item = 0, float(sizes[v]), store.first_item[v]
    for k in range(count):
        items[k] = item
        for u in _item(factors, store.messages, item)[0]:
            if u != v and influences[u] == -np.inf:
                influences[u], neighbours[found], found, entries = 0.0, u, found + 1, entries * sizes[u]
        item = store.next_item[item]
    for k in range(count if found >= limits.variables or entries > limits.entries else 0):
        scope, table = _item(factors, store.messages, items[k])
        add_influences(influences, table, scope, v, reference, sizes)

    scopes = np.empty((count + 1, min(widest, found + 1)), np.int64)
    lengths, of_item, made = np.zeros(count + 1, np.int64), np.zeros(count, np.int64), 1
    lengths[0] = choose_centre(scopes[0], v, neighbours[:found], influences, limits, sizes, position)
    for k in range(found):
        influences[neighbours[k]] = -np.inf
    for k in range(count if lengths[0] <= found else 0):
        scope = _item(factors, store.messages, items[k])[0]
        if growth(scopes[0, : lengths[0]], scope, Limits(0, 0.0), sizes) < np.inf:
            continue
        side, least = made, np.inf
        for g in range(max(1, made - _OPEN_SIDES), made):
            factor = growth(scopes[g, : lengths[g]], scope, limits, sizes)
            side, least = (g, factor) if factor < least else (side, least)
        for u in scope:
            lengths[side] = insert(scopes[side], lengths[side], u, position)
        of_item[k], made = side, max(made, side + 1)
    return _Groups(scopes, lengths[:made], items, of_item)


@kernel(from_python=False, allocates=False)
def _deliver(store: Store, item: int, sent_at: int, receiver: int) -> None:
    """List a message in its receiver's bucket, behind only those that come from later in the order."""
    before, after = -1, store.first_item[receiver]
    while 0 <= after < len(store.sent_at) and store.sent_at[after] > sent_at:
        before, after = after, store.next_item[after]
    store.next_item[item] = after
    if before < 0:
        store.first_item[receiver] = item
    else:
        store.next_item[before] = item


@kernel(from_python=False, allocates=False)
def _lay_out(v: int, groups: _Groups, store: Store, first: int, sizes: Ints, position: Ints) -> bool:
    """File the groups' messages, from number ``first`` on. False, with nothing lost, if there is no room."""
    messages, n_factors, working = store.messages, len(store.sent_at), 0
    for g in range(len(groups.lengths)):
        m, entries = first + g, 1
        if m == len(store.sender) or messages.scope_ptr[m] + groups.lengths[g] > len(messages.scope_vars):
            return False
        for k in range(groups.lengths[g] - 1):
            messages.scope_vars[messages.scope_ptr[m] + k] = groups.scopes[g, k]
            entries = min(entries * sizes[groups.scopes[g, k]], len(messages.log_values) + 1)
        messages.scope_ptr[m + 1] = messages.scope_ptr[m] + groups.lengths[g] - 1
        messages.table_ptr[m + 1], store.sender[m] = messages.table_ptr[m] + entries, v
        working += entries * (sizes[v] + 1)  # what :func:`_send` holds is counted as if it lay in the store
        if messages.table_ptr[m + 1] + working > len(messages.log_values):
            return False
    for g in range(len(groups.lengths)):
        item, store.absorber[n_factors + first + g] = n_factors + first + g, -1
        if groups.lengths[g] > 1:
            _deliver(store, item, position[v], groups.scopes[g, groups.lengths[g] - 2])
    for k in range(len(groups.items)):
        store.absorber[groups.items[k]] = first + groups.of_item[k]
    return True


@kernel(from_python=False)
def _potential(
    groups: _Groups, g: int, entries: int, factors: Tables, messages: Tables, sizes: Ints
) -> Floats:
    potential, items, count = np.empty(entries), np.empty(len(groups.items), np.int64), 0
    for k in range(len(items)):
        items[count] = groups.items[k]
        count += groups.of_item[k] == g
    as_core.log_product(
        potential, groups.scopes[g, : groups.lengths[g]], factors, messages, items[:count], sizes
    )
    return potential


@kernel(from_python=False, fastmath={"contract"})
def _send(
    groups: _Groups,
    first: int,
    factors: Tables,
    messages: Tables,
    sizes: Ints,
    reference: Reference,
    stop: Flags,
) -> None:
    """Fit each side onto the centre, sum the variable out of that, and let each side send what is left."""
    scope, sent = groups.scopes[0, : groups.lengths[0]], table_of(messages, first)
    size = sizes[scope[-1]]
    centre, sides = _potential(groups, 0, len(sent) * size, factors, messages, sizes), []
    for g in range(1, len(groups.lengths)):
        if stop[0]:
            return
        own, rows = groups.scopes[g, : groups.lengths[g]], len(table_of(messages, first + g))
        shared, length, entries = np.empty(len(own), np.int64), 0, 1
        for u in own:
            for held in scope:
                if held == u:
                    shared[length], length, entries = u, length + 1, entries * sizes[u]
        shared, shift, weights = shared[:length], np.empty(entries), np.empty(rows)
        side, cells = (
            _potential(groups, g, rows * size, factors, messages, sizes),
            find_cells(own, shared, sizes),
        )
        weigh_entries(weights, own[:-1], reference, sizes)
        fit(shift, side, cells, weights)
        as_core.add_onto(centre, scope, shift, shared, sizes)
        sides.append((side, shift, cells, shared))
    as_core.log_sum_last(sent, centre, 1.0)
    if not len(sides):
        return
    weights = np.empty(len(sent))
    weigh_entries(weights, scope[:-1], reference, sizes)
    for row in range(len(sent)):
        for i in range(np.uint64(row * size), np.uint64((row + 1) * size)):
            centre[i] -= sent[row]
    for i in range(len(centre)):
        centre[i] = as_core.vector_exp(centre[i])
    for row in range(len(sent)):
        for i in range(np.uint64(row * size), np.uint64((row + 1) * size)):
            centre[i] *= weights[row]
    for g in range(len(sides)):
        side, shift, cells, shared = sides[g]
        chances = np.empty(len(shift))
        as_core.sum_onto(chances, shared, centre, scope, sizes)
        remainder(table_of(messages, first + 1 + g), side, shift, chances, cells)


@kernel(as_argument=False)
def eliminate(
    store: Store,
    at: int,
    count: int,
    factors: Tables,
    sizes: Ints,
    order: Ints,
    position: Ints,
    limits: Limits,
    reference: Reference,
    stop: Flags,
) -> tuple[int, int]:
    """Go on from place ``at`` of the order, with ``count`` messages made, until the end, a stop, or a bucket
    for which the store has no room. Returns both numbers as they then are."""
    influences = np.full(len(sizes), -np.inf)
    while at < len(order) and not stop[0]:
        v = order[at]
        if sizes[v] > 1 or store.first_item[v] >= 0:
            groups = _divide(v, store, factors, sizes, position, limits, reference, influences)
            if not _lay_out(v, groups, store, count, sizes, position):
                break
            _send(groups, count, factors, store.messages, sizes, reference, stop)
            count += len(groups.lengths)
        at += 1
    return at, count
