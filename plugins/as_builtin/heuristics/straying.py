"""Assignments that follow a pass's messages, but now and then stray.

A pass may be sure of itself and wrong. Draws that never strayed would not show that, and a fit to them would
repeat the error.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import as_core
from as_core import Flags, Floats, Ints, Messages, Model, PseudoTree, Stream, Tables, kernel

STRAY_CHANCE = 0.15  # that a variable is drawn uniformly

Rows = NDArray[np.int32]
"""A row for each variable, and a column for each assignment."""


class Strays(NamedTuple):
    draws: Rows
    shares: Floats
    """For every value, the mean probability with which it was drawn."""
    surprises: Floats
    """For each variable, the root mean square of the nats by which its messages fell short of its bucket.
    A message of zero does not count, since it marks a context that is impossible on other grounds."""


class _Lists(NamedTuple):
    """Variable v has the tables ``items[ptr[v]:ptr[v + 1]]``."""

    tables: Tables
    ptr: Ints
    items: Ints


def stray(model: Model, tree: PseudoTree, messages: Messages, count: int, rng: Stream, stop: Flags) -> Strays:
    """Only the variables at or above a divided bucket are drawn, since no fit depends on the others."""
    return _follow(model, tree, messages, np.zeros((model.n_variables, count), np.int32), rng, stop, True)


def surprises_at(model: Model, tree: PseudoTree, messages: Messages, draws: Rows, stop: Flags) -> Floats:
    """As :attr:`Strays.surprises`, at the draws from other messages on the same mini-buckets."""
    return _follow(model, tree, messages, draws, as_core.stream(0, 0), stop, False).surprises


def _follow(
    model: Model, tree: PseudoTree, messages: Messages, draws: Rows, rng: Stream, stop: Flags, drawing: bool
) -> Strays:
    sizes, n = model.domain_sizes, model.n_variables
    needed, parent = (np.bincount(messages.sender, minlength=n + 1) > 1).tolist(), tree.parent.tolist()
    for v in tree.order.tolist():
        needed[parent[v]] |= needed[v]
    factors, received, sent = (
        _Lists(tables, *as_core.buckets(owners, n))
        for tables, owners in (
            (model.factors, as_core.deepest_variables(model.factors, tree.position)),
            (messages.tables, messages.receiver),
            (messages.tables, messages.sender),
        )
    )
    strays = Strays(draws, 1 / sizes.repeat(sizes), np.zeros(n))
    order = tree.order[np.array(needed)[tree.order]][::-1].copy()
    _draw(strays, order, factors, received, sent, sizes, as_core.offsets(sizes), rng, stop, drawing)
    return strays


@kernel(allocates=False, from_python=False)
def find_places(places: Ints, scope: Ints, skipped: int, rows: Rows, sizes: Ints) -> int:
    """The entry of a table over ``scope`` that each assignment selects, with the variable ``skipped`` at 0.
    Returns that variable's stride."""
    stride, skipped_stride = 1, 0
    for r in range(len(places)):
        places[r] = 0
    for k in range(len(scope) - 1, -1, -1):
        if scope[k] == skipped:
            skipped_stride = stride
        else:
            for r in range(len(places)):
                places[r] += stride * rows[scope[k], r]
        stride *= sizes[scope[k]]
    return skipped_stride


@kernel(from_python=False)
def _add_tables(logs: Floats, lists: _Lists, v: int, draws: Rows, sizes: Ints) -> None:
    """Add the entries of v's tables to ``logs``, which has a row for each value and a column for each
    draw."""
    places = np.empty(draws.shape[1], np.int64)
    for i in lists.items[lists.ptr[v] : lists.ptr[v + 1]]:
        stride = find_places(places, as_core.scope_of(lists.tables, i), v, draws, sizes)
        for x in range(len(logs)):
            table = as_core.table_of(lists.tables, i)[x * stride :]
            for r in range(len(places)):
                logs[x, r] += table[np.uint64(places[r])]


@kernel(as_argument=False, fastmath={"contract", "reassoc"})
def _draw(
    out: Strays,
    order: Ints,
    factors: _Lists,
    received: _Lists,
    sent: _Lists,
    sizes: Ints,
    value_ptr: Ints,
    rng: Stream,
    stop: Flags,
    drawing: bool,
) -> None:
    """Unless it is ``drawing``, it keeps to the draws that are there."""
    draws, count = out.draws, out.draws.shape[1]
    tops, totals, points = np.empty(count), np.empty(count), np.empty(count)
    for v in order:
        if stop[0]:
            return
        logs, promised = np.zeros((sizes[v], count)), np.zeros((1, count))
        _add_tables(logs, factors, v, draws, sizes)
        _add_tables(logs, received, v, draws, sizes)
        _add_tables(promised, sent, v, draws, sizes)
        for r in range(count):
            tops[r], totals[r], points[r] = -np.inf, 0.0, rng.random()
        for x in range(sizes[v]):
            for r in range(count):
                tops[r] = max(tops[r], logs[x, r])
        for x in range(sizes[v]):
            for r in range(count):  # at a dead end, every value is as good as another
                logs[x, r] = 1.0 if logs[x, r] == tops[r] else as_core.vector_exp(logs[x, r] - tops[r])
                totals[r] += logs[x, r]
        squares = 0.0
        for r in range(count):
            found = tops[r] + as_core.vector_log(totals[r])
            squares += (found - promised[0, r]) ** 2 if found > promised[0, r] > -np.inf else 0.0
        out.surprises[v] = np.sqrt(squares / count)
        for x in range(sizes[v]):
            share = 0.0
            for r in range(count):
                chance = (1 - STRAY_CHANCE) * logs[x, r] / totals[r] + STRAY_CHANCE / sizes[v]
                draws[v, r] = x if drawing and points[r] >= 0 else draws[v, r]
                points[r] -= chance
                share += chance
            out.shares[value_ptr[v] + x] = share / count
