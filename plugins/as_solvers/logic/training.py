"""The pilot behind :class:`DescentSampler`.

It sets the *backbone*, the literals that hold in every solution. It then tries three orders of the other
variables, learning clauses and a proposal for each, and gives most of its effort to the one that learns best.
"""

import bisect
import math
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

import attrs
import numpy as np

import as_core
from as_core import COSTS

from .descents import descend
from .encoding import Extent
from .formula import Formula
from .learner import INTERRUPTED, UNSATISFIABLE, Learner, find_backbone
from .proposal import LONGEST_CLAUSE, MAX_LINKS, MAX_SHORTFALL, Descents, Student
from .sampler import ENTRY_BYTES, LEAST_ENTRIES, DescentSampler, SettledSampler
from .search import NONE, WORK, Search, propagate

_STEP_WORK = 2_500_000  # clause visits, after which a step gives up
_EFFORT_WORK = 250_000  # clause visits in a unit of effort
_VISIT_SECONDS = 8 * COSTS.kernel_step
_BACKBONE_STEPS, _STEPS_AFTER_SOLUTION = 40, 2
_ORDERS = 3
_TRIAL_SHARE, _TRIAL_EFFORT = 0.1, 40  # each order gets this share of the effort, up to this much
_KEPT_CLAUSES = 1_200  # more would slow every descent, and save few
_BATCH = 32  # descents
_BATCH_ENTRIES = 1_000_000  # of each of a batch's tables
_RECENT = 10  # the batches by which a trainer is judged
_SETTLED_SPREAD = 0.2  # of the log weights, at which there is little left to learn


def rebuilding_seconds(extent: Extent) -> float:
    """About how long it takes to rebuild the formula and its search, which any step may have to do."""
    return COSTS.sorted_item / 2 * extent.items


def pilot_bytes(extent: Extent, workers: int) -> int:
    """An upper estimate of the memory that the pilot takes, and later the workers' smallest probes."""
    n = extent.variables
    learnt = 16 << 20
    batches = 16 * _ORDERS * min(n * _BATCH, max(_BATCH_ENTRIES, 2 * n))
    proposals = (48 + 24 * _ORDERS) * (min(LONGEST_CLAUSE * extent.literals, MAX_LINKS) + n)
    searches = (_ORDERS + workers) * (6 * extent.items + 80 * n + (2 << 20))
    populations = workers * ENTRY_BYTES * max(LEAST_ENTRIES, 2 * n)
    return learnt + batches + proposals + 12 * extent.formula_bytes + searches + populations


@attrs.define
class Effort:
    """Counts the pilot's work, in units of a few milliseconds, so that a count can replay the clock."""

    limit: float
    budget: as_core.Budget
    reserve: float
    """The seconds that the pilot needs after its last step."""
    spent: int = 0

    @property
    def remains(self) -> bool:
        """Whether there is room for another step. Once false, it stays so."""
        return self.spent < self.limit and self.budget.affords(_STEP_WORK * _VISIT_SECONDS + self.reserve)

    def charge(self, work: int) -> int:
        """Count this many clause visits, and return the units that they make."""
        units = 1 + int(work) // _EFFORT_WORK
        self.spent += units
        return units


class _Progress(NamedTuple):
    """Of one batch."""

    spent: int
    """The trainer's effort by then."""
    mean: float
    """Of the log weights. It rises to ln Z as the trainer learns."""
    spread: float


