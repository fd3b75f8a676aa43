"""Noting which children were added together and which survived, for the backward pass."""

import math

from .._compile.intrinsics import raw
from .decorators import out_of_line
from .nodes import slot_of
from .workspace import TRAIL, Record, Workspace


@out_of_line
def record_shares(
    work: Workspace, record: Record, k: int, n: int, size: int, leaf: bool, added: bool
) -> None:
    """Note each child's share of the sum that it went into. A group's first node is noted last.

    ``added`` says that ``add_up`` has run, and left the children as they were in the upper half of the slots.
    """
    half, at, group = len(work.slot_q) // 2, record.share_ptr[k], raw(work.group)
    q, trail, joined = raw(work.slot_q), raw(work.slot_columns[TRAIL]), raw(work.scratch)
    for i in range(n * added):
        joined[i] = leaf or group[i] != i
    for i in range(n * added - 1, -1, -1):
        if joined[i]:
            joined[group[i]] = True
            for x in range(size):
                slot, target = i * size + x, group[i] if leaf else group[i] * size + x
                share = q[half + slot] / q[target] if q[half + slot] > 0 else 0.0
                if work.state[0].trailing and share > 0:
                    share *= math.exp(trail[half + slot] - trail[target])
                raw(record.source)[at], raw(record.target)[at], raw(record.share)[at] = slot, target, share
                at += 1
    record.share_ptr[k + 1] = at


@out_of_line
def record_survivors(work: Workspace, record: Record, k: int, count: int) -> None:
    """Note the slot of each node of the next frontier."""
    state, node, picks = work.state[0], raw(work.live_node), raw(work.picks)
    survivors, size = raw(record.survivors[record.level_ptr[k] :]), state.size
    for j in range(count):
        survivors[j] = slot_of(node[picks[j]], size)
    record.level_ptr[k + 1], record.slots[k] = record.level_ptr[k] + count, state.n * size
