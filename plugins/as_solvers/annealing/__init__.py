"""Population annealing for any factor graph, with a growing penalty in place of each zero.

``pilots`` builds the ``sampler``, whose probes follow each ``route`` from one of the ``starts`` to the model.
A ``population`` moves along a route by ``scans`` of single variables, and by redrawing whole ``blocks``.
"""

import itertools

import attrs
import numpy as np

import as_core

from .. import modes
from .couplings import lay_out, layout_bytes, layout_seconds, unit_of
from .pilots import pilot_steps
from .population import MIN_PARTICLES, Moves
from .route import STAGE_SECONDS, Route, Shape
from .sampler import Annealer
from .trials import Bench

_MAX_UNIT = 0.01  # log weights rounded more coarsely than this would spoil the last weights
_TIME_SHARE = 0.9  # counted work is only a forecast of time
_PACE_SHARE = 0.04  # of the pilots' time, to measure the pace
_MAX_SLOWNESS = 4  # with this many times the time that they need, the pace does not matter
_MAX_EFFORT, _UNTIMED_EFFORT = 3.0, 1.0  # seconds
_ENOUGH_SCANS = 400_000  # a small model needs no more in its pilots
_LEAST_SCANS = 300  # fewer anneal nothing
_PROBE_SHARE = 0.1  # of the effort, for a probe until the sampler is resized


def _moves(model: as_core.Model, budget: as_core.Budget) -> tuple[Moves, float] | None:
    """The moves and the bytes that they hold, or None if they do not fit or would round too coarsely."""
    size = modes.landscape_bytes(model) + modes.search_bytes(model)
    arities = model.factors.arities
    scan_steps = 4 * model.n_variables + int(arities[arities > 2].sum())
    seconds = layout_seconds(model) + _LEAST_SCANS * scan_steps * as_core.COSTS.kernel_step
    if not budget.affords(modes.landscape_seconds(model) + seconds, size):
        return None
    land = modes.soften(model, budget.stop)
    size += 0 if budget.stop[0] else layout_bytes(land)
    if unit_of(land) > _MAX_UNIT or not budget.affords(seconds, size):
        return None
    layout = lay_out(land, budget.stop)
    return None if layout is None else (Moves(land, layout), size)


def _effort(route: Route, settings: as_core.Settings, budget: as_core.Budget) -> int:
    """The milliseconds of counted work for the pilots. Under a deadline, a short run shows how much slower
    than their count the scans are, as they are on a busy machine or when the model overflows the cache."""
    seconds = min(_MAX_EFFORT if budget.timed else _UNTIMED_EFFORT, _ENOUGH_SCANS * route.scan_seconds)
    if _TIME_SHARE * budget.left() < _MAX_SLOWNESS * seconds:
        generator = as_core.generator(settings.pilot_seed(0), 1)
        scans = 1 + int(_PACE_SHARE * min(seconds, budget.left()) / route.scan_seconds)
        began = as_core.clock()
        run = route.run(Shape(1, 1, scans), generator, budget.stop)
        slowness = (as_core.clock() - began) / ((scans + 1) * run.scan_seconds + 2 * STAGE_SECONDS)
        seconds = min(seconds, _TIME_SHARE * budget.left() / max(1, slowness))
    return max(1, int(1000 * seconds))


def solve(
    model: as_core.Model, settings: as_core.Settings, budget: as_core.Budget
) -> as_core.Solution | None:
    """A sampler that anneals from independent variables to the model.

    Options: ``annealing.effort``, the milliseconds of counted work for the pilots, and ``annealing.steps``,
    after how many of their steps to stop. Given both, it ignores the deadline.
    """
    effort, steps = settings.count("annealing.effort"), settings.count("annealing.steps")
    if effort and steps:
        budget = attrs.evolve(budget, deadline=np.inf)
    with budget.enforced() as budget:
        return _solve(model, settings, budget, effort, steps)


def _solve(
    model: as_core.Model,
    settings: as_core.Settings,
    budget: as_core.Budget,
    effort: int | None,
    steps: int | None,
) -> as_core.Solution | None:
    built = _moves(model, budget) if (model.domain_sizes > 1).any() else None
    if built is None:
        return None
    moves, size = built
    memory = (budget.memory - size) / (settings.workers or 1)
    if moves.particles_within(memory) < MIN_PARTICLES:
        return None
    budget.announce("annealing pilots")
    bench, solution = Bench(as_core.generator(settings.pilot_seed(0), 0), memory, budget.stop), None
    route = bench.plain_route(moves)
    effort = effort or _effort(route, settings, budget)
    pilots = itertools.islice(pilot_steps(model, route, bench, effort / 1000), steps)
    for step, (mixture, log_lower) in enumerate(pilots, 1):
        if budget.stop[0]:
            break
        sampler = Annealer(model, mixture.routes, mixture.efforts, memory)
        count = len(mixture.routes) - 1
        origin = "a broad start" + (f" and {count} mode{'s' * (count > 1)}" if count else "")
        redrawn = "blocks of variables" if mixture.routes[0].moves.blocks else "single variables"
        solution = as_core.Solution(
            sampler=sampler.resized(int(_PROBE_SHARE * effort / 1000 / sampler.least_seconds)),
            log_lower=log_lower,
            doubtful=mixture.doubtful,
            settings={"options": {"annealing.effort": effort, "annealing.steps": step}},
            notes=(f"Annealing redraws {redrawn}, from {origin}.",),
        )
    return solution
