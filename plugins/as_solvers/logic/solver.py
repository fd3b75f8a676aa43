"""From a model to a trained sampler, within a budget."""

import math

import attrs

import as_core

from .encoding import encode, measure
from .sampler import DescentSampler
from .training import Effort, pilot_bytes, rebuilding_seconds, train

_UNTIMED_EFFORT = 1_000
_PLANNED_SHARE = 0.9
"""Of the time. The rest allows for a machine that is slower than predicted."""
_REBUILDS = 4
"""The time of a pilot that learns nothing, in rebuilds of the search."""


def solve(
    model: as_core.Model, settings: as_core.Settings, budget: as_core.Budget
) -> as_core.Solution | None:
    """A sampler for hard constraints with unary weights. The option ``logic.effort`` limits the pilot."""
    limit = settings.option("logic.effort", math.inf if budget.timed else _UNTIMED_EFFORT, int)
    extent, budget = measure(model, budget), budget.share(_PLANNED_SHARE)
    if extent is None:
        return None
    least_seconds = _REBUILDS * rebuilding_seconds(extent)
    workers = settings.workers or 1
    size = pilot_bytes(extent, workers)
    if not budget.affords(extent.encoding_seconds + least_seconds, size):
        return None
    budget.announce("logic pilot")
    formula = encode(model, extent, budget.stop)
    effort = Effort(limit, budget, reserve=least_seconds)
    solution = None if formula is None else train(formula, settings.pilot_seed(0), effort)
    if solution is None or not isinstance(solution.sampler, DescentSampler):
        return solution
    sampler = solution.sampler.within((budget.memory - size) / 2 / workers)
    # A learnt proposal can overlook a cluster of solutions, and its probes then agree while too low.
    chosen = {"options": {"logic.effort": effort.spent}}
    return attrs.evolve(solution, sampler=sampler, doubtful=True, settings=chosen)
