"""The product distributions from which annealing starts, as the log probability of every value."""

import numpy as np

import as_core
from as_core import Flags, Floats

from ..modes import Landscape

_FLOOR = -12.0
"""A start that made a value any less likely than this, in nats, would leave it to be found by chance."""


def normalised(land: Landscape, log_odds: Floats) -> Floats:
    firsts = land.value_ptr[:-1]
    log_odds = np.maximum(log_odds - np.maximum.reduceat(log_odds, firsts).repeat(land.sizes), _FLOOR)
    return log_odds - np.log(np.add.reduceat(np.exp(log_odds), firsts)).repeat(land.sizes)


def uniform(land: Landscape) -> Floats:
    return normalised(land, np.zeros(len(land.unary)))


def around(land: Landscape, product: Floats) -> Floats:
    return normalised(land, np.log(product + np.finfo(float).tiny))


@as_core.kernel(allocates=False)
def _add_best_entries(land: Landscape, totals: Floats, stop: Flags) -> None:
    tables = land.tables
    for member in range(len(land.owners)):
        if stop[0]:
            return
        f, v, stride = land.owners[member], tables.scope_vars[member], land.strides[member]
        for x in range(land.sizes[v]):
            best = -np.inf
            for run in range(
                tables.table_ptr[f] + x * stride, tables.table_ptr[f + 1], stride * land.sizes[v]
            ):
                for i in range(np.uint64(run), np.uint64(run + stride)):
                    best = max(best, tables.log_values[i])
            totals[land.value_ptr[v] + x] += best


def hopeful_seconds(land: Landscape) -> float:
    tables = land.tables
    return as_core.COSTS.kernel_step * float((tables.arities * np.diff(tables.table_ptr)).sum())


def hopeful(land: Landscape, stop: Flags) -> Floats:
    """Each value in proportion to the best that it can do in every table, one table at a time.

    Where constraints join variables that have weights of their own, this recovers those weights, in whichever
    tables they are written. They then need no annealing, which would come after the constraints have frozen.
    """
    totals = land.unary.copy()
    _add_best_entries(land, totals, stop)
    return normalised(land, totals)
