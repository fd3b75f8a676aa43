"""Exact ln Z under each of many sets of evidence, on one order's buckets.

An observed variable keeps its place in every scope, with a domain of size 1. So only the tables' sizes change
from one record to the next, and a record that observes much is cheap however wide the model is.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable

import numpy as np

import as_core
from as_builtin import search_orders
from as_core import Budget, Flags, Floats, Ints, Model, Settings, Tables, kernel

from .small_buckets import SmallBuckets, send_messages

MOST_ENTRIES = 1 << 20  # of a record's buckets; beyond that, an order of its own is likely to pay
_ENTRIES_AT_ONCE = 1 << 16  # of the factors, over the records that a worker takes


@kernel(from_python=False)
def _lay_out(tables: Tables, sizes: Ints) -> bool:
    """Set ``table_ptr`` for these sizes. False if the tables do not fit in ``log_values``."""
    for i in range(len(tables.scope_ptr) - 1):
        entries = 1.0
        for k in range(tables.scope_ptr[i], tables.scope_ptr[i + 1]):
            entries *= sizes[tables.scope_vars[k]]
        if tables.table_ptr[i] + entries > len(tables.log_values):
            return False
        tables.table_ptr[i + 1] = tables.table_ptr[i] + np.int64(entries)
    return True


@kernel(as_argument=False)
def _score(factors: Tables, sizes: Ints, buckets: SmallBuckets, rows: Ints, out: Floats, stop: Flags) -> None:
    sliced, messages, n_factors = buckets.factors, buckets.messages, len(factors.scope_ptr) - 1
    for r in range(len(rows)):
        for v in range(len(sizes)):
            buckets.sizes[v] = sizes[v] if rows[r, v] < 0 else 1
        if not (_lay_out(sliced, buckets.sizes) and _lay_out(messages, buckets.sizes)):
            continue
        entries = 0
        for k in range(len(buckets.order)):
            entries += (messages.table_ptr[k + 1] - messages.table_ptr[k]) * buckets.sizes[buckets.order[k]]
        if entries > len(buckets.work):
            continue
        as_core.slice_tables(factors, sizes, rows[r], sliced.log_values)
        send_messages(buckets, False, stop)
        if stop[0]:
            return
        out[r] = 0.0
        for item in buckets.items[buckets.ptr[-2] : buckets.ptr[-1]]:
            tables, i = (sliced, item) if item < n_factors else (messages, item - n_factors)
            out[r] += tables.log_values[tables.table_ptr[i]]


def scorer(model: Model, settings: Settings, budget: Budget) -> Callable[[Ints], Floats] | None:
    """For a model without evidence, a function from rows of values, with −1 for unobserved, to their ln Z.

    It gives NaN for a row whose buckets are too large, or after a stop. None if there is no order to use.
    """
    try:
        with budget.enforced() as limited:
            ordered = search_orders(model, settings, limited.share(1 / 3))
    except as_core.OverBudget:
        return None
    if ordered is None or (settings.i_bound is not None and ordered.tree.width > settings.i_bound):
        return None
    tree, factors, n = ordered.tree, model.factors, model.n_variables
    free = budget.memory - tree.nbytes - 24 * int(tree.widths.sum()) - 100 * n - 2 * factors.nbytes
    room = int(min(MOST_ENTRIES + n, free / 16))
    if room < n:
        return None
    template = SmallBuckets.of(model, tree, np.ones(n, np.uint8), np.ones(n, np.int64))
    # Which rows fit must not depend on the workers, so it is they that give way to the memory.
    workers = min(budget.workers, 1 + int((free - 16 * room) / (16 * room + 2 * factors.nbytes + 16 * n)))

    @functools.cache
    def buckets_of(worker: int) -> SmallBuckets:
        messages = template.messages
        return template._replace(
            sizes=template.sizes.copy(),
            factors=factors._replace(
                table_ptr=factors.table_ptr.copy(), log_values=factors.log_values.copy()
            ),
            messages=messages._replace(table_ptr=messages.table_ptr.copy(), log_values=np.empty(room)),
            work=np.empty(room),
        )

    def score(rows: Ints) -> Floats:
        out, numbers = np.full(len(rows), math.nan), itertools.count()
        step = 1 + _ENTRIES_AT_ONCE // (len(factors.log_values) + 1)

        def work(firsts: Iterable[int]) -> None:
            buckets = buckets_of(next(numbers))
            for some in (slice(first, first + step) for first in firsts):
                _score(factors, model.domain_sizes, buckets, rows[some], out[some], budget.stop)

        as_core.on_workers(work, range(0, len(rows), step), workers)
        return out

    return score
