"""Rounds among the samplers, in which fewer and fewer entrants get more and more time."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import attrs

import as_core
from as_core import Budget, Solver

from .pilots import Entrant, final_variance, floor_of, ranked, retimed, sized
from .steward import Steward


class Round(NamedTuple):
    """The shares of the time left that an entrant gets."""

    set_up: float
    pilot: float
    last_chance: bool = False
    """Whether it is only for solvers that are not in the field, until one is promising."""


FIRST, SECOND, FINAL = Round(0.02, 0.01), Round(0.055, 0.025), Round(0.22, 0.03)
LONG_FINAL = Round(0.5, 0.03)  # for a leader that would otherwise end poor or in doubt
RESTART = Round(0.04, 0.01)
RESTART_SHARE, PATIENCE = 0.4, 6  # of the time, and of restarts that gain nothing
AGREEING = 0.05  # the variance of the log of a pilot probe, and the nats that count as a gain
LAST_CHANCE = Round(0.6, 0.1, last_chance=True)
FIRST_ROUND_SHARE = 0.3  # after this much of the time, no more variants are tried
LEAST_VARIANTS = 2  # of a solver, which are tried however late it is
SEMIFINALISTS, FINALISTS = 3, 2
LEAST_STEPS = 40  # of sorting, for each variable and each place in a scope: no set-up is offered less
WORTHWHILE_GROWTH = 1.7  # of the offer, for a set-up to be done again
# Variances of ln of the estimate: at which more set-up would be wasted, at which a latecomer's would, and
# above which the final set-up is long.
SETTLED, GOOD, POOR = 3e-5, 1e-3, 0.05
SPECIALISTS_LEAD = 0.5  # in reach, among dead entrants: a solver made for such models gains most from time
FIRST_RESTART_STREAM = 10  # negated, an index for ``pilot_seed`` that nothing else takes
TIMING_SHARE = 0.02  # for one wide probe of the winner
# A leader whose loss is below the first outclasses any whose loss is the second times as much, and that much
# more.
PROMISING_LOSS, OUTCLASSED = 10.0, 4.0

Variant = Mapping[str, Any]
T = TypeVar("T")


class Rounds:
    """Each solver enters with each of its variants. An entrant that is set up again competes with its old
    self."""

    def __init__(self, steward: Steward, budget: Budget) -> None:
        self.steward, self.budget, self.settings = steward, budget, steward.settings
        self.solvers = [solver for solver in steward.solvers if solver.sampled]
        # Built-in solvers go first, for their bounds; and of those the ones with one entrant, so that none
        # starves.
        self.solvers.sort(
            key=lambda solver: (bool(as_core.registry().third_parties(solver)), solver.variants is not None)
        )
        self.waiting = [
            (solver, variant, 0.0) for solver in self.solvers for variant in self._variants(solver)[0]
        ]
        """Those that have not been set up yet, each with the seconds that it has found too few."""
        self.alone = len(self.waiting) == 1 and not self.solvers[0].variants
        self.field: list[Entrant] = []
        """The best first."""
        self.dropped: list[Entrant] = []
        """Without their samplers. Their pilots are still evidence of ln Z."""
        self.solved: Entrant | None = None
        self.first_round = budget.share(FIRST_ROUND_SHARE)
        self.restarts = itertools.count(FIRST_RESTART_STREAM)
        self.lanes = steward.lanes if budget.timed else 1

    def open(self) -> None:
        """The three rounds. Without a deadline there is only the first."""
        self._admit(FINAL if self.alone else FIRST)
        for solver in self.solvers:
            self._vary(solver)
        if self.budget.timed and not self.alone:
            self._thin(SEMIFINALISTS)
            for batch in self._batches(list(self.field)):
                self._advance(batch, SECOND)
            self._admit(SECOND)
            self._thin(FINALISTS)
        if self.budget.timed and not self.alone:
            self._revive()
        if self.budget.timed:
            self._restart()
        if self.budget.timed and not self.reaches(GOOD):
            self._admit(FINAL)
            self._admit(LAST_CHANCE)
        if self.budget.timed and self.field:
            self._advance(self.field[: self.lanes], FINAL if self.reaches(POOR) else LONG_FINAL, last=True)

    def finish(self) -> Entrant | None:
        """The winner at its final size. If a third party has a hand in it, a built-in one is kept in
        reserve."""
        if self.budget.timed and self.field and not self.solved and not self.settings.n_abs:
            timed = self.steward.piloted(
                self.field[0], self.budget, TIMING_SHARE * self.budget.left(), retimed
            )
            self.field[0] = timed or self.field[0]
            self.solved = timed if timed and timed.solution.log_z is not None else None
        if self.solved or not self.field:
            return self.solved
        winner, built_in = (
            self.field[0],
            [entrant for entrant in self.field if not entrant.solution.third_parties],
        )
        reserve = self._sized(built_in[0]) if built_in and built_in[0] is not winner else None
        return attrs.evolve(self._sized(winner), reserve=reserve)

    @property
    def free(self) -> Budget:
        """The budget, less the tables of the field."""
        return self.budget.holding(sum(entrant.solution.table_bytes for entrant in self.field))

    def reaches(self, variance: float) -> bool:
        """Whether the time left should bring ln of the leader's estimate to this variance, and it can be
        trusted."""
        if self.solved or not self.field or not self.budget.timed:
            return self.solved is not None
        seconds = self.steward.paced(self.budget).work_left() * (self.settings.workers or 1)
        return (
            not self.field[0].solution.doubtful
            and final_variance(self.field[0], self._floor, seconds) < variance
        )

    @property
    def _floor(self) -> float:
        return floor_of([*self.field, *self.dropped], self.steward.known.lower)

    @property
    def _promising(self) -> bool:
        return bool(self.field) and self.field[0].loss(self._floor) < PROMISING_LOSS

    def _variants(self, solver: Solver) -> Sequence[Sequence[Variant]]:
        with as_core.blaming(solver):
            return solver.variants(self.settings) if solver.variants else [[{}]]

    def _offer(self, round_: Round) -> float:
        model, left = self.steward.simplified.model, self.budget.left()
        least = (len(model.factors.scope_vars) + model.n_variables) * LEAST_STEPS * as_core.COSTS.sorted_item
        return max(round_.set_up * left, min(least, FINAL.set_up * left))

    def _room_for_variant(self) -> bool:
        return self.first_round.left() >= self._offer(FIRST)

    def _batches(self, items: list[T]) -> list[list[T]]:
        return [items[first : first + self.lanes] for first in range(0, len(items), self.lanes)]

    def _entered(self, entries: Sequence[tuple[Solver, Variant]], round_: Round) -> list[Entrant | None]:
        """New entrants with their pilots, set up side by side. Each is None if it declines or fails."""
        budget, seconds = (
            attrs.evolve(self.free, memory=self.free.memory / max(len(entries), 1)),
            self._offer(round_),
        )

        def enter(entry: tuple[Solver, Variant]) -> Entrant | None:
            entrant = None if self.solved else self.steward.enter(*entry, budget, seconds)
            return (
                self._piloted(entrant, round_)
                if entrant and (self.budget.timed or not self.alone)
                else entrant
            )

        return self.steward.side_by_side(enter, entries)

    def _piloted(self, entrant: Entrant, round_: Round) -> Entrant | None:
        return self.steward.piloted(entrant, self.budget, round_.pilot * self.budget.left())

    def _join(self, entrant: Entrant | None) -> None:
        if entrant and entrant.solution.log_z is not None:
            self.solved = entrant
        elif entrant:
            self.field = ranked([*self.field, entrant], self._floor)

    def _drop(self, entrant: Entrant) -> None:
        self.dropped.append(attrs.evolve(entrant, solution=as_core.Solution()))

    def _admit(self, round_: Round) -> None:
        """Offer this round's time to those that are waiting."""
        queue, self.waiting = self.waiting, []
        while queue:
            batch, offer = list[tuple[Solver, Variant]](), self._offer(round_)
            while queue and len(batch) < self.lanes:
                solver, variant, too_few = queue.pop(0)
                entered = sum(entrant.solver is solver for entrant in self.field)
                if entered >= LEAST_VARIANTS and not self._room_for_variant():
                    continue
                if offer < WORTHWHILE_GROWTH * too_few or (
                    round_.last_chance and (self._promising or entered)
                ):
                    self.waiting.append((solver, variant, too_few))
                else:
                    batch.append((solver, variant))
            for entry, entrant in zip(batch, self._entered(batch, round_), strict=True):
                self._join(entrant)
                self.waiting += [] if entrant else [(*entry, offer)]

    def _vary(self, solver: Solver) -> None:
        """Try each of a solver's later variants on top of its best, while there is time and need."""
        first, *later = self._variants(solver)
        for changes in later:
            for best in [entrant for entrant in self.field if entrant.solver is solver][:1]:
                variants = [{**best.variant, **change} for change in changes]
                for batch in self._batches(
                    [(solver, variant) for variant in variants if variant not in first]
                ):
                    if self._room_for_variant() and not self.reaches(SETTLED):
                        for entrant in self._entered(batch, FIRST):
                            self._join(entrant)

    def _advance(self, batch: list[Entrant], round_: Round, last: bool = False) -> None:
        """Set entrants up again with more time, and keep the better of each pair. The new one has the benefit
        of the doubt."""
        offer = 0.0 if self.reaches(SETTLED) else self._offer(round_)
        renewed = [old for old in batch if offer > WORTHWHILE_GROWTH * old.set_up_seconds]
        successors = dict(
            zip(renewed, self._entered([(e.solver, e.variant) for e in renewed], round_), strict=True)
        )
        for old in batch:
            new = successors.get(old)
            if new and new.solution.log_z is not None:
                self.solved = new
            if self.solved:
                return
            self.field.remove(old)
            again = old if new or last else self._piloted(old, round_)
            for place, entrant in enumerate(
                ranked([e for e in (new, again) if e], self._floor, favourite=new)
            ):
                (self._drop if place else self._join)(entrant)

    def _revive(self) -> None:
        """While every probe has died, give each solver a long set-up in turn, the most hopeful first."""
        hopeful = sorted(self.field, key=lambda e: -e.reach - SPECIALISTS_LEAD * (not e.solver.general))
        for batch in self._batches(hopeful):
            if self.field and not len(self.field[0].live):
                self._advance(batch, LONG_FINAL, last=True)

    def _restart(self) -> None:
        """A doubtful leader whose probes agree can gain only from another set-up. Give it other seeds, until
        several in a row have found no more of Z."""
        share, fruitless = self.budget.share(RESTART_SHARE), 0
        while self.field and not self.solved and fruitless < PATIENCE and share.left() > self._offer(RESTART):
            leader = self.field[0]
            if not leader.solution.doubtful or leader.variance > AGREEING:
                return
            seeds = [self.settings.pilot_seed(-next(self.restarts)) % 2**31 for _ in range(self.lanes)]
            entries = [(leader.solver, {**leader.variant, "seed": seed}) for seed in seeds]
            for new in self._entered(entries, RESTART):
                higher = new and new.typical - 4 * new.margin > self.field[0].typical + AGREEING
                fruitless = 0 if higher else fruitless + 1
                self._join(new if higher else None)
            self._thin(FINALISTS)

    def _thin(self, places: int) -> None:
        """Keep the best, with the last place for another solver's best, since solvers gain unequally from
        time.

        Behind a promising leader, any that is far behind drops out. Behind a poor one, the dead entrant that
        got furthest stays too. Behind a dead one, so does each solver's, since they measure the way
        differently.
        """
        if not self.field:
            return
        floor, leader = self._floor, self.field[0]
        promising, limit = self._promising, OUTCLASSED * (leader.loss(floor) + 1)
        hopeful = [entrant for entrant in self.field if not promising or entrant.loss(floor) <= limit]
        kept, others = hopeful[: places - 1], hopeful[places - 1 :]
        kept += sorted(others, key=lambda e: (not len(e.live), any(e.solver is k.solver for k in kept)))[:1]
        kept += [entrant for entrant in hopeful if not len(entrant.live)][:1]
        if not len(leader.live):
            kept += {entrant.solver.name: entrant for entrant in reversed(self.field)}.values()
        for entrant in self.field:
            if entrant not in kept:
                self._drop(entrant)
        self.field = [entrant for entrant in self.field if entrant in kept]

    def _sized(self, entrant: Entrant) -> Entrant:
        rivals = [other for other in [*self.field, *self.dropped] if other is not entrant]
        budget = self.steward.paced(self.budget)
        entrant = sized(entrant, self._floor, self.settings, budget, self.steward.query)
        log_rival = floor_of(
            [rival for rival in rivals if len(rival.live) > 3], self.steward.known.lower, margins=4
        )
        # A general solver's doubt is about the model, such as modes that it may hide. That holds against the
        # winner too, unless the winner's pilots are clearly higher.
        doubtful = entrant.solution.doubtful or any(
            rival.solver.general
            and rival.solution.doubtful
            and rival.typical + rival.margin > entrant.typical
            for rival in self.field
        )
        solution = attrs.evolve(
            entrant.solution, log_pilots=entrant.log_values, log_rival=log_rival, doubtful=doubtful
        )
        size = f"{'nAbs' if entrant.solver.sweeps else 'size'} {entrant.sampler.size:,}"
        why = f", the best of {len(rivals) + 1} on pilot probes" if rivals else ""
        return attrs.evolve(
            entrant, solution=solution.noting(f"Sampled by {entrant.solver.name!r} at {size}{why}.")
        )
