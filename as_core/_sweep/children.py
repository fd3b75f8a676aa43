"""Lines 8-17 of Algorithm 1: the children of the frontier, with their q and the columns that plugins need."""

import math
from typing import Any

from .._compile.intrinsics import INDEX_BLOCK, index_block, raw
from .._compile.pairs import multiply_pair
from .decorators import inlined, out_of_line
from .frontier import open_branch
from .nodes import frame
from .plan import (
    BASE,
    COST,
    FIRST_FIELD,
    H_CHANGE,
    N_FIELDS,
    N_GROUPS,
    OR_VALUE,
    OWN_STRIDE,
    RATIO,
    SIGN,
    Plan,
)
from .workspace import LOG_G, LOG_H, LOG_R, TRAIL, Workspace


@inlined
def _locate(plan: Plan, work: Workspace, lookup: int) -> None:
    """Fill ``work.scratch`` with each node's row of a table."""
    row, words = raw(plan.lookups[lookup]), work.words[frame(work)]
    fields = raw(plan.fields[row[FIRST_FIELD] :])
    for at in range(0, work.state[0].n, INDEX_BLOCK):
        index_block(raw(work.scratch), at, row[BASE], raw(words), words.shape[1], fields, row[N_FIELDS])


@out_of_line
def _add_logs(plan: Plan, work: Workspace, k: int, group: int, out: Any, size: int) -> None:
    """Add a group of log tables to ``out``, which has ``size`` slots for each node."""
    logs, index = raw(plan.ratios if group == RATIO else plan.logs), raw(work.scratch)
    for lookup in range(plan.group_ptr[k * N_GROUPS + group], plan.group_ptr[k * N_GROUPS + group + 1]):
        _locate(plan, work, lookup)
        stride, sign = plan.lookups[lookup, OWN_STRIDE], float(plan.lookups[lookup, SIGN])
        for x in range(size):
            for i in range(work.state[0].n):
                out[i * size + x] += sign * logs[index[i] + x * stride]


@out_of_line
def _inherit(work: Workspace, column: int, size: int) -> Any:
    """Give the children their parents' value in a column."""
    parents, children = raw(work.columns[frame(work), column]), raw(work.slot_columns[column])
    for x in range(size):
        for i in range(work.state[0].n):
            children[i * size + x] = parents[i]
    return children


@out_of_line
def _track_columns(plan: Plan, work: Workspace, k: int) -> None:
    """Work out log g, log h and log r of the children, as far as the plugins need them."""
    size, n = plan.levels[k].size, work.state[0].n
    if plan.needs_g:
        _add_logs(plan, work, k, COST, _inherit(work, LOG_G, size), size)
    if plan.needs_h:
        if plan.levels[k].enters:  # the siblings' share of h moves to r
            h, r = raw(work.columns[frame(work), LOG_H]), raw(work.columns[frame(work), LOG_R])
            for i in range(n):
                r[i], h[i] = r[i] + h[i], 0.0
            _add_logs(plan, work, k, OR_VALUE, h, 1)
            for i in range(n):
                r[i] -= h[i]
        _add_logs(plan, work, k, H_CHANGE, _inherit(work, LOG_H, size), size)
        _inherit(work, LOG_R, size)


@inlined
def _multiply(plan: Plan, work: Workspace, k: int, size: int) -> None:
    """Give each child its parent's q times its entries of the level's ratio tables."""
    n, first = work.state[0].n, plan.group_ptr[k * N_GROUPS + RATIO]
    q, slots, index, ratios = raw(work.q), raw(work.slot_q), raw(work.scratch), raw(plan.ratios)
    for lookup in range(first, plan.group_ptr[k * N_GROUPS + RATIO + 1]):
        _locate(plan, work, lookup)
        if size == 2 and lookup == first:  # binary variables are common, and gain by having no inner loop
            for i in range(n):
                multiply_pair(slots, 2 * i, ratios, index[i], q[i])
        elif size == 2:
            for i in range(n):
                multiply_pair(slots, 2 * i, ratios, index[i], None)
        else:
            for i in range(n):
                row, parent = index[i], q[i]
                for x in range(size):
                    so_far = parent if lookup == first else slots[i * size + x]
                    slots[i * size + x] = so_far * ratios[row + x]


@out_of_line
def _multiply_steep(plan: Plan, work: Workspace, k: int) -> None:
    """As ``_multiply``, where the ratios span too wide a range for floats: their logs go to the trail."""
    state, size, trail = work.state[0], plan.levels[k].size, raw(work.slot_columns[TRAIL])
    for slot in range(0 if state.trailing else state.n * size):
        trail[slot] = 0.0
    state.trailing = True
    _add_logs(plan, work, k, RATIO, trail, size)
    for slot in range(state.n * size):
        work.slot_q[slot] = work.q[slot // size] if trail[slot] > -math.inf else 0.0


@inlined
def generate_children(plan: Plan, work: Workspace, k: int) -> None:
    """Fill the slots: q(child) = q(parent) · c(child) · h(child) / h(the OR node)."""
    state, level = work.state[0], plan.levels[k]
    if level.push:
        open_branch(plan, work, k)
    if state.trailing:
        _inherit(work, TRAIL, level.size)
    if (plan.needs_g or plan.needs_h) and not level.leaf:
        _track_columns(plan, work, k)
    if level.steep:
        _multiply_steep(plan, work, k)
    else:
        _multiply(plan, work, k, level.size)
    state.size = level.size
    state.nodes += state.n * level.size
    state.log_scale += level.log_scale
