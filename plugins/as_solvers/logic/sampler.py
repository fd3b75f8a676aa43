"""Probes: a population of descents that go down in stages, and are resampled between them.

One search serves them all. It goes from one descent to the next by undoing and redoing choices, which are few
because resampling leaves the descents that share their first choices side by side.
"""

import functools
import itertools
import math
from typing import Any, NamedTuple

import attrs
import numpy as np

import as_core
from as_core import Flags, Floats, Ints, Keep

from ..particles import Outcome, draw_each, resample
from .formula import Formula
from .proposal import Proposal, chance_of_true
from .search import DONE, NONE, TRAIL, Int32s, Search, assign, backtrack, next_unset, propagate, read_solution

# A population's *entries* are its descents times the variables. A larger probe is the mean of several.
LEAST_ENTRIES, _MOST_ENTRIES, ENTRY_BYTES = 200_000, 4_000_000, 9
KEPT_AT_ONCE = 32  # assignments
_TRUST = 0.8  # the power of a descent's promise by which it is resampled, since the worths are only a guide
_MOST_BEHIND = 8.0  # nats; a descent that seems lighter still may turn out heavy, and must keep a chance
_TRIAL_DESCENTS, _MOST_STAGES = 64, 12
_STAGES_PER_LOSS = 1.5  # for each nat by which a typical descent falls short


class _Paths(NamedTuple):
    """Descents that have got to the end of a stage, a row each."""

    choices: Int32s
    """The literals that were drawn, in turn."""
    depths: Ints
    """How many those are."""
    log_weights: Floats
    """Apart from the weight of the literals."""
    gains: Floats
    """Of the literals that are set, or −inf after a conflict. At the last stage, their exact log weight."""

    @classmethod
    def empty(cls, count: int, n: int) -> _Paths:
        return cls(np.empty((count, n), np.int32), np.zeros(count, np.int64), *np.zeros((2, count)))


@as_core.kernel
def _advance(
    s: Search,
    proposal: Proposal,
    literals: tuple[Floats, Floats],
    stage: tuple[int, int],
    old: _Paths,
    parents: Ints,
    new: _Paths,
    solutions: Flags,
    rng: Any,
    stop: Flags,
) -> None:
    """Take a copy of each of the ``parents`` through the variables of a stage. Solutions go to the rows of
    ``solutions``, going round if they are too few. ``literals`` has their gains and their log weights."""
    (gains, log_weights), n, level = literals, len(s.seen), 0
    totals = np.zeros(n + 1)  # by level: the gains so far
    for row in range(len(parents)):
        if stop[0]:
            return
        path, depth, shared = new.choices[row], old.depths[parents[row]], 0
        for at in range(depth):
            path[at] = old.choices[parents[row], at]
        while shared < min(level, depth) and path[shared] == new.choices[row - 1, shared]:
            shared += 1
        backtrack(s, shared)
        level, (v, end), log_q = shared, stage, 0.0
        alive = propagate(s, level)[0] == NONE
        if not alive:
            s.cursors[DONE] = 0  # there is no solution, and every later descent must meet this conflict too
        while alive:
            if level >= depth:
                v = next_unset(s, v, end)
                if v == end:
                    break
                p = chance_of_true(s.true, proposal, v)
                path[level] = 2 * v + (rng.random() < p)
                log_q += np.log(p if path[level] & 1 else 1 - p)
            first = s.cursors[TRAIL]
            assign(s, path[level], level + 1, NONE)
            alive = propagate(s, level + 1)[0] == NONE
            if alive:
                total = totals[level]
                for at in range(first, s.cursors[TRAIL]):
                    total += gains[np.uint64(s.trail[at])]
                level += 1
                totals[level] = total
        new.depths[row], new.log_weights[row] = level, old.log_weights[parents[row]] - log_q
        new.gains[row] = totals[level] if alive else -np.inf
        if alive and end == n:
            new.gains[row] = read_solution(s, log_weights, solutions[row % len(solutions)])


