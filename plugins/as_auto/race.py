"""Racing samplers on pilot probes, which stay out of the estimate, and sizing the winner's probes."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

import as_core
from as_core import Budget, Floats, Sampler, Settings, Solution

PILOT_PROBES = 8
UNTIMED_PILOT_SIZE = 256
MANY_PROBES, FEW_PROBES = 48, 6
SETTLED_LOSS, HOPELESS_LOSS = 0.5, 3.0


@attrs.frozen(eq=False)
class Contender:
    """A sampler, and what its pilot probes showed."""

    name: str
    solution: Solution
    log_values: Floats = attrs.field(factory=lambda: np.empty(0))
    reach: float = 0.0
    cost: float = 1.0
    """The seconds of one pilot probe; 1 where there is no clock."""

    @property
    def sampler(self) -> Sampler:
        assert self.solution.sampler is not None
        return self.solution.sampler

    @property
    def live(self) -> Floats:
        return self.log_values[self.log_values > -math.inf]

    @property
    def typical(self) -> float:
        """The mean log of a probe. It falls short of ln Z by about half the variance of that log."""
        live = self.live
        return float(live.mean()) + math.log(len(live) / len(self.log_values)) if len(live) else -math.inf

    @property
    def variance(self) -> float:
        """Of the log of a probe; dead probes add to it, and a lone one is presumed poor."""
        live = self.live
        spread = float(live.var(ddof=1)) if len(live) > 1 else 2.0
        return spread + len(self.log_values) / max(len(live), 1) - 1

    @property
    def margin(self) -> float:
        return math.sqrt(max(self.variance, 0.0) / max(len(self.live), 1))

    def loss(self, rivals: Sequence["Contender"]) -> float:
        """How far a typical probe falls short of ln Z, as its own spread or the best rival's probes show."""
        if not len(self.live):
            return math.inf
        floor = max(rival.typical - rival.margin for rival in (self, *rivals) if len(rival.live))
        return max(self.variance / 2, floor - self.typical - self.margin)


def _with_size(contender: Contender, size: float) -> Contender:
    sampler = contender.sampler.resized(max(1, int(size)))
    cost = contender.cost * sampler.size / contender.sampler.size
    return attrs.evolve(contender, solution=attrs.evolve(contender.solution, sampler=sampler), cost=cost)


def pilot(contender: Contender, settings: Settings, budget: Budget, round_: int = 0) -> Contender:
    """Size the probes so that about eight fill the budget, and draw them. A given nAbs is kept."""
    seed = ((settings.seed or 0) + (round_ + 1) * 0x9E3779B97F4A7C15) % 2**63
    sweeps, workers = isinstance(contender.sampler, as_core.AbstractionSampler), settings.workers or 1
    if not budget.timed:
        if sweeps:
            contender = _with_size(contender, min(settings.n_abs or math.inf, UNTIMED_PILOT_SIZE))
        drawn = as_core.draw_probes(contender.sampler, seed, budget, count=PILOT_PROBES, workers=workers)
        return attrs.evolve(contender, log_values=drawn.log_probes, reach=drawn.reach, cost=1.0)
    seconds = budget.left()
    if not len(contender.log_values):
        contender = _with_size(contender, min(settings.n_abs or 16, 16) if sweeps else 1)
        contender.sampler.draw(seed, 0, 0, budget.stop)  # loads its kernels
        contender = _timed(contender, seed + 1, settings, budget, seconds / 200)
    for _ in range(4):  # the cost of a small probe is mostly overhead, so grow in steps
        wanted = seconds * workers / (PILOT_PROBES + 4) / contender.cost
        size = min(contender.sampler.size * min(wanted, 16), settings.n_abs or math.inf)
        grown = _with_size(contender, size)
        if wanted <= 16 or grown.sampler.size == contender.sampler.size:
            break
        contender = _timed(grown, seed + 2, settings, budget, 0.0)
    patient = Budget(as_core.clock() + seconds, budget.stop)
    count = 8 * PILOT_PROBES
    drawn = as_core.draw_probes(
        grown.sampler, seed, patient.share(0.8), count=count, workers=workers, insist=False
    )
    return _noted(grown, drawn) if len(drawn.log_probes) else contender


def _timed(contender: Contender, seed: int, settings: Settings, budget: Budget, seconds: float) -> Contender:
    """Draw for a moment, and at least one probe, to learn the cost of one."""
    brief = Budget(as_core.clock() + seconds, budget.stop)
    return _noted(contender, as_core.draw_probes(contender.sampler, seed % 2**63, brief))


def _noted(contender: Contender, drawn: as_core.Drawn) -> Contender:
    # A probe that dies early is quick; the cost is that of one that goes all the way.
    cost = drawn.busy_seconds / max(len(drawn.log_probes), 1) / max(drawn.reach, 0.05)
    return attrs.evolve(contender, log_values=drawn.log_probes, reach=drawn.reach, cost=max(cost, 1e-6))


def ranked(contenders: Sequence[Contender]) -> list[Contender]:
    """The best first: by loss at equal time, and where every probe died, by how far they got."""
    slowest = max(contender.cost for contender in contenders)

    def badness(contender: Contender) -> tuple[float, float]:
        loss, cheaper = contender.loss(contenders), contender.cost / slowest
        # A small loss is a variance and falls in proportion to the effort; a large one falls far more slowly.
        return loss * (cheaper if loss < 1 else cheaper**0.25), -contender.reach

    return sorted(contenders, key=badness)


def sized(winner: Contender, rivals: Sequence[Contender], settings: Settings, budget: Budget) -> Contender:
    """The winner at its final size: enough probes for an error bar, or a few wide ones if the model is hard."""
    if not budget.timed:
        sweeps = isinstance(winner.sampler, as_core.AbstractionSampler)
        return _with_size(winner, settings.n_abs or 1024) if sweeps else winner
    if settings.n_abs:
        return _with_size(winner, settings.n_abs)
    workers, loss = settings.workers or 1, winner.loss(rivals)
    room = budget.left() * workers / winner.cost  # how many pilot probes would fit
    growth = room / MANY_PROBES
    if loss / math.sqrt(max(growth, 1.0)) > HOPELESS_LOSS:
        growth = room / (FEW_PROBES * workers)
    elif settings.posterior or settings.tolerance:
        # A probe's nodes soon share their first variables, so marginals gain from more probes, not wider ones;
        # and a tolerance is met sooner in small steps.
        growth = min(growth, max(loss / SETTLED_LOSS * 4, 1 / 64))
    if settings.probes:
        growth = min(growth, 0.6 * room / settings.probes)
    return _with_size(winner, winner.sampler.size * growth)
