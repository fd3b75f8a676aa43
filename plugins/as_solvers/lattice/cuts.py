"""Choosing where to cut a wrapped lattice, and judging whether the probes of that cut can be trusted.

Under strong couplings, the window from which a cut is drawn can favour a pattern that does not fit around the
lattice, or neglect a pattern that does. Its probes then agree with each other and are too low.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

import as_core
from as_core import Ints

from .grid import Grid
from .rows import NOT_GIVEN
from .samplers import Opened, WrappedSampler

WANTED_CUTS, MOST_CUTS, FINALISTS = 16, 128, 8
_OPENING_SHARE = 0.6
"""Of the time, for the first probe of each cut."""
_WITNESSES = 4
"""The fewest cuts whose agreement counts for anything."""
_AGREEMENT = 0.5
"""The greatest standard deviation of the log of their first probes."""
_LEAST_ENTROPY = 0.1
"""Of a first row, in nats a site. Below it the model is frozen, and the error lies in rare rows."""
_NEGLECT = 1.0
"""By how much the log weight of a probe from an unusual first row may exceed that of a typical probe."""


class Choice(NamedTuple):
    cut: int
    sampler: WrappedSampler
    log_values: list[float]

    @property
    def score(self) -> float:
        """The log mean square root of the pilots: like the mean, it is highest for the proposal that
        misses least, but it is swayed less by one lucky probe."""
        return as_core.log_mean(np.array(self.log_values) / 2)


def best_cut(
    constant: float, grid: Grid, bond: int, most: int, settings: as_core.Settings, budget: as_core.Budget
) -> tuple[Choice, bool]:
    """Probe up to ``most`` cuts once each, then halve the best few on more and more pilot probes.

    Returns the winner, and whether the pilots give no grounds to doubt it.
    """
    seed, indices, d = settings.pilot_seed(0), itertools.count(), grid.site.shape[2]
    slowest = 0.0  # seconds to set up a cut and probe it

    def pilot(sampler: WrappedSampler, given: Ints = NOT_GIVEN) -> Opened:
        return sampler.cut_open(as_core.generator(seed, next(indices)), budget.stop, given)

    field: list[Choice] = []
    firsts: list[Opened] = []
    opening = budget.share(_OPENING_SHARE)
    for cut in range(max(1, most)):
        start = as_core.clock()
        sampler = WrappedSampler.at_cut(constant, grid, bond, cut, budget.stop)
        firsts.append(pilot(sampler))
        field = _ranked([*field, Choice(cut, sampler, [firsts[-1].log_value])])[:FINALISTS]
        slowest = max(slowest, as_core.clock() - start)
        # It goes on for more witnesses while there would be time to test the leader afterwards.
        wants_witnesses = len(firsts) < _WITNESSES and budget.left() > 3 * slowest
        if (opening.left() == 0 and not wants_witnesses) or budget.left() < slowest:
            break

    def neglects_no_mode(leader: WrappedSampler) -> bool:
        """A window is larger than the lattice, so every cut overrates the heaviest of an ordered model's
        modes. The others differ from it all along a row."""
        row, limit = pilot(leader).first_row, np.mean([first.log_value for first in firsts]) + _NEGLECT
        return all(
            budget.left() > slowest and pilot(leader, (row + shift) % d).log_value < limit
            for shift in range(1, d)
        )

    if budget.left() > 2 * slowest and _agree(firsts, d) and neglects_no_mode(field[0].sampler):
        return field[0], True
    repeats = max(1, len(firsts) // WANTED_CUTS)
    while len(field) > 1:
        for choice in field * repeats:
            if budget.left() > slowest:
                choice.log_values.append(pilot(choice.sampler).log_value)
        field, repeats = _ranked(field)[: (len(field) + 1) // 2], 2 * repeats
    return field[0], False


def _agree(firsts: list[Opened], d: int) -> bool:
    """Whether enough cuts gave much the same value, from first rows that vary."""
    log_values = [first.log_value for first in firsts]
    if len(firsts) < _WITNESSES or min(log_values) == -math.inf:
        return False
    # Even a frozen row has the entropy of a choice among d symmetric modes.
    entropy = np.mean([(-first.log_q - math.log(d)) / len(first.first_row) for first in firsts])
    return bool(np.std(log_values, ddof=1) < _AGREEMENT and entropy > _LEAST_ENTROPY)


def _ranked(field: list[Choice]) -> list[Choice]:
    return sorted(field, key=lambda choice: -choice.score)
