"""A probe: one run from a broad start and one from each known mode, each counting its own part of Z.

Every assignment is divided among the routes, in shares that sum to 1. A run counts only its route's share of
each particle, so the sum over the runs is unbiased. The routes in whose territories it lies share it in
proportion to its probability under their starts, less any handicap. The broad route's territory is
everything, which includes any mode that the search missed.
"""

import functools
import math
from collections.abc import Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

import as_core
from as_core import Flags, Floats

from ..modes import weigh
from ..particles import Outcome, draw_each
from .route import STAGE_SECONDS, Route


def log_chances(route: Route, values: NDArray[np.int32]) -> Floats:
    """The log probability of each row of values under the route's start."""
    return route.log_start[route.moves.land.value_ptr[:-1] + values].sum(axis=1)


def log_shares(routes: Sequence[Route], values: NDArray[np.int32]) -> Floats:
    """A column for each row of values: each route's log share of it."""
    claims = np.array([log_chances(route, values) for route in routes])
    claims[claims < np.array([route.border for route in routes])[:, None]] = -math.inf
    claims -= np.array([route.handicap for route in routes])[:, None]
    return claims - np.logaddexp.reduce(claims, axis=0)


@attrs.frozen(eq=False)
class Annealer:
    """See :class:`as_core.Sampler`. A probe takes ``size`` times the work of the smallest one."""

    model: as_core.Model
    routes: tuple[Route, ...]
    """The broad route comes first."""
    efforts: tuple[float, ...]
    """Each route's share of the work."""
    memory: float
    """The bytes that one worker may use."""
    size: int = 1

    @property
    def least_seconds(self) -> float:
        """The counted work of a probe of size 1."""
        weighing = as_core.COSTS.kernel_step * len(self.model.factors.scope_vars) + 3 * STAGE_SECONDS
        return sum(2 * route.scan_seconds + weighing for route in self.routes)

    def resized(self, size: int) -> Annealer:
        return attrs.evolve(self, size=max(int(size), 1))

    def draw(
        self, seed: int, first: int, count: int, stop: Flags, keep: as_core.Keep | None = None
    ) -> as_core.Probes:
        return draw_each(functools.partial(self._probe, keep), seed, first, count, stop)

    def _probe(self, keep: as_core.Keep | None, generator: np.random.Generator, stop: Flags) -> Outcome:
        log_z, log_best, nodes, fewest_zeros = -math.inf, -math.inf, 0, math.inf
        seconds = (self.size - 1) * self.least_seconds
        for k, route in enumerate(self.routes):
            shape = route.shape(seconds * self.efforts[k], self.memory)
            run = route.run(shape, generator, stop)
            log_weights, zeros, _ = weigh(self.model, run.values, stop)
            if stop[0]:
                break
            terms = run.log_ratios + log_weights + log_shares(self.routes, run.values)[k]
            if keep:
                keep(run.values, terms)
            log_z = float(np.logaddexp.reduce(terms, initial=log_z))
            log_best = max(log_best, float(log_weights.max()))
            fewest_zeros = min(fewest_zeros, int(zeros.min()))
            nodes += math.prod(shape) * self.model.n_variables
        return Outcome(log_z, log_best, nodes, 1 / (1 + fewest_zeros))