class _Trainer:
    """Learns the clauses that keep descents alive, and a proposal that evens out their weights."""

    def __init__(self, formula: Formula, rng: as_core.Stream) -> None:
        rows = max(2, min(_BATCH, _BATCH_ENTRIES // formula.n_variables))
        self._learner, self._student, self._rng = Learner(formula), Student(formula), rng
        self._out = Descents.empty(rows, formula.n_variables)
        self.history: list[_Progress] = []
        self.log_heaviest = -math.inf
        """The weight of the best solution that it has met."""
        self.spent = 0

    def recent(self, spent: float = math.inf) -> tuple[float, float]:
        """The mean and the spread in the latest history, as it was after so much effort."""
        end = bisect.bisect_right(self.history, spent, key=lambda batch: batch.spent)
        if not (latest := self.history[max(end // 2, end - _RECENT) : end]):
            return -math.inf, math.inf
        return fmean([batch.mean for batch in latest]), fmean([batch.spread for batch in latest])

    def step(self, effort: Effort) -> None:
        search, formula = self._learner.search, self._learner.formula
        before, stop = search.cursors[WORK], effort.budget.stop
        work = min(_STEP_WORK, (2 + self.spent) * _EFFORT_WORK)  # a bad order shows itself at little cost
        count = descend(
            search, self._student.proposal, formula.log_weights, self._out, before + work, self._rng, stop
        )
        self.spent += effort.charge(search.cursors[WORK] - before)
        if stop[0]:
            return
        finished = count / len(self._out.log_weights)
        if finished < 1:
            self._learner.tidy(_KEPT_CLAUSES)
        batch = Descents._make(column[:count] for column in self._out)
        log_heaviest = formula.log_constant + batch.log_solutions.max(initial=-math.inf)
        self.log_heaviest = max(self.log_heaviest, float(log_heaviest))
        if count > 1:
            # Conflicts flatter a pilot's weights but kill a probe's descents, so a short batch counts less.
            logs = np.maximum(batch.log_weights, batch.log_weights.max() - MAX_SHORTFALL)
            self.history.append(_Progress(self.spent, logs.mean() + math.log(finished), logs.std()))
            self._student.learn(batch._replace(log_weights=logs))

    def sampler(self, generator: np.random.Generator, stop: as_core.Flags) -> DescentSampler:
        self._learner.tidy(_KEPT_CLAUSES)
        formula, student = self._learner.formula, self._student
        return DescentSampler(formula, Search.of(formula), student.proposal, student.gains).staged(
            generator, stop
        )


def _without_backbone(formula: Formula, effort: Effort) -> Formula | None:
    """What is left once as much of the backbone is set as the effort finds; None if there is no solution."""
    learner, possible = Learner(formula), np.zeros(2 * formula.n_variables, np.uint8)
    steps_with_solution = 0
    for _ in range(_BACKBONE_STEPS):
        if not effort.remains:
            break
        status = find_backbone(learner.search, possible, _STEP_WORK, effort.budget.stop)
        effort.charge(learner.search.cursors[WORK])
        if status == UNSATISFIABLE:
            return None
        if effort.budget.stop[0]:
            return formula
        learner.tidy(2 * _KEPT_CLAUSES)
        steps_with_solution += int(possible.any())
        if status != INTERRUPTED or steps_with_solution == _STEPS_AFTER_SOLUTION:
            break
    if propagate(learner.search, 0)[0] != NONE:
        return None
    return formula if effort.budget.stop[0] else learner.formula.given(learner.search.true.astype(bool))


def _reorderings(formula: Formula) -> Iterator[Formula]:
    """The most constrained variables first; the reverse of the model's own order; and that order, in which
    encoders tend to put causes before their effects."""
    yield formula.renumbered(np.argsort(-np.bincount(formula.literals >> 1), kind="stable"))
    yield formula.renumbered(np.arange(formula.n_variables)[::-1])
    yield formula


def _next_to_train(trainers: list[_Trainer]) -> _Trainer:
    """One that has had less than its trial, or else the one that was best when all had had equal effort."""
    neglected = min(trainers, key=lambda trainer: trainer.spent)
    if neglected.spent <= min(_TRIAL_EFFORT, _TRIAL_SHARE * sum(trainer.spent for trainer in trainers)):
        return neglected
    return max(trainers, key=lambda trainer: (trainer.recent(neglected.spent)[0], trainer.recent()[0]))


def _best(trainers: list[_Trainer]) -> _Trainer:
    return max(trainers, key=lambda trainer: trainer.recent()[0])


def _settled(trainers: list[_Trainer]) -> bool:
    """Even weights in another order are no reason to stop: it may have settled on a few light solutions."""
    return all(trainer.spent for trainer in trainers) and _best(trainers).recent()[1] <= _SETTLED_SPREAD


def train(whole: Formula, seed: int, effort: Effort) -> as_core.Solution | None:
    """A sampler in the order that learns best, the exact answer if the backbone settles it, or None after a
    stop."""
    formula, stop = _without_backbone(whole, effort), effort.budget.stop
    if formula is None or formula.n_variables == 0:
        log_z = -math.inf if formula is None else formula.log_constant
        settled = None if formula is None else SettledSampler(formula)
        return as_core.Solution(
            log_z=log_z, sampler=settled, notes=("Clause learning settled every constraint.",)
        )
    trainers = []
    for index, ordered in enumerate(_reorderings(formula)):
        if stop[0]:
            return None
        trainers.append(_Trainer(ordered, as_core.stream(seed, index)))
    while effort.remains and not _settled(trainers):
        _next_to_train(trainers).step(effort)
    best = _best(trainers)
    note = "Solutions are drawn with unit propagation, from clauses and a proposal that a pilot learnt."
    log_lower = max(trainer.log_heaviest for trainer in trainers)
    sampler = None if stop[0] else best.sampler(as_core.generator(seed, _ORDERS), stop)
    return None if stop[0] else as_core.Solution(sampler=sampler, log_lower=log_lower, notes=(note,))
