"""Searching with clause learning: the literals that hold in every solution, and which clauses to keep."""

import functools

import numpy as np

import as_core
from as_core import Flags, Ints

from .formula import Formula
from .search import (
    ARENA,
    HEADER,
    LENGTH,
    NONE,
    USES,
    WORK,
    Search,
    assign,
    backtrack,
    exhausted,
    learn,
    propagate,
)

FINISHED, INTERRUPTED, UNSATISFIABLE = 0, -1, -2
_RESTART = 64  # conflicts
_ACTIVITY_GROWTH = 1.05  # each conflict counts this much more than the one before
_MEAN_LENGTH = 40  # of the clauses that a tidying keeps; if they are longer, it keeps fewer
_ROOM = 200_000  # words for the clauses learnt between two tidyings


@as_core.kernel(allocates=False)
def find_backbone(s: Search, possible: Flags, work: int, stop: Flags) -> int:
    """For each literal not yet marked ``possible``, find a solution with it or learn its negation."""
    n, conflicts = len(s.seen), 0
    for wanted in range(2 * n):
        level = 0
        backtrack(s, 0)
        while not possible[wanted]:
            literal, reason = propagate(s, level)
            if literal != NONE and level == 0:
                return UNSATISFIABLE
            if exhausted(s, work, stop):
                return INTERRUPTED
            if literal != NONE:
                level, conflicts = learn(s, literal, reason, level), conflicts + 1
                s.activity[n] *= _ACTIVITY_GROWTH
                if conflicts % _RESTART == 0:
                    level = 0
                    backtrack(s, 0)
                    for v in range(n + 1):
                        s.activity[v] /= s.activity[n]
                continue
            if s.true[wanted ^ 1]:
                break
            literal = wanted
            if s.true[wanted]:
                literal, best = NONE, -1.0
                s.cursors[WORK] += n // 8  # looking at a variable takes about an eighth of a clause visit
                for v in range(n):
                    if s.activity[v] > best and not s.true[2 * v] | s.true[2 * v + 1]:
                        literal, best = 2 * v + s.phases[v], s.activity[v]
            if literal == NONE:
                for i in range(n):
                    possible[s.trail[i]] = 1
            else:
                level += 1
                assign(s, literal, level, NONE)
    return FINISHED


@as_core.kernel
def _clause_starts(s: Search, place: int) -> Ints:
    """Where each clause starts in the arena, from this one on."""
    starts, count = np.empty((s.cursors[ARENA] - place) // HEADER + 1, np.int64), 0
    while place < s.cursors[ARENA]:
        starts[count], count = place, count + 1
        place += HEADER + s.arena[place + LENGTH]
    return starts[:count]


class Learner:
    """A search that keeps its most useful clauses, and drops the others when it is tidied."""

    def __init__(self, formula: Formula) -> None:
        self._kept = self.formula = formula

    @functools.cached_property
    def search(self) -> Search:
        return Search.of(self.formula, _ROOM)

    def tidy(self, limit: int) -> None:
        """Rebuild ``formula`` and ``search`` with the short clauses and at most ``limit`` others."""
        old, lengths = self.search, self._kept.lengths
        starts = _clause_starts(old, int((lengths[lengths > 2] + HEADER).sum()))
        lengths, uses = (old.arena[starts + field].astype(np.int64) for field in (LENGTH, USES))

        def adding(formula: Formula, clauses: Ints) -> Formula:
            places = as_core.ranges(starts[clauses] + HEADER, lengths[clauses])
            return formula.extended(lengths[clauses], old.arena[places].astype(np.int64))

        long = np.flatnonzero(lengths > 2)
        long = long[np.argsort(-(uses[long] + 1) / lengths[long] ** 2, kind="stable")[:limit]]
        self._kept = adding(self._kept, np.flatnonzero(lengths <= 2))
        self.formula = adding(self._kept, long[lengths[long].cumsum() < limit * _MEAN_LENGTH])
        self.search = Search.of(self.formula, _ROOM)
        self.search.phases[:], self.search.activity[:] = old.phases, old.activity / old.activity[-1]
