"""Greedy orders, annealing, and the search among them."""

import itertools
import math
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

import as_core
from as_auto.simplify import simplify
from as_builtin.orders import rotations, walks
from as_builtin.orders.recipes import Builder
from as_builtin.orders.search import Findings, search_orders
from as_core import Budget, Graph, Model, PseudoTree, Settings, Tables
from helpers import SHARED, grid_model, needs_shared, random_model

seeds = st.integers(0, 10**6)
repeatable = hypothesis_settings(derandomize=True, deadline=None, max_examples=40)


def graph_model(edges):
    edges = np.array(edges)
    ptr = np.arange(len(edges) + 1)
    return Model(
        np.full(edges.max() + 1, 2), Tables(2 * ptr, edges.ravel(), 4 * ptr, np.zeros(4 * len(edges)))
    )


def shuffled(model, seed):
    numbers = np.random.default_rng(seed).permutation(model.n_variables)
    return Model(model.domain_sizes, model.factors._replace(scope_vars=numbers[model.factors.scope_vars]))


def tangle(seed, n=40):
    return random_model(seed, n=n, n_factors=2 * n, max_domain=4)


def eliminations(model, order):
    """Each variable, with the adjacency matrix of those left when its turn comes."""
    adjacent = np.zeros((model.n_variables,) * 2, bool)
    for i in range(model.factors.size):
        adjacent[np.ix_(*[model.factors.scope(i)] * 2)] = True
    for v in order:
        np.fill_diagonal(adjacent, False)
        yield v, adjacent
        adjacent |= np.outer(adjacent[v], adjacent[v])
        adjacent[v] = adjacent[:, v] = False


def log_cost(model, order):
    sizes = model.domain_sizes.astype(float)
    return math.log(sum(sizes[v] * sizes[adjacent[v]].prod() for v, adjacent in eliminations(model, order)))


@repeatable
@given(seeds, st.booleans(), st.sampled_from([0, 0.5]), st.sampled_from([0, 1]))
def test_each_greedy_step_takes_the_least_score(seed, with_hubs, per_degree, damping):
    rng, n = np.random.default_rng(seed), 70
    edges = [rng.choice(n, 2, replace=False) for _ in range(130)]
    edges += [(hub, v) for hub in range(3 * with_hubs) for v in range(hub + 1, n) if rng.random() < 0.8]
    model, offset, weights = graph_model([*edges, (0, n - 1)]), rng.random(n), rng.integers(1, 4, n)
    found = as_core.greedy_order(
        Graph.of(model), offset, weights=weights, per_degree=per_degree, damping=damping
    )
    for step, (v, adjacent) in enumerate(eliminations(model, found.order)):
        around = adjacent * weights
        fill, degree = (around @ ~(adjacent | np.eye(n, dtype=bool)) * around).sum(1) / 2, around.sum(1)
        score = fill / (1 + damping * degree) + per_degree * degree + offset
        assert score[v] == score[found.order[step:]].min()
    assert found.log_cost == pytest.approx(log_cost(model, found.order))


def test_a_pass_over_its_cap_still_gives_every_variable():
    found = as_core.greedy_order(Graph.of(grid_model(8, 8)), np.zeros(64), log_cap=5.0)
    assert found.log_cost == math.inf
    assert sorted(found.order) == list(range(64))


def test_min_fill_is_seeded_and_restarts_help():
    model = tangle(0, n=80)
    order = as_core.min_fill(model, 1)
    assert np.array_equal(order, as_core.min_fill(model, 1))
    assert log_cost(model, order) < log_cost(model, as_core.min_fill(model, 1, tries=1))


@pytest.mark.parametrize(("rim", "width"), [(0, 1), (1, 2)])
def test_work_is_linear_around_a_hub(rim, width):
    n = 20_000
    model = graph_model([(0, v) for v in range(1, n)] + [(v, v + 1) for v in range(1, rim * (n - 1))])
    found = as_core.greedy_order(Graph.of(model), np.random.default_rng(0).random(n))
    assert PseudoTree.from_order(model, found.order).width == width
    assert found.work < 200 * n


@repeatable
@given(seeds)
def test_rotations_keep_the_contexts_true(seed):
    model, states = tangle(seed, n=25), []
    tree, bottom_up = PseudoTree.from_order(model, np.arange(25)), rotations._bottom_up
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            rotations, "_bottom_up", lambda state, out: states.append(state) or bottom_up(state, out)
        )
        order, _ = rotations.anneal(Graph.of(model), tree, np.random.default_rng(seed), Budget().stop)
    after, (state,) = PseudoTree.from_order(model, order), states
    for v in range(25):
        assert sorted(state.cells[state.start[v] :][: state.width[v]]) == sorted(after.context(v))
    assert math.log(state.entries.sum()) == pytest.approx(log_cost(model, order))
    assert log_cost(model, order) < log_cost(model, tree.order)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("side", "wrap"), [(20, False), (10, True)])
def test_lattices_get_their_width_whatever_the_numbering(side, wrap, seed):
    model, settings = shuffled(grid_model(side, side, wrap=wrap), seed), Settings(seed=seed)
    found = search_orders(model, settings, Budget())
    widths = {kind: other.tree.width for kind, other in Findings.of(model, settings).best.items()}
    assert widths["sweep"] <= 20 < widths["min-fill"]
    assert found.tree.width <= 21


def test_the_larger_side_of_a_bipartite_graph_goes_first():
    model = graph_model(list(itertools.product(range(20), range(20, 60))))
    found = search_orders(model, Settings(seed=0, options={"auto.order": "layer:0"}), Budget())
    assert sorted(found.tree.order[:40]) == list(range(20, 60))
    assert found.tree.width == 20


