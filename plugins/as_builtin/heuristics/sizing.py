"""Choosing mini-buckets that fit the memory and the time."""

import bisect
import math

import numpy as np

from as_core import OVERHEAD, Budget, InputError, Model, PseudoTree, Settings, table_entries

from .mini_buckets import MiniBuckets, Splitter

_SECONDS_PER_ENTRY = 13e-9  # of one pass; making the ratio tables costs about the same
_PLANNED_PASSES = 8
# The search for a partition gets about the time of two passes, and a little more on small tables.
_ENTRIES_PER_ITEM_ROUND, _FREE_ENTRIES, _MOST_ROUNDS = 30, 1e6, 200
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

    def too_large(buckets: MiniBuckets) -> bool:
        rounds = 1 + (min(passes or _PLANNED_PASSES, _PLANNED_PASSES) if buckets.split else 1)
        slow = buckets.entries.sum() * rounds * _SECONDS_PER_ENTRY > seconds
        return slow or peak_bytes(buckets, iterate=passes != 1) > room

    def plain(i_bound: int) -> MiniBuckets:
        return splitter.plain(i_bound, limit(i_bound) or math.inf)

    def final(i_bound: int) -> MiniBuckets:
        buckets = plain(i_bound)
        if settings.paper or not buckets.split:
            return buckets
        effort = (buckets.entries.sum() + _FREE_ENTRIES) / (_ENTRIES_PER_ITEM_ROUND * len(buckets.items))
        searched = splitter.searched(
            i_bound, limit(i_bound) or math.inf, int(min(effort, _MOST_ROUNDS)), budget.stop
        )
        return searched if peak_bytes(searched, iterate=True) <= room else buckets

    splitter, i_bound = Splitter(model, tree), settings.i_bound
    if i_bound is None:
        seconds = budget.left() if budget.timed else _UNTIMED_SECONDS
        i_bound = int(math.log2(max(2, min(room / 8, seconds / _SECONDS_PER_ENTRY))))
        if too_large(plain(i_bound)):
            i_bound = bisect.bisect_left(range(1, i_bound), True, key=lambda i: too_large(plain(i)))
    buckets, entries = final(i_bound), limit(i_bound)
    if settings.i_bound is None and not buckets.split:
        i_bound = min(i_bound, tree.width)
    needed = peak_bytes(buckets, iterate=passes != 1)
    if needed > room:
        raise InputError(
            f"the tables at i-bound {i_bound} need {needed / 2**20:,.0f} MB and {max(room, 0) / 2**20:,.0f}"
            " MB are left: lower the i-bound or raise the memory"
        )
    return buckets, i_bound, entries
