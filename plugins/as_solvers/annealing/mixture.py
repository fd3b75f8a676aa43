"""Which modes deserve a route of their own, and how much of a probe each route gets.

A mode's route costs time, and may fail to reach all that the mode claims. So it is kept only where the broad
route misses the mode, or where the mode's start is so close that it needs next to no annealing.
"""

import itertools
import math
from typing import NamedTuple

import attrs
import numpy as np

from as_core import Floats

from ..modes import Mode
from . import starts
from .route import Route, Run, first_route
from .sampler import log_chances, log_shares
from .trials import Bench, Trial

_MAX_MODES = 24
_LEAST_SCANS = 64  # in the pilot of one mode
_NEGLIGIBLE = math.log(1000)  # a mode this many nats below ln Z is left to the broad route
_PATIENCE = 4  # modes in a row that add nothing, after which the lesser ones are not tried
_MISSED = math.log(2)  # the nats by which a broad run must fall short of a mode, to have missed it
_LOST = 2.0  # the nats by which the broad route must fall short to give way to the modes
_WIDENING = 1 / 3  # of the way from a mode to random assignments
_LAST_RESORT = 1e12  # a handicap that loses to any other claim
_CLOSE = 1.5  # the length of a route that needs next to no annealing
_BROAD_EFFORT = 0.25  # the least share of a probe that goes to the broad route
_LUCKY_HITS = 2  # where heavy modes have so few, one like them can well have had none
_DOUBT = 0.05  # the share of Z, in modes that were found only by luck, at which more are likely to be hidden


class Mixture(NamedTuple):
    routes: tuple[Route, ...]
    efforts: tuple[float, ...] = (1.0,)
    doubtful: bool = True
    """Probes may all miss a mode, until a search has given grounds to think otherwise."""


class _Candidate(NamedTuple):
    mode: Mode
    trial: Trial


def _masses(run: Run, routes: list[Route]) -> Floats:
    """A run's log estimate of each route's share of the soft weights."""
    return np.logaddexp.reduce(run.log_ratios + run.log_soft + log_shares(routes, run.values), axis=1)


def _own_masses(trials: list[Trial]) -> Floats:
    routes = [trial.route for trial in trials]
    return np.array([_masses(trial.run, routes)[k] for k, trial in enumerate(trials)])


def _candidates(
    bench: Bench, broad: Trial, single: Route, modes: list[Mode], seconds: float
) -> tuple[list[_Candidate], bool]:
    """The modes whose pilots stay apart and weigh something, and whether some that may were left untried."""
    tried = modes[: min(_MAX_MODES, int(seconds / _LEAST_SCANS / single.scan_seconds))]
    candidates: list[_Candidate] = []
    total, idle = broad.run.log_z, 0
    for mode in tried:
        if idle == _PATIENCE or bench.stop[0]:
            return candidates, False
        route = first_route(single.moves, starts.around(single.moves.land, mode.product), single.scan_seconds)
        trial = bench.tune(route, seconds / max(3, len(tried)))
        chances = log_chances(route, trial.run.values)
        others = [log_chances(c.trial.route, trial.run.values).mean() for c in candidates]
        if trial.run.log_z < total - _NEGLIGIBLE or max(others, default=-math.inf) > chances.mean() - 1:
            idle += 1
            continue
        border = chances.mean() - 4 * chances.std() - 4  # well beyond where the pilot ended
        candidates.append(_Candidate(mode, Trial(attrs.evolve(trial.route, border=float(border)), trial.run)))
        total, idle = float(np.logaddexp(total, trial.run.log_z)), 0
    return candidates, len(tried) < len(modes) and idle == 0


def _widened(trial: Trial, foreign: list[Run]) -> Trial:
    """A probe may travel further from a mode than its pilot did. So move the border towards random
    assignments, but not past any particle of the ``foreign`` runs."""
    route, run = trial
    sizes, own = route.moves.land.sizes, log_chances(route, run.values).mean()
    at_random = (route.log_start / sizes.repeat(sizes)).sum()
    limits = [log_chances(route, other.values).max() + 1 for other in foreign]
    border = min(route.border, max([own + _WIDENING * (at_random - own), *limits]))
    return Trial(attrs.evolve(route, border=float(border)), run)


def _efforts(trials: list[Trial]) -> tuple[float, ...]:
    """More for the routes that are long, and for those that hold much of Z."""
    masses = _own_masses(trials)
    efforts = np.exp((masses - masses.max()) / 2) * [trial.route.length + 1 for trial in trials]
    efforts *= (1 - _BROAD_EFFORT) / efforts.sum()
    efforts[0] += _BROAD_EFFORT
    return tuple(efforts.tolist())


def mix(bench: Bench, broad: Trial, single: Route, modes: list[Mode], seconds: float) -> Mixture:
    """The broad route with those of the modes, which take the moves of ``single``, that it needs."""
    candidates, unfinished = _candidates(bench, broad, single, modes, 0.6 * seconds)
    runs = [broad.run, *(bench.rehearse(broad.route, 0.2 * seconds) for _ in range(2))]
    if bench.stop[0]:
        return Mixture((broad.route,))
    trials = [broad, *(c.trial for c in candidates)]
    totals = [run.log_z for run in runs]
    masses = _own_masses(trials)
    log_z, masses = max(np.logaddexp.reduce(masses), np.median(totals)), masses[1:]
    sighted = np.array([_masses(run, [trial.route for trial in trials])[1:] for run in runs])
    close = np.array([c.trial.route.length < _CLOSE for c in candidates], bool)
    needed = masses > sighted.min(axis=0) + np.where(close, -_MISSED / 2, _MISSED)
    kept = itertools.compress(trials[1:], needed & (masses > log_z - _NEGLIGIBLE))

    lost = log_z > max(totals) + _LOST
    lucky = np.array([unfinished or c.mode.hits <= _LUCKY_HITS for c in candidates], bool)
    # A frozen mode with a route of its own makes the probes even, whatever its like that have none may weigh.
    lucky &= (masses > np.median(sighted, axis=0) + _LOST) | (close & needed)
    doubts = (
        np.exp(masses - log_z)[lucky].sum() > _DOUBT,  # there may be more modes like those found by luck
        not lost and np.ptp(totals) > _LOST + 4 * broad.noise,  # runs end in valleys of very different depth
        modes[0].score > log_z + _LOST,  # the runs fall short of a lower bound
    )
    if lost:
        broad = Trial(attrs.evolve(broad.route, handicap=_LAST_RESORT), broad.run)
    trials = [broad, *(_widened(trial, [] if lost else runs) for trial in kept)]
    return Mixture(tuple(trial.route for trial in trials), _efforts(trials), any(doubts))
