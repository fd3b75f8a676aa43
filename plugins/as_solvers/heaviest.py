"""The solver ``search``, for the most probable assignment where elimination is out of reach.

A probe samples a colder copy of the model, by annealing or, given a heuristic, by abstraction sampling, which
is there much like a beam search. It then climbs from its best assignment and from fresh starts. The upper
bound comes from weighted mini-buckets on a far colder copy: no weight exceeds Z(β)^(1/β).
"""

import contextlib
import functools
import math
from typing import Any

import attrs
import numpy as np

import as_core
from as_builtin import search_orders
from as_core import Budget, Flags, Floats, Keep, Model, Query, Settings, Solution

from . import annealing, modes
from .particles import Outcome, draw_each

COLD_RANGE = 12.0  # the nats between the ends of a weak table, when annealing is over
WEAK_SHARE = 0.1  # of the tables are weaker than that one
MOST_COOLING = 1e6
BOUND_COOLING = 100.0  # how much colder again the bound's copy is
ROUNDING = 1e-9  # relative, of the bound
CLIMBING_WORK = 100  # the most of a probe's climbs, over that of laying the model out
LEAST_N_ABS = 32  # with fewer, the climbs would take nearly all of a probe's time
RECORDED = ("heuristic", "i_bound", "options")
BOUND_SHARE, ORDER_SHARE = 0.3, 0.3


def _cooled(model: Model, beta: float) -> Model:
    """Each table over its maximum, to the power β."""
    factors = model.factors
    logs = factors.log_values - factors.maxima().repeat(np.diff(factors.table_ptr))
    return Model(model.domain_sizes, factors._replace(log_values=beta * logs))


def _cold_beta(model: Model) -> float:
    logs = _cooled(model, 1.0).factors.log_values
    ranges = -np.minimum.reduceat(np.where(logs > -math.inf, logs, 0.0), model.factors.table_ptr[:-1])
    weak = float(np.quantile(ranges[ranges > 0], WEAK_SHARE)) if ranges.any() else COLD_RANGE
    return min(max(1.0, COLD_RANGE / weak), MOST_COOLING)


def _upper_bound(model: Model, beta: float, settings: Settings, budget: Budget) -> float:
    """On the greatest log weight."""
    maxima, gap = model.factors.maxima(), 0.0
    with contextlib.suppress(as_core.OverBudget), budget.enforced() as limited:
        ordered = search_orders(model, settings, limited.share(ORDER_SHARE))
        if ordered is not None:
            wmb = as_core.registry().find("heuristic", "wmb").function
            log_upper = wmb(_cooled(model, beta), ordered.tree, settings, limited.share(0.8)).log_upper
            gap = min(0.0, log_upper / beta) * (1 - ROUNDING)
    return math.fsum(maxima) + gap


@attrs.frozen(eq=False)
class Searcher:
    """A probe keeps the heaviest assignment that it finds, and its value is that one's weight."""

    model: Model
    land: modes.Landscape
    cold: Any
    """A sampler of the colder copy; None if there is none."""
    unit: int
    """Its size when this one's is 1."""

    @property
    def size(self) -> int:
        return max(1, self.cold.size // self.unit) if self.cold else 1

    def resized(self, size: int) -> Searcher:
        return attrs.evolve(self, cold=self.cold and self.cold.resized(size * self.unit))

    def draw(
        self, seed: int, first: int, count: int, stop: Flags, keep: Keep | None = None
    ) -> as_core.Probes:
        return draw_each(functools.partial(self._probe, keep), seed, first, count, stop)

    def _probe(self, keep: Keep | None, generator: np.random.Generator, stop: Flags) -> Outcome:
        starts = [np.empty((0, self.model.n_variables), np.int32)]

        def take_best(values: Any, _: Floats) -> None:
            log_weights, zeros, _ = modes.weigh(self.model, values, stop)
            starts.append(values[np.lexsort((-log_weights, zeros))[:1]])

        seconds = CLIMBING_WORK * modes.landscape_seconds(self.model)
        if self.cold:
            nodes = self.cold.draw(int(generator.integers(2**63)), 0, 1, stop, keep=take_best).nodes
            seconds = min(seconds, nodes * as_core.COSTS.kernel_step)
        known = np.vstack(starts)
        found = np.vstack([known, modes.search(self.land, known, generator, seconds, stop).assignments])
        log_weights, zeros, _ = modes.weigh(self.model, found, stop)
        if stop[0]:
            return Outcome(-math.inf, -math.inf)
        best = log_weights.argmax()
        if keep:
            keep(found[best : best + 1], log_weights[best : best + 1])
        return Outcome(log_weights[best], log_weights[best], found.size, 1 / (1 + zeros.min()))


def _cold_solution(cold: Model, settings: Settings, budget: Budget) -> Solution | None:
    if not settings.heuristic:
        return annealing.solve(cold, settings, budget)
    without_beam = attrs.evolve(settings, options={**settings.options, "sampling.beam": 0})
    sampling = as_core.registry().find("solver", "sampling")
    return sampling.function(cold, without_beam, budget, query="samples")


def solve(model: Model, settings: Settings, budget: Budget, query: Query = "z") -> Solution | None:
    """A :class:`Searcher`, with a certain upper bound on the greatest weight."""
    if query != "best":
        return None
    if model.factors.maxima().min(initial=0.0) == -math.inf:
        return Solution(log_z=-math.inf)
    size = modes.landscape_bytes(model) + 3 * model.factors.nbytes
    budget.require("the search", 2 * modes.landscape_seconds(model), size)
    budget, beta = budget.holding(size), _cold_beta(model)
    log_upper = _upper_bound(model, BOUND_COOLING * beta, settings, budget.share(BOUND_SHARE))
    if log_upper == -math.inf:
        return Solution(log_z=-math.inf)
    land = modes.soften(model, budget.stop)
    cold = _cold_solution(_cooled(model, beta), settings, budget)
    budget.require("the search")
    if cold is None and not settings.heuristic and settings.solver in (None, "auto"):
        return None  # the race has the heuristics to try
    chosen = {key: cold.settings[key] for key in RECORDED if key in cold.settings} if cold else {}
    searcher = Searcher(model, land, cold and cold.sampler, LEAST_N_ABS if settings.heuristic else 1)
    return Solution(sampler=searcher, log_upper=log_upper, settings=chosen)
