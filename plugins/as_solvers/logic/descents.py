"""Sequential importance sampling of solutions, with unit propagation and a learnt proposal."""

import functools
import math
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

import as_core
from as_core import Flags, Floats, Keep

from ..particles import Outcome, draw_each
from .formula import Formula
from .search import DONE, NONE, WORK, Search, assign, backtrack, exhausted, learn, propagate

Float32s = NDArray[np.float32]

BATCH = 32
"""The descents in one call of the kernel."""


class Proposal(NamedTuple):
    """Variable v is 1 with log odds ``bias[v] + weights[v] · (x − means)``, over the variables before it."""

    bias: Float32s
    weights: Float32s
    means: Float32s
    floor: float
    """The least probability of a value, so that no solution is out of reach."""


class Descents(NamedTuple):
    """A batch of descents. The tables have a row for each, or just one row if only the weights are wanted."""

    features: Float32s
    """x − means."""
    surprises: Float32s
    """For each variable that was drawn, x less its probability of being 1; zero for the implied."""
    log_weights: Floats
    """The importance weight, apart from the formula's constant."""
    log_solutions: Floats
    """The weight of the solution that was reached, likewise."""

    @classmethod
    def empty(cls, count: int, rows: int, n: int) -> Descents:
        features, surprises = np.zeros((2, rows, n), np.float32)
        return cls(features, surprises, np.full(count, -np.inf), np.full(count, -np.inf))


@as_core.kernel(fastmath={"reassoc", "contract"}, allocates=False)
def _dot(a: Float32s, b: Float32s) -> np.float32:
    total = np.float32(0)
    for i in range(len(b)):
        total += a[i] * b[i]
    return total


@as_core.kernel
def descend(
    s: Search, proposal: Proposal, log_weights: Floats, out: Descents, work: int, rng: Any, stop: Flags
) -> int:
    """Draw the variables in order, where propagation leaves a choice, once for each weight of ``out``.

    A conflict gives a weight of zero. But a pilot, which allows some ``work``, learns a clause and goes on
    from where that applies, so its weights are only a guide. Returns how many it finished.
    """
    (n, window), rows = proposal.weights.shape, len(out.features)
    # By level: the variable that was drawn, and the log probability of all the draws up to there.
    drawn, log_q = np.zeros(n + 1, np.int64), np.zeros(n + 1)
    for row in range(len(out.log_weights)):
        features, surprises = out.features[row % rows], out.surprises[row % rows]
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
                features[v], surprises[v] = s.true[2 * v + 1] - proposal.means[v], 0
                v += 1
            if v == n:
                total = 0.0
                for u in range(n):
                    total += log_weights[2 * u + s.true[2 * u + 1]]
                out.log_weights[row], out.log_solutions[row] = total - log_q[level], total
                break
            odds = proposal.bias[v] + _dot(proposal.weights[v], features[: min(v, window)])
            p = proposal.floor + (1 - 2 * proposal.floor) / (1 + np.exp(-np.float64(odds)))
            value = 1 if rng.random() < p else 0
            level += 1
            drawn[level], log_q[level] = v, log_q[level - 1] + np.log(p if value else 1 - p)
            features[v], surprises[v] = value - proposal.means[v], value - p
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
                solutions = out.features[: len(out.log_weights)] + self.proposal.means > 0.5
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
