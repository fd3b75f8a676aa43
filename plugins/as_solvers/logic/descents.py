"""Sequential importance sampling of solutions, with unit propagation and a learnt proposal."""

import functools
import math
from typing import Any

import attrs
import numpy as np

import as_core
from as_core import Flags, Floats, Keep

from ..particles import Outcome, draw_each
from .formula import Formula
from .proposal import Descents, Proposal
from .search import DONE, NONE, WORK, Search, assign, backtrack, exhausted, learn, propagate

BATCH = 32
"""The descents in one call of the kernel."""


@as_core.kernel
def descend(
    s: Search, proposal: Proposal, log_weights: Floats, out: Descents, work: int, rng: Any, stop: Flags
) -> int:
    """Draw the variables in order, where propagation leaves a choice, once for each weight of ``out``.

    A conflict gives a weight of zero. But a pilot, which allows some ``work``, learns a clause and goes on
    from where that applies, so its weights are only a guide. Returns how many it finished.
    """
    n, rows, at = len(proposal.bias), len(out.values), np.uint64
    # By level: the variable that was drawn, its surprise, and the log probability of the draws up to there.
    drawn, surprises, log_q = np.zeros(n + 1, np.int64), np.zeros(n + 1), np.zeros(n + 1)
    for row in range(len(out.log_weights)):
        level, v = 0, 0
        backtrack(s, 0)
        out.log_weights[row] = out.log_solutions[row] = -np.inf
        while True:
            if stop[0]:
                return row
            literal, reason = propagate(s, level)
            if literal != NONE:
                if level == 0:
                    s.cursors[DONE] = 0  # so that every later descent meets this conflict too
                if work == 0 or level == 0:
                    break
                if exhausted(s, work, stop):
                    return row
                level = learn(s, literal, reason, level)
                v = drawn[level + 1]
                continue
            while v < n and s.true[2 * v] | s.true[2 * v + 1]:
                v += 1
            if v == n:
                total, kept = 0.0, row % rows
                for u in range(n):
                    total += log_weights[at(2 * u + s.true[2 * u + 1])]
                    out.values[kept, u], out.levels[kept, u] = s.true[2 * u + 1], s.levels[u]
                    out.surprises[kept, u] = 0
                for choice in range(1, level + 1):
                    out.surprises[kept, drawn[choice]] = surprises[choice]
                out.log_weights[row], out.log_solutions[row] = total - log_q[level], total
                break
            odds = proposal.bias[v]
            for k in range(at(proposal.ptr[v]), at(proposal.ptr[v + 1])):
                false = 2 * proposal.neighbours[k]
                odds += proposal.weights[k] * (np.int64(s.true[at(false + 1)]) - np.int64(s.true[at(false)]))
            p = proposal.floor + (1 - 2 * proposal.floor) / (1 + np.exp(-odds))
            value = 1 if rng.random() < p else 0
            level += 1
            drawn[level], log_q[level] = v, log_q[level - 1] + np.log(p if value else 1 - p)
            surprises[level] = value - p
            assign(s, 2 * v + value, level, NONE)
            v += 1
        if 0 < work < s.cursors[WORK]:
            return row + 1
    return len(out.log_weights)


@attrs.frozen(eq=False)
class DescentSampler:
    """A probe is the mean of ``size`` descents."""

    formula: Formula
    search: Search
    proposal: Proposal
    size: int = 64

    def resized(self, size: int) -> DescentSampler:
        return attrs.evolve(self, size=max(int(size), 1))

    def draw(
        self, seed: int, first: int, count: int, stop: Flags, keep: Keep | None = None
    ) -> as_core.Probes:
        search = Search._make(array.copy() for array in self.search)  # this thread's own
        return draw_each(functools.partial(self._probe, search, keep), seed, first, count, stop)

    def _probe(
        self, search: Search, keep: Keep | None, generator: np.random.Generator, stop: Flags
    ) -> Outcome:
        formula, rng = self.formula, as_core.stream(int(generator.integers(2**63)), 0)
        batch = Descents.empty(BATCH, BATCH if keep else 1, formula.n_variables)
        log_sum = log_best = -math.inf
        for done in range(0, self.size, BATCH):
            out = batch._replace(log_weights=batch.log_weights[: self.size - done])
            descend(search, self.proposal, formula.log_weights, out, 0, rng, stop)
            if stop[0]:
                break
            if keep:
                solutions = out.values[: len(out.log_weights)] > 0
                log_weights = formula.log_constant + out.log_weights - math.log(self.size)
                keep(formula.origin.assignments(solutions, generator), log_weights)
            log_sum = np.logaddexp.reduce(out.log_weights, initial=log_sum)
            log_best = out.log_solutions.max(initial=log_best)
        log_mean, nodes = log_sum - math.log(self.size), self.size * formula.n_variables
        # The search still holds the last descent's values, which show how far a dead probe gets.
        reach = 1.0 if log_sum > -math.inf else np.count_nonzero(search.true) / formula.n_variables
        return Outcome(formula.log_constant + log_mean, formula.log_constant + log_best, nodes, reach)


@attrs.frozen(eq=False)
class SettledSampler:
    """For a formula with no variable left. Z is known, and a probe is ``size`` exact draws."""

    formula: Formula
    size: int = BATCH

    def resized(self, size: int) -> SettledSampler:
        return self

    def draw(
        self, seed: int, first: int, count: int, stop: Flags, keep: Keep | None = None
    ) -> as_core.Probes:
        def probe(generator: np.random.Generator, stop: Flags) -> Outcome:
            if keep:
                values = self.formula.origin.assignments(np.empty((self.size, 0), bool), generator)
                keep(values, np.full(self.size, self.formula.log_constant - math.log(self.size)))
            return Outcome(self.formula.log_constant, -math.inf)

        return draw_each(probe, seed, first, count, stop)
