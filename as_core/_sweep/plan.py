"""Laying a pseudo tree and its ratio tables out as the list of levels that a probe walks."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from .._basics.arrays import Floats, Ints
from .._basics.tables import Tables
from .._compile.kernel import kernel
from .._model.model import Model
from .._model.pseudo_tree import PseudoTree, deepest_variables
from .._plugins.solutions import Messages
from .layout import Layout, lay_out
from .ratios import Ratios
from .walk import Walk, contexts, leaving_messages

LEVEL = np.dtype(
    [
        *[(name, np.int64) for name in ("variable", "size", "depth", "word", "shift", "n_words")],
        ("log_scale", np.float64),
        *[(name, np.bool_) for name in ("push", "leaf", "enters", "merges", "steep")],
    ],
    align=True,
)

# The groups of lookups that a level makes: its ratios; h of the OR node; the change in h; the arc's cost;
# and one lookup for each variable of the context.
RATIO, OR_VALUE, H_CHANGE, COST, CONTEXT, N_GROUPS = range(6)
# The columns of ``Plan.lookups``: where the table starts, its rows of ``Plan.fields``, the stride of the
# level's own variable, and the sign with which a log table counts.
BASE, FIRST_FIELD, N_FIELDS, OWN_STRIDE, SIGN = range(5)
WORD, SHIFT, MASK, STRIDE = range(4)  # the columns of ``Plan.fields``

# The logs behind g, h and r are multiples of 1 / GRID. Their sums are then exact, so equal values tie.
GRID = 2.0**32

WHOLE_CONTEXT = "whole context"
"""Among the needs: on the OR tree, a context also serves the exact tail that a probe does not visit. It then
decides the node's true value, as a look-ahead wants."""


class Plan(NamedTuple):
    """Everything that a probe reads. It does not depend on nAbs or on the abstraction, beyond its needs."""

    levels: Any
    """One ``LEVEL`` record each. ``push``: the level starts a branch, so the frontier is set aside.
    ``leaf``: it ends one, so it is summed. ``enters``: it has siblings. ``merges``: nodes may be equal.
    ``steep``: its ratios span too wide a range for floats, and are kept as logs."""
    group_ptr: Ints
    """Group ``g`` of level ``k`` is the lookups from ``group_ptr[k * N_GROUPS + g]`` to the next."""
    lookups: Ints
    fields: Ints
    """Rows of (word, shift, mask, stride): where a node keeps a variable, and its stride in a table."""
    keep: Ints
    """Shape (levels, words): the bits that a level's nodes inherit from their parents."""
    branch_reads: Ints
    """Likewise: the bits of its ancestors that a branch which starts there reads. Empty if none is shared."""
    ratios: Floats
    logs: Floats
    """The factors and the messages, if g, h or r is needed."""
    context_variables: Ints
    context_sizes: Ints
    """Both with an entry for each lookup, filled for those of ``CONTEXT``; empty if there are none."""
    log_root: float
    log_constant: float
    needs_w: bool
    needs_g: bool
    needs_h: bool
    needs_context: bool


class _Lookups(NamedTuple):
    """Lookups of one kind, in no order: lookup ``i`` reads table ``table[i]`` at level ``level[i]``.

    Those at level −1 are left out of the plan.
    """

    scope_ptr: Ints
    scope_vars: Ints
    table_ptr: Ints
    table: Ints
    level: Ints
    group: int
    sign: int

    @classmethod
    def of(cls, tables: Tables | Ratios, level: Ints, group: int) -> _Lookups:
        """One for each table."""
        return cls(
            tables.scope_ptr, tables.scope_vars, tables.table_ptr, np.arange(len(level)), level, group, 1
        )


@kernel(as_argument=False)
def _count(wanted: _Lookups, level_of: Ints, n_lookups: Ints, n_fields: Ints, last_use: Ints) -> None:
    """Add to each group's counts, and note the last level at which the variable of each level is read."""
    for i, k in enumerate(wanted.level):
        if k >= 0:
            table, group = wanted.table[i], k * N_GROUPS + wanted.group
            n_lookups[group] += 1
            for at in range(wanted.scope_ptr[table], wanted.scope_ptr[table + 1]):
                read = level_of[wanted.scope_vars[at]]
                if 0 <= read < k:
                    n_fields[group] += 1
                    last_use[read] = max(last_use[read], k)


