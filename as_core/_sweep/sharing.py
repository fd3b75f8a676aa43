"""Sampling a branch once for all the ancestors that agree on what it reads.

Such ancestors face one and the same subproblem. The first of them, their *leader*, enters the branch with
their total q, and each gets its share of what comes back. One estimate of the subproblem then serves them
all, and is made with all their nodes. It is unbiased, and so is each ancestor's q.
"""

import math

from .._compile.intrinsics import raw
from .decorators import out_of_line
from .merging import group_equal
from .plan import Plan
from .workspace import TRAIL, Workspace

LEAST_SHARE = 1e-15  # a leaf's q times this cannot underflow; a smaller share goes to the trail


@out_of_line
def pool(plan: Plan, work: Workspace, k: int) -> bool:
    """Move the frontier's q to the leaders of the branch that level ``k`` starts. True if any q moved."""
    state = work.state[0]
    if state.n == 1 or state.trailing or plan.levels[k].leaf:  # a branch of one level is summed exactly
        return False
    if not group_equal(work, plan.branch_reads[k], plan.keep.shape[1]):
        return False
    q, group = raw(work.q), raw(work.group)
    leaders, shares = raw(work.leaders[state.top]), raw(work.shares[state.top])
    for i in range(state.n):
        leaders[i], shares[i], q[i] = group[i], q[i], 0.0
    for i in range(state.n):
        q[leaders[i]] += shares[i]
    for i in range(state.n):
        shares[i] /= q[leaders[i]]
    return True


@out_of_line
def share_out(work: Workspace) -> None:
    """Give each ancestor its share of the sum that the branch has left in its leader's slot."""
    state, q, trail = work.state[0], raw(work.slot_q), raw(work.slot_columns[TRAIL])
    leaders, shares, faint = raw(work.leaders[state.top]), raw(work.shares[state.top]), 0
    for i in range(state.n):
        faint += shares[i] < LEAST_SHARE
    if faint and not state.trailing:
        state.trailing = True
        for i in range(state.n):
            trail[i] = 0.0
    for i in range(state.n - 1, -1, -1):  # backwards, since a leader comes first in its group
        if state.trailing:
            q[i], trail[i] = q[leaders[i]], trail[leaders[i]] + math.log(shares[i])
        else:
            q[i] = q[leaders[i]] * shares[i]
