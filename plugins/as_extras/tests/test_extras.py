import itertools

import numpy as np
import pytest
from as_extras.kmeans import k_means
from as_extras.resampling import resample
from as_extras.values import tempered
from hypothesis import given, settings
from hypothesis import strategies as st

import as_core

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def read_only(values):
    array = np.array(values, float)
    array.flags.writeable = False
    return array


def squares(mu, cuts):
    return sum(np.sum((run - run.mean()) ** 2) for run in np.split(mu, cuts[:-1]) if len(run))


def least_squares(mu, states):
    """The textbook dynamic programme, in cubic time."""
    cost = np.full((len(mu) + 1, len(mu) + 1), np.inf)
    for start, end in itertools.combinations(range(len(mu) + 1), 2):
        cost[start, end] = squares(mu[start:end], [end - start])
    best = cost[0]
    for _ in range(states - 1):
        best = (best[:, None] + cost).min(axis=0)
    return best[-1]


@pytest.mark.parametrize("name", ["kMeans", "kMeansQB", "tempered", "threshold"])
def test_each_plugin_conforms(name):
    as_core.testing.assert_conforms(name)


@seeded
@given(st.lists(st.integers(-12, 12), min_size=2, max_size=24), st.integers(0, 100))
def test_k_means_is_optimal_among_ties(values, pick):
    mu, n_abs = read_only(sorted(values)), 1 + pick % (len(values) - 1)
    cuts = k_means(mu, n_abs, as_core.stream(0, 0))
    assert len(cuts) <= n_abs and cuts[-1] == len(mu) and (np.diff(cuts) > 0).all()
    assert squares(mu, cuts) == pytest.approx(least_squares(mu, n_abs), abs=1e-9)


@pytest.mark.parametrize("spread", [0.01, 1, 30])
@pytest.mark.parametrize("n_abs", [2, 9, 40, 69])
def test_k_means_is_optimal_at_any_scale(spread, n_abs):
    mu = read_only(np.sort(np.random.default_rng(n_abs).lognormal(0, spread, 70)))
    cuts = k_means(mu, n_abs, as_core.stream(0, 0))
    assert squares(mu, cuts) == pytest.approx(least_squares(mu, n_abs), rel=1e-9, abs=0)


@seeded
@given(st.lists(st.floats(1e-3, 1e3), min_size=2, max_size=40), st.integers(0, 100))
def test_threshold_keeps_heavy_nodes_and_levels_the_rest(values, pick):
    q, n_abs = read_only(values), 1 + pick % (len(values) - 1)
    indices, new_q = resample(q, n_abs, as_core.stream(pick, 0))
    tau = new_q.min()
    assert len(set(indices)) == n_abs
    assert np.minimum(1, q / tau).sum() == pytest.approx(n_abs)
    assert set(np.flatnonzero(q > tau)) <= set(indices)
    assert new_q == pytest.approx(np.maximum(q[indices], tau))


def test_tempered_raises_q_to_its_power():
    seen, rng = [], np.random.default_rng(0)
    model = as_core.Model.from_ising(rng.normal(size=8), rng.normal(size=(8, 8)))
    as_core.estimate(model, value="tempered", paper=True, i_bound=1, n_abs=4, probes=1, observer=seen.append)
    assert seen and all(np.allclose(step.mu, step.q**0.7, atol=0) for step in seen)


def test_tempered_refuses_a_power_that_would_reverse_the_order():
    with pytest.raises(ValueError, match="power"):
        tempered(-1.0)
