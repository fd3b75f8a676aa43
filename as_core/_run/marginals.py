"""The posteriors of variables, factors and joints: exact, or from the same probes as Z with error bars."""

import collections
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Unpack, cast

import numpy as np

from .._basics.arrays import Floats, Ints
from .._basics.tables import Tables, offsets, table_entries
from .._compile.kernel import kernel
from .._model.evidence import find_scopes
from .._model.model import Model
from .._plugins.kinds import Query
from .._plugins.settings_dict import SettingsDict
from .._plugins.solutions import Joints, Probes
from .._sweep.sampler import PAPER_N_ABS, AbstractionSampler
from .beliefs import Beliefs, Marginals
from .bounds import SKEW_ALLOWANCE
from .drawing import Drawn, draw_probes
from .estimate import Progress, Run
from .gathering import Mean, Tallier
from .posterior import GROUPS, Posterior, effective_size
from .set_up import Prepared

LEAST_GROUPS = 8  # for error bars
UNSEEN = 1.5
"""Over the number of probes, the least standard error. Two of them are the rule of three: what n probes have
not shown may still have a probability of 3 / n."""
COPIES = 5  # of the probabilities: the solver's and the user's, the errors of both, and one at work
BYTES_PER_ARRAY = 200


def _laid_out(scope_ptr: Ints, scope_vars: Ints, sizes: Ints) -> Tables:
    """Tables over these scopes, without entries."""
    return Tables(scope_ptr, scope_vars, offsets(table_entries(scope_ptr, scope_vars, sizes)), np.empty(0))


@kernel(allocates=False)
def _restore(small: Tables, kept: Ints, starts: Ints, full: Tables, sizes: Ints) -> None:
    """Copy tables over the values that the solver kept into tables over all values."""
    for i in range(len(small.scope_ptr) - 1):
        for entry in range(small.table_ptr[i + 1] - small.table_ptr[i]):
            rest, place, stride = entry, full.table_ptr[i], 1
            for k in range(small.scope_ptr[i + 1] - 1, small.scope_ptr[i] - 1, -1):
                v = small.scope_vars[k]
                rest, value = divmod(rest, starts[v + 1] - starts[v])
                place, stride = place + stride * kept[starts[v] + value], stride * sizes[v]
            full.log_values[place] = small.log_values[small.table_ptr[i] + entry]


def _from_probes(
    posterior: Posterior, scopes: Tables, executor: Any
) -> tuple[Floats, Floats | None, Drawn | None]:
    """The probabilities; their standard errors, if the memory allows; and the probes, unless exact."""
    run, sampler, size = posterior.run, posterior.sampler, 8 * scopes.table_ptr[-1]
    free = run.budget.memory - posterior.prepared.solution.table_bytes
    room = int(free / 2 / (size * (2 + (run.settings.workers or 1))))
    groups: dict[int, Mean] = collections.defaultdict(Mean)

    def collect(_: int, probes: Probes) -> None:
        for group, mean in probes.extra.items():
            groups[group].add(mean.log_weight, mean.values)

    n_groups, shifts = min(GROUPS, room) if room >= LEAST_GROUPS else 1, posterior.shifts
    tallier = Tallier(sampler, posterior.sizes, scopes, n_groups, shifts=shifts)
    if posterior.prepared.solution.log_z is not None and isinstance(sampler, AbstractionSampler):
        # The heuristic is exact, and its sampler is sized for single samples. One wide probe may do.
        tallier = tallier.resized(run.settings.n_abs or PAPER_N_ABS)
        drawn = draw_probes(tallier, 0, run.budget, count=1, collect=collect)
        if drawn.exact:
            return groups[0].values, np.zeros_like(groups[0].values), None
        groups.clear()
    drawn, whole = posterior.draw(tallier, executor, collect), Mean()
    # A sweep lists no assignments that could be shifted, but a symmetry can be applied to its sums.
    symmetric = isinstance(sampler, AbstractionSampler) and shifts.are_symmetries()
    for _, mean in sorted(groups.items()):
        if symmetric and mean.log_weight > -math.inf:
            mean.values = shifts.averaged(scopes, mean.values)
        whole.add(mean.log_weight, mean.values)
    if drawn.exact:
        return whole.values, np.zeros_like(whole.values), drawn
    # The delta method's variance of a ratio of sums over independent groups.
    variance = sum(
        (math.exp(mean.log_weight - whole.log_weight) * (mean.values - whole.values)) ** 2
        for mean in groups.values()
    )
    errors = np.hypot(SKEW_ALLOWANCE * np.sqrt(variance), UNSEEN / effective_size(drawn.log_probes))
    errors[scopes.table_ptr[:-1][np.diff(scopes.table_ptr) == 1]] = 0.0  # nothing else is possible
    return whole.values, errors if tallier.groups > 1 else None, drawn


