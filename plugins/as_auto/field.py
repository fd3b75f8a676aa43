"""The entrants of a race: who leads, who stays in, and what the others' pilots say of the winner."""

import attrs
import numpy as np

import as_core
from as_core import Budget

from .pilots import EVEN_VARIANCE, Entrant, final_variance, floor_of, ranked, sized
from .steward import Steward

# A leader whose loss is below the first outclasses any whose loss is the second times as much, and that much
# more.
PROMISING_LOSS, OUTCLASSED = 10.0, 4.0
CHALLENGE = 0.3  # nats
BAD_LUCK = 0.02  # the least chance that counts as such


def _unlucky(new: Entrant, old: Entrant) -> bool:
    """Whether a new set-up's pilots all died, as so few of the old one's might well have done too."""
    if len(new.live) or not len(old.live) or new.solution.log_z is not None:
        return False
    return (1 - len(old.live) / len(old.log_values)) ** len(new.log_values) > BAD_LUCK


@attrs.define
class Field:
    steward: Steward
    budget: Budget
    running: list[Entrant] = attrs.field(factory=list)
    """The best first."""
    dropped: list[Entrant] = attrs.field(factory=list)
    """Without their samplers. Their pilots are still evidence of ln Z."""
    solved: Entrant | None = None
    """One that turned out exact, which ends the race."""
    dense: bool = False
    """Whether the model is one on which a sweep is not the favourite."""

    @property
    def leader(self) -> Entrant | None:
        return self.running[0] if self.running and not self.solved else None

    @property
    def free(self) -> Budget:
        """The budget, less the entrants' tables."""
        return self.budget.holding(sum(entrant.solution.table_bytes for entrant in self.running))

    @property
    def floor(self) -> float:
        return floor_of([*self.running, *self.dropped], self.steward.known.lower)

    @property
    def promising(self) -> bool:
        """Whether the leader's loss is small, and not by luck."""
        leader = self.leader
        return leader is not None and leader.lively and leader.loss(self.floor) < PROMISING_LOSS

    @property
    def sweeps_unchecked(self) -> bool:
        """Whether the model is dense, and no solver that would find the modes that a sweep misses has run."""
        checkers = [s for s in self.steward.solvers if s.sampled and s.general and not s.sweeps]
        entered = [entrant.solver for entrant in (*self.running, *self.dropped)]
        return self.dense and bool(checkers) and not any(solver in checkers for solver in entered)

    def reaches(self, variance: float) -> bool:
        """Whether the time left should bring ln of the leader's estimate to this variance, and it can be
        trusted."""
        if self.leader is None or not self.budget.timed:
            return self.solved is not None
        if self.steward.settled:
            return True
        leader = self.leader
        if leader.solution.doubtful:
            return False
        smallest_are_even = leader.sampler.size == 1 and leader.loss(self.floor) < EVEN_VARIANCE / 2
        if self.steward.posterior and smallest_are_even:
            return True  # only more probes can help
        seconds = self.steward.paced(self.budget).work_left() * (self.steward.settings.workers or 1)
        return final_variance(leader, self.floor, seconds) < variance

    def join(self, entrant: Entrant | None) -> None:
        if entrant and entrant.solution.log_z is not None:
            self.solved = entrant
        elif entrant:
            self.running = ranked([*self.running, entrant], self.floor)

    def replace(self, old: Entrant, new: Entrant | None, again: Entrant | None) -> None:
        """Keep the better of an entrant's new set-up, which has the benefit of the doubt, and its old one."""
        self.running.remove(old)
        if new and again and _unlucky(new, again):
            new = attrs.evolve(new, log_values=np.concatenate([again.log_values, new.log_values]))
            again = None
        elif new and again:  # so that the same offer is not tried again
            again = attrs.evolve(again, set_up_seconds=new.set_up_seconds)
        entrants = [entrant for entrant in (new, again) if entrant]
        exact = [entrant for entrant in entrants if entrant.solution.log_z is not None]
        for place, entrant in enumerate(exact or ranked(entrants, self.floor, favourite=new)):
            (self._drop if place else self.join)(entrant)

    def _drop(self, entrant: Entrant) -> None:
        self.dropped.append(attrs.evolve(entrant, solution=as_core.Solution()))

    def challengers(self) -> list[Entrant]:
        """The best of each other solver, if its pilots' mean lies above the leader's, or if its pilots have
        died behind a poor leader. Such pilots may have been too small to show what it can do."""
        if (leader := self.leader) is None:
            return []
        bests = {entrant.solver.name: entrant for entrant in reversed(self.running)}
        bar = as_core.log_mean(leader.log_values) + CHALLENGE
        return [
            entrant
            for entrant in bests.values()
            if entrant is not leader
            and (as_core.log_mean(entrant.log_values) > bar if len(entrant.live) else not self.promising)
        ]

    def thin(self, places: int) -> None:
        """Keep the best, with the last place for another solver's best, since solvers gain unequally from
        time.

        Behind a promising leader, any that is far behind drops out. Behind a poor one, the dead entrant that
        got furthest stays too. So do the :meth:`challengers`.
        """
        if (leader := self.leader) is None:
            return
        floor, promising = self.floor, self.promising
        limit = OUTCLASSED * (leader.loss(floor) + 1)
        hopeful = [entrant for entrant in self.running if not promising or entrant.loss(floor) <= limit]
        kept, others = hopeful[: places - 1], hopeful[places - 1 :]
        kept += sorted(others, key=lambda e: (not len(e.live), any(e.solver is k.solver for k in kept)))[:1]
        kept += [entrant for entrant in hopeful if not len(entrant.live)][:1]
        kept += self.challengers()
        for entrant in self.running:
            if entrant not in kept:
                self._drop(entrant)
        self.running = [entrant for entrant in self.running if entrant in kept]

    def winner(self) -> Entrant | None:
        """At its final size. If a third party has a hand in it, a built-in one is kept in reserve."""
        if (leader := self.leader) is None:
            return self.solved
        built_in = next((entrant for entrant in self.running if not entrant.solution.third_parties), leader)
        reserve = None if built_in is leader else self._sized(built_in)
        return attrs.evolve(self._sized(leader), reserve=reserve)

    def _sized(self, entrant: Entrant) -> Entrant:
        steward, rivals = self.steward, [e for e in [*self.running, *self.dropped] if e is not entrant]
        if not steward.settled or steward.settings.n_abs:  # or else one probe like the pilots will do
            entrant = sized(entrant, self.floor, steward.settings, steward.paced(self.budget), steward.query)
        log_rival = floor_of(
            [rival for rival in rivals if len(rival.live) > 3], steward.known.lower, margins=4
        )
        # Another general solver's doubt is about the model, such as modes that it may hide. That holds
        # against the winner too, unless the winner's pilots are clearly higher.
        doubtful = entrant.solution.doubtful or any(
            rival.solution.doubtful and rival.typical + rival.margin > entrant.typical
            for rival in self.running
            if rival.solver.general and rival.solver is not entrant.solver
        )
        doubtful |= self.sweeps_unchecked and entrant.solver.sweeps
        solution = attrs.evolve(
            entrant.solution, log_pilots=entrant.log_values, log_rival=log_rival, doubtful=doubtful
        )
        size = f"{'nAbs' if entrant.solver.sweeps else 'size'} {entrant.sampler.size:,}"
        why = f", the best of {len(rivals) + 1} on pilot probes" if rivals else ""
        return attrs.evolve(
            entrant, solution=solution.noting(f"Sampled by {entrant.solver.name!r} at {size}{why}.")
        )
