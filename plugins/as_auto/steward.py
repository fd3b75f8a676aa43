"""Calling solvers and their samplers for the race, within limits and under the core's guard."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs

import as_core
from as_core import (
    Budget,
    Certain,
    InputError,
    Model,
    OverBudget,
    PluginError,
    Query,
    Settings,
    Solution,
    Solver,
)

from .pilots import Entrant
from .simplify import Simplified

# Work is stopped once it has overrun by so many times its share, or by this share of the time left, and a
# grace.
OVERRUN, OVERRUN_SHARE, GRACE_SECONDS = 1.5, 0.15, 0.3
PILOT_RISK = 1e-4  # of leaving an unbiased sampler out for probes above a certain bound


@attrs.define
class Steward:
    """Keeps what is certain about one model, and the record of who took part and who was left out."""

    original: Model
    simplified: Simplified
    settings: Settings
    query: Query
    solvers: list[Solver]
    known: Certain = attrs.field(init=False)
    """Only built-in plugins add to it, so that a third party's false bound cannot convict another."""
    refusal: InputError = attrs.field(init=False)
    """What to tell the user if no solver gives anything."""
    barred: list[tuple[str, Any]] = attrs.field(factory=list)
    """The solvers and variants that broke their contract."""
    notes: list[str] = attrs.field(factory=list)
    third_parties: list[str] = attrs.field(factory=list)
    pilots: int = 0
    busy_seconds: float = 0.02
    seconds: float = 0.02
    """The processor time and the time of the set-ups so far, with a little of each to begin with."""

    sharing: int = 1
    """How many entrants share the workers just now."""

    def __attrs_post_init__(self) -> None:
        self.known = Certain.of(self.simplified.model)
        self.refusal = OverBudget("no solver fits the time and memory")
        if self.named:
            self.refusal = InputError(
                f"{self.solvers[0]} does not accept this model within the time and memory"
            )

    @property
    def named(self) -> bool:
        """Whether the user has named the one solver."""
        return self.settings.solver not in (None, "auto") and len(self.solvers) == 1

    @property
    def posterior(self) -> bool:
        """Whether the query is for marginals or samples."""
        return self.query in ("marginals", "samples")

    @property
    def settled(self) -> bool:
        """Whether the certain bounds answer the query."""
        return self.query == "z" and self.settings.is_settled_by(self.known.lower, self.known.upper)

    @property
    def lanes(self) -> int:
        """How many entrants may be set up at once. A third party's set-up need not be safe in threads."""
        plugins, settings = as_core.registry(), self.settings
        heuristics = (
            [plugins.find("heuristic", settings.heuristic)]
            if settings.heuristic
            else plugins.all("heuristic")
        )
        foreign = plugins.third_parties(*self.solvers, *heuristics) or isinstance(
            settings.order, as_core.Order
        )
        return 1 if foreign else settings.workers or 1

    def side_by_side[T, R](self, job: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Each item in a thread of its own, with an equal share of the workers."""
        results: dict[int, R] = {}

        def work(places: Iterable[int]) -> None:
            for place in places:
                results[place] = job(items[place])

        self.sharing = max(len(items), 1)
        as_core.on_workers(work, range(len(items)), len(items))
        self.sharing = 1
        return [results[place] for place in range(len(items))]

    def paced(self, budget: Budget) -> Budget:
        """The budget, with the share of a core that the set-ups have got."""
        return attrs.evolve(budget, pace=self.busy_seconds / self.seconds)

    def enter(
        self, solver: Solver, variant: Mapping[str, Any], budget: Budget, seconds: float
    ) -> Entrant | None:
        """Set a solver up, with these changes to the settings, in about so many seconds of the budget."""
        if (solver.name, variant) in self.barred or not budget.affords():
            return None
        options = {**self.settings.options, **variant.get("options", {})}
        settings = attrs.evolve(self.settings, **{**variant, "options": options})
        models = dict.fromkeys(
            [self.simplified.model] if solver.general else [self.original, self.simplified.model]
        )
        self.third_parties += as_core.registry().third_parties(solver)
        with self._watching(solver, variant, budget, seconds) as share, self._timing(solver):
            for model in models:
                if solution := as_core.call_solver(solver, model, settings, share, self.known, self.query):
                    return attrs.evolve(
                        self._admitted(solver, variant, solution, model), set_up_seconds=seconds
                    )
                if share.left() < 0.8 * seconds:  # it took the model and failed, as it would on the other
                    break
        return None

    def _admitted(
        self, solver: Solver, variant: Mapping[str, Any], solution: Solution, model: Model
    ) -> Entrant:
        self.third_parties += solution.third_parties
        if solution.approximate and not self.named:
            raise PluginError(f"{solver} is not declared exact, so its log_z is only an approximation")
        if not solution.third_parties:
            self.known = self.known.with_solution(solution)
        if "seed" in variant:
            solution = solution.amended(setup_seed=variant["seed"])
        if model is self.simplified.model:
            solution = attrs.evolve(solution, kept=self.simplified.kept)
        return Entrant(solver, variant, solution)

    def piloted(self, entrant: Entrant, budget: Budget, seconds: float, how: Any) -> Entrant | None:
        """The entrant with new pilot probes, or None if it fails or cannot draw one in the time.

        ``how`` is a function like :func:`.pilots.pilot`.
        """
        self.pilots += 1
        seed = self.settings.pilot_seed(self.pilots)
        if entrant.solution.log_z is not None:
            return entrant

        def check(drawn: as_core.Drawn) -> None:
            known = self.known.with_probes(drawn, entrant.solver, PILOT_RISK)
            self.known = self.known if entrant.solution.third_parties else known

        with (
            self._watching(entrant.solver, entrant.variant, budget, seconds) as share,
            as_core.blaming(entrant.solver),
        ):
            settings = attrs.evolve(self.settings, workers=(self.settings.workers or 1) // self.sharing)
            entrant = how(entrant, settings, share, seed, check)
            if entrant.exact and self.query == "z" and not self.settings.n_abs:
                solution = attrs.evolve(entrant.solution, log_z=float(entrant.log_values[0]))
                self.known.with_solution(solution)
                note = f"A probe of size {entrant.sampler.size:,} kept every node, so it is exact."
                return attrs.evolve(entrant, solution=solution.noting(note))
            if not entrant.exact and entrant.solution.is_untested_by(entrant.log_values):
                return attrs.evolve(entrant, solution=attrs.evolve(entrant.solution, doubtful=True))
            return entrant
        return None

    def concluded(self, winner: Entrant) -> Solution:
        """The winner's solution, with all that the race has learnt."""
        solution, known = winner.solution, self.known
        with contextlib.suppress(PluginError):  # a third party's bounds, which a later one contradicts
            known = known.with_solution(solution)
        solution = attrs.evolve(
            solution, log_lower=known.lower, log_upper=known.upper, third_parties=tuple(self.third_parties)
        )
        return solution.noting(*dict.fromkeys(self.notes))

    @contextlib.contextmanager
    def _watching(
        self, solver: Solver, variant: Mapping[str, Any], budget: Budget, seconds: float
    ) -> Iterator[Budget]:
        """A share of the budget, whose work is stopped if it overruns far. A refusal or a fault ends the
        block.

        Where the user has left no choice of solver or heuristic, a fault ends the run.
        """
        seconds = min(seconds, budget.left())
        overrun = min(OVERRUN * seconds, OVERRUN_SHARE * budget.left()) + GRACE_SECONDS
        limit = min(seconds + overrun, budget.until_limit())
        try:
            with budget.lasting(limit).enforced() as limited:
                share = self.paced(limited.lasting(seconds))
                yield attrs.evolve(share, workers=budget.workers // self.sharing)
        except OverBudget as error:
            self.refusal = error
        except InputError as error:
            if self._asked_for(solver, variant, error):
                raise
            self.barred.append((solver.name, variant))
            self.notes.append(f"Left out: {error}.")
            self.refusal = error if self.named or self.settings.sampling_only else self.refusal

    @contextlib.contextmanager
    def _timing(self, solver: Solver) -> Iterator[None]:
        began, busy = as_core.clock(), as_core.stopwatch()
        yield
        if solver.general:  # another may do its work in a process of its own
            self.busy_seconds, self.seconds = (
                self.busy_seconds + busy(),
                self.seconds + as_core.clock() - began,
            )

    def _asked_for(self, solver: Solver, variant: Mapping[str, Any], error: InputError) -> bool:
        """Whether an error lies in what the user has set, and so must not be passed over."""
        if any(key in str(error) for key in self.settings.options):
            return True
        if isinstance(self.settings.order, as_core.Order) and str(self.settings.order) in str(error):
            return True
        if any(getattr(self.settings, key) is None for key in variant.keys() - {"options"}):
            return False  # the race chose this variant, and may have others
        return self.named or (
            solver.sweeps and (self.settings.sampling_only or bool(self.settings.heuristic))
        )