def _for_user(posterior: Posterior, small: Tables, joints: Sequence[tuple[int, ...]]) -> dict[str, Any]:
    """The fields of :class:`Beliefs`, from the tables of the variables, the joints and any factors."""
    model, n = posterior.prepared.model, len(posterior.sizes)
    full = _laid_out(small.scope_ptr, small.scope_vars, model.domain_sizes)
    full = full._replace(log_values=np.zeros(full.table_ptr[-1]))
    _restore(small, posterior.kept, posterior.starts, full, model.domain_sizes)
    arrays = [full.log_table(i).reshape(model.domain_sizes[full.scope(i)]) for i in range(n, full.size)]
    return {
        "model": model,
        "values": full.log_values[: full.table_ptr[n]],
        "joints": dict(zip(joints, arrays, strict=False)),
        "factors": tuple(arrays[len(joints) :]),
    }


def run_marginals(
    run: Run, model: Model | Prepared, executor: Any, factors: bool = False, joints: Iterable[Any] = ()
) -> Marginals:
    plain, query, wanted = getattr(model, "model", model), "marginals", Tables.pack([])
    named = find_scopes(plain, joints, "joint") if isinstance(plain, Model) else []
    if isinstance(plain, Model) and (factors or named):
        wanted = wanted._replace(
            scope_ptr=offsets([len(scope) for scope in named]),
            scope_vars=np.fromiter(itertools.chain(*named), np.int64),
        )
        wanted = wanted.joined(plain.factors._replace(log_values=np.empty(0))) if factors else wanted
        entries = table_entries(wanted.scope_ptr, wanted.scope_vars, plain.domain_sizes).sum()
        held = min(8 * COPIES * entries + 2 * BYTES_PER_ARRAY * wanted.size, 2.0**80)
        run.budget.require("holding the joints", size=held)
        run.budget, query = run.budget.holding(held), Joints.of(wanted.scope_ptr, wanted.scope_vars)
        if isinstance(model, Prepared) and model.solution.log_z is not None:
            model = plain  # an exact answer is to one question only
    posterior = Posterior.of(run, model, cast(Query, query))
    solution, n = posterior.prepared.solution, len(posterior.sizes)
    scopes = _laid_out(
        np.append(np.arange(n), n + wanted.scope_ptr),
        np.append(np.arange(n), wanted.scope_vars),
        posterior.sizes,
    )
    errors: Floats | None = np.zeros(scopes.table_ptr[-1])
    drawn = caution = None
    if posterior.forced:
        flat = np.ones(scopes.size)
    elif solution.marginals is not None and (solution.joints is not None or not wanted.size):
        flat = np.append(solution.marginals, solution.joints if wanted.size else [])  # type: ignore[arg-type]
    else:
        flat, errors, drawn = _from_probes(posterior, scopes, executor)
    if drawn:
        caution = posterior.caution(drawn)
    elif solution.approximate:
        caution = "They cannot be trusted. This solver is neither exact nor unbiased."
    if errors is None:
        caution = caution or "They cannot be trusted. Error bars need more memory."
    flat = np.maximum(flat, 0)
    flat /= np.add.reduceat(flat, scopes.table_ptr[:-1]).repeat(np.diff(scopes.table_ptr))
    bars = None if caution or errors is None else scopes._replace(log_values=errors)
    return Marginals(
        **_for_user(posterior, scopes._replace(log_values=flat), named),
        effective_sample_size=effective_size(drawn.log_probes) if drawn else math.inf,
        result=posterior.result(drawn),
        std_errors=bars and Beliefs(**_for_user(posterior, bars, named)),
        caution=caution,
    )


def marginals(
    model: Model | Prepared,
    *,
    factors: bool = False,
    joints: Iterable[Sequence[int | str]] = (),
    progress: Callable[[Progress], bool | None] | None = None,
    executor: Any = None,
    **settings: Unpack[SettingsDict],
) -> Marginals:
    """Every variable's posterior: exact if elimination is affordable, and otherwise a consistent estimate.

    With ``factors``, also that of each factor's scope; and that of each tuple of variables in ``joints``.
    The other keywords are those of :func:`estimate`. Raises :class:`NoPosterior` if no solution is found.
    """
    return run_marginals(Run.of(model, settings, progress), model, executor, factors, joints)
