"""A whole run: set-up, probes, and the result."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Unpack

import attrs

from .._basics.clock import clock, compilation, elapsed, loading
from .._basics.errors import InputError, OverBudget, PluginError
from .._model.model import Model
from .._plugins.budget import Budget
from .._plugins.kinds import Query
from .._plugins.settings import DEFAULT_SECONDS, Settings
from .._plugins.settings_dict import SettingsDict
from .._plugins.solutions import Probes, Sampler
from .._sweep.observing import Observation
from .baseline import baseline
from .bounds import LN10
from .cluster import sampler_on
from .drawing import Drawn, draw_probes, one_blas_thread
from .result import Result, error_bar, margin, summarise
from .set_up import Prepared, adapt, complete, set_up

RESERVE_SECONDS = 0.02  # for summing up
BYTES_PER_PROBE = 64  # while they are summed up
TOLERANCE_PILOTS, TOLERANCE_SHARE = 128, 1 / 3
HURRIED_SECONDS, HURRIED_SIZE = 0.1, 128  # for small probes, when the run must end and has none

Collect = Callable[[int, Probes], None]


@attrs.frozen
class Progress:
    """What a ``progress`` callback is given, at each new stage and a few times a second while sampling."""

    stage: str
    seconds_left: float
    """Infinite if the run has no time limit."""
    result: Result | None
    """The answer so far, once there is one."""


@attrs.define
class Run:
    """The clock, the stop flag and the progress reports of one run."""

    settings: Settings
    progress: Callable[[Progress], bool | None] | None = None
    began: float = attrs.field(factory=elapsed)
    compiled_before: float = attrs.field(factory=compilation.seconds)
    budget: Budget = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        seconds = self.settings.time or (math.inf if self.settings.probes else DEFAULT_SECONDS)
        deadline = self.began - loading.seconds() + seconds - RESERVE_SECONDS
        self.budget = Budget.of(deadline, self.settings.memory, self.report, self.settings.workers or 1)

    @classmethod
    def of(cls, model: Model | Prepared, settings: Mapping[str, Any], progress: Any) -> Run:
        began, compiled = elapsed(), compilation.seconds()
        base = model.settings if isinstance(model, Prepared) else None
        return cls(complete(base, settings), progress, began, compiled)

    def for_probes(self, count: int) -> Run:
        """The same run, to draw just this many probes."""
        run = attrs.evolve(self, settings=attrs.evolve(self.settings, probes=count, tolerance=None))
        run.budget = self.budget
        return run

    def report(self, stage: str, result: Result | None = None) -> None:
        if self.progress and self.progress(Progress(stage, self.budget.left(), result)):
            self.budget.stop[0] = 1

    def prepare(self, model: Model | Prepared, query: Query = "z") -> Prepared:
        with one_blas_thread():
            if isinstance(model, Prepared):
                return adapt(model, self.settings, self.budget, query)
            return set_up(model, self.settings, self.budget, query)

    def result(self, prepared: Prepared, drawn: Drawn | None) -> Result:
        total, sampling = elapsed() - self.began, drawn.seconds if drawn else 0.0
        compiling = compilation.seconds() - self.compiled_before
        seconds = {"compile": compiling, "setup": total - sampling, "sampling": sampling, "total": total}
        return summarise(prepared, drawn, self.settings, seconds)

    def draw(
        self, prepared: Prepared, sampler: Sampler, executor: Any = None, collect: Collect | None = None
    ) -> Drawn:
        """The run's probes, held against the certain bounds. There may be none if it must end early."""
        settings, budget, source = self.settings, self.budget, f"solver {prepared.solution.solver!r}"
        assert settings.seed is not None and settings.workers is not None
        seed, most = settings.seed, settings.probes or max(1000, int(budget.memory / 2 / BYTES_PER_PROBE))
        if most > 1000 and BYTES_PER_PROBE * most > budget.memory:
            budget.require(f"keeping {most:,} probes", size=BYTES_PER_PROBE * most)

        def tick(so_far: Callable[[], Drawn]) -> None:
            prepared.known.with_probes(drawn := so_far(), source)
            if self.progress:
                self.report("sampling", self.result(prepared, drawn) if len(drawn.log_probes) else None)

        with one_blas_thread(), sampler_on(executor, sampler, settings.workers, budget) as (remote, workers):
            options: dict[str, Any] = {"workers": workers, "source": source}
            count = min(most, self._probes_for_tolerance(prepared, remote, options))
            self.report("sampling")
            while True:
                drawn = draw_probes(
                    remote, seed, budget, count=int(count), tick=tick, collect=collect, **options
                )
                # If the pilots misled, the tolerance is not met: go on while the time left could do better.
                hopeful = count < most and budget.left() > 2 * drawn.seconds and collect is None
                if not hopeful or self.result(prepared, drawn).tolerance_met is not False:
                    break
                count = min(most, 4 * count)
        if not len(drawn.log_probes):
            if settings.n_abs and not budget.stop[0] and executor is None:
                raise OverBudget(f"one probe at n-abs {settings.n_abs:,} needs more than the time; lower it")
            small, hurry = sampler.resized(min(sampler.size, HURRIED_SIZE)), Budget(clock() + HURRIED_SECONDS)
            drawn = draw_probes(
                small, seed, hurry, count=settings.probes, insist=False, source=source, collect=collect
            )
        prepared.known.with_probes(drawn, source)
        return drawn

    def _probes_for_tolerance(self, prepared: Prepared, sampler: Sampler, options: dict[str, Any]) -> float:
        """How many probes the tolerance takes, from pilots that stay out of the estimate; inf if unknown."""
        settings, solution = self.settings, prepared.solution
        if prepared.query == "z" and settings.is_settled_by(solution.log_lower, solution.log_upper):
            return 1
        if not settings.tolerance:
            return math.inf
        self.report("pilots for the tolerance")
        budget, count = self.budget.share(TOLERANCE_SHARE), TOLERANCE_PILOTS
        while budget.left() and count <= (settings.probes or math.inf) and not solution.doubtful:
            pilot = draw_probes(
                sampler, settings.pilot_seed(count), budget, count=count, insist=False, **options
            )
            if (error := error_bar(solution, pilot)[0]) is not None:
                excess = margin(error, settings.confidence) / (settings.tolerance * LN10)
                return max(count, math.ceil(2 * len(pilot.log_probes) * excess**2))
            count *= 4
        return math.inf

    def estimate(
        self, model: Model | Prepared, executor: Any = None, observer: Any = None, every_level: bool = False
    ) -> Result:
        prepared = self.prepare(model)
        while prepared.solution.log_z is None:
            solution = prepared.solution
            sampler: Any = solution.sampler
            if observer is not None:
                if not hasattr(sampler, "observer") or executor is not None:
                    raise InputError("an observer needs abstraction sampling on this machine")
                sampler = attrs.evolve(
                    sampler, observer=_relayed(observer, prepared.log_constant), every_level=every_level
                )
            try:
                drawn = self.draw(prepared, sampler, executor)
            except _ObserverFailed as carrier:
                raise carrier.__cause__ or carrier from None
            except PluginError as error:
                if solution.reserve is None:
                    raise
                prepared = attrs.evolve(prepared, solution=solution.reserve.noting(f"Left out: {error}."))
                continue
            if not len(drawn.log_probes):
                prepared, drawn = self._last_resort(prepared)
            return self.result(prepared, drawn)
        return self.result(prepared, None)

    def _last_resort(self, prepared: Prepared) -> tuple[Prepared, Drawn]:
        """One probe of the baseline, which takes a single look at the model, within the bounds found so
        far."""
        old, constant = prepared.solution, prepared.log_constant
        plain = baseline(prepared.model.conditioned(), self.settings, self.budget)
        solution = attrs.evolve(plain, log_lower=old.log_lower + constant, log_upper=old.log_upper + constant)
        solution = solution.noting(
            f"Plain importance sampling stands in, since {old.solver!r} finished no probe."
        )
        assert plain.sampler is not None
        drawn = draw_probes(plain.sampler, self.settings.seed or 0, Budget(), count=1)
        return attrs.evolve(
            prepared, solution=solution.amended({"auto.solver": "baseline"}), log_constant=0.0
        ), drawn


