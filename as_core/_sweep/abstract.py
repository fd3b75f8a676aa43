"""Lines 18-27 of Algorithm 1: showing a level to the plugins, checking their answer, and drawing."""

import math
from typing import Any

import numpy as np

from .._basics.arrays import Floats, Ints
from .._compile.intrinsics import frozen, raw
from .._compile.kernel import kernel
from .._compile.streams import GOLDEN, uniform_at
from .._plugins.signatures import Level
from .decorators import called_by_driver
from .nodes import VALUE_MASK, frame, parent_of, slot_of, true_log
from .plan import CONTEXT, FIRST_FIELD, MASK, N_FIELDS, N_GROUPS, SHIFT, WORD, Plan
from .workspace import LOG_G, LOG_H, LOG_R, LOG_W, TRAIL, Shown, Workspace


@called_by_driver
def fill_shown(plan: Plan, work: Workspace, shown: Shown, k: int, m: int, steered: bool) -> None:
    """Gather the columns and the context of the live children, whose q holds ψ if ``steered``."""
    state, node, slots = work.state[0], raw(work.live_node), raw(work.picks)
    for j in range(m):
        slots[j] = slot_of(node[j], state.size)
    # The columns lie in the order g, h, r, w, and r is needed whenever h is.
    for column in range(LOG_G if plan.needs_g else LOG_H, LOG_W if plan.needs_h else LOG_H):
        source, target = raw(work.slot_columns[column]), raw(shown.logs[column])
        for j in range(m):
            target[j] = source[slots[j]]
    for j in range(m if plan.needs_w else 0):
        q = work.live_q[j] / work.live_psi[j] if steered else work.live_q[j]
        log_q = true_log(state, q, work.slot_columns[TRAIL, slots[j]])
        shown.logs[LOG_W, j] = log_q - shown.logs[LOG_G, j] - shown.logs[LOG_H, j] - shown.logs[LOG_R, j]
    for word in range(len(shown.words)):
        parents, children = raw(work.words[frame(work), word]), raw(shown.words[word])
        for j in range(m):
            children[j] = parents[parent_of(node[j])]
    first = plan.group_ptr[k * N_GROUPS + CONTEXT]
    for lookup in range(first, plan.group_ptr[k * N_GROUPS + CONTEXT + 1]):
        words, shift, mask = node, 0, VALUE_MASK  # the level's own variable is in the child's code
        if plan.lookups[lookup, N_FIELDS]:
            field = plan.fields[plan.lookups[lookup, FIRST_FIELD]]
            words, shift, mask = raw(shown.words[field[WORD]]), field[SHIFT], field[MASK]
        row = raw(shown.context[(lookup - first) * m :])
        for j in range(m):
            row[j] = np.int64(np.uint64(words[j]) >> np.uint64(shift)) & mask


@kernel(allocates=False, forceinline=True, plain_from_python=True)
def describe(plan: Plan, work: Workspace, shown: Shown, k: int, m: int, seed: int, steered: bool) -> Level:
    """The live children as a plugin sees them: views of the workspace, empty where they are not needed."""
    if plan.needs_g or plan.needs_h or plan.needs_context:
        fill_shown(plan, work, shown, k, m, steered)
    first = plan.group_ptr[k * N_GROUPS + CONTEXT]
    width = plan.group_ptr[k * N_GROUPS + CONTEXT + 1] - first
    return Level(
        frozen(work.live_q, (m,)),
        plan.levels[k]["variable"],
        plan.levels[k]["depth"],
        seed,
        frozen(shown.logs[LOG_W], (m * plan.needs_w,)),
        frozen(shown.logs[LOG_G], (m * plan.needs_g,)),
        frozen(shown.logs[LOG_H], (m * plan.needs_h,)),
        frozen(shown.logs[LOG_R], (m * plan.needs_h,)),
        frozen(shown.context, (width, m)),
        frozen(plan.context_variables[first:], (width,)),
        frozen(plan.context_sizes[first:], (width,)),
    )