@attrs.frozen(eq=False)
class DescentSampler:
    """A probe takes ``size`` descents."""

    formula: Formula
    search: Search
    proposal: Proposal
    gains: Floats
    """For each literal, what it adds to a descent's *promise*: its log weight so far, less the worth of the
    variables that it has used up."""
    ends: tuple[int, ...] = ()
    """A stage ends before each of these variables."""
    entries: int = LEAST_ENTRIES
    size: int = 64

    def within(self, memory: float) -> DescentSampler:
        """With populations as large as these further bytes allow one worker."""
        return attrs.evolve(self, entries=int(min(LEAST_ENTRIES + memory / ENTRY_BYTES, _MOST_ENTRIES)))

    def staged(self, generator: np.random.Generator, stop: Flags) -> DescentSampler:
        """With as many stages as a trial shows to be needed, and about equally many choices in each."""
        n = self.formula.n_variables
        count = min(_TRIAL_DESCENTS, max(2, LEAST_ENTRIES // n))
        paths = self._descended(self._own_search(), count, np.zeros((1, n), np.uint8), generator, stop)
        alive = paths.gains > -math.inf
        logs = (paths.log_weights + paths.gains)[alive]
        loss = logs.var() / 2 + math.log(count / len(logs)) if len(logs) > 1 else math.inf
        stages = int(min(_MOST_STAGES, 1 + _STAGES_PER_LOSS * loss))
        drawn = [row[:depth] >> 1 for row, depth in zip(paths.choices, paths.depths, strict=True)]
        last = np.where(alive, n, [variables.max(initial=0) for variables in drawn])
        reaching = count - np.searchsorted(np.sort(last), np.arange(n))
        choices = np.cumsum((np.bincount(np.concatenate(drawn), minlength=n) + 0.5) / (reaching + 1))
        ends = np.searchsorted(choices, np.arange(1, stages) / stages * choices[-1])
        return attrs.evolve(self, ends=tuple(np.unique(ends[ends > 0]).tolist()))

    def _own_search(self) -> Search:
        """A copy, for one thread."""
        return Search._make(array.copy() for array in self.search)

    def resized(self, size: int) -> DescentSampler:
        return attrs.evolve(self, size=max(int(size), 1))

    def draw(
        self, seed: int, first: int, count: int, stop: Flags, keep: Keep | None = None
    ) -> as_core.Probes:
        return draw_each(functools.partial(self._probe, self._own_search(), keep), seed, first, count, stop)

    def _probe(
        self, search: Search, keep: Keep | None, generator: np.random.Generator, stop: Flags
    ) -> Outcome:
        formula, n = self.formula, self.formula.n_variables
        log_total = log_best = -math.inf
        most = math.ceil(self.size / math.ceil(self.size / max(1, self.entries // n)))
        for done in range(0, self.size, most):
            count = min(most, self.size - done)
            solutions = np.zeros((count if keep else 1, n), np.uint8)
            paths = self._descended(search, count, solutions, generator, stop)
            if stop[0]:
                break
            logs = formula.log_constant + paths.log_weights + paths.gains - math.log(self.size)
            if keep:
                for rows in (slice(at, at + KEPT_AT_ONCE) for at in range(0, count, KEPT_AT_ONCE)):
                    keep(formula.origin.assignments(solutions[rows] > 0, generator), logs[rows])
            log_total = np.logaddexp.reduce(logs, initial=log_total)
            log_best = paths.gains.max(initial=log_best)
        # The search still holds the last descent's values, which show how far a dead probe gets.
        reach = 1.0 if log_total > -math.inf else np.count_nonzero(search.true) / n
        return Outcome(log_total, formula.log_constant + log_best, self.size * n, reach)

    def _descended(
        self, search: Search, count: int, solutions: Flags, generator: np.random.Generator, stop: Flags
    ) -> _Paths:
        """A population after the last stage, or after the one in which it died out."""
        n, rng = self.formula.n_variables, as_core.stream(int(generator.integers(2**63)), 0)
        old, new, parents = _Paths.empty(count, n), _Paths.empty(count, n), np.arange(count)
        literals = self.gains, self.formula.log_weights
        for stage in itertools.pairwise([0, *self.ends, n]):
            if stage[0]:
                old, new = new, old
                promises = _TRUST * (old.log_weights + old.gains)
                chances = np.exp((promises - promises.max()).clip(-_MOST_BEHIND)) * (promises > -math.inf)
                parents = resample(chances, generator)
                old.log_weights[parents] -= np.log(chances[parents] / chances.mean())
            _advance(search, self.proposal, literals, stage, old, parents, new, solutions, rng, stop)
            if stop[0] or new.gains.max() == -math.inf:
                break
        return new


@attrs.frozen(eq=False)
class SettledSampler:
    """For a formula with no variable left. Z is known, and a probe is ``size`` exact draws."""

    formula: Formula
    size: int = KEPT_AT_ONCE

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
