"""Pilot probes, which stay out of the estimate: drawing them, judging by them, and sizing the winner's
probes."""

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

import as_core
from as_core import Budget, Drawn, Floats, Query, Sampler, Settings, Solution, Solver

PILOT_PROBES, WIDE_PROBES = 8, 2
UNTIMED_PILOT_N_ABS, UNTIMED_N_ABS = 256, 1024
MOST_GROWTH = 8  # at a step, since a small probe is mostly overhead and says little of a large one's time
LEAST_GROWTH = 1 / 64
BENEFIT_OF_DOUBT = 1.5
LEAST_LIVE, LIVE_SHARE = 3, 1 / 3  # of its pilots
NO_BAR_LOSS = 0.1  # added for an entrant that would earn no error bar, however even its probes
MANY_PROBES, ENOUGH_PROBES, FEW_PROBES = 40, 26, 4  # an error bar takes 20
SPARE = 3  # times as many very even probes, so that the error bar survives a machine that gets busy
EVEN_VARIANCE, UNEVEN_VARIANCE = 0.15, 0.3  # of the log of a probe; an error bar takes less than the second
POSTERIOR_VARIANCE = 0.7  # about where the probes' effective number peaks
MOST_POSTERIOR_PROBES = 400  # unless they sweep: shorter annealing can agree with itself and miss a phase
DECAY = 0.8  # that variance falls about as this power of the probe's size

Check = Callable[[Drawn], None]


@attrs.frozen(eq=False)
class Entrant:
    """A solver that has been set up, and what its pilot probes showed."""

    solver: Solver
    variant: Mapping[str, Any]
    """The changes to the settings that it was set up with."""
    solution: Solution
    log_values: Floats = attrs.field(factory=lambda: np.empty(0))
    reach: float = 0.0
    cost: float = 1.0
    """The processor seconds of one probe at the sampler's size; 1 where there is no clock."""
    pilot_cost: float = 1.0
    """The same at the size of the pilots."""
    set_up_seconds: float = 0.0
    """What it was offered."""
    exact: bool = False
    """Whether a pilot probe was wide enough to be exact."""
    reserve: Entrant | None = None

    @property
    def sampler(self) -> Sampler:
        assert self.solution.sampler is not None
        return self.solution.sampler

    @property
    def live(self) -> Floats:
        return self.log_values[self.log_values > -math.inf]

    @property
    def lively(self) -> bool:
        """Whether its pilots show more than the luck of a probe or two among many dead."""
        drawn = len(self.log_values)
        return len(self.live) >= max(min(LEAST_LIVE, drawn), LIVE_SHARE * drawn)

    @property
    def typical(self) -> float:
        """The mean log of a probe. It falls short of ln Z by about half the variance of that log."""
        live = self.live
        return float(live.mean()) + math.log(len(live) / len(self.log_values)) if len(live) else -math.inf

    @property
    def variance(self) -> float:
        """Of the log of a probe; dead probes add to it, and a lone one is presumed poor."""
        live = self.live
        # Of many entrants the luckiest looks best, so a variance from few probes is marked up.
        spread = float(live.var(ddof=1)) * (1 + 2 / len(live)) if len(live) > 1 else 2.0
        return spread + len(self.log_values) / max(len(live), 1) - 1

    @property
    def margin(self) -> float:
        """The standard error of :attr:`typical`."""
        return math.sqrt(max(self.variance, 0.0) / max(len(self.live), 1))

    def resized(self, size: float) -> Entrant:
        with as_core.blaming(self.solver):
            sampler = self.sampler.resized(max(1, int(size)))
            cost = self.cost * sampler.size / self.sampler.size
        return attrs.evolve(self, solution=attrs.evolve(self.solution, sampler=sampler), cost=cost)

    def seconds_for(self, tolerance: float) -> float:
        """Roughly the time for one worker to make log10 Z this precise; inf with no error bar in sight."""
        variance = self.variance * self.pilot_cost / self.cost
        if self.solution.doubtful or variance > EVEN_VARIANCE:
            return math.inf
        return self.cost * max(MANY_PROBES, 5 * variance / tolerance**2)

    def loss(self, floor: float) -> float:
        """How far a typical probe falls short of ln Z, as its own spread shows or a ``floor`` under ln Z."""
        return max(self.variance / 2, floor - self.typical - self.margin) if len(self.live) else math.inf


