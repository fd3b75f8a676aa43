"""The life of the frontier: starting a probe, opening a branch, moving down a level, and finishing."""

import math

import numpy as np

from .._compile.intrinsics import raw
from .._compile.streams import stream_key
from .decorators import called_by_driver, out_of_line
from .layout import ANCESTOR_MASK
from .nodes import VALUE_MASK, frame, parent_of, slot_of, true_log
from .plan import GRID, Plan
from .recording import record_survivors
from .sharing import pool
from .workspace import FRAME, LOG_G, LOG_H, LOG_R, N_COLUMNS, N_NODES, POOLED, TRAIL, Record, Workspace

ALL_BITS = -1


@called_by_driver
def start(plan: Plan, work: Workspace, seed: int, probe: int) -> None:
    """Begin with the dummy root alone."""
    work.draws[0], work.rng.state[0] = stream_key(seed, 2 * probe), stream_key(seed, 2 * probe + 1)
    state = work.state[0]
    state.n, state.top, state.nodes, state.log_scale, state.trailing = 1, 0, 0, plan.log_root, False
    work.frames[0, FRAME], work.q[0] = 0, 1.0
    work.columns[0, LOG_G, 0], work.columns[0, LOG_R, 0] = plan.log_constant, 0.0
    work.columns[0, LOG_H, 0] = np.rint((plan.log_root - plan.log_constant) * GRID) / GRID
    open_branch(plan, work, 0)


@out_of_line
def open_branch(plan: Plan, work: Workspace, k: int) -> None:
    """Set the frontier aside, and carry on with a copy of it.

    Each copy holds the index of its original in its ancestor bits. Its descendants inherit those, so that
    the leaf which ends the branch can sum them back into the original.
    """
    state, original = work.state[0], frame(work)
    work.frames[state.top, N_NODES] = n = state.n
    copy = 2 * (state.top + 1)
    for word in range(work.words.shape[1]):
        source, target = raw(work.words[original, word]), raw(work.words[copy, word])
        for i in range(n):
            target[i] = (source[i] & ~ANCESTOR_MASK) | i if word == 0 else source[i]
    for column in range(N_COLUMNS if plan.needs_g or plan.needs_h else state.trailing):  # the trail is first
        source, target = raw(work.columns[original, column]), raw(work.columns[copy, column])
        for i in range(n):
            target[i] = source[i]
    if plan.needs_h:
        # The branch will multiply q and r by one factor, its estimate over its heuristic value. So keep
        # r / q, which ``advance`` multiplies by the new q when the branch ends.
        for i in range(n):
            work.columns[original, LOG_R, i] -= true_log(state, work.q[i], work.columns[original, TRAIL, i])
    work.frames[state.top, POOLED] = len(plan.branch_reads) > 0 and pool(plan, work, k)
    state.top += 1
    work.frames[state.top, FRAME] = copy


@called_by_driver
def advance(plan: Plan, work: Workspace, record: Record | None, k: int, count: int) -> None:
    """Make the first ``count`` of ``work.picks`` the frontier. Their q is in place already."""
    state, level, old = work.state[0], plan.levels[k], frame(work)
    new = old ^ 1  # the other frame of this branch's pair
    size, chosen = state.size, raw(work.scratch)
    if record is not None:
        record_survivors(work, record, k, count)
    for j in range(count):
        chosen[j] = raw(work.live_node)[raw(work.picks)[j]]
    for word in range(work.words.shape[1] if level.leaf else level.n_words):
        parents, children = raw(work.words[old, word]), raw(work.words[new, word])
        keep, shift = ALL_BITS if level.leaf else plan.keep[k, word], level.shift
        value_mask = VALUE_MASK if word == level.word else 0  # only one word takes the level's own value
        for j in range(count):
            children[j] = parents[parent_of(chosen[j])]
        for j in range(count):  # apart from the loop above, this one vectorises
            children[j] = (children[j] & keep) | ((chosen[j] & value_mask) << shift)
    for column in range(N_COLUMNS):
        needed = plan.needs_g if column == LOG_G else plan.needs_h
        if state.trailing if column == TRAIL else needed:
            kept = level.leaf and column != TRAIL  # an ancestor keeps its own g, h and r
            source = raw(work.columns[old, column]) if kept else raw(work.slot_columns[column])
            target = raw(work.columns[new, column])
            for j in range(count):
                target[j] = source[slot_of(chosen[j], size)]
    if level.leaf and plan.needs_h:
        for j in range(count):
            log_r = work.columns[new, LOG_R, j] + true_log(state, work.q[j], work.columns[new, TRAIL, j])
            work.columns[new, LOG_R, j] = np.rint(log_r * GRID) / GRID
    work.frames[state.top, FRAME], state.n = new, count


@called_by_driver
def finish(plan: Plan, work: Workspace, levels: int) -> float:
    """The probe's log estimate, after it has completed this many levels."""
    state = work.state[0]
    state.finished_nodes += state.nodes
    state.finished_levels += levels
    if levels < len(plan.levels):
        return -math.inf
    return true_log(state, work.q[0], work.columns[frame(work), TRAIL, 0])
