"""The proposal of a descent, and how it is learnt from a batch of descents.

A descent's log weight sums hundreds of choices, so it says little about any one of them. So each variable
has a *worth*: what it adds to the log weight on average, as long as it is still unset. A choice's *gain* is
what it adds itself, less the worth of the variables that it sets. A choice is credited with its own gain and,
at a discount, with those that follow it. This is the actor-critic method with generalised advantage
estimation (Schulman et al., 2016).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import as_core
from as_core import Flags, Floats, Ints

from .formula import Formula

LONGEST_CLAUSE, MAX_LINKS = 8, 500_000  # of the clauses that make variables neighbours, and of their pairs
_MAX_BIAS = 10.0  # of a variable's own log odds, in the first proposal
_MAX_PULL = 1.0  # on those odds, so that the pilot tries both values
_MAX_FLOOR = 0.01
MAX_SHORTFALL = 1e6  # a log weight further below its batch's best teaches no more, and may overflow
_BIAS_RATE, _WEIGHT_RATE, _WORTH_RATE = 0.25, 0.1, 0.04
_FULL_RATE_UPDATES = 20  # after about this many, the rates start to fall
_GRID = 1024
_HORIZON = 20  # the choices over which credit fades
# Over this many updates, and as far as the weights are even, credit shifts to a whole descent's weight. That
# needs no worths to be right, and makes the proposal cover all solutions rather than suit the typical ones.
_LOCAL_UPDATES = 300
_RECENT_BATCHES, _RECENT_DRAWS = 20, 200  # that a running mean spans
_DAMPING = 0.1  # added to a mean squared gradient, so that a seldom drawn variable takes no huge step
_DECAY = 0.998  # without it the proposal settles on some kinds of solution and forgets the others


class Proposal(NamedTuple):
    """Variable v is 1 with log odds ``bias[v]``, plus ``weights[k]`` times the sign of ``neighbours[k]`` for
    each k from ``ptr[v]`` to ``ptr[v + 1]``. A sign is 1 for true, −1 for false and 0 for unset."""

    bias: Floats
    ptr: Ints
    neighbours: Ints
    weights: Floats
    floor: float
    """The least probability of a value, so that no solution is out of reach."""

    @classmethod
    def first(cls, formula: Formula) -> Proposal:
        """It avoids the values that would force many later variables."""
        n, lengths = formula.n_variables, formula.lengths
        pulls = np.log1p(np.bincount(np.minimum(*formula.pairs.T), minlength=2 * n))
        pull = (pulls[1::2] - pulls[::2]).clip(-_MAX_PULL, _MAX_PULL)
        short = lengths <= LONGEST_CLAUSE
        short &= np.cumsum(short * lengths**2) <= MAX_LINKS
        scopes = as_core.offsets(lengths[short]), formula.literals[short.repeat(lengths)] >> 1
        ptr, neighbours, _ = as_core.Graph.of_scopes(*scopes, np.full(n, 2))
        bias = formula.log_odds.clip(-_MAX_BIAS, _MAX_BIAS) + pull
        return cls(bias, ptr, neighbours, np.zeros(len(neighbours)), _MAX_FLOOR)


@as_core.kernel(allocates=False, from_python=False)
def chance_of_true(true: Flags, proposal: Proposal, v: int) -> float:
    """Of variable ``v``, given the literals that are ``true``."""
    odds, at = proposal.bias[v], np.uint64  # an unsigned index spares the test for a negative one
    for k in range(at(proposal.ptr[v]), at(proposal.ptr[v + 1])):
        false = 2 * proposal.neighbours[k]
        odds += proposal.weights[k] * (np.int64(true[at(false + 1)]) - np.int64(true[at(false)]))
    return proposal.floor + (1 - 2 * proposal.floor) / (1 + np.exp(-odds))


class Descents(NamedTuple):
    """A batch of descents that reached a solution, a row each."""

    values: Flags
    levels: NDArray[np.int32]
    """For each variable, the number of choices that had been made when it was set."""
    surprises: Floats
    """For each variable that was drawn, its value less its probability of being 1; zero for the implied."""
    log_weights: Floats
    """The importance weight, apart from the formula's constant."""
    log_solutions: Floats
    """The weight of the solution that was reached, likewise."""

    @classmethod
    def empty(cls, rows: int, n: int) -> Descents:
        values, levels = np.zeros((rows, n), np.uint8), np.zeros((rows, n), np.int32)
        return cls(values, levels, np.zeros((rows, n)), np.zeros(rows), np.zeros(rows))


class _Memory(NamedTuple):
    """Running means over the draws of each variable."""

    draws: Floats
    """How many they span."""
    signs: Floats
    """Of each neighbour."""
    spreads: Floats
    """The squared distance of the neighbours' signs from their means."""