def _drawn(
    entrant: Entrant, settings: Settings, budget: Budget, count: int, seed: int, check: Check
) -> Entrant:
    """The entrant as up to ``count`` probes show it. It raises :class:`OverBudget` if none ends in time."""
    drawn = as_core.draw_probes(
        entrant.sampler,
        seed,
        budget,
        count=count,
        workers=settings.workers or 1,
        insist=False,
        source=entrant.solver,
    )
    check(drawn)
    if not len(drawn.log_probes):
        raise as_core.OverBudget(f"a probe of {entrant.solver} needs more time")
    noted = attrs.evolve(entrant, log_values=drawn.log_probes, reach=drawn.reach)
    if not budget.timed:
        return noted
    # A probe that dies early is quick; the cost is that of one that goes all the way.
    cost = max(drawn.busy_seconds / len(drawn.log_probes) / max(drawn.reach, 0.25), 1e-6)
    return attrs.evolve(noted, cost=cost, pilot_cost=cost, exact=drawn.exact and entrant.solver.exact)


def pilot(
    entrant: Entrant,
    settings: Settings,
    budget: Budget,
    seed: int,
    check: Check,
    former: Entrant | None = None,
) -> Entrant:
    """Grow the probes until a handful fill the budget, and draw them. A given nAbs is not exceeded.

    A sweep starts at the nAbs of its ``former`` set-up, if a few such probes fit. At a smaller one it could
    lose to that set-up for no other reason. The entrant's earlier pilots still count if the size stays.
    """
    most, sweeps, earlier = settings.n_abs or math.inf, entrant.solver.sweeps, entrant
    if not budget.timed:
        entrant = entrant.resized(min(most, UNTIMED_PILOT_N_ABS)) if sweeps else entrant
        return _drawn(entrant, settings, budget, PILOT_PROBES, seed, check)
    seconds, whole = budget.left(), attrs.evolve(budget, deadline=budget.limit)
    aim = budget.work_left() / (PILOT_PROBES / min(settings.workers or 1, 2) + 2)
    if not len(entrant.log_values):
        known = former.sampler.size * min(1.0, budget.work_left() / FEW_PROBES / former.cost) if former else 0
        entrant = entrant.resized(min(most, max(known, MOST_GROWTH)) if sweeps else 1)
        entrant.sampler.draw(seed, 0, 0, budget.stop)  # loads its kernels
        entrant = _drawn(entrant, settings, whole, 1, seed, check)
    with contextlib.suppress(as_core.OverBudget):
        while entrant.cost < 0.6 * aim and not entrant.exact:
            grown = entrant.resized(
                min(most, entrant.sampler.size * min(aim / entrant.cost, MOST_GROWTH) + 0.5)
            )
            if grown.sampler.size == entrant.sampler.size:
                break
            entrant = _drawn(grown, settings, whole, 1, (seed + grown.sampler.size) % 2**63, check)
        if not entrant.exact and entrant.cost < seconds:
            entrant = _drawn(entrant, settings, budget.lasting(0.7 * seconds), 8 * PILOT_PROBES, seed, check)
        if former and not entrant.exact and len(entrant.log_values) < 2 <= len(former.log_values):
            entrant = _drawn(entrant, settings, whole, 2, seed, check)  # a lone probe is presumed poor
    if entrant is not earlier and entrant.sampler.size == earlier.sampler.size and not entrant.exact:
        return attrs.evolve(entrant, log_values=np.concatenate([earlier.log_values, entrant.log_values]))
    return entrant


def retimed(entrant: Entrant, settings: Settings, budget: Budget, seed: int, check: Check) -> Entrant:
    """The entrant with its cost judged by one probe that fills the budget. Wide probes outgrow the caches."""
    wide = entrant.resized(entrant.sampler.size * budget.work_left() / entrant.cost)
    if wide.sampler.size < 3 * entrant.sampler.size:
        return entrant
    wide = _drawn(wide, settings, attrs.evolve(budget, deadline=budget.limit), 1, seed, check)
    if wide.exact:
        return wide
    return attrs.evolve(entrant, cost=wide.cost * entrant.sampler.size / wide.sampler.size)


