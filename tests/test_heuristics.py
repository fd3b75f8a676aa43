import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import as_core
from as_builtin.heuristics.mini_buckets import Splitter
from as_builtin.heuristics.weighted import bp, wmb
from as_core import Budget, Settings
from as_core._sweep.ratios import ratio_tables
from helpers import brute_force, grid_model, log_joint, random_model


def in_order(model):
    model = model.conditioned()
    return model, as_core.PseudoTree.from_order(model, np.arange(model.n_variables))


def build(heuristic, model, budget=None, **keywords):
    return heuristic(*in_order(model), Settings(seed=0, **keywords), budget or Budget())


def log_root(messages):
    return messages.tables.log_values[messages.tables.table_ptr[:-1]][messages.receiver < 0].sum()


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.integers(0, 10**6), st.integers(0, 3), st.sampled_from([1, 1000]), st.sampled_from([0, 0.2]))
def test_passes_keep_the_bound_and_make_no_false_zero(seed, i_bound, scale, zeros):
    model = random_model(seed, n_factors=12, zeros=zeros)
    model = as_core.Model(
        model.domain_sizes, model.factors._replace(log_values=scale * model.factors.log_values)
    )
    once = build(wmb, model, i_bound=i_bound, options={"wmb.passes": 1})
    tightened = build(wmb, model, i_bound=i_bound)
    assert brute_force(model) - 1e-9 <= tightened.log_upper <= once.log_upper
    assert log_root(tightened) == pytest.approx(tightened.log_upper)
    for messages in (tightened, build(bp, model, i_bound=i_bound)):
        heuristic = log_joint(as_core.Model(model.domain_sizes, messages.tables))
        assert np.isfinite(heuristic[np.isfinite(log_joint(model))]).all()


@pytest.mark.parametrize("seed", range(20))
def test_children_of_a_live_node_never_outweigh_it(seed):
    model, tree = in_order(random_model(seed, n_factors=12, zeros=0.15))
    messages = build(wmb, model, i_bound=1)
    ratios = ratio_tables(model, tree, messages, Budget(), skip_exact=False)
    tables, live = as_core.Tables(*ratios[1:5]), np.ones(model.domain_sizes, bool)
    grid = np.indices(model.domain_sizes, sparse=True)
    for v in tree.order[::-1]:
        ratio = np.full(model.domain_sizes, math.exp(ratios.log_scale[v]))
        for t in range(ratios.level_ptr[v], ratios.level_ptr[v + 1]):
            scope = tables.scope(t)
            ratio *= tables.log_table(t).reshape(model.domain_sizes[scope])[tuple(grid[u] for u in scope)]
        assert (live * ratio).sum(v).max() <= 1 + 1e-9
        live &= ratio > 0
    assert messages.monotone


def test_passes_tighten_the_bound_and_belief_propagation_comes_nearer():
    model = grid_model(4, 5, wrap=True, coupling=0.6)
    truth = brute_force(model)
    once, tightened = (build(wmb, model, i_bound=2, options={"wmb.passes": n}).log_upper for n in (1, 10))
    assert tightened - truth < 0.8 * (once - truth)
    estimate = build(bp, model, i_bound=2)
    assert abs(log_root(estimate) - truth) < 0.2 * (tightened - truth)
    assert estimate.log_upper == once
    assert not estimate.monotone


def test_belief_propagation_on_single_edges_gives_the_bethe_value():
    n, coupling = 6, 0.4
    edge = coupling * np.array([[1, -1], [-1, 1]])
    ring = as_core.Model.from_factors([2] * n, [([v, (v + 1) % n], edge) for v in range(n)], log=True)
    messages = build(bp, ring, i_bound=1, options={"bp.alpha": 1, "bp.passes": 30})
    assert log_root(messages) == pytest.approx(n * math.log(2 * math.cosh(coupling)))


@pytest.mark.parametrize("i_bound", [1, 3, 5])
def test_mini_buckets_keep_to_the_i_bound(i_bound):
    messages = build(wmb, grid_model(8, 8), i_bound=i_bound)
    assert np.diff(messages.tables.scope_ptr).max() == i_bound


def test_the_search_splits_less_than_the_plain_rule():
    splitter = Splitter(*in_order(grid_model(20, 20)), Budget())
    searched, _ = splitter.searched(6, math.inf, 20, Budget())
    assert len(searched.sender) < len(splitter.plain(6, math.inf).sender)


@pytest.mark.parametrize("heuristic", [wmb, bp])
def test_what_the_clock_chose_can_be_replayed(heuristic):
    model = grid_model(16, 16)
    timed = build(heuristic, model, Budget(as_core.clock() + 0.05, limit=math.inf))
    again = build(heuristic, model, i_bound=timed.i_bound, options=timed.options)
    np.testing.assert_array_equal(timed.tables.log_values, again.tables.log_values)


def test_the_memory_chooses_the_i_bound_and_is_kept():
    model, tree = in_order(grid_model(18, 18))
    room = 8 << 20
    small = build(wmb, model, Budget(memory=room / 2))
    tracemalloc.start()
    messages = wmb(model, tree, Settings(), Budget(memory=room))
    ratio_tables(model, tree, messages, Budget(memory=room), skip_exact=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert room / 4 < peak < room
    assert small.i_bound < messages.i_bound


def test_even_the_shortest_set_up_gets_the_i_bound_that_costs_nothing_extra(still_clock):
    model = grid_model(40, 40).conditioned()
    tree = as_core.PseudoTree.from_order(model, np.arange(model.n_variables))
    assert 5 <= bp(model, tree, Settings(), Budget.of(as_core.clock() + 5, 1e9).lasting(0.01)).i_bound <= 7


def test_an_i_bound_that_cannot_fit_is_refused():
    with pytest.raises(as_core.InputError, match="i-bound 70"):
        build(wmb, grid_model(3, 70), i_bound=70)


@pytest.mark.parametrize("options", [{"bp.alpha": 2}, {"bp.passes": 0}, {"bp.entries": 0}])
def test_bad_options_are_named(options):
    with pytest.raises(as_core.InputError, match=next(iter(options))):
        build(bp, grid_model(2, 2), options=options)


def test_an_interrupt_leaves_no_bound():
    with pytest.raises(as_core.OverBudget):
        build(wmb, grid_model(3, 3), Budget(stop=np.ones(1, np.uint8)), i_bound=1)


def test_exp_and_log_agree_with_libm():
    for x in np.random.default_rng(0).uniform(-708, 709, 2000):
        assert as_core.vector_exp(x) == pytest.approx(math.exp(x), rel=1e-15, abs=0)
        for y in (math.exp(x), 1 + x / 1000):
            assert as_core.vector_log(y) == pytest.approx(math.log(y), rel=1e-15, abs=0)
    assert (as_core.vector_exp(-math.inf), as_core.vector_log(0.0)) == (0, -math.inf)
