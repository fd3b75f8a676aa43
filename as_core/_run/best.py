"""The most probable assignment."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Literal, Unpack

import attrs
import numpy as np

from .._basics.arrays import Ints
from .._basics.clock import elapsed
from .._basics.errors import InputError, PluginError
from .._model.conditioning import condition
from .._model.extremes import require_precision
from .._model.model import Model
from .._plugins.budget import Budget
from .._plugins.settings_dict import SettingsDict
from .._plugins.solutions import Probes
from .baseline import Chain, draw_chain
from .bounds import LN10
from .estimate import Progress, Run
from .gathering import Picker
from .posterior import RESAMPLING_STREAM, Posterior
from .set_up import Prepared

MEETING = 1e-12  # the relative gap within which a weight meets its upper bound


@attrs.frozen(eq=False)
class Best:
    """What :func:`most_probable` returns."""

    model: Model = attrs.field(repr=False)
    values: Mapping[int | str, int | str]
    """Each variable's state, observed ones too. Both are by name if the model has names, else by number."""
    assignment: Ints = attrs.field(repr=False)
    """The same, as an array of the states' numbers."""
    log10_weight: float
    """Of the product of the factors at this assignment. Subtract log10 Z for its probability."""
    log10_upper: float
    """No assignment is heavier than this."""
    status: Literal["exact", "best_found"]
    """``exact``: it is proved that no assignment is heavier."""
    solver: str
    seed: int | None = attrs.field(repr=False)
    seconds: float = attrs.field(repr=False)


def _from_probes(posterior: Posterior, executor: Any, values: Ints) -> None:
    """Fill the one row of ``values`` from the heaviest probe, and of equals the first."""
    heaviest = (-math.inf, 0)

    def collect(first: int, probes: Probes) -> None:
        nonlocal heaviest
        k = int(probes.log_values.argmax())
        if (probes.log_values[k], -(first + k)) > heaviest:
            heaviest, values[0] = (probes.log_values[k], -(first + k)), probes.extra.rows[k]

    # The reports of sampling would pass the probes' mean off as Z.
    run = attrs.evolve(
        posterior.run, progress=None, settings=attrs.evolve(posterior.run.settings, tolerance=None)
    )
    run.budget = posterior.run.budget
    run.budget.announce("searching")
    picker = Picker(posterior.sampler, posterior.sizes, None, run.settings.pilot_seed(RESAMPLING_STREAM))
    posterior.draw(picker, executor, collect, run)


def run_most_probable(run: Run, model: Model | Prepared, executor: Any) -> Best:
    if run.settings.sampling_only:
        raise InputError("abstraction sampling gives no most probable assignment; leave its settings out")
    posterior = Posterior.of(run, model, "best")
    prepared, values = posterior.prepared, np.zeros((1, len(posterior.sizes)), np.int64)
    model, solution = prepared.model, prepared.solution
    if solution.conditionals is not None and solution.order is not None:
        chain = Chain.of(solution.conditionals, posterior.sizes, solution.order)
        draw_chain(chain, 0, 0, values, np.zeros(1), True, Budget().stop)
    elif not posterior.forced:
        _from_probes(posterior, executor, values)
    assignment = posterior.restored(values)[0]
    entries = condition(model.domain_sizes, model.factors, dict(enumerate(assignment.tolist())))[1].log_values
    log_weight, exact = math.fsum(entries), solution.log_z is not None and not solution.approximate
    if log_weight == -math.inf:
        raise PluginError(f"solver {solution.solver!r} gave an assignment of weight zero")
    log_rest = solution.log_upper if solution.log_z is None else solution.log_z
    require_precision(log_rest, prepared.log_constant, posterior=True)
    # Beside a huge constant, rounding could make any weight seem to meet the bound.
    met = not prepared.log_constant and solution.log_upper - log_weight <= MEETING * (1 + abs(log_weight))
    log_upper = log_weight if exact or met else max(log_weight, solution.log_upper + prepared.log_constant)
    by_variable: dict[Any, Any] = {
        name: model.states[v][x] if model.states else x
        for v, (name, x) in enumerate(
            zip(model.names or range(len(assignment)), assignment.tolist(), strict=True)
        )
    }
    return Best(
        model,
        by_variable,
        assignment,
        log_weight / LN10,
        log_upper / LN10,
        "exact" if exact or met else "best_found",
        solution.solver,
        run.settings.seed,
        elapsed() - run.began,
    )


def most_probable(
    model: Model | Prepared,
    *,
    progress: Callable[[Progress], bool | None] | None = None,
    executor: Any = None,
    **settings: Unpack[SettingsDict],
) -> Best:
    """The heaviest assignment that agrees with the evidence: exact if elimination is affordable, and
    otherwise the best that a search finds, with a certain upper bound.

    The keywords are those of :func:`estimate`. Raises :class:`NoPosterior` if no solution is found.
    """
    return run_most_probable(Run.of(model, settings, progress), model, executor)