def widened(entrant: Entrant, settings: Settings, budget: Budget, seed: int, check: Check) -> Entrant:
    """The entrant as a few probes that fill the budget show it."""
    wide = entrant.resized(entrant.sampler.size * budget.work_left() / entrant.cost / WIDE_PROBES)
    return _drawn(wide, settings, attrs.evolve(budget, deadline=budget.limit), WIDE_PROBES, seed, check)


def final_variance(entrant: Entrant, floor: float, seconds: float) -> float:
    """Roughly that of ln of the estimate, were the entrant to have these processor seconds."""
    return 2 * entrant.loss(floor) / max(seconds / entrant.cost, 1.0) ** DECAY


def floor_of(entrants: Sequence[Entrant], lower: float, margins: float = 1.0) -> float:
    """What ln Z is at least, by a certain bound and by the pilots, less so many of their standard errors."""
    return max([lower, *(entrant.typical - margins * entrant.margin for entrant in entrants)])


def ranked(entrants: Sequence[Entrant], lower: float, favourite: Entrant | None = None) -> list[Entrant]:
    """The best first: by loss at equal time, and where every probe died, by how far they got.

    A ``favourite`` stays ahead unless it is clearly worse.
    """
    slowest, floor = max((entrant.cost for entrant in entrants), default=1.0), floor_of(entrants, lower)
    living = [entrant for entrant in entrants if len(entrant.live)]
    highest = max(living, key=lambda entrant: (entrant.lively, entrant.typical), default=None)

    def badness(entrant: Entrant) -> tuple[float, float]:
        loss, cheaper = entrant.loss(floor), entrant.cost / slowest
        if highest and 1 < entrant.variance / 2 <= loss < math.inf:
            # A few wild probes say little of their variance, and far more of how they lie beside the highest.
            beside = max(1.0, highest.loss(floor)) + highest.typical - entrant.typical
            loss = beside if entrant.lively or not highest.lively else max(loss, beside)
        # A small loss is a variance and falls in proportion to the effort; a large one falls more slowly.
        loss *= cheaper if loss < 1 else cheaper**0.25
        loss += NO_BAR_LOSS * entrant.solution.doubtful
        return loss / (BENEFIT_OF_DOUBT if entrant is favourite else 1), -entrant.reach

    return sorted(entrants, key=badness)


def sized(winner: Entrant, floor: float, settings: Settings, budget: Budget, query: Query = "z") -> Entrant:
    """The winner at its final size: enough probes for an error bar, or a few wide ones on a hard model."""
    if settings.n_abs or not budget.timed:
        return winner.resized(settings.n_abs or UNTIMED_N_ABS) if winner.solver.sweeps else winner
    workers, loss = settings.workers or 1, winner.loss(floor)

    def predicted(growth: float) -> float:
        return 2 * loss / max(growth, 1e-9) ** DECAY

    room = budget.work_left() * workers / winner.cost  # how many pilot probes would fit
    growth = room / max(MANY_PROBES, FEW_PROBES * workers)
    if predicted(growth / SPARE) < EVEN_VARIANCE / 10:
        growth /= SPARE
    elif predicted(growth) > EVEN_VARIANCE:
        growth = room / max(ENOUGH_PROBES, FEW_PROBES * workers)
    if query == "best" or (query == "z" and winner.solution.doubtful):
        # Only the heaviest counts, or no error bar would be earned. Wide probes miss less.
        growth = room / (FEW_PROBES * workers)
    elif predicted(growth) > 2 * UNEVEN_VARIANCE:
        # No error bar is in reach. The mean of uneven probes is far worse than one probe as wide as them all.
        growth = min((2 * loss / UNEVEN_VARIANCE) ** (1 / DECAY), room / (FEW_PROBES * workers))
    elif query != "z" and not winner.solution.doubtful:
        # A probe's nodes soon share their first variables, so a posterior gains more from more probes.
        least = LEAST_GROWTH if winner.solver.sweeps else room / MOST_POSTERIOR_PROBES
        growth = min(growth, max(2 * loss / POSTERIOR_VARIANCE, least))
    elif settings.tolerance:
        growth = min(growth, max(4 * loss / EVEN_VARIANCE, LEAST_GROWTH))  # it is met sooner in small steps
    if settings.probes:
        growth = min(growth, 0.6 * room / settings.probes)
    return winner.resized(winner.sampler.size * growth)
