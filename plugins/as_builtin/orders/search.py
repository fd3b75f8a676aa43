"""Searching for a cheap elimination order. The solvers of one model share the search, and each carries it
on."""

import functools
import itertools
import math
import sys
import threading
import weakref
from collections.abc import Iterable
from typing import Any

import attrs

import as_core
from as_core import COSTS, Budget, Ints, Model, Settings

from .recipes import ANNEALED, GREEDY, MIN_FILL, OPTION, Builder, Ordered

CHEAPEST = "cheapest"
UNTIMED_SECONDS = 1.0
"""Without a deadline, the search ends after this long by its count of steps."""
WORTH = 0.3
"""The search ends when it has taken this share of the time that exact elimination would."""
WIDE = math.log(1e14)
"""Above this log cost, or the caller's reach, the search goes on only while it gains. So it does if it would
be worth more than all its time."""
NEAR, NEAR_SHARE = 4.0, 0.4
"""If it would be worth no more than so many times its time, it waits this share of that for a gain: one more
may decide whether elimination finishes."""
MOST_GAIN, LATE_GAIN = 3.0, 4.0
"""More search seldom divides the log cost by over the first; or, after t trials, by 1 + the second / t."""
GRACE_SHARE, UNTIMED_GRACE = 0.05, 0.2
"""The search has this share of its time, or so many seconds, before it is judged hopeless. A sampler gains
from a better order too."""
OUT_OF_REACH, OUT_OF_REACH_IF_LARGE, LARGE = math.log(1e60), math.log(1e20), 20_000
"""A pass is abandoned at the first log cost; or at the second on so many variables, where cooling gains
little."""
PATIENCE = 3
"""A challenger is dropped after this many coolings in a row that do not improve it."""
FAIR_TRIAL = 12
"""If no cooling has helped within this many trials, as on a dense graph, the search ends."""


@attrs.define
class Findings:
    """The search of one model under one seed, so far."""

    seed: int
    best: dict[str, Ordered] = attrs.field(factory=dict)
    """The champion of each kind."""
    built: dict[str, Ordered] = attrs.field(factory=dict)
    """The orders that were asked for by recipe."""
    given: tuple[Any, Ints] | None = None
    """What the user gave for an order, and the order that it stands for."""
    graph: as_core.Graph | None = None
    trials: int = 0
    seconds: float = 0.0
    longest: float = 0.0
    """The seconds of the longest trial."""
    gained_at: float = 0.0
    milestone: float = math.inf
    """When the champion last gained much, and its log cost then."""

    @classmethod
    def of(cls, model: Model, settings: Settings) -> Findings:
        return _findings.setdefault(model, {}).setdefault(settings.seed or 0, cls(settings.seed or 0))

    @property
    def champion(self) -> Ordered | None:
        return min(self.best.values(), key=lambda found: found.log_cost, default=None)

    def record(self, trial: int, found: Ordered | None, began: float, ended: float) -> None:
        """Count a trial, and keep what it found if that is the best of its kind."""
        self.trials, self.seconds = max(self.trials, trial + 1), ended
        self.longest = max(self.longest, ended - began)
        if found:
            rival = self.champion if found.kind == ANNEALED else self.best.get(found.kind)
            if rival is None or found.log_cost < rival.log_cost - 0.01:
                self.best = self.best | {found.kind: found}  # another worker may be reading the old one
            if found.log_cost < 0.97 * self.milestone:
                self.gained_at, self.milestone = ended, found.log_cost


_findings: weakref.WeakKeyDictionary[Model, dict[int, Findings]] = weakref.WeakKeyDictionary()


def search_orders(
    model: Model, settings: Settings, budget: Budget, log_reach: float = math.inf
) -> Ordered | None:
    """The cheapest order found within ``budget``, unless ``settings`` has an order or a recipe.

    It returns early once more search is unlikely to pay, or to bring the log cost down to ``log_reach``. None
    if every order is far too wide to eliminate by.
    """
    findings, recipe = Findings.of(model, settings), settings.option(OPTION, CHEAPEST)
    if settings.order is not None:
        return _builder(model, findings, budget).scored(_users_order(model, findings, settings.order), None)
    if recipe != CHEAPEST:
        return _built(model, findings, recipe, budget)
    try:
        _Search(model, findings, settings, budget, log_reach).run()
    except as_core.OverBudget:  # the trial that was stopped is lost, since it could not be replayed
        if not findings.best:
            raise
    return findings.champion


def order_to_sample(model: Model, settings: Settings, budget: Budget) -> Ordered | None:
    """As :func:`search_orders`, but of any width, and an earlier search will do.

    It is the best min-fill order unless the option says otherwise. None if the option asks for the cheapest,
    and that is no other.
    """
    findings, recipe = Findings.of(model, settings), settings.option(OPTION, MIN_FILL)
    if settings.order is not None or recipe not in (MIN_FILL, CHEAPEST):
        return search_orders(model, settings, budget)
    if not findings.trials:
        _Search(model, findings, settings, budget, math.inf).run()
    if recipe == CHEAPEST:
        return None if findings.champion is findings.best.get(MIN_FILL) else findings.champion
    return findings.best.get(MIN_FILL) or _built(model, findings, f"{MIN_FILL}:0", budget)


