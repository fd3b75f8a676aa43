"""A whole pass, in a store that grows as it is needed."""

import numpy as np

import as_core
from as_core import Budget, Ints, Messages, Model, PseudoTree, Tables

from .elimination import Store, eliminate
from .grouping import Limits
from .reference import Reference

_LEAST_ROOM = 1 << 10


def room_for(tables: Tables, growth: int) -> Ints:
    """The messages, scope variables and entries to allow for, were these tables to grow so many times."""
    return (
        np.array([2 * tables.size, 3 * len(tables.scope_vars), growth * len(tables.log_values)]) + _LEAST_ROOM
    )


def make_pass(
    model: Model, tree: PseudoTree, limits: Limits, reference: Reference, room: Ints, budget: Budget
) -> Messages:
    what, factors = f"the heuristic at i-bound {limits.variables - 1}", model.factors
    problem = factors, model.domain_sizes, tree.order, tree.position, limits, reference, budget.stop
    store, at, count = _empty_store(model, tree), 0, 0
    while at < len(tree.order):
        room[2] = min(room[2], budget.memory / 16)  # the core's ratio tables take the other half
        if room[2] <= len(store.messages.log_values):
            raise as_core.OverBudget(f"{what} needs more memory; or lower the i-bound")
        store, room = _enlarged(store, count, room), 2 * room
        at, count = eliminate(store, at, count, *problem)
        budget.require(what)
    tables = _first(store.messages, count)
    receiver = as_core.deepest_variables(tables, tree.position)
    of_factor, of_message = np.split(store.absorber[: factors.size + count], [factors.size])
    return Messages(tables, store.sender[:count], receiver, of_factor, of_message)


def _first(tables: Tables, count: int) -> Tables:
    scope_ptr, table_ptr = tables.scope_ptr[: count + 1], tables.table_ptr[: count + 1]
    return Tables(
        scope_ptr, tables.scope_vars[: scope_ptr[-1]], table_ptr, tables.log_values[: table_ptr[-1]]
    )


def _empty_store(model: Model, tree: PseudoTree) -> Store:
    """With each factor in its bucket."""
    n, owners = model.n_variables, as_core.deepest_variables(model.factors, tree.position)
    items = as_core.buckets(owners, n)[1]
    first_item, next_item = np.full(n + 1, -1), np.full(len(items), -1)
    same = owners[items[1:]] == owners[items[:-1]]
    next_item[items[:-1][same]] = items[1:][same]
    firsts = np.append(items[:1], items[1:][~same])
    first_item[owners[firsts]] = firsts
    return Store(Tables.pack([]), np.empty(0, np.int64), np.full(len(items), -1), first_item, next_item)


def _enlarged(store: Store, count: int, room: Ints) -> Store:
    """A copy of a store that holds ``count`` messages. Room that is never written takes no memory."""
    (messages, variables, entries), n_factors = room, len(store.absorber) - len(store.sender)

    def copied(used: np.ndarray, length: int) -> np.ndarray:
        larger = np.empty(length, used.dtype)
        larger[: len(used)] = used
        return larger

    return store._replace(
        messages=Tables(
            *map(
                copied,
                _first(store.messages, count),
                (messages + 1, variables, messages + 1, entries),
                strict=True,
            )
        ),
        sender=copied(store.sender[:count], messages),
        absorber=copied(store.absorber[: n_factors + count], n_factors + messages),
        next_item=copied(store.next_item[: n_factors + count], n_factors + messages),
    )
