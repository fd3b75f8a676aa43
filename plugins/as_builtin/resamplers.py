"""Resampling that needs no sort."""

import math

import numpy as np

from as_core import Floats, Ints, Stream, kernel


@kernel(fastmath={"reassoc", "nsz"})
def threshold(q: Floats, n_abs: int) -> float:
    """The τ at which the chances min(1, q/τ) sum to ``n_abs`` (Fearnhead and Clifford, 2003).

    Each round sets aside the nodes above τ and shares the rest among the places left, which lowers τ.
    """
    tau, certain = np.inf, -1
    while True:
        rest, below = 0.0, 0
        for j in range(len(q)):
            rest += q[j] if q[j] < tau else 0.0
            below += q[j] < tau
        above = len(q) - below
        if above <= certain or above >= n_abs:
            return tau
        tau, certain = rest / (n_abs - above), above


@kernel
def systematic(q: Floats, n_abs: int, rng: Stream) -> tuple[Ints, Floats]:
    """Keep every node above the threshold, and sample the rest at even steps in the order in which they come.

    That order is by the latest variables, so neighbours have like futures, and the steps spread the survivors
    over the contexts: the threshold abstracts by q, and the order by context.
    """
    start, tau, n = rng.random(), threshold(q, n_abs), len(q)
    space = np.empty(2 * n, np.int64)  # one allocation for all
    indices, steps, new_q = space[:n], space[n:], space[n:].view(np.float64)
    # Chances are integers, whose sums are quick and exact. ``one`` is certainty, and n of those fit an int64.
    bits = 62 - math.frexp(n)[1]
    one, scale = 1 << bits, 1 / tau
    for j in range(n):
        steps[j] = int(min(q[j] * scale, 1.0) * one)
    position = int(start * one)
    for j in range(n):
        indices[np.uint64(position >> bits)] = j  # it stays there if its step completes a survivor
        position += steps[j]
    kept = min(position >> bits, n_abs)
    for j in range(kept):
        new_q[j] = max(q[np.uint64(indices[j])], tau)
    return indices[:kept], new_q[:kept]
