"""Choosing mini-buckets that fit the memory and the time."""

import bisect
import functools
import math

import numpy as np

from as_core import OVERHEAD, Budget, InputError, Model, PseudoTree, Settings, table_entries

from .mini_buckets import MiniBuckets, partition

_SECONDS_PER_ENTRY = 13e-9  # of one pass; making the ratio tables costs about the same
_PLANNED_PASSES = 6
_UNTIMED_SECONDS = 1.0  # as predicted from counts, not as measured


def peak_bytes(buckets: MiniBuckets, *, iterate: bool) -> float:
    """The most that the passes hold, or afterwards the messages with the core's ratio tables."""
    entries = buckets.entries
    messages = (entries / buckets.sizes[buckets.sender]).sum()
    shifts = table_entries(*buckets.shared_scopes(), buckets.sizes).sum()
    bucket = np.bincount(buckets.sender, entries).max(initial=0)
    passes = (3 * messages + 2 * shifts if iterate and buckets.split else messages + shifts) + 3 * bucket
    ratios = messages + entries.sum() + 2 * entries.max(initial=0)
    return 8 * float(max(passes, ratios)) + 64 * len(buckets.scope_vars)


def choose(
    model: Model, tree: PseudoTree, settings: Settings, budget: Budget, name: str, passes: int | None
) -> tuple[MiniBuckets, int, int | None]:
    """Mini-buckets, their iB and their limit on entries, if they have one.

    Left to choose, it limits entries as well as variables, so that a few large domains do not hold the rest
    of the model to a small iB.
    """
    room = max(settings.memory - OVERHEAD, settings.memory / 8) - model.factors.log_values.nbytes
    given = settings.option(f"{name}.entries", None, int)
    if given is not None and given < 1:
        raise InputError(f"option {name}.entries must be at least 1, not {given}")

    def limit(i_bound: int) -> int | None:
        free = given is None and settings.i_bound is None and not settings.paper
        return 2 ** (i_bound + 1) if free else given

    @functools.lru_cache(2)
    def at(i_bound: int) -> MiniBuckets:
        return partition(model, tree, i_bound, limit(i_bound) or math.inf)

    def too_large(i_bound: int) -> bool:
        buckets = at(i_bound)
        rounds = 1 + (min(passes or _PLANNED_PASSES, _PLANNED_PASSES) if buckets.split else 1)
        slow = buckets.entries.sum() * rounds * _SECONDS_PER_ENTRY > seconds
        return slow or peak_bytes(buckets, iterate=passes != 1) > room

    i_bound = settings.i_bound
    if i_bound is None:
        seconds = budget.left() if budget.timed else _UNTIMED_SECONDS
        largest = int(math.log2(max(2, min(room / 8, seconds / _SECONDS_PER_ENTRY))))
        if too_large(largest):
            largest = bisect.bisect_left(range(1, largest), True, key=too_large)
        buckets, entries = at(largest), limit(largest) if at(largest).split else given
        i_bound = largest if buckets.split else min(largest, tree.width)
    else:
        buckets, entries = at(i_bound), given
    needed = peak_bytes(buckets, iterate=passes != 1)
    if needed > room:
        raise InputError(
            f"the tables at i-bound {i_bound} need {needed / 2**20:,.0f} MB and {max(room, 0) / 2**20:,.0f}"
            " MB are left: lower the i-bound or raise the memory"
        )
    return buckets, i_bound, entries