@kernel(as_argument=False)
def _fill(
    wanted: _Lookups,
    level_of: Ints,
    sizes: Ints,
    layout: Layout,
    next_lookup: Ints,
    next_field: Ints,
    lookups: Ints,
    fields: Ints,
) -> None:
    """Write each lookup and its fields at the next free rows of its group."""
    for i, k in enumerate(wanted.level):
        if k >= 0:
            table, group = wanted.table[i], k * N_GROUPS + wanted.group
            row, field, stride, own_stride = next_lookup[group], next_field[group], 1, 0
            for at in range(wanted.scope_ptr[table + 1] - 1, wanted.scope_ptr[table] - 1, -1):
                read = level_of[wanted.scope_vars[at]]
                if read == k:
                    own_stride = stride
                elif 0 <= read < k:
                    fields[field, WORD], fields[field, SHIFT] = layout.word[read], layout.shift[read]
                    fields[field, MASK], fields[field, STRIDE] = layout.mask[read], stride
                    field += 1
                stride *= sizes[wanted.scope_vars[at]]
            lookups[row, BASE], lookups[row, SIGN] = wanted.table_ptr[table], wanted.sign
            lookups[row, FIRST_FIELD], lookups[row, N_FIELDS] = next_field[group], field - next_field[group]
            lookups[row, OWN_STRIDE] = own_stride
            next_lookup[group], next_field[group] = row + 1, field


def _tabulate(wanted: list[_Lookups], walk: Walk, sizes: Ints) -> tuple[Ints, Ints, Ints, Layout, Ints]:
    """Sort the lookups by level and group, by counting. Return ``group_ptr``, ``lookups`` and ``fields`` of
    the plan, the layout, and the last level that reads the variable of each level."""
    n_levels = len(walk.variables)
    last_use = np.arange(n_levels)
    # Counts go in from entry 2. Summed, they leave each group's start from entry 1, and filling moves each
    # start on to the group's end, which is the start of the next.
    group_ptr, field_ptr = (np.zeros(n_levels * N_GROUPS + 2, np.int64) for _ in range(2))
    for kind in wanted:
        _count(kind, walk.level, group_ptr[2:], field_ptr[2:], last_use)
    np.cumsum(group_ptr, out=group_ptr)
    np.cumsum(field_ptr, out=field_ptr)
    layout = lay_out(sizes[walk.variables], last_use)
    lookups, fields = np.empty((group_ptr[-1], 5), np.int64), np.empty((field_ptr[-1], 4), np.int64)
    for kind in wanted:
        _fill(kind, walk.level, sizes, layout, group_ptr[1:], field_ptr[1:], lookups, fields)
    return group_ptr[:-1], lookups, fields, layout, last_use


def _heuristic_lookups(messages: Messages, walk: Walk, start: int) -> list[_Lookups]:
    """A message is part of h below its receiver, down to its sender. Their tables lie from ``start`` on."""
    sender, receiver = (np.array(ends, np.int64) for ends in (messages.sender, messages.receiver))
    scope_ptr, scope_vars, table_ptr = (np.array(indices, np.int64) for indices in messages.tables[:3])
    received = _Lookups(
        scope_ptr, scope_vars, table_ptr + start, np.arange(len(sender)), walk.level[receiver], H_CHANGE, 1
    )
    leaving, left = leaving_messages(walk, sender, receiver)
    return [
        received._replace(table=leaving, level=walk.level[left], group=OR_VALUE),
        received,
        received._replace(level=walk.level[sender], sign=-1),
    ]


def _levels(walk: Walk, sizes: Ints, ratios: Ratios, layout: Layout) -> Any:
    levels, variables = np.zeros(len(walk.variables), LEVEL), walk.variables
    levels["variable"], levels["word"], levels["shift"] = variables, layout.word, layout.shift
    levels["n_words"] = layout.n_words
    by_variable: dict[str, Any] = {"size": sizes, "log_scale": ratios.log_scale, "steep": ratios.steep}
    by_variable |= {"depth": walk.depth, "push": walk.push, "leaf": walk.leaf, "enters": walk.enters}
    for name, values in by_variable.items():
        levels[name] = values[variables]
    return levels


def nesting(levels: Any) -> Ints:
    """How many branches are open at each level, besides the root's."""
    return np.cumsum(levels["push"].astype(int) - np.r_[False, levels["leaf"][:-1]])