class Student:
    """Improves a proposal by steps of RMSProp."""

    def __init__(self, formula: Formula) -> None:
        n = formula.n_variables
        self.proposal, self._log_weights, self._updates = Proposal.first(formula), formula.log_weights, 0
        self._worths, self._squares = np.zeros((2, n))
        self._memory = _Memory(np.zeros(n), np.zeros(len(self.proposal.weights)), np.zeros(n))

    @property
    def gains(self) -> Floats:
        """For each literal, its log weight less its variable's worth. They are rounded, so that a sum of them
        does not depend on its order."""
        return np.rint((self._log_weights.clip(-MAX_SHORTFALL) - self._worths.repeat(2)) * _GRID) / _GRID

    def learn(self, batch: Descents) -> None:
        """From at least two descents."""
        self._updates = updates = self._updates + 1
        logs = batch.log_weights - batch.log_weights.max()
        scale = max(1.0, -np.sort(logs)[len(logs) // 2])  # a few very light descents must not set it
        tempered, share = np.exp(logs / scale), min(1.0, updates / _LOCAL_UPDATES)
        wholes = share * (tempered / tempered.mean() - 1)
        credits = np.empty_like(batch.surprises)
        for _ in range(1 + max(0, 4 - updates)):  # the first worths are far off
            _credit(batch, self._log_weights, self._worths, 1 - 1 / _HORIZON, credits)
        _gradients(batch.surprises, credits, 1 - share / scale, wholes)
        squares = np.einsum("ij,ij->j", credits, credits)
        self._squares += max(1 / updates, 1 / _RECENT_BATCHES) * (squares - self._squares)
        scales = ((self._squares + _DAMPING) * (1 + updates / _FULL_RATE_UPDATES)) ** -0.5
        _ascend(self.proposal, self._memory, batch, credits, scales)
        # The floor keeps neglected solutions in view, at the price of about one stray value a descent.
        choices = max(1.0, float(batch.levels.max(axis=1).mean()))
        self.proposal = self.proposal._replace(floor=min(_MAX_FLOOR, 0.5 / choices))


@as_core.kernel
def _credit(batch: Descents, log_weights: Floats, worths: Floats, discount: float, credits: Floats) -> None:
    """Give each variable the credit of the choice that set it, and move the worths to make the gains zero."""
    n = len(worths)
    gains, sizes, sums = np.zeros(n + 2), np.zeros(n + 2), np.zeros(n + 2)  # by level
    for row in range(len(credits)):
        levels, last = batch.levels[row], 0
        for v in range(n):
            gain = max(log_weights[2 * v + batch.values[row, v]], -MAX_SHORTFALL) - worths[v]
            if batch.surprises[row, v]:
                gain -= np.log(1 - abs(batch.surprises[row, v]))
            gains[levels[v]] += gain
            sizes[levels[v]] += 1
            last = max(last, levels[v])
        sums[last + 1] = 0
        for level in range(last, -1, -1):
            sums[level] = gains[level] + discount * sums[level + 1]
            gains[level] *= _WORTH_RATE / max(sizes[level], 1)
        for v in range(n):
            credits[row, v] = sums[levels[v]]
            worths[v] += gains[levels[v]]
        for level in range(last + 1):
            gains[level] = sizes[level] = 0


@as_core.kernel(allocates=False)
def _gradients(surprises: Floats, credits: Floats, local_share: float, wholes: Floats) -> None:
    """Turn each credit into a gradient by the log odds of its choice. Each is measured against the others of
    its variable, and mixed with the credit of its whole descent."""
    for v in range(surprises.shape[1]):
        total, draws = 0.0, 0
        for row in range(len(surprises)):
            total += credits[row, v] * (surprises[row, v] != 0)
            draws += surprises[row, v] != 0
        for row in range(len(surprises)):
            local = credits[row, v] - total / max(draws, 1)
            credits[row, v] = surprises[row, v] * (local_share * local + wholes[row])


@as_core.kernel
def _ascend(proposal: Proposal, memory: _Memory, batch: Descents, gradients: Floats, scales: Floats) -> None:
    """Step along the gradients. A weight's step keeps the log odds at the neighbours' mean signs."""
    bias, ptr, neighbours, weights, _ = proposal[:]
    for row in range(len(gradients)):
        levels, values = batch.levels[row], batch.values[row]
        for v in range(len(bias)):
            if batch.surprises[row, v] == 0:
                continue
            memory.draws[v] = min(memory.draws[v] + 1, _RECENT_DRAWS)
            step, newest, spread = gradients[row, v] * scales[v], 1 / memory.draws[v], 0.0
            change, rate = _BIAS_RATE * step, _WEIGHT_RATE * step / np.sqrt(1 + memory.spreads[v])
            for k in range(ptr[v], ptr[v + 1]):
                u = neighbours[k]
                sign = (2.0 * values[u] - 1) * (levels[u] < levels[v])
                memory.signs[k] += newest * (sign - memory.signs[k])
                deviation = sign - memory.signs[k]
                weights[k] += rate * deviation
                change -= rate * deviation * memory.signs[k]
                spread += deviation * deviation
            bias[v] += change
            memory.spreads[v] += newest * (spread - memory.spreads[v])
    for v in range(len(bias)):
        bias[v] *= _DECAY
    for k in range(len(weights)):
        weights[k] *= _DECAY
