"""Sharing an assignment's weight among its shifts."""

import itertools

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import as_core
from as_core import Model
from as_core._basics.tables import offsets
from as_core._run.shifts import Shifts
from helpers import log_joint, random_model, true_marginals


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6))
def test_the_model_is_left_as_it_is(seed):
    model = random_model(seed, n=5, zeros=0.15)
    logs, sizes = log_joint(model), model.domain_sizes
    rows = np.argwhere(logs > -np.inf).copy(order="C")
    assume(len(rows))
    shifts = Shifts.of(
        model.factors, sizes, np.concatenate([np.arange(size) for size in sizes]), offsets(sizes)
    )
    after = np.zeros(logs.shape)
    for moved, log_weights in shifts.spread(rows, logs[tuple(rows.T)]):
        np.add.at(after, tuple(moved.T), np.exp(log_weights))
    np.testing.assert_allclose(after, np.exp(logs), rtol=1e-9)


def frozen_magnet(d):
    """A cold Potts model on a 3 × 3 grid, with a weak field on one site and a variable that is observed."""
    edges = [(v, v + 1) for v in range(9) if v % 3 < 2] + [(v, v + 3) for v in range(6)]
    factors = [(edge, np.exp(12 * np.eye(d))) for edge in edges]
    factors += [((4,), np.arange(1, d + 1)), ((0, 9), np.arange(1, 5 * d + 1).reshape(d, 5))]
    return Model.from_factors([d] * 9 + [5], factors).with_evidence({9: 3})


@pytest.mark.parametrize("d", [2, 3])
def test_one_probe_weighs_the_modes_of_a_magnet(d):
    model, keywords = frozen_magnet(d), {"solver": "annealing", "probes": 1, "seed": 0, "workers": 1}
    np.testing.assert_allclose(as_core.marginals(model, **keywords).values, true_marginals(model), atol=1e-4)
    drawn = as_core.sample(model, 4000, **keywords).values
    np.testing.assert_allclose(np.bincount(drawn[:, 0]) / 4000, true_marginals(model)[:d], atol=0.03)


@pytest.mark.parametrize("field", [0.0, 1.0])
@pytest.mark.parametrize("d", [2, 3])
def test_a_sweep_takes_a_symmetry_that_holds_and_no_other(d, field):
    rng, gaps = np.random.default_rng(0), np.subtract.outer(np.arange(d), np.arange(d)) % d
    factors = [(edge, rng.normal(size=d)[gaps]) for edge in itertools.combinations(range(6), 2)]
    model = Model.from_factors([d] * 6, [*factors, ((5,), field * np.arange(d))], log=True)
    found = as_core.marginals(model, joints=[(0, 1)], i_bound=1, n_abs=2, probes=3000, seed=0, workers=1)
    np.testing.assert_allclose(found.values, true_marginals(model), atol=0.06 if field else 1e-12)
    joint = np.exp(log_joint(model)).reshape(d, d, -1).sum(axis=2)
    np.testing.assert_allclose(found.joints[0, 1], joint / joint.sum(), atol=0.06)
