"""The paper's value functions μ(n), and the labels of its context-based abstractions."""

import numpy as np

from as_core import Floats, Level, Stream, kernel, stream, vector_exp


@kernel
def qb(level: Level, n_abs: int, rng: Stream) -> Floats:
    """μ = q."""
    return level.q


@kernel
def _relative(logs: Floats) -> Floats:
    """Replace each log by its value over the largest."""
    top = logs[0]
    for j in range(len(logs)):
        top = logs[j] if logs[j] > top else top
    for j in range(len(logs)):
        logs[j] = vector_exp(logs[j] - top)
    return logs


@kernel
def hb(level: Level, n_abs: int, rng: Stream) -> Floats:
    """μ = h."""
    return _relative(level.log_h.copy())


@kernel
def hrb(level: Level, n_abs: int, rng: Stream) -> Floats:
    """μ = h·r."""
    logs = level.log_h.copy()
    for j in range(len(logs)):
        logs[j] += level.log_r[j]
    return _relative(logs)


@kernel
def uniform(level: Level, n_abs: int, rng: Stream) -> Floats:
    """A random μ, which shuffles the nodes."""
    mu = np.empty(len(level.q))
    for j in range(len(mu)):
        mu[j] = rng.random()
    return mu


@kernel
def relaxed_context(level: Level, n_abs: int, rng: Stream) -> Floats:
    """The values of the nearest context variables, as many as have at most nAbs combinations."""
    labels, combinations = np.zeros(len(level.q)), 1
    for k, size in enumerate(level.context_sizes):
        if combinations * size > n_abs:
            break
        values = level.context[k]
        for j in range(len(labels)):
            labels[j] += values[j] * float(combinations)
        combinations *= size
    return labels


@kernel
def random_context(level: Level, n_abs: int, rng: Stream) -> Floats:
    """Σ cᵢxᵢ mod nAbs over the context, with each cᵢ drawn once a run from 1 to the domain size."""
    sums, coins = np.zeros(len(level.q), np.uint32), stream(level.seed, -1)
    origin = coins.state[0]
    for k, size in enumerate(level.context_sizes):
        coins.state[0] = origin + np.uint64(level.context_variables[k])
        values, coefficient = level.context[k], np.uint32(1 + coins.integers(size))
        for j in range(len(sums)):
            sums[j] += np.uint32(values[j]) * coefficient
    labels = np.empty(len(sums))
    for j in range(len(sums)):
        labels[j] = sums[j] - np.floor(sums[j] / n_abs) * n_abs
    return labels
