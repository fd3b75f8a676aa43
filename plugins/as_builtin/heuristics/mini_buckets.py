"""Partitioning buckets into mini-buckets, from scopes alone."""

from typing import NamedTuple

import numpy as np

import as_core
from as_core import Floats, Ints, Model, PseudoTree, Tables, kernel, offsets

_TRIED = 64  # an item tries only the newest mini-buckets, which keeps a huge bucket linear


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


def partition(model: Model, tree: PseudoTree, i_bound: int, max_entries: float = np.inf) -> MiniBuckets:
    """Mini-buckets of up to ``i_bound + 1`` variables and ``max_entries`` entries. A larger item takes in
    only what lies within its scope."""
    factors, n = model.factors, model.n_variables
    owner = np.repeat(np.arange(factors.size), np.diff(factors.scope_ptr))
    heights = np.sort(owner * n + n - 1 - tree.position[factors.scope_vars]) - owner * n
    by_height = tree.order[::-1].copy()
    bucket_ptr, ends, heights, absorber = _partition(
        factors.scope_ptr, heights, model.domain_sizes[by_height], i_bound + 1, float(max_entries)
    )
    absorbed = np.flatnonzero(absorber >= 0)
    return MiniBuckets(
        bucket_ptr,
        ends[factors.size :] - ends[factors.size],
        by_height[heights[ends[factors.size] :]],
        offsets(np.bincount(absorber[absorbed], minlength=bucket_ptr[-1])),
        absorbed[np.argsort(absorber[absorbed], kind="stable")],
        absorber,
        model.domain_sizes,
    )


def zero_tables(scope_ptr: Ints, scope_vars: Ints, sizes: Ints) -> Tables:
    table_ptr = offsets(as_core.table_entries(scope_ptr, scope_vars, sizes))
    return Tables(scope_ptr, scope_vars, table_ptr, np.zeros(table_ptr[-1]))


@kernel
def _grown(array: Ints, length: int) -> Ints:
    if length <= len(array):
        return array
    larger = np.empty(2 * length, np.int64)
    for i in range(len(array)):
        larger[i] = array[i]
    return larger


@kernel
def _partition(
    factor_ptr: Ints, factor_heights: Ints, sizes: Ints, max_variables: int, max_entries: float
) -> tuple[Ints, Ints, Ints, Ints]:
    """Best fit, widest item first. Variables are named by height, which falls along the order, and scopes
    rise. Returns the buckets' offsets, the factors' and then the mini-buckets' scopes, and the absorbers."""
    n, n_factors = len(sizes), len(factor_ptr) - 1
    ptr, heights = _grown(factor_ptr, n_factors + 2), _grown(factor_heights, len(factor_heights) + 1)
    absorber, following = np.empty(len(ptr), np.int64), np.empty(len(ptr), np.int64)
    widest = max_variables
    for i in range(n_factors):
        widest = max(widest, ptr[i + 1] - ptr[i])
    widest = min(widest, n)
    head, by_width, bucket_ptr = np.full(n, -1), np.full(widest + 1, -1), np.full(n + 1, 0)
    scopes, widths, merged = np.full(widest, 0), np.full(1, 0), np.full(2 * widest, 0)
    filed, total = 0, n_factors
    for h in range(n - 1, -2, -1):
        for i in range(filed, total):
            last = ptr[i + 1] - 1 - (i >= n_factors)
            absorber[i] = -1
            if last >= ptr[i]:
                following[i], head[heights[last]] = head[heights[last]], i
        filed = total
        if h < 0:
            break
        i, width = head[h], 0
        while i >= 0:
            own = ptr[i + 1] - ptr[i] - (i >= n_factors)
            after, width = following[i], max(width, own)
            following[i], by_width[own] = by_width[own], i
            i = after
        count = 0
        if width == 0 and sizes[h] > 1:
            scopes[0], widths[0], count = h, 1, 1
        while width > 0:
            i = by_width[width]
            if i < 0:
                width -= 1
                continue
            by_width[width] = following[i]
            scope = heights[ptr[i] : ptr[i] + width]
            best, least = count, np.inf
            for m in range(max(0, count - _TRIED), count):
                length = _union(merged, scopes[m * widest : m * widest + widths[m]], scope)
                entries = 1.0
                for k in range(length):
                    entries *= sizes[merged[k]]
                fits = length == widths[m] or (length <= max_variables and entries <= max_entries)
                if fits and length - widths[m] < least:
                    best, least = m, length - widths[m]
            if best == count:
                count += 1
                scopes, widths = _grown(scopes, count * widest), _grown(widths, count)
                widths[best] = 0
            widths[best] = _union(merged, scopes[best * widest : best * widest + widths[best]], scope)
            for k in range(widths[best]):
                scopes[best * widest + k] = merged[k]
            absorber[i] = total - n_factors + best
        for m in range(count):
            ptr, heights = _grown(ptr, total + 2), _grown(heights, ptr[total] + widths[m])
            absorber, following = _grown(absorber, total + 1), _grown(following, total + 1)
            for k in range(widths[m]):
                heights[ptr[total] + k] = scopes[m * widest + k]
            ptr[total + 1] = ptr[total] + widths[m]
            total += 1
        bucket_ptr[n - h] = total - n_factors
    return bucket_ptr, ptr[: total + 1], heights[: ptr[total]], absorber[:total]


@kernel
def _union(out: Ints, first: Ints, second: Ints) -> int:
    """Merge two rising scopes into ``out``, and return its length."""
    i = j = length = 0
    while i < len(first) or j < len(second):
        from_first = j == len(second) or (i < len(first) and first[i] <= second[j])
        out[length] = first[i] if from_first else second[j]
        j += j < len(second) and second[j] == out[length]
        i += from_first
        length += 1
    return length