def _users_order(model: Model, findings: Findings, source: Any) -> Ints:
    """A plugin is called once for a model, however many solvers ask."""
    if findings.given is None or findings.given[0] is not source:
        findings.given = source, as_core.load_order(source, model, findings.seed)
    return findings.given[1]


def _builder(model: Model, findings: Findings, budget: Budget) -> Builder:
    budget.announce("ordering")
    budget.require("ordering", *as_core.Graph.cost(model))
    findings.graph = findings.graph or as_core.Graph.of(model)
    return Builder(model, findings.graph, findings.seed, budget.stop)


def _built(model: Model, findings: Findings, recipe: str, budget: Budget) -> Ordered:
    if recipe not in findings.built:
        findings.built[recipe] = _builder(model, findings, budget).built(recipe)
    return findings.built[recipe]


class _Search:
    """One call's part of the search: try each kind, and then cool the champion and challengers."""

    def __init__(
        self, model: Model, findings: Findings, settings: Settings, budget: Budget, log_reach: float
    ) -> None:
        self.model, self.findings, self.budget = model, findings, budget
        self.log_reach = log_reach
        # Without a deadline, which trials are made must not depend on the workers.
        self.workers = (settings.workers or 1) if budget.timed else 1
        self.began, self.before, self.first = as_core.clock(), self.findings.seconds, self.findings.trials
        self.lock = threading.Lock()

    def run(self) -> None:
        """A stage begins when the one before it has ended, since it builds on that one's champion."""
        builder = None
        for end in (1, len(GREEDY), sys.maxsize):
            trials = range(self.findings.trials, end)
            if trials and not self._enough(trials[0]):
                builder = builder or _builder(self.model, self.findings, self.budget)
                workers = min(self.workers, int(self.budget.memory / self._trial_bytes()))
                as_core.on_workers(functools.partial(self._work, builder), trials, workers)

    def _work(self, builder: Builder, trials: Iterable[int]) -> None:
        """Each worker has a challenger of its own, which starts afresh when it stalls."""
        findings, challenger, failures = self.findings, None, 0
        kinds = itertools.cycle(GREEDY)
        for trial in trials:
            if self._enough(trial):
                return
            began, champion = self._now(builder), findings.champion
            if trial < len(GREEDY) or champion is None:
                found = builder.first_pass(GREEDY[trial], trial, self._log_cap())
            elif trial % 2:
                found = builder.cooled(champion, trial)
            elif challenger is None or failures == PATIENCE:
                challenger = found = builder.first_pass(next(kinds), trial, self._log_cap())
                failures = 0
            elif (found := builder.cooled(challenger, trial)).log_cost < challenger.log_cost - 0.1:
                challenger, failures = found, 0
            else:
                failures += 1
            with self.lock:
                findings.record(trial, found, began, self._now(builder))

    def _now(self, builder: Builder) -> float:
        """The seconds of all the search so far."""
        spent = as_core.clock() - self.began if self.budget.timed else builder.work * COSTS.kernel_step
        return self.before + spent

    def _log_cap(self) -> float:
        if champion := self.findings.champion:
            return 1.3 * self.findings.best.get(MIN_FILL, champion).log_cost + 3
        return OUT_OF_REACH if self.model.n_variables < LARGE else OUT_OF_REACH_IF_LARGE

    def _trial_bytes(self) -> float:
        """Each kind's champion keeps its tree, and a cooling copies every context several times."""
        if champion := self.findings.champion:
            return 1 + 6 * champion.tree.nbytes + 40 * int(champion.tree.widths.sum())
        return 1 + as_core.Graph.cost(self.model)[1]

    def _enough(self, trial: int) -> bool:
        findings, budget, champion = self.findings, self.budget, self.findings.champion
        spent, longest = findings.seconds, findings.longest
        grace = GRACE_SHARE * (budget.deadline - self.began) if budget.timed else UNTIMED_GRACE
        judged = spent + longest > grace
        if champion is None:
            hopeless = trial > 0 and judged and self._log_cap() > MOST_GAIN * self.log_reach
            return hopeless or trial >= len(GREEDY) or (trial > self.first and not budget.affords(longest))
        if not budget.affords(longest, self._trial_bytes()) or not budget.left():
            return True
        if not budget.timed and spent > UNTIMED_SECONDS:
            return True
        if trial > FAIR_TRIAL and ANNEALED not in findings.best:
            return True
        if judged and champion.log_cost > self.log_reach * min(MOST_GAIN, 1 + LATE_GAIN / trial):
            return True
        worth, whole = WORTH * champion.seconds / self.workers, budget.deadline - self.began
        if champion.log_cost > min(WIDE, self.log_reach) or worth > NEAR * whole:
            patience = grace
        elif worth > whole:
            patience = NEAR_SHARE * whole
        else:
            return spent > worth
        return spent - findings.gained_at > max(patience, spent / 2, 3 * longest)
