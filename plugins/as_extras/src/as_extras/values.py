"""A value function that trusts the heuristic less than QB does."""

import numpy as np

from as_core import Floats, Level, Stream, ValueFn, kernel, vector_exp, vector_log


def tempered(power: float = 0.7) -> ValueFn:
    """μ = q to a power. The order is QB's, but a partitioner of equal mass gives the light nodes more states.

    That helps where the heuristic is overconfident, so that nodes of small q hold much of Z.
    """
    if not 0 < power <= 1:
        raise ValueError(f"power must be above 0 and at most 1, not {power}")

    @kernel
    def value(level: Level, n_abs: int, rng: Stream) -> Floats:
        q, mu = level.q, np.empty(len(level.q))
        for j in range(len(mu)):
            mu[j] = vector_exp(power * vector_log(q[j]))
        return mu

    return value
