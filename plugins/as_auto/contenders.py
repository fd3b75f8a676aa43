"""Abstraction sampling's entry in the race: which order, which heuristic and how large, and a lower bound."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

import as_core
from as_core import Budget, Floats, InputError, Ints, Model, Settings, Solution, Stream

from .orders import Ordered
from .race import Contender, pilot, ranked

NAME = "sampling"
DEFAULT_ABSTRACTION = "systematic"


def sweep(model: Model, ordered: Ordered, settings: Settings, budget: Budget) -> Contender:
    """Abstraction sampling on this order, with this project's defaults for what the settings leave open."""
    named = any(part is not None for part in (settings.abstraction, settings.value, settings.partitioner))
    settings = attrs.evolve(
        settings,
        abstraction=settings.abstraction if named else DEFAULT_ABSTRACTION,
        merge=settings.merge is not False,
    )
    solution = as_core.abstraction_sampling(model, ordered.tree, settings, budget)
    chosen = {"abstraction": settings.abstraction, "merge": settings.merge, **solution.settings}
    chosen["options"] = {**chosen["options"], **ordered.options}
    return Contender(NAME, attrs.evolve(solution, settings=chosen, notes=(ordered.note, *solution.notes)))


def _beside(settings: Settings, held: Contender | None) -> Settings:
    """The settings with the memory that is left beside a contender's tables."""
    sampler = held and held.solution.sampler
    taken = sampler.table_bytes if isinstance(sampler, as_core.AbstractionSampler) else 0
    return attrs.evolve(settings, memory=max(settings.memory - taken, 1))


@attrs.define
class Heats:
    """The race among orders and heuristics. Only the leader's tables are kept."""

    model: Model
    settings: Settings
    budget: Budget
    best: Contender | None = None
    best_order: Ordered | None = None
    log_upper: float = math.inf
    entrants: int = 0
    slowest: float = 0.0
    """How long the latest set-up took."""
    notes: list[str] = attrs.field(factory=list)

    @property
    def over(self) -> bool:
        return self.best is not None and (self.best.solution.log_z is not None or self.budget.left() == 0)

    def enter(self, ordered: Ordered, heuristic: object, set_up: float, probing: float) -> None:
        """Build one heuristic and probe it, in these shares of the time left."""
        if self.over:
            return
        began, settings = (
            as_core.clock(),
            attrs.evolve(_beside(self.settings, self.best), heuristic=heuristic),
        )
        self.budget.announce(f"heuristic {getattr(heuristic, 'name', heuristic)}")
        try:
            entrant = sweep(self.model, ordered, settings, self.budget.share(set_up))
        except InputError as error:
            if self.best is None:
                raise
            self.notes += [f"Left out: {error}."] * isinstance(error, as_core.PluginError)
            return
        self.entrants, self.log_upper = self.entrants + 1, min(self.log_upper, entrant.solution.log_upper)
        self.slowest = as_core.clock() - began
        if entrant.solution.log_z is None:
            entrant = pilot(entrant, self.settings, self.budget.share(probing))
        if (
            self.best is None
            or entrant.solution.log_z is not None
            or ranked([self.best, entrant])[0] is entrant
        ):
            self.best, self.best_order = entrant, ordered

    def affordable(self) -> bool:
        return self.slowest < 0.15 * self.budget.left()

    def open(self, orders: Sequence[Ordered], thorough: bool) -> None:
        """Small heuristics of each kind on the cheapest order, then the best kind on the other orders."""
        kinds = [plugin.name for plugin in as_core.registry().all("heuristic")]
        kinds = [self.settings.heuristic] if self.settings.heuristic else kinds
        share = 0.02 if self.settings.i_bound is None else 0.06
        for kind in kinds if thorough else kinds[:1]:
            if self.best is None or self.affordable():
                self.enter(orders[0], kind, share, 0.02)
        for ordered in orders[1:3] if thorough else ():
            if self.best and self.affordable():
                self.enter(ordered, self.best.solution.settings["heuristic"], share, 0.02)

    def enlarge(self) -> None:
        """The leader's heuristic again, as large as a good share of the time allows."""
        if (
            self.best
            and self.best_order
            and self.settings.i_bound is None
            and self.budget.timed
            and self.affordable()
        ):
            self.best = pilot(self.best, self.settings, self.budget.share(0.03), 1)
            self.enter(self.best_order, self.best.solution.settings["heuristic"], 0.35, 0.045)


@as_core.kernel
def heaviest(q: Floats, n_abs: int, rng: Stream) -> tuple[Ints, Floats]:
    """Nearly ``n_abs`` nodes of the largest q, unchanged. The cut is found by bisecting the bits of q."""
    bits, low, high = q.view(np.int64), 0, 0x7FF << 52
    for _ in range(18):
        middle, above = low + (high - low) // 2, 0
        for j in range(len(q)):
            above += bits[j] >= middle
        low, high = (middle, high) if above > n_abs else (low, middle)
    spare = n_abs
    for j in range(len(q)):
        spare -= bits[j] >= high
    indices, kept_q, kept = np.empty(len(q), np.int64), np.empty(len(q)), 0
    for j in range(len(q)):
        indices[kept], kept_q[kept] = j, q[j]
        borderline = (bits[j] >= low) & (bits[j] < high) & (spare > 0)
        kept, spare = kept + ((bits[j] >= high) | borderline), spare - borderline
    return indices[:kept], kept_q[:kept]


def beam_bound(solution: Solution, width: int, budget: Budget) -> float:
    """The log total weight of the assignments that a beam search finds: a certain lower bound on ln Z."""
    sampler = solution.sampler
    assert isinstance(sampler, as_core.AbstractionSampler)
    beam = attrs.evolve(sampler.resized(width), scheme=attrs.evolve(sampler.scheme, value=None, cutter=BEAM))
    return as_core.draw_probes(beam, 0, budget, count=1, insist=False).log_mean


BEAM = as_core.Resampler("beam", heaviest)
