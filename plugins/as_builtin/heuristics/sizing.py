"""Choosing mini-buckets that fit the memory and the time."""

import math
from collections.abc import Callable

import attrs
import numpy as np

from as_core import COSTS, Budget, Model, OverBudget, PseudoTree, Settings, Waves, table_entries

from .mini_buckets import MiniBuckets, Splitter

_PLANNED_PASSES = {"wmb": 8, "bp": 30}  # belief propagation is of little use until it has settled
# The search for a partition gets the work of about two passes, more on small tables, within its share.
_ENTRIES_PER_ITEM, _FREE_ENTRIES, _MOST_TRIALS, _SEARCH_SHARE = 30, 2e6, 200, 0.15
# A pass spends about as long on each factor or message as on so many entries. That many are always allowed,
# since fewer would save little.
_OVERHEAD_ENTRIES = 40
_BUCKET_BYTES = 24  # for each entry of the bucket that a worker has in hand
_UNTIMED_SECONDS = 1.0  # as predicted from counts, not as measured
_LEAST_SECONDS = 0.02  # a set-up takes longer than this whatever its i-bound, so less would save nothing


def peak_bytes(buckets: MiniBuckets, *, iterate: bool) -> float:
    """The most that the passes hold, or afterwards the messages with the core's ratio tables."""
    entries = buckets.entries
    messages = (entries / buckets.sizes[buckets.sender]).sum()
    shifts = table_entries(*buckets.shared_scopes(), buckets.sizes).sum()
    bucket = np.bincount(buckets.sender, entries).max(initial=0)
    passes = 3 * messages + 2 * shifts if iterate and buckets.split else messages + shifts
    ratios = messages + entries.sum() + 2 * entries.max(initial=0)
    return float(max(8 * passes + _BUCKET_BYTES * bucket, 8 * ratios)) + 64 * len(buckets.scope_vars)


def waves_of(buckets: MiniBuckets, tree: PseudoTree, budget: Budget) -> Waves:
    """For as many workers as have room for a bucket each."""
    entries = np.bincount(buckets.sender, buckets.entries, len(tree.order))
    spare = max(budget.memory - peak_bytes(buckets, iterate=True), 0) if budget.workers > 1 else 0
    workers = min(budget.workers, max(1, spare / (_BUCKET_BYTES * entries.max(initial=1))))
    return Waves.of(tree, entries * COSTS.matched_entry, int(workers))


def _largest_fitting(excess: Callable[[int], float], guess: int, most: int) -> int:
    """The largest iB up to ``most`` whose excess is at most 1, or else 0. One more about doubles the
    excess."""
    fits, too_large = 0, most + 1
    while fits + 1 < too_large:
        guess = min(max(guess, fits + 1), too_large - 1)
        ratio = excess(guess)
        fits, too_large = (guess, too_large) if ratio <= 1 else (fits, guess)
        guess -= math.ceil(math.log2(min(max(ratio, 1e-9), 1e9)))
    return fits


def choose(
    model: Model, tree: PseudoTree, settings: Settings, budget: Budget, name: str, passes: int | None
) -> tuple[MiniBuckets, int, dict[str, int]]:
    """Mini-buckets, their iB, and the options of heuristic ``name`` that would choose them again.

    Left to choose, it limits entries as well as variables, so that a few large domains do not hold the rest
    of the model to a small iB.
    """
    room = max(budget.memory, 1.0)
    seconds = max(budget.work_left(), _LEAST_SECONDS) if budget.timed else _UNTIMED_SECONDS
    entries, trials = settings.count(f"{name}.entries"), settings.count(f"{name}.trials")
    splitter, i_bound, iterate = Splitter(model, tree, budget), settings.i_bound, passes != 1

    planned = _PLANNED_PASSES[name]

    def limit(i_bound: int) -> float:
        return entries or (
            2 ** (i_bound + 1) if settings.i_bound is None and not settings.paper else math.inf
        )

    def excess(i_bound: int) -> float:
        """How many times the time or the memory it would take."""
        buckets = splitter.plain(i_bound, limit(i_bound))
        rounds = 1 + (min(passes or planned, planned) if buckets.split else 1)
        overhead = _OVERHEAD_ENTRIES * len(buckets.items)
        speed_up = waves_of(buckets, tree, budget).speed_up if budget.timed and budget.workers > 1 else 1
        affordable = speed_up * seconds / (rounds * COSTS.matched_entry) - overhead
        unavoidable = 2 * len(model.factors.log_values)  # each factor, and the messages that follow from it
        allowed = max(affordable, overhead + unavoidable)
        return max(buckets.entries.sum() / allowed, peak_bytes(buckets, iterate=iterate) / room)

    if i_bound is None:
        most_entries = max(2, min(room / 8, seconds / COSTS.matched_entry))
        guess = math.log2(most_entries / planned / (1 + int(np.count_nonzero(tree.widths > 8))))
        guess = max(guess, math.log2(2 * _OVERHEAD_ENTRIES))
        i_bound = _largest_fitting(excess, int(guess), int(math.log2(most_entries)))
    most, options = limit(i_bound), {}
    buckets = splitter.plain(i_bound, most)
    if buckets.split and (trials or not settings.paper):
        share = attrs.evolve(budget, deadline=math.inf) if trials else budget.share(_SEARCH_SHARE)
        effort = (buckets.entries.sum() + _FREE_ENTRIES) / (_ENTRIES_PER_ITEM * len(buckets.items))
        searched, made = splitter.searched(i_bound, most, trials or int(min(effort, _MOST_TRIALS)), share)
        options[f"{name}.trials"] = made
        buckets = searched if peak_bytes(searched, iterate=True) <= room else buckets
    elif settings.i_bound is None and not buckets.split:
        i_bound, most = min(i_bound, tree.width), entries or math.inf
    if most < math.inf:
        options[f"{name}.entries"] = int(most)
    # One pass, and the core's ratio tables, which cost about the same.
    least_seconds = 2 * buckets.entries.sum() * COSTS.matched_entry
    try:
        budget.require(
            f"the heuristic at i-bound {i_bound}", least_seconds, peak_bytes(buckets, iterate=iterate)
        )
    except OverBudget as error:
        raise OverBudget(f"{error}{'; or lower the i-bound' * (i_bound > 1)}") from None
    return buckets, i_bound, options
