"""Assignments drawn from the posterior."""

import math
import numbers
from collections.abc import Callable, Iterable
from typing import Any, Unpack

import attrs
import numpy as np

from .._basics.arrays import Floats, Ints
from .._basics.errors import InputError, OverBudget
from .._basics.machine import on_workers
from .._model.model import Model
from .._plugins.settings_dict import SettingsDict
from .._plugins.solutions import Probes
from .._sweep.sampler import AbstractionSampler
from .baseline import Chain, draw_chain
from .drawing import OVERRUN_SECONDS, Drawn
from .estimate import Progress, Run
from .gathering import Picker
from .posterior import RESAMPLING_STREAM, Posterior, effective_size
from .result import Result
from .set_up import Prepared

MOST_SAMPLES = 10**8
VALUES_AT_ONCE = 1 << 16  # for one worker


@attrs.frozen(eq=False)
class Samples:
    """Configurations drawn from P(variables | evidence)."""

    model: Model = attrs.field(repr=False)
    values: Ints
    """Shape (samples, variables)."""
    weights: Floats
    """They sum to 1, and are equal unless weighted samples were asked for."""
    effective_sample_size: float
    """Of the probes that the samples came from; infinite when the samples are exact and independent."""
    result: Result = attrs.field(repr=False)
    """Z, from the same run."""
    caution: str | None = None
    """Why they cannot be trusted, if so: a few probes may carry them all, for example."""


def from_probes(
    posterior: Posterior, executor: Any, values: Ints, log_weights: Floats, one_each: bool
) -> Drawn:
    """Fill each row of ``values`` from a probe of its own, or else from a probe that is drawn by weight."""
    n, run = len(values), posterior.run
    keys, log_weights[:] = np.full(n, math.inf), -math.inf

    def collect(first: int, probes: Probes) -> None:
        rows, new_keys = probes.extra
        if one_each:
            done = len(probes.log_values)
            values[first : first + done], log_weights[first : first + done] = rows[:done], probes.log_values
        else:
            won = np.flatnonzero(new_keys < keys)
            values[won], keys[won], log_weights[won] = rows[won], new_keys[won], 0.0

    seed = run.settings.pilot_seed(RESAMPLING_STREAM)
    picker = Picker(
        posterior.sampler, posterior.sizes, None if one_each else n, seed, shifts=posterior.shifts
    )
    return posterior.draw(picker, executor, collect, run.for_probes(n) if one_each else run)


def _from_chain(chain: Chain, run: Run, values: Ints, log_weights: Floats) -> None:
    """Fill each row of ``values`` with an exact draw. Those that the time did not allow have no weight."""
    step, log_weights[:] = 1 + VALUES_AT_ONCE // (values.shape[1] + 1), -math.inf
    with run.budget.lasting(run.budget.left() + OVERRUN_SECONDS).enforced() as limited:

        def work(claimed: Iterable[int]) -> None:
            for first in claimed:
                rows, seed = slice(first, first + step), run.settings.seed or 0
                draw_chain(chain, seed, first, values[rows], log_weights[rows], False, limited.stop)

        on_workers(work, range(0, len(values), step), run.budget.workers)


def run_sample(run: Run, model: Model | Prepared, executor: Any, n: int, weighted: bool) -> Samples:
    if not isinstance(n, numbers.Integral) or not 1 <= n <= MOST_SAMPLES:
        raise InputError(f"samples must be a whole number from 1 to {MOST_SAMPLES:,}, not {n!r}")
    n_variables = getattr(getattr(model, "model", model), "n_variables", 0)
    # The samples, a copy of the live ones, and each worker's batch of them twice in half the width.
    held, what = n * (32 + n_variables * (16 + 8 * (run.settings.workers or 1))), f"drawing {n:,} samples"
    run.budget.require(what, size=held)
    run.budget = run.budget.holding(held)
    posterior = Posterior.of(run, model, "samples")
    model, solution, drawn = posterior.prepared.model, posterior.prepared.solution, None
    values, log_weights, exact = np.zeros((n, n_variables), np.int64), np.zeros(n), True
    if solution.conditionals is not None and solution.order is not None:
        chain = Chain.of(solution.conditionals, posterior.sizes, solution.order)
        _from_chain(chain, run, values, log_weights)
    elif not posterior.forced:
        # Under an exact heuristic, every probe of abstraction sampling is an exact draw.
        exact = solution.log_z is not None and isinstance(solution.sampler, AbstractionSampler)
        drawn = from_probes(posterior, executor, values, log_weights, one_each=weighted or exact)
    live = log_weights > -math.inf
    if exact and not live.all() and not (run.budget.stop[0] and live.any()):
        raise OverBudget(f"{what} needs more time: {live.sum():,} were finished")
    values = values if live.all() else values[live]
    values = posterior.restored(values)
    weights = np.ones(live.sum()) if exact else np.exp(log_weights[live] - log_weights.max())
    effective, caution = math.inf, None
    if drawn and not exact:
        effective, caution = effective_size(drawn.log_probes), posterior.caution(drawn)
    return Samples(model, values, weights / weights.sum(), effective, posterior.result(drawn), caution)


def sample(
    model: Model | Prepared,
    n: int = 1000,
    *,
    weighted: bool = False,
    progress: Callable[[Progress], bool | None] | None = None,
    executor: Any = None,
    **settings: Unpack[SettingsDict],
) -> Samples:
    """``n`` configurations: exact and independent if elimination is affordable, and otherwise resampled from
    the probes. With ``weighted``, each comes from a probe of its own and carries its weight; a dead
    probe gives none.

    The other keywords are those of :func:`estimate`. Raises :class:`NoPosterior` if no solution is found.
    """
    settings = {**settings, "probes": n} if weighted else settings
    return run_sample(Run.of(model, settings, progress), model, executor, n, weighted)
