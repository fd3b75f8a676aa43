"""How far the probes can be trusted: bounds that hold whatever their tails, and when an error bar is earned.

Everything here is in natural logs. Probes are independent, non-negative and unbiased, and no more is assumed.
"""

import math
from collections.abc import Callable

import numpy as np

from .._basics.arrays import Floats

LN10 = math.log(10)
STAKES = np.array([0.02, 0.1, 0.3, 0.6, 0.9, 1.0])[:, None]
MIN_PROBES = 20
MAX_SPREAD = 0.55  # standard deviation over mean; it keeps the effective sample size above 3/4 of the count
SKEW_ALLOWANCE = 1.5  # probes are skewed upwards, so a low mean comes with a low sample variance
# A probe too rare to have been seen is presumed to differ from the mean by this share, and by so many times
# as much as the largest that was seen.
UNSEEN, UNSEEN_EXCESS = 0.05, 3.0


def log_mean(log_values: Floats) -> float:
    """The log of the mean of values that are given as natural logs; −inf if there are none."""
    top = float(log_values.max(initial=-math.inf))
    return top if top == -math.inf else top + math.log(np.exp(log_values - top).mean())


def _blocks(values: Floats) -> Floats:
    """Means of blocks that grow by a rule fixed beforehand, so that a million probes make a few hundred."""
    ends = np.cumsum(np.ceil(1.04 ** np.maximum(np.arange(-64, 720), 0))).astype(np.int64)
    ends = ends[ends <= len(values)]
    starts = np.r_[0, ends[:-1]]
    return np.add.reduceat(values[: ends[-1]], starts) / (ends - starts)


def _wins(ratios: Floats, delta: float) -> bool:
    """Whether bets on these ratios, which are fair if their mean is 1, multiply the money by 1/δ.

    By Ville's inequality fair bets do so with probability at most δ, whenever the betting stops.
    """
    with np.errstate(divide="ignore"):
        wealth = np.log(1 - STAKES + STAKES * ratios).sum(axis=1)
    return log_mean(wealth) >= -math.log(delta)


def _edge(refuted: Callable[[float], bool], outer: float, inner: float) -> float:
    """The last value that is refuted on the way from ``outer`` to ``inner``."""
    for _ in range(40):
        middle = (outer + inner) / 2
        outer, inner = (middle, inner) if refuted(middle) else (outer, middle)
    return outer


def probable_bounds(log_probes: Floats, log_cap: float, confidence: float) -> tuple[float, float]:
    """A lower and an upper bound on ln Z that together hold with this confidence.

    ``log_probes`` are consecutive, from the first. There is an upper bound only if no probe can exceed
    ``log_cap``. The risk δ is split beforehand: half to the exchangeable Markov inequality (δ times the
    largest running mean), which suits heavy tails, and the rest to betting, which suits light ones.
    """
    top, delta = float(log_probes.max(initial=-math.inf)), 1 - confidence
    if top == -math.inf:
        return -math.inf, log_cap
    values = np.exp(log_probes - top)
    markov = math.log((np.cumsum(values) / np.arange(1, len(values) + 1)).max() * delta / 2)
    blocks, each = _blocks(values), delta / (4 if log_cap < math.inf else 2)
    lower = _edge(lambda x: _wins(blocks / math.exp(x), each), markov, 0.0)
    upper = log_cap - top
    if 0 < upper < 30:  # further off, what is left of the cap is lost to rounding
        cap = math.exp(upper)
        upper = _edge(lambda x: _wins((cap - blocks) / (cap - math.exp(x)), each), upper, lower)
    return top + lower, top + max(upper, lower)


def standard_error(log_probes: Floats, log_pilots: Floats | None = None) -> float | None:
    """The standard error of the log of the mean, or None if the probes do not show that it can be believed.

    The usual one misleads when the mean is carried by probes too rare to have been seen. The signs of that
    are widely spread probes, and a mean that has moved since the smaller pilots.
    """
    n, mean = len(log_probes), log_mean(log_probes)
    if n < MIN_PROBES or mean == -math.inf:
        return None
    ratios = np.exp(log_probes - mean)
    spread, unseen = float(ratios.std(ddof=1)), UNSEEN + UNSEEN_EXCESS * float(ratios.max() - 1)
    error = math.hypot(SKEW_ALLOWANCE * spread / math.sqrt(n), unseen / n)
    if log_pilots is not None and len(log_pilots) > 3:
        pilots = np.exp(np.minimum(log_pilots - mean, 50))
        if abs(pilots.mean() - 1) > UNSEEN + 4 * math.hypot(
            error, pilots.std(ddof=1) / math.sqrt(len(pilots))
        ):
            return None
    return error if spread <= MAX_SPREAD else None
