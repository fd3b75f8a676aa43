"""Rounds among the samplers, in which fewer and fewer entrants get more and more time."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

import as_core
from as_core import Budget, Solver

from .field import Field
from .pilots import FEW_PROBES, UNEVEN_VARIANCE, Entrant, pilot, retimed, widened
from .schedule import (
    CHALLENGE,
    FAVOURITES_FIRST,
    FINAL,
    FIRST,
    LAST_CHANCE,
    LONG_FINAL,
    RESTART,
    SECOND,
    SPECIALISTS_FIRST,
    TIMING,
    Round,
    Schedule,
)
from .steward import Steward

# A general solver that needs more of the time left does not enter: behind a leader that was expected to do
# well and does, and behind any.
COSTLY_SHARE, RUINOUS_SHARE = 0.07, 0.35
LOADING_SECONDS = 0.08  # for the kernels of a solver
FIRST_ROUND_SHARE = 0.3  # after this much of the time, no more variants are tried
# So many of a solver's variants are tried however late it is, unless the leader is promising and has no
# doubts, or one takes this share of the time left.
LEAST_VARIANTS, SLOW_SHARE = 2, 0.3
SEMIFINALISTS, FINALISTS = 3, 2
WORTHWHILE_GROWTH = 1.7  # of the offer, for a set-up to be done again
# Variances of ln of the estimate: at which more set-up would be wasted, at which a latecomer's would, and
# above which the final set-up is long.
SETTLED, GOOD, POOR = 3e-5, 1e-3, 0.05
POSTERIOR_SETTLED = 0.01  # with a hundred even probes in sight, more of them do a posterior as much good
SPECIALISTS_LEAD = 0.5  # in reach, among dead entrants: a solver made for such models gains most from time
NEAR_MISS, HOPELESS_LOSS = 0.8, 20.0  # a dead entrant of this reach may well beat a leader of this loss

RESTARTS_SHARE = 0.4
PATIENCE = 6  # restarts in a row that gain nothing
AGREEING_VARIANCE, LEAST_GAIN = 0.2, 0.05  # of the log of a pilot probe
FIRST_RESTART_STREAM = -10  # downwards from it, the indices for ``pilot_seed`` are free

Variant = Mapping[str, Any]
Entry = tuple[Solver, Variant]


class Rounds:
    """Each solver enters with each of its variants. An entrant that is set up again competes with its old
    self. As many are set up at once as there are *lanes*."""

    def __init__(self, steward: Steward, budget: Budget) -> None:
        self.steward, self.budget = steward, budget
        self.solvers = [solver for solver in steward.solvers if solver.sampled]
        self.schedule = Schedule.of(steward.simplified.model)
        self.field = Field(steward, budget, dense=not self.schedule.sparse)
        self.variants = {solver.name: self._variants(solver) for solver in self.solvers}
        """Each solver's variants for the first round, and then its lists of changes to the best of those."""
        entries = [(solver, variant) for solver in self.solvers for variant in self.variants[solver.name][0]]
        self.waiting = [(*entry, 0.0) for entry in sorted(entries, key=self._turn)]
        """Those that have not been set up yet, each with the seconds that it has found too few."""
        self.alone = len(self.waiting) == 1 and not self.solvers[0].variants
        self.first_round = budget.share(FIRST_ROUND_SHARE)
        self.challenged: list[Solver] = []
        self.took: dict[str, float] = {}
        """The seconds of each solver's latest set-up."""
        self.lanes = steward.lanes if budget.timed else 1

    def open(self) -> None:
        """All the set-ups. Without a deadline there is only the first round."""
        field = self.field
        self._admit(FINAL if self.alone else FIRST)
        for solver in self.solvers:
            self._vary(solver)
        if not self.budget.timed:
            return
        if not self.alone:
            field.thin(SEMIFINALISTS)
            for batch in self._batches(field.running):
                self._advance(batch, SECOND, pilot_again=True)
            self._admit(SECOND)
            field.thin(FINALISTS)
            self._challenge()
            self._revive()
        self._restart()
        if not field.reaches(GOOD):
            self._admit(FINAL)
            self._admit(LAST_CHANCE)
        if not (self.steward.posterior and field.reaches(POSTERIOR_SETTLED)):
            self._advance(field.running[: self.lanes], FINAL if field.reaches(POOR) else LONG_FINAL)
        self._challenge()

    def finish(self) -> Entrant | None:
        """The winner at its final size."""
        field, seconds = self.field, TIMING.of(self.budget.left())
        if self.budget.timed and field.leader and not (self.steward.settings.n_abs or self.steward.settled):
            timed = self.steward.piloted(field.leader, self.budget, seconds, retimed) or field.leader
            field.running[0], field.solved = timed, None if timed.solution.log_z is None else timed
        return field.winner()

    def _variants(self, solver: Solver) -> Sequence[Sequence[Variant]]:
        with as_core.blaming(solver):
            model, settings = self.steward.simplified.model, self.steward.settings
            return solver.variants(model, settings) if solver.variants else [[{}]]

    def _leads_its_solver(self, entry: Entry) -> bool:
        return entry[1] is self.variants[entry[0].name][0][0]

    def _turn(self, entry: Entry) -> tuple[bool, ...]:
        """Built-in solvers go first, for their bounds. Of those, the specialists do, and then each solver's
        first variant, the favourite's before the others."""
        solver = entry[0]
        foreign = bool(as_core.registry().third_parties(solver))
        return foreign, solver.general, not self._leads_its_solver(entry), not self.schedule.favours(solver)

    def _own_round(self, entry: Entry, round_: Round) -> Round:
        """The first round differs for a specialist, and for the favourite unless the leader has hope."""
        solver, leader = entry[0], self.field.leader
        if round_ is not FIRST:
            return round_
        if not solver.general:
            return SPECIALISTS_FIRST
        favoured = self.schedule.favours(solver) and self._leads_its_solver(entry)
        hopeless = leader is None or leader.loss(self.field.floor) > HOPELESS_LOSS
        return FAVOURITES_FIRST if favoured and hopeless else FIRST

    def _offer(self, round_: Round) -> float:
        return self.schedule.offer(round_, self.budget.left())

    def _crowded_out(self, solver: Solver) -> bool:
        """Whether even its least set-up would take too much from the leader."""
        leader, left, least = self.field.leader, self.budget.left(), self.schedule.least_seconds
        if not solver.general or leader is None:
            return False
        cost = least + LOADING_SECONDS * (solver.name not in self.took)
        if cost > RUINOUS_SHARE * left:
            return True
        # However well a sweep does, only another solver finds the modes that it misses.
        if leader.solver.sweeps or not self.field.promising:
            return False
        if not leader.solver.general:
            return least > COSTLY_SHARE * left
        even = self.schedule.favours(leader.solver) and leader.variance < UNEVEN_VARIANCE
        return even and cost > COSTLY_SHARE * left

    def _room_for_variant(self) -> bool:
        return self.first_round.left() >= self._offer(FIRST)

    def _batches[T](self, items: list[T]) -> list[list[T]]:
        return [items[first : first + self.lanes] for first in range(0, len(items), self.lanes)]

    def _entered(
        self, entries: Sequence[Entry], round_: Round, formers: Sequence[Entrant] = ()
    ) -> list[Entrant | None]:
        """New entrants with their pilots, set up side by side. Each is None if it declines or fails."""
        rounds = [self._own_round(entry, round_) for entry in entries]
        free, offers = self.field.free, [self._offer(each) for each in rounds]
        budget = attrs.evolve(free, memory=free.memory / max(len(entries), 1))
        needs_pilots = self.budget.timed or not self.alone

        def enter(k: int) -> Entrant | None:
            began = as_core.clock()
            entrant = None if self.field.solved else self.steward.enter(*entries[k], budget, offers[k])
            self.took[entries[k][0].name] = as_core.clock() - began
            former = formers[k] if formers else None
            return self._piloted(entrant, rounds[k], former) if entrant and needs_pilots else entrant

        return self.steward.side_by_side(enter, range(len(entries)))

    def _piloted(self, entrant: Entrant, round_: Round, former: Entrant | None = None) -> Entrant | None:
        """After a long set-up, a sweep whose narrow pilots die gets wide ones, which may well live."""
        how = functools.partial(pilot, former=former)
        seconds = round_.pilot.of(self.budget.left())
        piloted = self.steward.piloted(entrant, self.budget, seconds, how)
        if round_ is LONG_FINAL and piloted and piloted.solver.sweeps and not len(piloted.live):
            return self._widened(piloted)
        return piloted

    def _widened(self, entrant: Entrant) -> Entrant:
        """As a few wide probes show it, if those lie higher. So few say little else."""
        wide = self.steward.piloted(entrant, self.budget, CHALLENGE.of(self.budget.left()), widened)
        return wide if wide and wide.typical > entrant.typical else entrant

    def _admit(self, round_: Round) -> None:
        """Offer this round's time to those that are waiting."""
        queue, self.waiting = self.waiting, []
        while queue:
            batch, offers = list[Entry](), []
            while queue and len(batch) < self.lanes:
                solver, variant, too_few = queue.pop(0)
                entered = sum(entrant.solver is solver for entrant in self.field.running)
                slow = self.field.running and self.took.get(solver.name, 0) > SLOW_SHARE * self.budget.left()
                trusted = self.field.promising and not self.field.running[0].solution.doubtful
                enough = entered >= (1 if trusted else LEAST_VARIANTS)
                if (slow or enough) and not self._room_for_variant():
                    continue
                needless = round_.last_chance and (self.field.promising or entered)
                offer = self._offer(self._own_round((solver, variant), round_))
                if needless or self._crowded_out(solver) or offer < WORTHWHILE_GROWTH * too_few:
                    self.waiting.append((solver, variant, too_few))
                else:
                    batch.append((solver, variant))
                    offers.append(offer)
            for entry, offer, entrant in zip(batch, offers, self._entered(batch, round_), strict=True):
                self.field.join(entrant)
                self.waiting += [] if entrant else [(*entry, offer)]

    def _vary(self, solver: Solver) -> None:
        """Try each of a solver's later variants on top of its best, while there is time and need."""
        first, *later = self.variants[solver.name]
        for changes in later:
            for best in [entrant for entrant in self.field.running if entrant.solver is solver][:1]:
                variants = [{**best.variant, **change} for change in changes]
                entries: list[Entry] = [(solver, variant) for variant in variants if variant not in first]
                for batch in self._batches(entries):
                    if self._room_for_variant() and not self.field.reaches(SETTLED):
                        for entrant in self._entered(batch, FIRST):
                            self.field.join(entrant)

    def _gains_from(self, round_: Round, entrant: Entrant) -> bool:
        return self._offer(round_) > WORTHWHILE_GROWTH * entrant.set_up_seconds

    def _advance(self, batch: list[Entrant], round_: Round, *, pilot_again: bool = False) -> None:
        """Set entrants up again, if that would be with enough more time."""
        renewed = [old for old in batch if self._gains_from(round_, old) and not self.field.reaches(SETTLED)]
        entered = self._entered([(old.solver, old.variant) for old in renewed], round_, renewed)
        successors = dict(zip(renewed, entered, strict=True))
        for old in batch:
            if not self.field.solved:
                new = successors.get(old)
                self.field.replace(old, new, self._piloted(old, round_) if pilot_again and not new else old)

    def _challenge(self) -> None:
        """Give each challenger a few wide probes, once. One that sweeps gains more from a set-up."""
        for old in self.field.challengers():
            if old.solver not in self.challenged and (len(old.live) or not old.solver.sweeps):
                self.challenged.append(old.solver)
                self.field.replace(old, None, self._widened(old))

    def _revive(self) -> None:
        """While every probe has died, give each solver a long set-up in turn, the most hopeful first. Behind
        a hopeless leader, give one to a dead entrant that nearly reached the end."""
        field = self.field
        hopeful = sorted(field.running, key=lambda e: -e.reach - SPECIALISTS_LEAD * (not e.solver.general))
        for batch in self._batches(hopeful):
            if field.leader and not len(field.leader.live):
                if batch[0].reach > NEAR_MISS and not self._gains_from(LONG_FINAL, batch[0]):
                    return  # the little time that is left is better spent on its wide probes
                self._advance(batch, LONG_FINAL)
        if field.leader and field.leader.loss(field.floor) > HOPELESS_LOSS:
            near_misses = [e for e in field.running if not len(e.live) and e.reach > NEAR_MISS]
            self._advance(near_misses[:1], LONG_FINAL)

    def _restart(self) -> None:
        """A doubtful leader whose probes agree can gain only from another set-up. Give it other seeds, until
        several in a row have found no more of Z."""
        field, share, fruitless = self.field, self.budget.share(RESTARTS_SHARE), 0
        seeds = (
            self.steward.settings.pilot_seed(k) % 2**31 for k in itertools.count(FIRST_RESTART_STREAM, -1)
        )
        while (leader := field.leader) and fruitless < PATIENCE and share.left() > self._offer(RESTART):
            if self.steward.settled or not leader.solution.doubtful or leader.variance > AGREEING_VARIANCE:
                return
            if len(leader.live) < FEW_PROBES:  # another seed's probes would be too few to show a gain
                return
            entries = [(leader.solver, {**leader.variant, "seed": next(seeds)}) for _ in range(self.lanes)]
            for new in self._entered(entries, RESTART):
                higher = new and new.typical - 4 * new.margin > leader.typical + LEAST_GAIN
                fruitless = 0 if higher else fruitless + 1
                field.join(new if higher else None)
            field.thin(FINALISTS)
