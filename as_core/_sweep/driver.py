"""The loop over probes and levels. It runs compiled if every plugin is, and otherwise as plain Python.

Numba leaves out a branch under ``is not None`` where that argument is None. So it compiles only the steps
for the roles that are filled, once for all the plugins that could fill them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .._basics.arrays import Flags, Floats
from .._compile.intrinsics import frozen
from .._compile.kernel import compact_kernel
from .._plugins.signatures import (
    LevelPartitionFn,
    LevelResampleFn,
    LookaheadFn,
    PartitionFn,
    ResampleFn,
    ValueFn,
)
from .abstract import describe, draw_representatives, keep_all, keep_resampled, put_in_order
from .backward import backward
from .expand import expand
from .frontier import advance, finish, start
from .plan import Plan
from .sort import sort_nodes
from .steering import steer, unsteer
from .workspace import Record, Shown, Workspace

CORE, LOOKAHEAD, VALUE, PARTITIONER = range(4)  # whose code is running, so that an error can name it


class Rules(NamedTuple):
    """nAbs, and the fields of the :class:`Partitioner`."""

    n_abs: int
    descending: bool
    always: bool


@compact_kernel(as_argument=False)
def run_probes(
    plan: Plan,
    work: Workspace,
    shown: Shown,
    record: Record | None,
    rules: Rules,
    value: ValueFn | None,
    partition: PartitionFn | None,
    partition_level: LevelPartitionFn | None,
    resample: ResampleFn | None,
    resample_level: LevelResampleFn | None,
    look_ahead: LookaheadFn | None,
    watch: Callable[[int, int, int, Any, int, bool], None] | None,
    seed: int,
    first: int,
    out: Floats,
    stop: Flags,
) -> int:
    """Write the log values of probes ``first`` onwards to ``out``, and return how many finished."""
    levels, state, rng, space, n_abs = plan.levels, work.state, work.rng, work.sort, rules.n_abs
    live_q, sorted_mu, steered, resampled = work.live_q, space.mu, look_ahead is not None, value is None
    q, picks, psi, spare = work.q, work.picks, work.live_psi, space.spare_mu
    for p in range(len(out)):
        start(plan, work, seed, first + p)
        k = 0
        while k < len(levels):
            if stop[0]:
                return p
            m = expand(plan, work, record, k, resampled)
            if m == 0:
                break
            keeps_all = levels[k]["leaf"] or (m <= n_abs and not rules.always)
            state[0]["abstractions"] += not keeps_all
            if keeps_all:
                count = keep_all(work, m)
                if watch is not None:
                    watch(first + p, k, m, None, count, False)
            else:
                if look_ahead is not None or value is not None or resample_level is not None:
                    level = describe(plan, work, shown, k, m, seed, False)
                if look_ahead is not None:
                    state[0]["calling"] = LOOKAHEAD
                    steer(look_ahead(level, rng), m, live_q, psi)  # ``level.q`` is a view of this
                state[0]["calling"] = PARTITIONER
                if resample is not None:
                    indices, new_q = resample(frozen(live_q, (m,)), n_abs, rng)
                    count = keep_resampled(work, indices, new_q, m, n_abs)
                elif resample_level is not None:
                    indices, new_q = resample_level(level.q, n_abs, rng, level)
                    count = keep_resampled(work, indices, new_q, m, n_abs)
                elif value is not None:
                    state[0]["calling"] = VALUE
                    mu = value(level, n_abs, rng)
                    if len(mu) != m:
                        raise ValueError("it must return one μ for each node")
                    sort_nodes(mu, rules.descending, space)
                    state[0]["calling"] = PARTITIONER
                    if partition is not None:
                        cuts = partition(frozen(sorted_mu, (m,)), n_abs, rng)
                    elif partition_level is not None:
                        put_in_order(work, m, steered)
                        level = describe(plan, work, shown, k, m, seed, steered)
                        cuts = partition_level(frozen(sorted_mu, (m,)), n_abs, rng, level)
                    count = draw_representatives(work, cuts, m, n_abs)
                state[0]["calling"] = CORE
                if look_ahead is not None:
                    unsteer(q, picks, count, psi, spare)
                if watch is not None:
                    watch(first + p, k, m, None if resampled else cuts, count, True)
            advance(plan, work, record, k, count)
            k += 1
        out[p] = finish(plan, work, k)
        if record is not None and k == len(levels):
            backward(plan, work, record, p, out[p])
    return len(out)
