"""Keeping huge log entries out of the arithmetic, where they would absorb the small ones.

Beside 1e20 a double cannot hold a difference of 1. So a huge maximum is taken out of its table as a constant,
and an entry that lies hugely below its table's maximum, a *penalty*, is first tried as a zero.
"""

import math

import numpy as np

from .._basics.errors import InputError
from .._compile.algebra import finite_range
from .model import Model

HUGE = 1e6
"""Sums of logs up to this magnitude are good to about 1e-10."""


def is_tame(model: Model) -> bool:
    """Whether the model has nothing for the other functions here to do."""
    low, high = finite_range(model.factors.log_values)
    return low >= -HUGE / 2 and high <= HUGE / 2


def without_huge_maxima(model: Model) -> tuple[Model, float]:
    """A model whose tables have no huge maximum, and the constant to add to its ln Z."""
    factors, maxima = model.factors, model.factors.maxima()
    shifts = np.where((np.abs(maxima) > HUGE) & (maxima > -np.inf), maxima, 0.0)
    logs = factors.log_values - shifts.repeat(np.diff(factors.table_ptr))
    return Model(model.domain_sizes, factors._replace(log_values=logs)), math.fsum(shifts)


def with_penalties_as_zeros(model: Model, threshold: float) -> tuple[Model, float]:
    """The model with a zero for each penalty above the threshold, and the least of those; inf if none."""
    factors = model.factors
    with np.errstate(invalid="ignore"):  # a table of zeros has no penalties
        penalties = factors.maxima().repeat(np.diff(factors.table_ptr)) - factors.log_values
    dropped = penalties > threshold
    logs = np.where(dropped, -np.inf, factors.log_values)
    least = float(penalties.min(initial=math.inf, where=dropped))
    return Model(model.domain_sizes, factors._replace(log_values=logs)), least


def require_precision(log_z: float, log_constant: float, posterior: bool) -> None:
    """Refuse an answer that rounding has spoilt. ``log_z`` was computed without ``log_constant``."""
    if not math.isfinite(log_z):
        return
    if posterior and abs(log_z) > 100 * HUGE:
        raise InputError(
            f"every assignment has penalties of {abs(log_z):.0e} in its log weight, beside which double"
            " precision cannot tell the assignments apart; scale the log entries down"
        )
    if abs(log_z) > HUGE * max(1.0, abs(log_z + log_constant)):
        raise InputError(
            f"log entries of about {abs(log_z):.0e} cancel, and rounding loses Z; scale them down"
        )
