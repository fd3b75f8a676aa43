"""The ratio tables by which the sweep expands a node: c(child)·h(child) / h(its OR node).

A message appears once above the line, at its receiver, and once below, at its sender, so along a full
assignment the ratios multiply to the model's weight over the root's heuristic value, whatever the messages.
"""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._basics.arrays import Flags, Floats, Ints
from .._basics.machine import on_workers
from .._basics.tables import Tables, offsets, table_entries
from .._compile.algebra import add_onto, finite_range, log_product, log_sum_last, vector_exp
from .._compile.kernel import kernel
from .._model.model import Model
from .._model.pseudo_tree import PseudoTree, deepest_variables
from .._plugins.budget import Budget
from .._plugins.solutions import Messages
from .messages import checked_messages

STEEP = 300.0
_WHAT = "tabulating the heuristic at this i-bound"
_ROWS_CHECKED = 512  # at a time, so that an inexact table is soon let go
_RUN_ENTRIES = 1 << 17  # which stay in the cache between their two steps
_HOSTS_TRIED = 64  # keeps folding linear in the size of a bucket


class Ratios(NamedTuple):
    """The tables of variable ``v`` are ``level_ptr[v]:level_ptr[v + 1]``, laid out as :class:`Tables` are.

    For a full assignment with a non-zero heuristic, the sum of the log factors is ``log_root`` plus, for
    every variable, its ``log_scale`` and the logs of its tables' entries.
    """

    level_ptr: Ints
    scope_ptr: Ints
    scope_vars: Ints
    """A scope ends with its variable; the others are ancestors, the deeper ones faster."""
    table_ptr: Ints
    values: Floats
    """Each table over its maximum: linear, but natural logs for a steep variable."""
    log_scale: Floats
    """For each variable, the sum of the logs of those maxima."""
    steep: Flags
    """Whether a product of one non-zero entry from each of its tables could fall below exp(−300)."""
    exact: Flags
    """Whether its true ratios were checked to sum to 1 in every context whose message is not zero."""
    log_root: float
    """The constant factors and the messages received above the root."""


class _Plan(NamedTuple):
    """Candidate tables, in order of variable. Items number the messages after the factors."""

    variable: Ints
    scope_ptr: Ints
    scope_vars: Ints
    item_ptr: Ints
    items: Ints
    """Table ``t`` is the product of run ``2t`` of these over the product of run ``2t + 1``."""


