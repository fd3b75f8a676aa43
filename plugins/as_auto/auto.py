"""The solver ``auto``, which every run but the published one goes through."""

import attrs

import as_core
from as_core import Budget, InputError, Model, Query, Settings, Solution

from .choice import Choice
from .pilots import Entrant
from .race import race
from .simplify import Simplified, simplify
from .steward import Steward

SIMPLIFICATION = "simplification"
SIMPLIFYING_SHARE, LEAST_SIMPLIFYING_SECONDS = 0.25, 0.1
REPLAY_SHARE = 0.85
FIRST_TRY_SECONDS, GROWTH = 1.0, 4  # with a tolerance


def solve(model: Model, settings: Settings, budget: Budget, query: Query = "z") -> Solution:
    """A solver that the user names runs alone, on the model as it is, and has its probes sized like a
    winner's."""
    plugins = as_core.registry()
    choice, named = Choice.of(settings), plugins.find("solver", settings.solver or "auto")
    simplified, solvers = Simplified(model), [named]
    if named.name == "auto":
        budget.announce("simplifying")
        share = budget.lasting(max(SIMPLIFYING_SHARE * budget.left(), LEAST_SIMPLIFYING_SECONDS))
        # Summing out and joining variables link their neighbours, which can widen an order that is given as a
        # list. Simplifying for a posterior does neither.
        listed = settings.order is not None and not isinstance(settings.order, as_core.Order)
        simplified = simplify(
            model, share, i_bound=choice.i_bound, posterior=query != "z" or listed, rounds=choice.rounds
        )
        if simplified.log_z is not None:
            solution = Solution(log_z=simplified.log_z, solver=SIMPLIFICATION, kept=simplified.kept)
            return _recorded(solution, None, simplified, choice, named)
        raced = [solver for solver in plugins.all("solver") if solver.raced]
        solvers = [solver for solver in raced if solver.sweeps or not settings.sampling_only]
    elif query not in named.gives:
        raise InputError(f"{named} gives no {query}; leave the solver automatic")
    budget = budget.holding(simplified.model.factors.nbytes * (simplified.rounds > 0))
    steward = Steward(model, simplified, settings, query, [s for s in solvers if query in s.gives])
    winner = _replayed(steward, choice, budget) or _raced(steward, budget)
    solution = _recorded(steward.concluded(winner), winner, simplified, choice, named)
    if winner.reserve is None:
        return solution
    reserve = _recorded(steward.concluded(winner.reserve), winner.reserve, simplified, choice, named)
    return attrs.evolve(solution, reserve=reserve)


def _replayed(steward: Steward, choice: Choice, budget: Budget) -> Entrant | None:
    """The recorded winner, set up again from its options. None if there is none, or it no longer accepts."""
    # The baseline, which is not raced, may have stood in.
    known = [*steward.solvers, *(s for s in as_core.registry().all("solver") if not (s.raced or s.exact))]
    solver = next((solver for solver in known if solver.name == choice.solver), None)
    entrant = steward.enter(solver, {}, budget, REPLAY_SHARE * budget.left()) if solver else None
    if entrant and entrant.solution.log_z is None:
        return entrant.resized(choice.size or entrant.sampler.size)
    return entrant


def _raced(steward: Steward, budget: Budget) -> Entrant:
    """With a tolerance, the time is only a limit: plan for short runs first, until one will do."""
    seconds, tolerance = FIRST_TRY_SECONDS, steward.settings.tolerance
    while tolerance and budget.timed and GROWTH * seconds < budget.left():
        winner, seconds = race(steward, budget.lasting(seconds)), GROWTH * seconds
        if winner and (winner.solution.log_z is not None or winner.seconds_for(tolerance) < seconds):
            return winner
    if winner := race(steward, budget):
        return winner
    raise steward.refusal


def _recorded(
    solution: Solution, winner: Entrant | None, simplified: Simplified, asked: Choice, named: as_core.Solver
) -> Solution:
    """The solution with the settings that replay it."""
    choice = Choice(solution.solver, None, simplified.rounds, asked.i_bound)
    if winner and winner.solver.sweeps and (solution.log_z is None or winner.exact):
        solution = solution.amended(n_abs=winner.sampler.size)
    elif winner and solution.log_z is None:
        choice = attrs.evolve(choice, size=winner.sampler.size)
    solution = solution.amended(choice.options(), solver=named.name)
    return attrs.evolve(solution, notes=(*simplified.notes, *solution.notes))
