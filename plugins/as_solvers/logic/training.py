"""The pilot behind :class:`DescentSampler`.

It sets the *backbone*, the literals that hold in every solution. It then tries three orders of the other
variables, learning clauses and a proposal for each, and gives most of its effort to the one that learns best.
"""

import bisect
import math
from collections.abc import Iterator

import attrs
import numpy as np

import as_core
from as_core import COSTS

from .descents import BATCH, Descents, DescentSampler, Proposal, SettledSampler, descend
from .encoding import Extent
from .formula import Formula
from .learner import INTERRUPTED, UNSATISFIABLE, Learner, find_backbone
from .search import NONE, WORK, Search, propagate

_STEP_WORK = 2_500_000  # clause visits, after which a step gives up
_EFFORT_WORK = 250_000  # clause visits in a unit of effort
_VISIT_SECONDS = 8 * COSTS.kernel_step
_BACKBONE_STEPS, _STEPS_AFTER_SOLUTION = 40, 2
_ORDERS = 3
_TRIAL_SHARE, _TRIAL_EFFORT = 0.1, 40  # each order gets this share of the effort, up to this much
_KEPT_CLAUSES = 5_000
_MAX_WEIGHTS = 1_000_000  # entries of the proposal's matrix, and of a batch's tables
_MAX_BIAS = 10.0  # of a variable's own log odds, in the first proposal
_MAX_PULL = 1.0  # on those odds, so that the pilot tries both values
_MAX_SHORTFALL = 1e6  # a log weight further below its batch's best teaches no more, and may overflow
_BIAS_RATE, _WEIGHT_RATE = 0.2, 0.004
_FULL_RATE_UPDATES = 40  # after about this many, the rates start to fall
_RECENT = 20  # the batches that a running mean spans
_DAMPING = 0.1  # added to a mean squared gradient, so that a seldom drawn variable takes no huge step
_DECAY = 0.998  # without it the proposal settles on some kinds of solution and forgets the others
_MAX_FLOOR = 0.01
_SETTLED_SPREAD = 0.2  # of the log weights, at which there is little left to learn


def rebuilding_seconds(extent: Extent) -> float:
    """About how long it takes to rebuild the formula and its search, which any step may have to do."""
    return COSTS.sorted_item / 2 * extent.items


def pilot_bytes(extent: Extent, workers: int) -> int:
    """An upper estimate of the memory that the pilot takes, and later the workers' probes."""
    learnt = 40 << 20  # clauses, as Python lists while they are sorted
    matrices = 4 * min(extent.variables * max(extent.variables, BATCH), _MAX_WEIGHTS) * (3 * _ORDERS + 6)
    search = 6 * extent.items + 80 * extent.variables + (2 << 20)
    return learnt + matrices + 12 * extent.formula_bytes + (_ORDERS + workers) * search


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


