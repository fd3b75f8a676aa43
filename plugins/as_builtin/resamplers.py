"""Resampling that needs no sort."""

import numpy as np

from as_core import Floats, Ints, Stream, kernel


@kernel(fastmath={"reassoc", "nsz"})
def threshold(q: Floats, n_abs: int) -> float:
    """The τ at which the chances min(1, q/τ) sum to ``n_abs`` (Fearnhead and Clifford, 2003).

    Each round sets aside the nodes above τ and shares the rest among the places left, which lowers τ.
    """
    tau, certain = np.inf, -1
    while True:
        rest, above = 0.0, 0
        for j in range(len(q)):
            rest += q[j] if q[j] < tau else 0.0
            above += q[j] >= tau
        if above <= certain or above >= n_abs:
            return tau
        tau, certain = rest / (n_abs - above), above


@kernel
def systematic(q: Floats, n_abs: int, rng: Stream) -> tuple[Ints, Floats]:
    """Keep every node above the threshold, and sample the rest at even steps in the order in which they come.

    That order is by the latest variables, so neighbours have like futures, and the steps spread the survivors
    over the contexts: the threshold abstracts by q, and the order by context.
    """
    tau = threshold(q, n_abs)
    space = np.empty(2 * len(q))  # one allocation for both
    indices, new_q = space[: len(q)].view(np.int64), space[len(q) :]
    position, kept, scale = rng.random(), 0, 1 / tau
    for j in range(len(q)):
        indices[np.uint64(kept)], new_q[np.uint64(kept)] = j, max(q[j], tau)
        position += min(q[j] * scale, 1.0)
        kept += int(position) > kept
    return indices[: min(kept, n_abs)], new_q[: min(kept, n_abs)]