def _branch_reads(levels: Any, group_ptr: Ints, lookups: Ints, fields: Ints, keep: Ints) -> Ints:
    """``Plan.branch_reads``: the union of what the levels of each branch read."""
    reader = np.repeat(np.arange(len(levels)), np.diff(group_ptr[::N_GROUPS]))
    reader, reads = np.repeat(reader, lookups[:, N_FIELDS]), np.zeros_like(keep)
    np.bitwise_or.at(reads, (reader, fields[:, WORD]), fields[:, MASK] << fields[:, SHIFT])
    # Among the branches of one nesting, the i-th start goes with the i-th end. The last leaf ends the root's.
    nested, marked = nesting(levels), (np.flatnonzero(levels["push"]), np.flatnonzero(levels["leaf"])[:-1])
    first, last = (each[np.argsort(nested[each], kind="stable")] for each in marked)
    below = np.bitwise_or.reduceat(reads, np.c_[first, last + 1].ravel())[::2]
    reads[first] |= below & keep[first]  # other bits belong to the branch's own variables
    return reads


def walk_of(model: Model, tree: PseudoTree, ratios: Ratios, chain: bool, skip_exact: bool) -> Walk:
    """Over the variables that have several values, a table or a child."""
    free = (model.domain_sizes > 1) | (np.diff(ratios.level_ptr) > 0)
    free[tree.parent[tree.parent >= 0]] = True
    return Walk.of(tree, free, ratios.exact.astype(bool) & skip_exact, chain)


def make_plan(
    model: Model,
    tree: PseudoTree,
    messages: Messages,
    ratios: Ratios,
    *,
    needs: Collection[str],
    chain: bool,
    merge: bool,
    skip_exact: bool,
) -> Plan:
    """``needs`` names fields of ``Level``; ``chain`` asks for the OR tree.

    The time and the memory are linear in the size of the plan.
    """
    sizes, n, factors = model.domain_sizes, model.n_variables, model.factors
    n_ratios, walk = np.diff(ratios.level_ptr), walk_of(model, tree, ratios, chain, skip_exact)
    needs_w = "log_w" in needs
    needs_g, needs_h = needs_w or "log_g" in needs, needs_w or "log_h" in needs or "log_r" in needs

    owner, logs, members = deepest_variables(factors, tree.position), np.empty(0), np.empty(0, np.int64)
    wanted = [_Lookups.of(ratios, np.repeat(walk.level[:n], n_ratios), RATIO)]
    if needs_g or needs_h:
        logs = np.rint(np.concatenate([factors.log_values, messages.tables.log_values]) * GRID) / GRID
    if needs_g:
        wanted.append(_Lookups.of(factors, walk.level[owner], COST))
    if needs_h:
        wanted += _heuristic_lookups(messages, walk, len(factors.log_values))
    if "context" in needs:
        whole = chain and WHOLE_CONTEXT in needs  # the walk is then the start of one that skips nothing
        lengths, members = contexts(
            tree, walk_of(model, tree, ratios, chain, False) if whole else walk, chain
        )
        lengths = lengths[: len(walk.variables)]
        members = members[: lengths.sum()]
        each, level = np.arange(n + 1), np.repeat(np.arange(len(lengths)), lengths)
        wanted.append(_Lookups(each, each, each, members, level, CONTEXT, 1))  # table v is over v alone
    group_ptr, lookups, fields, layout, last_use = _tabulate(wanted, walk, sizes)

    levels = _levels(walk, sizes, ratios, layout)
    branch_reads = layout.keep[:0]
    if merge and not (needs_g or "log_r" in needs):
        # Parents can be equal once a branch has ended, or a variable of their own branch has been read for
        # the last time. They never are where a branch starts, since each is then its own ancestor.
        nested = nesting(levels)
        levels["merges"][last_use[nested[last_use] == nested]] = True
        levels["merges"][1:] |= levels["leaf"][:-1]
        levels["merges"] &= ~levels["push"]
        if skip_exact and levels["push"].any():  # the backward pass cannot follow a shared branch
            branch_reads = _branch_reads(levels, group_ptr, lookups, fields, layout.keep)
    context_variables = np.zeros(len(lookups) if len(members) else 0, np.int64)
    if len(members):
        is_context = np.tile(np.arange(N_GROUPS) == CONTEXT, len(levels))
        context_variables[np.repeat(is_context, np.diff(group_ptr))] = members
    return Plan(
        levels,
        group_ptr,
        lookups,
        fields,
        layout.keep,
        branch_reads,
        ratios.values,
        logs,
        context_variables,
        sizes[context_variables],
        float(ratios.log_root),
        float(factors.log_values[factors.table_ptr[:-1][owner < 0]].sum()),
        needs_w,
        needs_g,
        needs_h,
        "context" in needs,
    )