class _Trainer:
    """Learns the clauses that keep descents alive, and a proposal that evens out their weights."""

    def __init__(self, formula: Formula, rng: as_core.Stream) -> None:
        n = formula.n_variables
        # To begin with, avoid the values that would force many later variables.
        pulls = np.log1p(np.bincount(np.minimum(*formula.pairs.T), minlength=2 * n))
        pull = (pulls[1::2] - pulls[::2]).clip(-_MAX_PULL, _MAX_PULL)
        bias = (formula.log_odds.clip(-_MAX_BIAS, _MAX_BIAS) + pull).astype(np.float32)
        weights = np.zeros((n, min(n, _MAX_WEIGHTS // n)), np.float32)
        self._proposal = Proposal(bias, weights, np.full(n, 0.5, np.float32), _MAX_FLOOR)
        rows = max(2, min(BATCH, _MAX_WEIGHTS // n))
        self._learner, self._rng, self._out = Learner(formula), rng, Descents.empty(rows, rows, n)
        self._squares = np.zeros(n, np.float32)
        self.history: list[tuple[float, float]] = []
        """The mean and the spread of each batch's log weights. The mean rises to ln Z as it learns."""
        self.log_heaviest = -math.inf
        """The weight of the best solution that it has met."""
        self.spent = 0
        self._spent_by: list[int] = []  # at each entry of the history

    def recent(self, spent: float = math.inf) -> tuple[float, float]:
        """The mean of the latest history, as it was after so much effort."""
        end = bisect.bisect_right(self._spent_by, spent)
        latest = self.history[max(end // 2, end - _RECENT) : end]
        return tuple(np.mean(latest, axis=0)) if latest else (-math.inf, math.inf)

    def step(self, effort: Effort) -> None:
        search, formula = self._learner.search, self._learner.formula
        before, stop = search.cursors[WORK], effort.budget.stop
        work = min(_STEP_WORK, (2 + self.spent) * _EFFORT_WORK)  # a bad order shows itself at little cost
        count = descend(
            search, self._proposal, formula.log_weights, self._out, before + work, self._rng, stop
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
        if count > 1 and np.isfinite(batch.log_weights).all():
            logs = np.maximum(batch.log_weights - batch.log_weights.max(), -_MAX_SHORTFALL)
            # Conflicts flatter a pilot's weights but kill a probe's descents, so a short batch counts less.
            self.history.append((batch.log_weights.max() + logs.mean() + math.log(finished), logs.std()))
            self._spent_by.append(self.spent)
            self._update(batch._replace(log_weights=logs))

    def _update(self, batch: Descents) -> None:
        """A step of RMSProp on the likelihood of the descents, by their weights. Uneven weights are
        tempered, which makes it a policy gradient."""
        bias, weights, means, _ = self._proposal
        logs, updates = batch.log_weights, len(self.history)
        tempered = np.exp(logs / max(1, -np.median(logs)))  # a few very light descents must not set the scale
        gradients = batch.surprises * (tempered / tempered.mean() - 1).astype(np.float32)[:, None]
        self._squares += max(1 / updates, 1 / _RECENT) * (np.square(gradients).sum(axis=0) - self._squares)
        drawn = np.flatnonzero(gradients.any(axis=0))
        steps = gradients[:, drawn] / np.sqrt(
            (self._squares[drawn] + _DAMPING) * (1 + updates / _FULL_RATE_UPDATES)
        )
        bias[drawn] += _BIAS_RATE * steps.sum(axis=0)
        weights[drawn] += _WEIGHT_RATE * steps.T @ batch.features[:, : weights.shape[1]]
        bias *= _DECAY
        weights *= _DECAY
        means += batch.features.mean(axis=0) / updates
        # The floor keeps neglected solutions in view, at the price of about one stray value a descent.
        floor = min(_MAX_FLOOR, 0.5 * len(logs) / max(1, int(np.count_nonzero(batch.surprises))))
        self._proposal = self._proposal._replace(floor=floor)

    def sampler(self) -> DescentSampler:
        self._learner.tidy(2 * _KEPT_CLAUSES)
        return DescentSampler(self._learner.formula, Search.of(self._learner.formula), self._proposal)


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
        learner.tidy(_KEPT_CLAUSES // 2)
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


def train(whole: Formula, seed: int, effort: Effort) -> as_core.Solution | None:
    """A sampler in the order that learns best, the exact answer if the backbone settles it, or None after a
    stop."""
    formula, stop = _without_backbone(whole, effort), effort.budget.stop
    if formula is None or formula.n_variables == 0:
        log_z = -math.inf if formula is None else formula.log_constant
        sampler = None if formula is None else SettledSampler(formula)
        return as_core.Solution(
            log_z=log_z, sampler=sampler, notes=("Clause learning settled every constraint.",)
        )
    trainers = []
    for index, ordered in enumerate(_reorderings(formula)):
        if stop[0]:
            return None
        trainers.append(_Trainer(ordered, as_core.stream(seed, index)))
    while effort.remains and (trainer := _next_to_train(trainers)).recent()[1] > _SETTLED_SPREAD:
        trainer.step(effort)
    best = max(trainers, key=lambda trainer: trainer.recent()[0])
    note = "Solutions are drawn with unit propagation, from clauses and a proposal that a pilot learnt."
    log_lower = max(trainer.log_heaviest for trainer in trainers)
    return None if stop[0] else as_core.Solution(sampler=best.sampler(), log_lower=log_lower, notes=(note,))
