"""Expanding a level: generate the children, add up those that belong together, and list the live ones."""

import math

from .._compile.algebra import vector_exp, vector_log
from .._compile.intrinsics import bits_of, raw
from .children import generate_children
from .decorators import called_by_driver, inlined, out_of_line
from .layout import ANCESTOR_MASK
from .merging import add_up, group_equal
from .nodes import child_code, frame, slot_of
from .plan import Plan
from .recording import record_shares
from .sharing import share_out
from .workspace import N_NODES, POOLED, TRAIL, Record, Workspace

# A level that is not steep multiplies q by at least exp(LOG_FLOOR), so a q above TINY cannot underflow.
# The level is rescaled when some q leaves [TINY, LARGE], or when every q is below SMALL.
LOG_FLOOR, TINY, SMALL, LARGE = -300.0, 1e-160, 1e-20, 1e20


@called_by_driver
def expand(plan: Plan, work: Workspace, record: Record | None, k: int, by_value: bool) -> int:
    """List the live children of level ``k``, and return their count.

    At a leaf they are summed by ancestor (lines 29-34), and the list is of the ancestors still alive.
    """
    generate_children(plan, work, k)
    state, level = work.state[0], plan.levels[k]
    n, size = state.n, level.size
    if level.leaf:
        words, group = raw(work.words[frame(work), 0]), raw(work.group)
        for i in range(n):
            group[i] = words[i] & ANCESTOR_MASK
        state.top -= 1
        state.n, state.size = work.frames[state.top, N_NODES], 1
    added = level.leaf or (level.merges and n > 1 and group_equal(work, plan.keep[k], level.n_words))
    if added:
        add_up(work, n, size, level.leaf)
    if level.leaf and work.frames[state.top, POOLED]:
        share_out(work)
    if record is not None:
        record_shares(work, record, k, n, size, level.leaf, added)
    slots, dead, low, high = raw(work.slot_q), 0, bits_of(math.inf), 0
    for slot in range(state.n * state.size):  # positive floats sort as their bits do, which vectorises
        bits = bits_of(slots[slot])
        dead, low, high = dead + (bits == 0), min(low, bits if bits else bits_of(math.inf)), max(high, bits)
    m = _list_pairs(work, by_value) if state.size == 2 and not dead else _list_live(work, by_value)
    if m > 0 and (state.trailing or low < bits_of(TINY) or not bits_of(SMALL) < high <= bits_of(LARGE)):
        _rescale(work, m)
    return m


@inlined
def _append(work: Workspace, m: int, q: float, code: int) -> int:
    """List a child, and return the new count. The next child overwrites a dead one, which spares a branch."""
    raw(work.live_q)[m], raw(work.live_node)[m] = q, code
    return m + (bits_of(q) != 0)


@inlined
def _list_live(work: Workspace, by_value: bool) -> int:
    """List the children whose q is positive, in order of parent, or ``by_value``.

    Listing by value at every level keeps the frontier sorted by its latest variables, as resamplers want.
    """
    slots, n, size, m = raw(work.slot_q), work.state[0].n, work.state[0].size, 0
    if by_value or size == 1:
        for x in range(size):
            for i in range(n):
                m = _append(work, m, slots[i * size + x], child_code(i, x))
    else:
        for i in range(n):
            m = _append(work, m, slots[i * size], child_code(i, 0))
            m = _append(work, m, slots[i * size + 1], child_code(i, 1))
            for x in range(2, size):  # a binary variable needs no inner loop
                m = _append(work, m, slots[i * size + x], child_code(i, x))
    return m


@inlined
def _list_pairs(work: Workspace, by_value: bool) -> int:
    """The same for a binary variable none of whose children is dead. Each place is known beforehand, so the
    loops vectorise."""
    slots, q, node, n = raw(work.slot_q), raw(work.live_q), raw(work.live_node), work.state[0].n
    if by_value:
        for i in range(n):
            q[i], q[n + i] = slots[2 * i], slots[2 * i + 1]
        for i in range(n):
            node[i], node[n + i] = child_code(i, 0), child_code(i, 1)
    else:
        for j in range(2 * n):
            q[j], node[j] = slots[j], child_code(j >> 1, j & 1)
    return 2 * n


@out_of_line
def _rescale(work: Workspace, m: int) -> None:
    """Scale the largest q to 1. Raise any q below the floor to it, and keep the difference in its trail."""
    state, trail = work.state[0], raw(work.slot_columns[TRAIL])
    q, node = raw(work.live_q), raw(work.live_node)
    low, high = math.inf, 0.0
    for j in range(m):
        low, high = min(low, q[j]), max(high, q[j])
    if not state.trailing and low > high * math.exp(LOG_FLOOR):
        for j in range(m):
            q[j] /= high
        state.log_scale += math.log(high)
        return
    logs, top = raw(work.sort.mu), -math.inf  # the loops below are kept apart so that they vectorise
    for j in range(m):
        logs[j] = trail[slot_of(node[j], state.size)] if state.trailing else 0.0
    for j in range(m):
        logs[j] += vector_log(q[j])
    for j in range(m):
        top = logs[j] if logs[j] > top else top
    for j in range(m):
        q[j] = vector_exp(max(logs[j] - top, LOG_FLOOR))
    raised = 0
    for j in range(m):
        behind = logs[j] - top - LOG_FLOOR
        trail[slot_of(node[j], state.size)] = min(behind, 0.0)
        raised += behind < 0
    state.trailing = raised > 0
    state.log_scale += top
