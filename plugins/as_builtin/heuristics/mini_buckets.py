"""Partitioning buckets into mini-buckets, from scopes alone."""

import math
from typing import NamedTuple

import numpy as np

import as_core
from as_core import Budget, Floats, Ints, Model, PseudoTree, Tables, offsets

from .merging import RULES, Graph, Merged, merge_buckets

_STRETCH = 32  # buckets, on average
_PATIENCE = 30  # trials


class MiniBuckets(NamedTuple):
    """Mini-buckets in elimination order. Mini-bucket ``m`` sends message ``m``.

    Items are the factors, and then the messages. Scopes end with the variable that is eliminated first.
    """

    bucket_ptr: Ints
    """The mini-buckets of the variable at each position of the order."""
    scope_ptr: Ints
    scope_vars: Ints
    item_ptr: Ints
    items: Ints
    absorber: Ints
    """For each item, its mini-bucket; −1 for a constant."""
    sizes: Ints
    """The model's domain sizes."""

    @property
    def sender(self) -> Ints:
        return self.scope_vars[self.scope_ptr[1:] - 1]

    @property
    def split(self) -> bool:
        """Whether any bucket has several mini-buckets; if none has, the messages are exact."""
        return bool((np.diff(self.bucket_ptr) > 1).any())

    @property
    def entries(self) -> Floats:
        return as_core.table_entries(self.scope_ptr, self.scope_vars, self.sizes)

    def message_scopes(self) -> tuple[Ints, Ints]:
        return offsets(np.diff(self.scope_ptr) - 1), np.delete(self.scope_vars, self.scope_ptr[1:] - 1)

    def shared_scopes(self) -> tuple[Ints, Ints]:
        """For each mini-bucket, the variables that all those of its bucket hold; none if it is alone."""
        counts, lengths = np.diff(self.bucket_ptr), np.diff(self.scope_ptr)
        owner = np.repeat(np.arange(len(lengths)), lengths)
        bucket = np.repeat(np.arange(len(counts)), counts)[owner]
        _, kind, holders = np.unique(
            bucket * len(counts) + self.scope_vars, return_inverse=True, return_counts=True
        )
        shared = (holders[kind] == counts[bucket]) & (counts[bucket] > 1)
        return offsets(np.bincount(owner[shared], minlength=len(lengths))), self.scope_vars[shared]


class Splitter:
    """Mini-buckets of up to ``i_bound + 1`` variables and ``max_entries`` entries. A larger item takes in
    only what lies within its scope."""

    def __init__(self, model: Model, tree: PseudoTree, budget: Budget) -> None:
        self._budget = budget
        factors, n = model.factors, model.n_variables
        owner = np.repeat(np.arange(factors.size), factors.arities)
        heights = np.sort(owner * n + n - 1 - tree.position[factors.scope_vars]) - owner * n
        self._sizes, self._by_height = model.domain_sizes, tree.order[::-1].copy()
        bits = np.log2(self._sizes[self._by_height])
        self._graph = Graph(factors.scope_ptr, heights, bits, tree.depth[self._by_height])
        self._recent: dict[tuple[int, float], Merged] = {}  # the last two, one of which is usually chosen

    def plain(self, i_bound: int, max_entries: float) -> MiniBuckets:
        """By the first rule."""
        return self._assemble(self._by_first_rule(i_bound, max_entries))

    def _by_first_rule(self, i_bound: int, max_entries: float) -> Merged:
        if (i_bound, max_entries) not in self._recent:
            merged = self._merged(np.zeros(len(self._sizes), np.int64), i_bound, max_entries)
            self._recent = dict([*list(self._recent.items())[-1:], ((i_bound, max_entries), merged)])
        return self._recent[i_bound, max_entries]

    def searched(
        self, i_bound: int, max_entries: float, trials: int, budget: Budget
    ) -> tuple[MiniBuckets, int]:
        """With as few mini-buckets as that many trials find, since each split loosens the bound; and the
        trials made before the budget ended or they stopped helping.

        No rule suits every graph, or every part of one. The first trials take each rule alone; a later one
        tries other rules on every second stretch of the order, and keeps them where they help.
        """
        n, rng = len(self._sizes), np.random.default_rng(0)
        rules = np.zeros(n, np.int64)
        best, made, helped = self._by_first_rule(i_bound, max_entries), 1, 0
        while made < min(trials, helped + _PATIENCE) and budget.left():
            if made < len(RULES):
                other = np.full(n, made)
            else:
                length = rng.integers(_STRETCH // 2, 2 * _STRETCH)
                stretch, within = np.divmod(np.arange(n) + rng.integers(2 * length), 2 * length)
                drawn = rng.integers(len(RULES), size=stretch[-1] + 1)[stretch]
                trial = self._merged(np.where(within < length, drawn, rules), i_bound, max_entries)
                helps = np.bincount(stretch, np.diff(trial.bucket_ptr - best.bucket_ptr)) < 0
                other = np.where(helps[stretch] & (within < length), drawn, rules)
            found = self._merged(other, i_bound, max_entries) if (other != rules).any() else best
            if found.bucket_ptr[-1] < best.bucket_ptr[-1]:
                best, rules, helped = found, other, made
            made += 1
        return self._assemble(best), made

    def _merged(self, rules: Ints, i_bound: int, max_entries: float) -> Merged:
        max_bits = math.log2(max_entries) + 1e-9
        merged = merge_buckets(self._graph, RULES, rules, i_bound + 1, max_bits, self._budget.stop)
        # The passes and the core's plan go over these scopes several times more.
        count = len(merged.heights)
        self._budget.require("forming the mini-buckets", 5 * count * as_core.COSTS.sorted_item, 100 * count)
        return merged

    def _assemble(self, merged: Merged) -> MiniBuckets:
        bucket_ptr, ends, heights, absorber = merged
        ends, absorbed = ends[len(self._graph.factor_ptr) - 1 :], np.flatnonzero(absorber >= 0)
        return MiniBuckets(
            bucket_ptr,
            ends - ends[0],
            self._by_height[heights[ends[0] :]],
            offsets(np.bincount(absorber[absorbed], minlength=bucket_ptr[-1])),
            absorbed[np.argsort(absorber[absorbed], kind="stable")],
            absorber,
            self._sizes,
        )


def zero_tables(scope_ptr: Ints, scope_vars: Ints, sizes: Ints) -> Tables:
    table_ptr = offsets(as_core.table_entries(scope_ptr, scope_vars, sizes))
    return Tables(scope_ptr, scope_vars, table_ptr, np.zeros(table_ptr[-1]))
