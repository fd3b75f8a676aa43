"""The race: the exact solvers, quickest first, and then rounds among the samplers."""

import attrs

import as_core
from as_core import Budget, Solver

from .pilots import Entrant
from .rounds import Rounds
from .steward import Steward

# Shares of the time left for an exact solver.
QUICK_SHARE, LONG_SHARE = 0.06, 0.9
FIRST_GAMBLE, LAST_GAMBLE = 0.04, 0.65
LEAST_LAST_GAMBLE = 1.5
"""Seconds. A counter that has failed once seldom finishes in less, and a short run has none to spare."""
GOOD_ENOUGH = 2.0
"""The variance of ln of the estimate, in sight for the samplers, below which a gamble is not worth its
time."""


def race(steward: Steward, budget: Budget) -> Entrant | None:
    """An exact answer, or else the best sampler at its final size. None if no solver gives either."""
    exact = [solver for solver in steward.solvers if not solver.sampled]
    if steward.named and exact:
        return steward.enter(exact[0], {}, budget, budget.left())
    # Of those that can predict their time, a general one may need a long search to do so, and goes last.
    gamblers = [solver for solver in exact if solver.gambles]
    predictors = sorted((solver for solver in exact if not solver.gambles), key=lambda solver: solver.general)
    offers = [(solver, QUICK_SHARE) for solver in predictors if solver.general]
    offers += [(solver, LONG_SHARE) for solver in predictors if not solver.general]
    offers += [(solver, FIRST_GAMBLE) for solver in gamblers]
    offers += [(solver, LONG_SHARE) for solver in predictors if solver.general and budget.timed]
    for solver, share in offers:
        if entrant := _try(steward, solver, budget, share):
            return entrant
    rounds = Rounds(steward, budget)
    rounds.open()
    for solver in gamblers if budget.timed else ():
        worthwhile = LAST_GAMBLE * budget.left() > LEAST_LAST_GAMBLE and not rounds.field.reaches(GOOD_ENOUGH)
        if worthwhile and (entrant := _try(steward, solver, rounds.field.free, LAST_GAMBLE)):
            return entrant
    return rounds.finish()


def _try(steward: Steward, solver: Solver, budget: Budget, share: float) -> Entrant | None:
    """A long try may not overrun, since the samplers need what is left."""
    seconds = share * budget.left()
    limit = as_core.clock() + seconds if share >= LAST_GAMBLE else budget.limit
    return steward.enter(solver, {}, attrs.evolve(budget, limit=limit), seconds)