class _ObserverFailed(InputError):
    """Carries the observer's own error, as its cause, past the guards that would blame a plugin for it."""


def _relayed(observer: Callable[[Observation], None], log_constant: float) -> Callable[[Observation], None]:
    """The observer, with the constant that was taken out of the model put back in the running estimate."""

    def relay(step: Observation) -> None:
        try:
            observer(attrs.evolve(step, log_estimate=step.log_estimate + log_constant))
        except Exception as error:
            raise _ObserverFailed from error

    return relay


def estimate(
    model: Model | Prepared,
    *,
    progress: Callable[[Progress], bool | None] | None = None,
    executor: Any = None,
    observer: Callable[[Observation], None] | None = None,
    every_level: bool = False,
    **settings: Unpack[SettingsDict],
) -> Result:
    """Estimate Z, or compute it exactly where that is affordable.

    The other keywords are those of :class:`Settings`.

    :param progress: is given a :class:`Progress` now and then, and stops the run by returning True.
    :param executor: a Dask client or any ``concurrent.futures`` executor, to draw the probes on.
    :param observer: is given an :class:`Observation` of each abstraction step. It implies ``no_exact`` and
        one worker.
    :param every_level: whether the observer is also given the levels that need no abstraction.
    """
    if observer is not None:
        sampling = isinstance(model, Prepared) and model.settings.sampling_only
        settings = {"workers": 1, **settings} if sampling else {"workers": 1, "no_exact": True, **settings}
    return Run.of(model, settings, progress).estimate(model, executor, observer, every_level)