def ratio_tables(
    model: Model, tree: PseudoTree, messages: Messages, budget: Budget, *, skip_exact: bool
) -> Ratios:
    """Check a heuristic's messages and build their ratio tables, beside them in the budget's memory.

    With ``skip_exact``, a variable whose whole subtree is exact gets no tables and a ``log_scale`` of 0.
    """
    messages = checked_messages(model, tree, messages)
    sizes, n = model.domain_sizes, model.n_variables
    bucket = np.concatenate([deepest_variables(model.factors, tree.position), messages.receiver])
    budget = budget.holding(messages.tables.nbytes)
    budget.require(_WHAT)
    plan = _plan(model, tree, messages, bucket)
    entries = table_entries(plan.scope_ptr, plan.scope_vars, sizes)
    counts = np.bincount(plan.variable, minlength=n)
    budget.require(_WHAT, size=16 * entries.max(initial=0))
    largest = int(entries.max(initial=0))
    sources = (plan, model.factors, messages.tables, sizes, budget.stop)
    inexact, skipped = (counts > 1).astype(np.uint8), np.zeros(n, bool)
    if skip_exact:
        spoilt, upwards = inexact.copy(), np.argsort(tree.position[plan.variable])
        work, scratch = np.empty((2, largest))
        _log_ratios(scratch, np.zeros_like(upwards), upwards, *sources, work, spoilt, tree.parent)
        del work, scratch  # each worker below takes room of its own
        skipped = spoilt == 0

    kept = ~skipped[plan.variable]
    budget.require(_WHAT, size=8 * (2 * largest + entries[kept].sum()))
    level_ptr, table_ptr = offsets(np.where(skipped, 0, counts)), offsets(entries[kept])
    values, log_scale, steep = np.empty(table_ptr[-1]), np.zeros(n), np.zeros(n, np.uint8)
    chosen, no_parents = np.flatnonzero(kept), np.empty(0, np.int64)
    # The variables are taken in runs of about equal entries, by as many workers as have room for a table.
    firsts = np.unique(table_ptr[level_ptr[:-1]] // _RUN_ENTRIES, return_index=True)[1].tolist()
    runs = [*itertools.pairwise([*firsts, n])]
    room = (budget.memory - values.nbytes) / (8 * largest + 1) - 1

    def fill(claimed: Iterable[int]) -> None:
        work = np.empty(largest)
        for first, end in (runs[run] for run in claimed):
            tables = slice(level_ptr[first], level_ptr[end])
            _log_ratios(values, table_ptr[tables], chosen[tables], *sources, work, inexact, no_parents)
            _normalise(
                level_ptr[first:], table_ptr, values, log_scale[first:end], steep[first:end], budget.stop
            )

    on_workers(fill, range(len(runs)), int(min(budget.workers, room)))
    budget.require(_WHAT)
    lengths = np.diff(plan.scope_ptr)
    scopes = offsets(lengths[kept]), plan.scope_vars[np.repeat(kept, lengths)]
    constants = np.concatenate([t.log_values[t.table_ptr[:-1]] for t in (model.factors, messages.tables)])
    log_root = math.fsum(constants[bucket < 0])
    return Ratios(level_ptr, *scopes, table_ptr, values, log_scale, steep, 1 - inexact, log_root)


def _plan(model: Model, tree: PseudoTree, messages: Messages, bucket: Ints) -> _Plan:
    """One group for each message, unabsorbed item and variable, folded where one's scope holds another's."""
    n, count, sizes = model.n_variables, messages.tables.size, model.domain_sizes
    group = np.concatenate([messages.factor_absorber, messages.message_absorber])
    loose = np.flatnonzero((group < 0) & (bucket >= 0))
    group[loose] = count + np.arange(len(loose))
    variable = np.concatenate([messages.sender, bucket[loose], np.flatnonzero(sizes > 1)])

    # The terms are the items, above the line, and then the messages again, below it.
    sources = (model.factors, messages.tables, messages.tables)
    term_group = np.concatenate([group, np.arange(count)])
    term_item = np.concatenate([np.arange(len(group)), model.factors.size + np.arange(count)])
    owners = np.repeat(term_group, np.concatenate([np.diff(t.scope_ptr) for t in sources]))
    owners = np.concatenate([owners, np.arange(len(variable))])
    members = np.concatenate([*(t.scope_vars for t in sources), variable])
    keys = np.sort((owners * n + n - 1 - tree.position[members])[owners >= 0])
    owners, heights = np.divmod(keys[np.diff(keys, prepend=-1) > 0], max(n, 1))
    lengths = np.bincount(owners, minlength=len(variable))

    ranked, scope_ptr = np.lexsort((-lengths, variable)), offsets(lengths)
    host = _fold(ranked, variable, scope_ptr, heights)
    hosts = ranked[host[ranked] == ranked]
    table = np.full(len(variable), len(hosts))
    table[hosts] = np.arange(len(hosts))
    terms = np.flatnonzero(term_group >= 0)
    run = 2 * table[host[term_group[terms]]] + (terms >= len(group))
    by_table = np.argsort(table[owners], kind="stable")[: lengths[hosts].sum()]
    return _Plan(
        variable[hosts],
        offsets(lengths[hosts]),
        tree.order[n - 1 - heights[by_table]],
        offsets(np.bincount(run, minlength=2 * len(hosts))),
        term_item[terms[np.argsort(run, kind="stable")]],
    )


@kernel
def _fold(ranked: Ints, variable: Ints, scope_ptr: Ints, heights: Ints) -> Ints:
    """For each group, the first in ``ranked`` with the same variable that holds its scope. Scopes rise."""
    host, hosts, count = np.full(len(ranked), 0), np.full(_HOSTS_TRIED, 0), 0
    for g in ranked:
        if count and variable[hosts[0]] != variable[g]:
            count = 0
        host[g] = g
        for k in range(count):
            at = scope_ptr[g]
            for other in range(scope_ptr[hosts[k]], scope_ptr[hosts[k] + 1]):
                at += heights[other] == heights[at]
            if at == scope_ptr[g + 1]:
                host[g] = hosts[k]
                break
        if host[g] == g and count < _HOSTS_TRIED:
            hosts[count] = g
            count += 1
    return host


@kernel(as_argument=False)
def _log_ratios(
    out: Floats,
    starts: Ints,
    chosen: Ints,
    plan: _Plan,
    factors: Tables,
    messages: Tables,
    sizes: Ints,
    stop: Flags,
    work: Floats,
    inexact: Flags,
    parent: Ints,
) -> None:
    """Write the logs of the ``chosen`` tables at their ``starts``, and mark a variable ``inexact`` if its
    ratios do not sum to 1 in every live context.

    Given ``parent``, it only looks for exact subtrees: a mark spreads upwards, and spares the work there.
    """
    sums = np.empty(_ROWS_CHECKED)
    for k in range(len(chosen)):
        if stop[0]:
            return
        t, table = chosen[k], out[starts[k] :]
        scope = plan.scope_vars[plan.scope_ptr[t] : plan.scope_ptr[t + 1]]
        v, size, rows = scope[-1], sizes[scope[-1]], 1
        if not (len(parent) and inexact[v]):
            above, below, end = plan.item_ptr[2 * t], plan.item_ptr[2 * t + 1], plan.item_ptr[2 * t + 2]
            log_product(table, scope, factors, messages, plan.items[above:below], sizes)
            log_product(work, scope[:-1], factors, messages, plan.items[below:end], sizes)
            for u in scope[:-1]:
                rows *= sizes[u]
            for first in range(0, rows, _ROWS_CHECKED):
                count = min(_ROWS_CHECKED, rows - first)
                if inexact[v]:
                    break
                log_sum_last(sums[:count], table[first * size : (first + count) * size], 1.0)
                for i in range(count):
                    sent = work[first + i]
                    inexact[v] |= sent > -np.inf and not abs(sums[i] - sent) <= 1e-12 + 1e-14 * abs(sent)
        if len(parent):
            while inexact[v] and parent[v] >= 0 and not inexact[parent[v]]:
                v = parent[v]
                inexact[v] = 1
            continue
        for i in range(rows):
            work[i] = -work[i] if work[i] > -np.inf else -np.inf
        add_onto(table, scope, work, scope[:-1], sizes)


@kernel
def _normalise(
    level_ptr: Ints, table_ptr: Ints, values: Floats, log_scale: Floats, steep: Flags, stop: Flags
) -> None:
    for v in range(len(steep)):
        if stop[0]:
            return
        drop = 0.0
        for t in range(level_ptr[v], level_ptr[v + 1]):
            table = values[table_ptr[t] : table_ptr[t + 1]]
            low, high = finite_range(table)
            if high > -np.inf:
                log_scale[v] += high
                drop += high - low
                for i in range(len(table)):
                    table[i] -= high
        steep[v] = drop > STEEP
        if drop <= STEEP:
            level = values[table_ptr[level_ptr[v]] : table_ptr[level_ptr[v + 1]]]
            for i in range(len(level)):
                level[i] = vector_exp(level[i])
