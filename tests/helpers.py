"""Small models, and Z by brute force."""

import itertools
from pathlib import Path

import numpy as np
import pytest

import as_core

SHARED = Path(__file__).resolve().parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared")


def log_joint(model):
    """The log weight of every assignment, with one axis a variable; −inf against the evidence."""
    sizes = model.domain_sizes
    total, grid = np.zeros(sizes), np.indices(sizes, sparse=True)
    for i in range(model.factors.size):
        scope = model.factors.scope(i)
        total = total + model.factors.log_table(i).reshape(sizes[scope])[tuple(grid[v] for v in scope)]
    for variable, value in model.evidence.items():
        total = np.where(grid[variable] == value, total, -np.inf)
    return total


def brute_force(model):
    """ln Z."""
    return float(np.logaddexp.reduce(np.ravel(log_joint(model))))


def joint(model):
    logs = log_joint(model)
    weights = np.exp(logs - logs.max())
    return weights / weights.sum()


def true_marginals(model):
    table = joint(model)
    return np.concatenate(
        [np.moveaxis(table, v, 0).reshape(size, -1).sum(1) for v, size in enumerate(table.shape)]
    )


def random_model(seed, n=7, n_factors=9, max_domain=3, max_arity=3, zeros=0.1):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, max_domain + 1, n)
    factors = []
    for _ in range(n_factors):
        scope = rng.choice(n, rng.integers(1, min(n, max_arity) + 1), replace=False)
        table = np.exp(rng.normal(size=sizes[scope]))
        factors.append((scope, np.where(rng.random(table.shape) < zeros, 0, table)))
    return as_core.Model.from_factors(sizes, factors)


def grid_model(rows, columns, seed=0, coupling=1.0, wrap=False):
    """An Ising spin glass."""
    rng = np.random.default_rng(seed)
    factors = [([v], rng.uniform(-1, 1) * np.array([1, -1])) for v in range(rows * columns)]
    for r, c, (dr, dc) in itertools.product(range(rows), range(columns), [(0, 1), (1, 0)]):
        if wrap or (r + dr < rows and c + dc < columns):
            scope = [r * columns + c, (r + dr) % rows * columns + (c + dc) % columns]
            factors.append((scope, rng.uniform(-coupling, coupling) * np.array([[1, -1], [-1, 1]])))
    return as_core.Model.from_factors([2] * (rows * columns), factors, log=True)
