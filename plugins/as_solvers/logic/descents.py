"""The descents of the pilot, which learn a clause from each conflict."""

from typing import Any

import numpy as np

import as_core
from as_core import Flags, Floats

from .proposal import Descents, Proposal, chance_of_true
from .search import (
    NONE,
    WORK,
    Search,
    assign,
    backtrack,
    exhausted,
    learn,
    next_unset,
    propagate,
    read_solution,
)

_PATIENCE = 8  # conflicts, after which a descent starts afresh: its first choices may allow no solution


@as_core.kernel
def descend(
    s: Search, proposal: Proposal, log_weights: Floats, out: Descents, work: int, rng: Any, stop: Flags
) -> int:
    """Draw the variables in order, where propagation leaves a choice, once for each row of ``out`` or until
    the search has done this much ``work``. Returns how many rows it filled. If that is not all, the search
    must be rebuilt.

    After a conflict it goes on from where the learnt clause applies, so its weights are only a guide.
    """
    n = len(proposal.bias)
    # By level: the variable that was drawn, its surprise, and the log probability of the draws up to there.
    drawn, surprises, log_q = np.zeros(n + 1, np.int64), np.zeros(n + 1), np.zeros(n + 1)
    for row in range(len(out.log_weights)):
        level, v, conflicts = 0, 0, 0
        backtrack(s, 0)
        while True:
            if stop[0]:
                return row
            literal, reason = propagate(s, level)
            if literal != NONE:
                if level == 0 or exhausted(s, work, stop):
                    return row
                level = learn(s, literal, reason, level)
                conflicts += 1
                if conflicts % _PATIENCE == 0:
                    level = 0
                    backtrack(s, 0)
                v = drawn[level + 1] if level else 0
                continue
            v = next_unset(s, v, n)
            if v == n:
                break
            p = chance_of_true(s.true, proposal, v)
            value = 1 if rng.random() < p else 0
            level += 1
            drawn[level], surprises[level] = v, value - p
            log_q[level] = log_q[level - 1] + np.log(p if value else 1 - p)
            assign(s, 2 * v + value, level, NONE)
        total = read_solution(s, log_weights, out.values[row])
        for u in range(n):
            out.levels[row, u], out.surprises[row, u] = s.levels[u], 0
        for choice in range(1, level + 1):
            out.surprises[row, drawn[choice]] = surprises[choice]
        out.log_weights[row], out.log_solutions[row] = total - log_q[level], total
        if s.cursors[WORK] > work:
            return row + 1
    return len(out.log_weights)
