import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import as_core
from as_builtin.heuristics.projection import projection, store
from as_core import Budget, Settings
from helpers import brute_force, grid_model, log_joint, random_model


def build(model, budget=None, **keywords):
    model = model.conditioned()
    tree = as_core.PseudoTree.from_order(model, as_core.min_fill(model, 0))
    return projection(model, tree, Settings(seed=0, **keywords), budget or Budget())


def probes(model, heuristic, **keywords):
    return as_core.estimate(model, solver="sampling", heuristic=heuristic, seed=0, workers=1, **keywords)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.integers(0, 10**6), st.integers(0, 3), st.sampled_from([1, 1000]), st.sampled_from([0, 0.2]))
def test_a_message_is_zero_only_where_the_model_is(seed, i_bound, scale, zeros):
    model = random_model(seed, n_factors=12, zeros=zeros)
    model = as_core.Model(
        model.domain_sizes, model.factors._replace(log_values=scale * model.factors.log_values)
    )
    heuristic = log_joint(as_core.Model(model.domain_sizes, build(model, i_bound=i_bound).tables))
    assert np.isfinite(heuristic[np.isfinite(log_joint(model))]).all()


@pytest.mark.parametrize("seed", range(5))
def test_it_is_exact_where_no_bucket_is_divided(seed):
    model = random_model(seed, n_factors=12, zeros=0.1)
    result = probes(model, "projection", i_bound=20)
    assert result.status == "exact" and result.ln_z == pytest.approx(brute_force(model))


def test_the_strongest_neighbours_are_kept():
    couplings = {(0, 1): 0.01, (0, 2): 2.0, (0, 3): -0.02, (0, 4): -1.0}
    star = as_core.Model.from_ising(np.zeros(5), couplings).conditioned()
    tree = as_core.PseudoTree.from_order(star, np.arange(5))
    messages = projection(star, tree, Settings(seed=0, i_bound=2), Budget())
    assert set(messages.tables.scope(0)) == {2, 4}


def test_it_follows_a_lattice_far_more_closely_than_mini_buckets():
    model = grid_model(14, 14, coupling=1.5)
    spread = {
        name: probes(model, name, i_bound=7, n_abs=1, probes=300).log_probes.var()
        for name in ("projection", "bp")
    }
    assert spread["projection"] < spread["bp"] / 5


@pytest.mark.parametrize(("coupling", "trusted"), [(0.5, True), (60, False)])
def test_large_shortfalls_withhold_the_error_bar(coupling, trusted):
    result = probes(grid_model(14, 14, coupling=coupling), "projection", i_bound=3, n_abs=256, probes=40)
    assert (result.std_error is not None) == trusted


@pytest.mark.parametrize("memory", [3e6, 6e6, 12e6])
def test_its_own_choice_is_replayed(memory):
    model = grid_model(20, 20)
    chosen = build(model, Budget(memory=memory))
    again = build(model, i_bound=chosen.i_bound, options=chosen.options)
    assert chosen.tables.nbytes < memory / 2
    assert np.array_equal(chosen.tables.log_values, again.tables.log_values)


def test_a_store_that_must_grow_gives_the_same_messages(monkeypatch):
    model = grid_model(12, 12)
    roomy = build(model, i_bound=6)
    monkeypatch.setattr(store, "_LEAST_ROOM", 1)
    monkeypatch.setattr("as_builtin.heuristics.projection.ladder.room_for", lambda *_: np.ones(3, np.int64))
    assert all(map(np.array_equal, roomy.tables, build(model, i_bound=6).tables, strict=True))


def test_an_i_bound_beyond_the_memory_is_refused():
    with pytest.raises(as_core.OverBudget, match="more memory; or lower the i-bound"):
        build(grid_model(20, 20), Budget(math.inf, memory=2e7), i_bound=18)


@pytest.mark.parametrize("seed", range(3))
def test_both_modes_of_a_symmetric_glass_are_reached(seed):
    rng, sites = np.random.default_rng(seed), np.arange(125).reshape(5, 5, 5)
    edges = [pair for axis in range(3) for pair in zip(sites.flat, np.roll(sites, 1, axis).flat, strict=True)]
    glass = as_core.Model.from_ising(np.zeros(125), {edge: rng.choice([-1, 1]) for edge in edges}, beta=2)
    found = as_core.marginals(
        glass,
        solver="sampling",
        heuristic="projection",
        i_bound=10,
        n_abs=1000,
        probes=100,
        seed=0,
        workers=1,
    )
    assert abs(found.values - 0.5).mean() < 0.05