@called_by_driver
def put_in_order(work: Workspace, m: int, steered: bool) -> None:
    """List the live children in the order of their μ."""
    order, q, node = work.sort.order, work.sort.spare_mu, work.sort.spare_order
    for j in range(m if steered else 0):
        q[j] = work.live_psi[order[j]]
    for j in range(m if steered else 0):
        work.live_psi[j] = q[j]
    for j in range(m):
        q[j], node[j] = work.live_q[order[j]], work.live_node[order[j]]
    for j in range(m):
        work.live_q[j], work.live_node[j], order[j] = q[j], node[j], j


@called_by_driver
def keep_all(work: Workspace, m: int) -> int:
    """Let every live child survive with its own q."""
    picks, q, live_q = raw(work.picks), raw(work.q), raw(work.live_q)
    for j in range(m):
        picks[j], q[j] = j, live_q[j]
    return m


@called_by_driver
def draw_representatives(work: Workspace, cuts: Ints, m: int, n_abs: int) -> int:
    """Draw one node of each state in proportion to q, and give it the state's total q."""
    if len(cuts) > n_abs:
        raise ValueError("it returned more than n_abs cuts")
    ends, order, live_q = raw(cuts), raw(work.sort.order), raw(work.live_q)
    backwards, count = 0, len(cuts)
    for state in range(1, len(cuts)):
        backwards += ends[state] < ends[state - 1]
    for state in range(len(cuts)):  # the first states often hold one node each
        count = min(count, len(cuts) if ends[state] == state + 1 else state)
    if backwards or (len(cuts) and ends[0] < 0):
        raise ValueError("its cuts are out of order: they must never decrease")
    if len(cuts) == 0 or ends[len(cuts) - 1] != m:
        raise ValueError("its last cut must be len(mu)")
    picks, q, running = raw(work.picks), raw(work.q), raw(work.sort.spare_mu)
    for j in range(count):
        picks[j] = order[j]
    for j in range(count):
        q[j] = live_q[order[j]]
    counter, first = work.draws[0], count  # the stream's state, kept in a register until the end
    for state in range(count, len(cuts)):
        end = ends[state]
        if end > first:
            total, drawn = live_q[order[first]], first
            if end > first + 1:
                for j in range(first + 1, end):
                    running[j] = total
                    total += live_q[order[j]]
                counter += GOLDEN
                point = uniform_at(counter) * total
                for j in range(first + 1, end):
                    drawn += running[j] <= point
            picks[count], q[count] = order[drawn], total
            count, first = count + 1, end
    work.draws[0] = counter
    return count


@called_by_driver
def keep_resampled(work: Workspace, indices: Ints, new_q: Floats, m: int, n_abs: int) -> int:
    """Check a resampler's answer, and let those nodes survive."""
    if len(indices) > n_abs or len(indices) != len(new_q):
        raise ValueError("it must return at most n_abs indices, and one q for each")
    picks, q, strays, faults = raw(work.picks), raw(work.q), 0, 0
    for j in range(len(indices)):
        picks[j], q[j] = indices[j], new_q[j]
        strays += (picks[j] < 0) | (picks[j] >= m)
        faults += not (q[j] > 0) & (q[j] < math.inf)
    if strays:
        raise ValueError("it returned an index that is not a node's")
    if faults:
        raise ValueError("each new q must be positive and finite")
    return len(indices)


def as_vector(answer: Any, dtype: Any, what: str) -> Any:
    """A plain function's answer in the form that the kernels above take."""
    vector = np.asarray(answer)
    if vector.ndim != 1 or (vector.size and not np.can_cast(vector.dtype, dtype, "same_kind")):
        raise TypeError(f"{what} must be a one-dimensional array of {np.dtype(dtype)}, not {answer!r:.60}")
    return np.array(vector, dtype)