def test_every_alternative_replays_from_its_options():
    model = tangle(3, n=60)
    search_orders(model, Settings(seed=5), Budget())
    for other in Findings.of(model, Settings(seed=5)).best.values():
        again = search_orders(
            model, Settings(seed=5, options=other.options), Budget(deadline=0, limit=math.inf)
        )
        assert np.array_equal(again.tree.order, other.tree.order)
        assert other.log_cost == pytest.approx(log_cost(model, other.tree.order))


def test_a_search_goes_on_from_an_earlier_one():
    model, settings = grid_model(19, 19), Settings(seed=0)
    first = search_orders(model, settings, Budget(deadline=0, limit=math.inf))
    second = search_orders(model, settings, Budget())
    assert second.log_cost < first.log_cost - 1
    replayed = search_orders(model, Settings(seed=0, options=second.options), Budget())
    assert np.array_equal(replayed.tree.order, second.tree.order)


def test_without_a_deadline_the_workers_do_not_change_the_order():
    one, three = (search_orders(tangle(3, n=60), Settings(seed=5, workers=n), Budget()) for n in (1, 3))
    assert one.kind == "annealed" and one.recipe == three.recipe


def test_an_order_that_several_workers_find_replays(still_clock, monkeypatch):
    model, threads, cooled = tangle(3, n=60), set(), Builder.cooled
    together = threading.Barrier(2, timeout=60)

    def timed(*arguments):
        if threading.get_ident() not in threads:
            threads.add(threading.get_ident())
            together.wait()
        still_clock.work(0.001)
        return cooled(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Builder, "cooled", timed)
        found = search_orders(model, Settings(seed=5, workers=2), Budget(0.02))
    again = search_orders(model, Settings(seed=5, options=found.options), Budget())
    assert len(threads) == 2 and found.kind == "annealed"
    assert np.array_equal(again.tree.order, found.tree.order)


def test_a_search_that_cannot_come_within_reach_ends_and_is_not_taken_up_again(still_clock, monkeypatch):
    model, settings, scored = grid_model(40, 40), Settings(seed=0), Builder.scored
    monkeypatch.setattr(Builder, "scored", lambda *arguments: still_clock.work(0.1) or scored(*arguments))
    for _ in range(2):
        search_orders(model, settings, Budget(1.0), log_reach=math.log(1e5))
        assert Findings.of(model, settings).trials == 1
    search_orders(model, settings, Budget(1.0), log_reach=math.log(1e15))
    assert Findings.of(model, settings).trials > 3


@pytest.mark.parametrize(("elimination_seconds", "least", "most"), [(60, 4, 10), (6000, 0, 2)])
def test_a_stalled_search_waits_longer_if_elimination_nearly_fits(
    elimination_seconds, least, most, still_clock, monkeypatch
):
    model, settings, scored = grid_model(6, 6), Settings(seed=0, workers=1), Builder.scored
    monkeypatch.setattr(Builder, "scored", lambda *arguments: still_clock.work(0.1) or scored(*arguments))
    monkeypatch.setattr("as_builtin.orders.recipes.Ordered.seconds", elimination_seconds)
    monkeypatch.setattr("as_builtin.orders.search.FAIR_TRIAL", math.inf)
    search_orders(model, settings, Budget(10.0))
    assert least < Findings.of(model, settings).seconds < most


def test_a_cheap_model_gets_one_pass():
    search_orders(model := grid_model(4, 4), Settings(seed=0), Budget())
    assert Findings.of(model, Settings(seed=0)).trials == 1


def test_a_model_far_too_wide_to_eliminate_gets_no_order():
    assert (
        search_orders(graph_model(list(itertools.combinations(range(220), 2))), Settings(), Budget()) is None
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_cardinality_search_always_visits_the_variable_with_most_visited_neighbours(seed):
    graph, ranked = Graph.of(tangle(seed, n=40)), np.random.default_rng(seed).permutation(40)
    counts = np.zeros(40)
    for v in walks.by_cardinality(graph, ranked)[::-1]:
        assert v == ranked[counts[ranked].argmax()]
        counts[graph.neighbours[graph.ptr[v] : graph.ptr[v + 1]]] += 1
        counts[v] = -np.inf


def test_an_interrupted_search_gives_no_order():
    with pytest.raises(as_core.OverBudget):
        search_orders(grid_model(9, 9), Settings(seed=0), Budget(stop=np.ones(1, np.uint8)))


def test_no_variables_have_the_empty_order():
    model = Model.from_factors([], [])
    assert len(as_core.min_fill(model, 0)) == search_orders(model, Settings(seed=0), Budget()).tree.width == 0


def test_the_users_order_is_obeyed():
    order = np.arange(36)[::-1]
    found = search_orders(grid_model(6, 6), Settings(seed=0, order=order), Budget())
    assert np.array_equal(found.tree.order, order)
    assert found.options == {}


@pytest.mark.parametrize("recipe", ["best", "min-fill:", "sweep:-1", 7])
def test_a_bad_recipe_is_named(recipe):
    with pytest.raises(as_core.InputError, match=r"auto\.order"):
        search_orders(grid_model(2, 2), Settings(seed=0, options={"auto.order": recipe}), Budget())


@needs_shared
def test_annealing_beats_min_fill_a_hundredfold_on_a_pedigree():
    path = SHARED / "benchmarks/models/linkage_19.uai"
    model = as_core.load(path, evidence=f"{path}.evid").conditioned()
    found = search_orders(simplify(model, Budget()).model, Settings(seed=0), Budget())
    assert found.log_cost < log_cost(model, as_core.min_fill(model, 0)) - math.log(100)
