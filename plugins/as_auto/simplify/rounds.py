"""Repeating the steps until none applies."""

import functools
import math

import attrs
import numpy as np

import as_core
from as_core import COSTS, Budget, Flags, Model, Tables

from .domains import drop_redundant, keep_values, supported_values
from .products import merge_subsumed, sum_out_cheap

MAX_ROUNDS, MAX_ENTRIES = 32, 20_000_000
"""Rounds end at either count, the second being of table entries over all the rounds."""
COPIES, SORTS = 4, 3
"""A round holds up to so many copies of the model, and its time is that of so many sorts of the scopes."""


@attrs.frozen(eq=False)
class Simplified:
    """A model with the same Z and the same numbering. A variable that is gone has one value and is in no
    scope."""

    model: Model
    rounds: int = 0
    notes: tuple[str, ...] = ()
    kept: Flags | None = None
    """For a posterior: whether each of the original values, end to end, is left. None if all are."""

    @functools.cached_property
    def log_z(self) -> float | None:
        """If nothing is left to solve."""
        factors = self.model.factors
        constant = math.fsum(factors.log_values[factors.table_ptr[:-1][factors.arities == 0]])
        return constant if constant == -math.inf or (self.model.domain_sizes == 1).all() else None


def simplify(
    model: Model,
    budget: Budget,
    *,
    i_bound: int | None = None,
    posterior: bool = False,
    rounds: int | None = None,
) -> Simplified:
    """Simplify a model without evidence, for as many rounds as the budget affords or as are given.

    Zeros and forced values are propagated, factors lose the variables that they do not depend on, and
    subsumed factors are merged. Unless it is for a ``posterior``, equivalent variables become one and cheap
    ones are summed out.
    """
    original, entries, done = model, 0, 0
    kept = np.ones(model.domain_sizes.sum(), np.uint8) if posterior else None
    while done < (MAX_ROUNDS if rounds is None else rounds) and entries <= MAX_ENTRIES:
        factors = model.factors
        seconds = (
            SORTS * len(factors.scope_vars) * COSTS.sorted_item
            + len(factors.log_values) * 4 * COSTS.summed_entry
        )
        if not budget.affords(
            seconds if rounds is None else 0, COPIES * factors.nbytes + 250 * model.n_variables
        ):
            break
        alive = supported_values(model, budget.stop)
        if budget.stop[0]:
            break
        smaller = model
        if not alive.all():
            if not np.logical_or.reduceat(alive, as_core.offsets(model.domain_sizes)[:-1]).all():
                return _impossible(model, done + 1)
            smaller = keep_values(model, alive)
        smaller = drop_redundant(smaller, equivalents=not posterior)
        smaller = merge_subsumed(smaller if posterior else sum_out_cheap(smaller, i_bound, budget.stop))
        if budget.stop[0]:  # a round that was cut short could not be replayed
            break
        if smaller.factors.log_values[-1] == -math.inf:
            return _impossible(model, done + 1)
        if kept is not None:
            kept[kept > 0] = alive
        before, model, entries, done = model, smaller, entries + len(factors.log_values), done + 1
        now, nothing_left = _measure(model), (model.n_variables, 0)
        if now == nothing_left or now == _measure(before):
            break
    note = f"Simplifying took {_describe(original)} to {_describe(model)}."
    return Simplified(model, done, (note,) if done else (), kept)


def _measure(model: Model) -> tuple[int, int]:
    """Every step that changes the model changes this."""
    return int(model.domain_sizes.sum()), len(model.factors.scope_vars)


def _describe(model: Model) -> str:
    factors = np.count_nonzero(model.factors.arities)
    return f"{np.count_nonzero(model.domain_sizes > 1):,} variables in {factors:,} factors"


def _impossible(model: Model, rounds: int) -> Simplified:
    nothing = Model(np.ones_like(model.domain_sizes), Tables.constant(-math.inf))
    return Simplified(nothing, rounds, ("The zeros rule out every assignment.",))
