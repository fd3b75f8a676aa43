"""The ratio tables by which the sweep expands a node: c(child)·h(child) / h(its OR node).

A message appears once above the line, at its receiver, and once below, at its sender, so along a full
assignment the ratios multiply to the model's weight over the root's heuristic value, whatever the messages.
"""

import math
from typing import NamedTuple

import numpy as np

from ._algebra import finite_range, log_product, log_sum_last, table_entries, vector_exp
from ._errors import InputError
from ._jit import kernel
from ._messages import checked_messages
from ._model import Model
from ._pseudo_tree import PseudoTree, deepest_variables
from ._solving import Messages
from ._tables import Tables, offsets
from ._types import Flags, Floats, Ints

STEEP = 300.0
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
    model: Model, tree: PseudoTree, messages: Messages, *, skip_exact: bool, memory: int
) -> Ratios:
    """Check a heuristic's messages and build their ratio tables, in at most ``memory`` bytes.

    With ``skip_exact``, a variable whose whole subtree is exact gets no tables and a ``log_scale`` of 0.
    """
    messages = checked_messages(model, tree, messages)
    sizes, n = model.domain_sizes, model.n_variables
    bucket = np.concatenate([deepest_variables(model.factors, tree.position), messages.receiver])
    plan = _plan(model, tree, messages, bucket)
    entries = table_entries(plan.scope_ptr, plan.scope_vars, sizes)
    counts = np.bincount(plan.variable, minlength=n)
    largest = 2 * entries.max(initial=0)
    _require(largest, memory)
    work, exact, skipped = np.empty(int(largest)), (counts == 0).astype(np.uint8), np.zeros(n, np.uint8)
    sources = (plan, offsets(counts), model.factors, messages.tables, sizes, work)
    if skip_exact:
        _find_exact_subtrees(*sources, tree.order, tree.parent, skipped)

    kept = skipped[plan.variable] == 0
    _require(largest + entries[kept].sum(), memory)
    lengths, table_ptr = np.diff(plan.scope_ptr), offsets(entries[kept])
    constants = np.concatenate([t.log_values[t.table_ptr[:-1]] for t in (model.factors, messages.tables)])
    ratios = Ratios(
        level_ptr=offsets(np.where(skipped, 0, counts)),
        scope_ptr=offsets(lengths[kept]),
        scope_vars=plan.scope_vars[np.repeat(kept, lengths)],
        table_ptr=table_ptr,
        values=np.empty(table_ptr[-1]),
        log_scale=np.zeros(n),
        steep=np.zeros(n, np.uint8),
        exact=exact | skipped,
        log_root=math.fsum(constants[bucket < 0]),
    )
    _fill(*sources, ratios)
    return ratios


def _require(entries: float, memory: int) -> None:
    if 8 * entries > memory:
        raise InputError(
            f"the ratio tables need {entries / 2**17:,.0f} MB and {max(memory, 0) / 2**20:,.0f} MB"
            " are left: lower the i-bound or raise the memory"
        )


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


@kernel
def _log_ratio(
    out: Floats,
    plan: _Plan,
    t: int,
    check: bool,
    factors: Tables,
    messages: Tables,
    sizes: Ints,
    work: Floats,
) -> bool:
    """Write the logs of table ``t``, which may share the first half of ``work``. If ``check``, say whether
    its ratios sum to 1 in every live context."""
    scope = plan.scope_vars[plan.scope_ptr[t] : plan.scope_ptr[t + 1]]
    above, below, end = plan.item_ptr[2 * t], plan.item_ptr[2 * t + 1], plan.item_ptr[2 * t + 2]
    size = sizes[scope[-1]]
    rows = len(out) // size
    sent = work[len(work) - rows :]
    log_product(out, scope, factors, messages, plan.items[above:below], sizes)
    log_product(sent, scope[:-1], factors, messages, plan.items[below:end], sizes)
    sums = np.empty(min(rows, 512))
    for first in range(0, rows if check else 0, 512):
        count = min(512, rows - first)
        log_sum_last(sums[:count], out[first * size : (first + count) * size], 1.0)
        for i in range(count):
            message = sent[np.uint64(first + i)]
            check &= (message == -np.inf) | (abs(sums[i] - message) <= 1e-12 + 1e-14 * abs(message))
        if not check:
            break
    for i in range(rows):
        inverse = -sent[i] if sent[i] > -np.inf else -np.inf
        for j in range(np.uint64(i * size), np.uint64((i + 1) * size)):
            out[j] += inverse
    return check


@kernel
def _find_exact_subtrees(
    plan: _Plan,
    level_ptr: Ints,
    factors: Tables,
    messages: Tables,
    sizes: Ints,
    work: Floats,
    order: Ints,
    parent: Ints,
    exact: Flags,
) -> None:
    spoilt = np.full(len(order) + 1, 0)  # the last is for the parent of the roots
    for v in order:
        t, count = level_ptr[v], level_ptr[v + 1] - level_ptr[v]
        if count == 1 and not spoilt[v]:
            entries = 1
            for at in range(plan.scope_ptr[t], plan.scope_ptr[t + 1]):
                entries *= sizes[plan.scope_vars[at]]
            exact[v] = _log_ratio(work[:entries], plan, t, count == 1, factors, messages, sizes, work)
        elif count == 0:
            exact[v] = not spoilt[v]
        if not exact[v]:
            spoilt[parent[v]] = 1


@kernel
def _fill(
    plan: _Plan, level_ptr: Ints, factors: Tables, messages: Tables, sizes: Ints, work: Floats, ratios: Ratios
) -> None:
    for v in range(len(sizes)):
        first, end, drop = ratios.level_ptr[v], ratios.level_ptr[v + 1], 0.0
        for k in range(first, end):
            table = ratios.values[ratios.table_ptr[k] : ratios.table_ptr[k + 1]]
            t = level_ptr[v] + k - first
            ratios.exact[v] = _log_ratio(table, plan, t, end - first == 1, factors, messages, sizes, work)
            low, high = finite_range(table)
            if high > -np.inf:
                ratios.log_scale[v] += high
                drop += high - low
                for i in range(len(table)):
                    table[i] -= high
        ratios.steep[v] = drop > STEEP
        if drop <= STEEP:
            level = ratios.values[ratios.table_ptr[first] : ratios.table_ptr[end]]
            for i in range(len(level)):
                level[i] = vector_exp(level[i])
