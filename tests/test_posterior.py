"""Marginals and samples against the exact joint distribution."""

import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

import as_core
from helpers import grid_model, joint, log_joint, random_model, true_marginals


def observed(seed):
    """With zeros for simplifying to act on, evidence, and often a variable in no factor."""
    return random_model(seed, n=7, n_factors=10, zeros=0.15).with_evidence({2: 1})


ROUTES = {
    "exact": {},
    "a wide merged probe": {"n_abs": 3**7, "i_bound": 1},
    "a wide probe of the OR tree": {"paper": True, "n_abs": 3**7, "i_bound": 1, "tree": "or"},
}


@pytest.mark.parametrize("route", ROUTES)
@settings(derandomize=True, deadline=None, max_examples=25)
@given(seed=st.integers(0, 10**6))
def test_exact_marginals(route, seed):
    model = observed(seed)
    assume(log_joint(model).max() > -math.inf)
    found = as_core.marginals(model, probes=1, seed=0, **ROUTES[route])
    np.testing.assert_allclose(np.concatenate(list(found)), true_marginals(model), atol=1e-10)


@pytest.mark.parametrize("keywords", [{"paper": True}, {}], ids=["paper", "automatic"])
def test_narrow_probes_are_consistent(keywords):
    model = grid_model(4, 4)
    found = as_core.marginals(model, n_abs=3, i_bound=1, probes=30_000, seed=0, **keywords)
    assert 1000 < found.effective_sample_size < 30_000
    np.testing.assert_allclose(np.concatenate(list(found)), true_marginals(model), atol=0.02)
    assert found.result.probes == 30_000


@pytest.mark.parametrize(
    "keywords", [{}, {"n_abs": 3**7, "i_bound": 1, "probes": 3}], ids=["exact", "resampled"]
)
@pytest.mark.parametrize("seed", [0, 5])
def test_samples_follow_the_joint(keywords, seed):
    model, n = random_model(seed, n=7, n_factors=20, zeros=0.03).with_evidence({2: 1}), 20_000
    expected = joint(model).ravel() * n
    drawn = as_core.sample(model, n, seed=1, **keywords)
    counts = np.bincount(np.ravel_multi_index(drawn.values.T, model.domain_sizes), minlength=len(expected))
    assert counts[expected == 0].sum() == 0
    common = expected > 5
    assert (
        chisquare(counts[common], expected[common] * counts[common].sum() / expected[common].sum()).pvalue
        > 1e-3
    )
    assert (drawn.effective_sample_size == math.inf) == (not keywords)


@pytest.mark.parametrize("weighted", [True, False])
def test_samples_from_narrow_probes_follow_the_joint(weighted):
    model = grid_model(2, 3, coupling=1.5)
    drawn = as_core.sample(
        model, 6000, weighted=weighted, paper=True, n_abs=1, i_bound=1, probes=6000, seed=0
    )
    found = np.bincount(np.ravel_multi_index(drawn.values.T, model.domain_sizes), drawn.weights, 64)
    assert abs(found - joint(model).ravel()).sum() / 2 < 0.05
    assert (np.ptp(drawn.weights) > 0) == weighted


def test_a_seed_fixes_the_samples_whatever_the_workers():
    keywords = {"n_abs": 3, "i_bound": 1, "probes": 200, "seed": 0}
    one, two = (as_core.sample(grid_model(4, 4), 50, workers=w, **keywords).values for w in (1, 2))
    assert (one == two).all()


def test_exact_samples_do_not_depend_on_how_they_are_shared_out(monkeypatch):
    whole = as_core.sample(grid_model(4, 4), 200, workers=1, seed=0).values
    monkeypatch.setattr("as_core._run.samples.VALUES_AT_ONCE", 50)
    assert (as_core.sample(grid_model(4, 4), 200, workers=3, seed=0).values == whole).all()


def test_impossible_evidence_has_no_posterior():
    model = as_core.Model.from_factors([2, 2], [((0, 1), np.eye(2))], evidence={0: 0, 1: 1})
    for ask in (as_core.marginals, as_core.sample):
        with pytest.raises(as_core.NoPosterior, match="Z = 0"):
            ask(model)


def test_marginals_from_an_exact_heuristic_need_no_more_probes():
    found = as_core.marginals(grid_model(3, 3), paper=True, time=1e6)
    assert found.effective_sample_size == math.inf
    np.testing.assert_allclose(np.concatenate(list(found)), true_marginals(grid_model(3, 3)), atol=1e-10)
