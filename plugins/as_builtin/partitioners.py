"""The paper's partitioners Ψ. Each takes the sorted μ and returns the exclusive end of each state."""

import numpy as np

from as_core import Floats, Ints, Stream, kernel


@kernel
def simple(mu: Floats, n_abs: int, rng: Stream) -> Ints:
    """Algorithm 3: equal counts, with the remainder spread over the first states."""
    size, extra = divmod(len(mu), n_abs)
    cuts = np.empty(n_abs, np.int64)
    for state in range(n_abs):
        cuts[state] = (state + 1) * size + min(state + 1, extra)
    return cuts


@kernel
def _refuse_negative(mu: Floats) -> None:
    if mu[0] < 0 or mu[-1] < 0:
        raise ValueError("the equalDist partitioners need μ ≥ 0")


@kernel
def _fill_to_quantiles(mu: Floats, n_abs: int, at_least: int) -> Ints:
    """State i takes nodes until states 1 to i hold i/nAbs of the total μ."""
    _refuse_negative(mu)
    n, scale, total = np.uint64(len(mu)), 1 / max(mu[0], mu[-1], 1.0), 0.0  # scaled, so that no sum overflows
    for value in mu:
        total += value * scale
    cuts, j, filled = np.empty(n_abs, np.int64), np.uint64(0), 0.0
    for state in range(n_abs):
        quantile, least = (state + 1) * total / n_abs, j + np.uint64(at_least)
        while j < n and (filled < quantile or j < least):
            filled += mu[j] * scale
            j += np.uint64(1)
        cuts[state] = j
    cuts[-1] = n
    return cuts


@kernel
def equal_dist(mu: Floats, n_abs: int, rng: Stream) -> Ints:
    """Algorithms 6 and 7: equal mass, filled in ascending (equalDist) or descending (equalDist2) order."""
    return _fill_to_quantiles(mu, n_abs, 0)


@kernel
def equal_dist3(mu: Floats, n_abs: int, rng: Stream) -> Ints:
    """Algorithm 8: as equalDist2, but every state takes at least one node."""
    return _fill_to_quantiles(mu, n_abs, 1)


@kernel
def equal_dist4(mu: Floats, n_abs: int, rng: Stream) -> Ints:
    """Algorithm 9: a state takes nodes until it holds the remaining μ over the remaining states."""
    _refuse_negative(mu)
    n, scale = len(mu), 1 / max(mu[0], 1.0)
    space = np.empty(n + n_abs)  # one allocation for both
    remaining, cuts, total = space[:n], space[n:].view(np.int64), 0.0
    for i in range(n):
        total += mu[np.uint64(n - 1 - i)] * scale
        remaining[np.uint64(n - 1 - i)] = total
    alone = 0  # the first nodes fill a state each, and need no inner loop
    for i in range(min(n, n_abs)):
        cuts[i] = i + 1
        alone += mu[i] * scale * np.int32(n_abs - i) > remaining[i]
    j = np.uint64(alone)  # unsigned, which spares the test for a negative index
    for state in range(alone, n_abs):
        if j < np.uint64(n):
            quantile, filled = remaining[j] / (n_abs - state), 0.0
            while j < np.uint64(n) and filled < quantile:
                filled += mu[j] * scale
                j += np.uint64(1)
        cuts[state] = j
    cuts[-1] = n
    return cuts


@kernel
def rand(mu: Floats, n_abs: int, rng: Stream) -> Ints:
    """Algorithm 10: nAbs − 1 distinct cuts, drawn uniformly."""
    n, cuts, made = len(mu), np.empty(n_abs, np.int64), 0
    for place in range(1, n):
        cuts[made] = place
        made += rng.random() * (n - place) < n_abs - 1 - made
    cuts[-1] = n
    return cuts


@kernel
def by_label(mu: Floats, n_abs: int, rng: Stream) -> Ints:
    """One state for each run of equal μ."""
    cuts, made = np.empty(len(mu), np.int64), 0
    for j in range(1, len(mu)):
        cuts[made] = j
        made += mu[j] != mu[j - 1]
    cuts[made] = len(mu)
    if made >= n_abs:
        raise ValueError("byLabel needs a value function with at most n_abs distinct values")
    return cuts[: made + 1]
