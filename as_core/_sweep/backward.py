"""The backward pass over a recorded probe: its marginals, and configurations drawn from it.

The record is a layered graph, and each path through it, from the one node at the end back to the root, is a
configuration. Its weight in the probe is the product of the shares along the path.
"""

import math
from typing import Any

import numpy as np

from .._basics.arrays import Ints
from .._compile.intrinsics import raw
from .._compile.kernel import kernel
from .._compile.streams import next_uniform, stream_key, uniform_at
from .decorators import out_of_line
from .plan import Plan
from .workspace import Record, Workspace


@out_of_line
def _add_marginals(plan: Plan, work: Workspace, record: Record, weight: float) -> None:
    """Move the mean marginals towards this probe's, which has this share of the total weight.

    The weight flows from the last level to the first: from each node to its slot, from a slot to the children
    that were added up in it, and from those to their parents.
    """
    nodes, children, at = raw(work.q), raw(work.slot_q), len(record.marginals)
    source, target, share = raw(record.source), raw(record.target), raw(record.share)
    nodes[0] = weight
    for k in range(len(plan.levels) - 1, -1, -1):
        size, first = plan.levels[k].size, record.level_ptr[k]
        n, at = first - record.level_ptr[k - 1] if k else 1, at - size
        # The slots of a leaf are its ancestors', so they are kept apart from its children's.
        slots = raw(work.slot_q[plan.levels[k].leaf * len(work.slot_q) // 2 :])
        survivors = raw(record.survivors[first:])
        for slot in range(record.slots[k]):
            slots[slot] = 0.0
        for j in range(record.level_ptr[k + 1] - first):
            slots[survivors[j]] = nodes[j]
        for part in range(record.share_ptr[k], record.share_ptr[k + 1]):
            children[source[part]] = slots[target[part]] * share[part]
        for i in range(n):
            nodes[i] = 0.0
        for x in range(size):
            total = 0.0
            for i in range(n):
                nodes[i] += children[i * size + x]
                total += children[i * size + x]
            record.marginals[at + x] = record.marginals[at + x] * (1 - weight) + total


@out_of_line
def _trace(plan: Plan, work: Workspace, record: Record, samples: Any, rows: Ints, nodes: Ints) -> None:
    """Draw a configuration into each of these rows of the samples. ``nodes`` holds where each has got to.

    At each level, ``head`` and ``following`` are linked lists of the children that were added up in a slot.
    """
    head, following = raw(work.picks), raw(work.live_node)
    for j in range(len(rows)):
        nodes[j] = 0
    for k in range(len(plan.levels) - 1, -1, -1):
        size, first = plan.levels[k].size, record.share_ptr[k]
        target, share = raw(record.target[first:]), raw(record.share[first:])
        for slot in range(record.slots[k]):
            head[slot] = -1
        for part in range(record.share_ptr[k + 1] - first):
            if share[part] > 0:
                following[part], head[target[part]] = head[target[part]], part
        for j in range(len(rows)):
            slot = record.survivors[record.level_ptr[k] + raw(nodes)[j]]
            part = head[slot]
            if part >= 0:
                point = uniform_at(stream_key(work.draws[0], rows[j] * len(plan.levels) + k))
                while following[part] >= 0 and point >= share[part]:
                    point, part = point - share[part], following[part]
                slot = record.source[first + part]
            nodes[j], samples[rows[j], k] = slot // size, slot % size


@kernel(as_argument=False)
def backward(plan: Plan, work: Workspace, record: Record, p: int, log_value: float) -> None:
    """Take what is wanted from live probe ``p`` of a batch.

    For each resampled row, the probe draws an exponential variate over its value. The least of these wins the
    row, which picks a probe in proportion to its value.
    """
    top = max(record.log_total[0], log_value)
    record.log_total[0] = top + math.log(math.exp(record.log_total[0] - top) + math.exp(log_value - top))
    weight = math.exp(log_value - record.log_total[0])
    if len(record.marginals):
        _add_marginals(plan, work, record, weight)
    if len(record.samples):
        room = max(1, len(record.keys))
        # The first half lists the rows that this probe fills, and the second is room for ``_trace``.
        rows, count = np.zeros(2 * room, np.int64), np.int64(record.one_each)
        for row in range(len(record.keys)):
            key = math.log(-math.log1p(-next_uniform(work.draws))) - log_value
            if key < record.keys[row]:
                record.keys[row], rows[count] = key, row
                count += 1
        if count:
            _trace(plan, work, record, record.samples[p * record.one_each :], rows[:count], rows[room:])
