"""The sweep against Algorithm 1 and brute force."""

import itertools
import math
import pickle

import attrs
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import as_core
from helpers import brute_force, grid_model, random_model
from oracle import Literal, by_uniforms, enumerate_sweep, expectation

PAPERS = [p.name for p in as_core.registry().all("abstraction") if isinstance(p, as_core.Abstraction)][:24]
GO = np.zeros(1, np.uint8)
everywhere = pytest.mark.parametrize(("abstraction", "tree"), [(a, t) for a in PAPERS for t in ("ao", "or")])


def branching_model(seed, sizes, scopes, zeros=0.08):
    rng = np.random.default_rng(seed)
    tables = [np.exp(rng.normal(size=[sizes[v] for v in scope])) for scope in scopes]
    tables = [np.where(rng.random(table.shape) < zeros, 0, table) for table in tables]
    return as_core.Model.from_factors(sizes, [*zip(scopes, tables, strict=True), ((), 2.5)])


def tiny(seed, tree="ao"):
    """Two branches under one edge, and a component apart, smaller where a chain must cover it too."""
    apart = [(5, 6), (6, 7), (5, 7)] if tree == "ao" else [(5,)]
    scopes = [(0, 1), (1, 2), (2, 3), (0, 3), (1, 3), (1, 4), (0, 4), *apart]
    return branching_model(seed, [3, 2, 2, 2, 2, 2, 2, 3][: max(map(max, scopes)) + 1], scopes)


def larger(seed):
    """A hub of three variables with three cliques under it, one of which branches again."""
    cliques = [(0, 1, 2, 3, 4, 5), (1, 2, 6, 7, 8), (0, 2, 6, 9, 10), (0, 1, 11, 12, 13), (14, 15, 16)]
    scopes = sorted({(a, b) for clique in cliques for a in clique for b in clique if a < b})
    return branching_model(seed, [3, 2, 4, 2, 3, 2, 2, 3, 2, 2, 3, 2, 2, 2, 3, 2, 2], scopes, 0.02)


def solution_of(model, order=None, query="z", **keywords):
    model = model.conditioned()
    order = np.arange(model.n_variables)[::-1] if order is None else order
    chosen = as_core.Settings(**{"paper": True, "i_bound": 1, "seed": 0, "workers": 1, **keywords})
    return as_core.abstraction_sampling(
        model, as_core.PseudoTree.from_order(model, order), chosen, as_core.Budget(), query
    )


def sampler_of(model, **keywords):
    return solution_of(model, **keywords).sampler


def test_all_24_are_there():
    assert len(set(PAPERS)) == 24
    assert {"simpleHB", "minVarHRB", "equalDistQB4", "randQB", "relCB", "randCB", "RAND"} <= set(PAPERS)


@everywhere
def test_the_enumerated_expectation_is_z(abstraction, tree):
    models = (tiny(seed, tree) for seed in itertools.count(PAPERS.index(abstraction), 100))
    model = next(model for model in models if brute_force(model) > -math.inf)
    mean, variance = expectation(
        Literal(sampler_of(model, abstraction=abstraction, tree=tree, n_abs=2)).probe
    )
    assert mean == pytest.approx(math.exp(brute_force(model)), rel=1e-10)
    assert variance > 1e-9 * mean**2


@everywhere
def test_the_compiled_sweep_is_algorithm_1(abstraction, tree):
    sampler = sampler_of(larger(3), abstraction=abstraction, tree=tree, n_abs=5)
    assert sampler.scheme.compiled
    literal, found = Literal(sampler), np.exp(sampler.draw(7, 0, 4, GO).log_values)
    assert found == pytest.approx([literal.probe(by_uniforms(7, i), 7, i) for i in range(4)], rel=1e-9)
    assert found.std() > 1e-6 * found.mean()


def test_a_wrong_reweighting_fails_both_oracles():
    model = tiny(0)
    sampler = sampler_of(model, n_abs=2)
    wrong = Literal(sampler, reweight=lambda w, p: w / p**0.9)
    assert expectation(wrong.probe)[0] != pytest.approx(math.exp(brute_force(model)), rel=1e-3)
    assert math.exp(sampler.draw(7, 0, 1, GO).log_values[0]) != pytest.approx(
        wrong.probe(by_uniforms(7, 0)), rel=1e-3
    )


@pytest.mark.parametrize("tree", ["ao", "or"])
def test_plugins_see_the_columns_of_algorithm_1(tree):
    seen = []

    def look(level, n_abs, rng):
        seen.append([np.array(field, float) for field in level._replace(q=level.q / level.q.max())])
        return level.q

    value = as_core.ValueFunction("look", look, ("log_w", "log_g", "log_h", "log_r", "context"))
    sampler = sampler_of(larger(4), value=value, tree=tree, n_abs=4)
    sampler.draw(0, 0, 1, GO)
    ours, seen[:] = seen[:], []
    Literal(sampler).probe(by_uniforms(0, 0))
    assert len(ours) == len(seen) > 5
    for mine, literal in zip(ours, seen, strict=True):
        for a, b in zip(mine, literal, strict=True):
            np.testing.assert_allclose(a, b, atol=1e-6)


@pytest.mark.parametrize("heuristic", ["wmb", "bp"])
@pytest.mark.parametrize("tree", ["ao", "or"])
@pytest.mark.parametrize("abstraction", ["equalDistQB4", "simpleHB"])
def test_merging_and_iterated_heuristics_keep_the_expectation(heuristic, tree, abstraction, monkeypatch):
    model = grid_model(2, 3, seed=1, coupling=2) if tree == "or" else tiny(5)
    keywords = {"heuristic": heuristic, "tree": tree, "abstraction": abstraction}
    sampler = sampler_of(model, paper=False, merge=True, n_abs=2, **keywords)
    assert sampler.plan.levels["merges"].any()
    mean, variance = enumerate_sweep(sampler, monkeypatch)
    assert mean == pytest.approx(math.exp(brute_force(model)), rel=1e-10)
    assert variance > 1e-12 * mean**2


@everywhere
def test_an_exact_heuristic_gives_zero_variance(abstraction, tree):
    model = tiny(1)
    sampler = sampler_of(model, abstraction=abstraction, tree=tree, i_bound=8, query="marginals").resized(2)
    assert len(sampler.plan.levels) == model.n_variables
    assert sampler.draw(0, 0, 5, GO).log_values == pytest.approx([brute_force(model)] * 5, abs=1e-10)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    abstraction=st.sampled_from([*(name for name in PAPERS if "CB" not in name), "systematic"]),
    tree=st.sampled_from(["ao", "or"]),
    merge=st.booleans(),
    power=st.sampled_from([1, 100, 3000]),
)
def test_a_wide_enough_probe_is_exact_at_any_range(seed, abstraction, tree, merge, power):
    model = random_model(seed, n=8, n_factors=11, max_arity=2 + seed % 2)
    model = attrs.evolve(model, factors=model.factors._replace(log_values=model.factors.log_values * power))
    order = np.random.default_rng(seed).permutation(8)
    solution = solution_of(model, order, abstraction=abstraction, tree=tree, merge=merge, n_abs=3**8)
    found = (
        [solution.log_z] if solution.log_z is not None else solution.sampler.draw(seed, 0, 1, GO).log_values
    )
    assert found[0] == pytest.approx(brute_force(model), rel=1e-11, abs=1e-10)


def test_merging_makes_a_probe_as_wide_as_the_contexts_exact():
    model = grid_model(40, 3, seed=2)
    exact = solution_of(model, i_bound=5).log_z
    merged, plain = (
        sampler_of(model, n_abs=16, merge=merge).draw(0, 0, 3, GO).log_values for merge in (True, False)
    )
    assert merged == pytest.approx([exact] * 3, abs=1e-9)
    assert plain != pytest.approx([exact] * 3, abs=1e-3)


def side_branches(seed, hub, side):
    """A clique that has a smaller one hanging from its last variable, beside a longer path."""
    clique, path = range(hub - 1, hub + side), range(hub + side, hub + 2 * side + 1)
    scopes = [(a, b) for each in (range(hub), clique) for a in each for b in each if a < b]
    scopes += [(v, path[-1]) for v in (*range(hub), *path[:-1])] + list(itertools.pairwise(path))
    return branching_model(seed, [2] * (path[-1] + 1), scopes, zeros=0)


def unshared(sampler):
    return attrs.evolve(sampler, plan=sampler.plan._replace(branch_reads=sampler.plan.branch_reads[:0]))


@pytest.mark.parametrize("abstraction", ["equalDistQB4", "simpleHB"])
def test_sharing_a_branch_keeps_the_expectation(abstraction, monkeypatch):
    model = side_branches(0, hub=2, side=2)
    sampler = sampler_of(model, heuristic=no_heuristic, abstraction=abstraction, merge=True, n_abs=3)
    mean, variance = enumerate_sweep(sampler, monkeypatch)
    assert mean == pytest.approx(math.exp(brute_force(model)), rel=1e-10)
    assert variance != pytest.approx(enumerate_sweep(unshared(sampler), monkeypatch)[1], rel=1e-3)


def test_a_shared_branch_needs_room_only_for_its_own_contexts():
    model = side_branches(1, hub=2, side=4)
    sampler, exact = sampler_of(model, heuristic=no_heuristic, merge=True, n_abs=16), brute_force(model)
    levels = slice(2, 6)  # the side branch
    assert sampler.plan.levels["push"][levels].tolist() == [True, False, False, False]
    for each, is_exact in ((sampler, True), (unshared(sampler), False)):
        steps = []
        attrs.evolve(each, observer=steps.append).draw(0, 0, 1, GO)
        assert is_exact != any(step.variable in sampler.variables[levels] for step in steps)
    assert sampler.resized(64).draw(0, 0, 1, GO).log_values[0] == pytest.approx(exact)


def test_the_only_solution_may_have_a_tiny_share_of_a_branch():
    """The node with x0 = x1 = 1 falls 1e-125 behind. The branch of x2 and x3 then costs 1e-125 twice where
    x1 = 1, and the branch of x4 to x6 rules out every other node."""
    small, no = -125 * math.log(10), -np.inf
    costly, both = [[0, 0], [small, small]], [[no, no], [no, 0]]
    factors = [((0, 1), [[0, 0], [0, small]]), ((1, 2), costly), ((1, 3), costly), ((2, 3), np.zeros((2, 2)))]
    factors += [((0, 6), both), ((1, 6), both), ((5, 6), both), ((4, 5), both)]
    model = as_core.Model.from_factors([2] * 7, factors, log=True)
    sampler = sampler_of(model, heuristic=no_heuristic, merge=True, n_abs=64)
    assert sampler.draw(0, 0, 1, GO).log_values[0] == pytest.approx(3 * small + math.log(4), rel=1e-12)


def test_a_context_may_fill_several_words():
    """Every variable copies the first, so there are three solutions however wide the context is."""
    rng, n = np.random.default_rng(0), 80
    weights = rng.uniform(0.5, 2, (n, 3))
    pairs = [((v, u), np.eye(3)) for u in range(n) for v in range(u) if u - v == 1 or u == n - 1]
    model = as_core.Model.from_factors([3] * n, pairs + [((v,), weights[v]) for v in range(n)])
    for merge in (False, True):
        sampler = sampler_of(model, n_abs=3, merge=merge)
        assert sampler.plan.keep.shape[1] >= 3
        assert sampler.draw(0, 0, 1, GO).log_values[0] == pytest.approx(math.log(weights.prod(axis=0).sum()))


def no_heuristic(model, tree, settings, budget):
    none = np.empty(0, np.int64)
    return as_core.Messages(as_core.Tables.pack([]), none, none, np.full(model.factors.size, -1), none)


@pytest.mark.parametrize("steps", [1, 4, 40])
@pytest.mark.parametrize("abstraction", ["equalDistQB4", "systematic"])
def test_the_only_solution_may_trail_by_1e_minus_400(steps, abstraction):
    """Along a chain of copies, value 1 falls 1e-400 behind; the last variable then rules value 0 out."""
    behind, n = -400 * math.log(10), steps + 2
    copies = [((v, v + 1), [[0, -np.inf], [-np.inf, 0]]) for v in range(n - 1)]
    factors = [*copies, *(((v,), [0, behind / steps]) for v in range(steps)), ((n - 1,), [-np.inf, 0])]
    model = as_core.Model.from_factors([2] * n, factors, log=True)
    solution = solution_of(model, heuristic=no_heuristic, abstraction=abstraction, n_abs=2)
    assert solution.log_z is None
    assert solution.sampler.draw(0, 0, 2, GO).log_values == pytest.approx([behind] * 2, rel=1e-12)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(seed=st.integers(0, 10**6), merge=st.booleans())
def test_nodes_held_at_the_floor_keep_the_expectation(seed, merge):
    model = random_model(seed, n=5, n_factors=8, max_domain=2, max_arity=2, zeros=0.05)
    scaled = model.factors.log_values * 150
    model = attrs.evolve(model, factors=model.factors._replace(log_values=scaled))
    assume(abs(log_z := brute_force(model)) < 300)
    solution = solution_of(model, heuristic=no_heuristic, abstraction="simpleQB", n_abs=2, merge=merge)
    assume(solution.log_z is None)
    with pytest.MonkeyPatch.context() as monkeypatch:
        assert math.log(enumerate_sweep(solution.sampler, monkeypatch)[0]) == pytest.approx(log_z, abs=1e-9)


def test_a_probe_depends_on_its_seed_and_index_alone():
    sampler = sampler_of(larger(0), abstraction="randQB", n_abs=3)
    whole = sampler.draw(5, 0, 6, GO).log_values
    assert list(pickle.loads(pickle.dumps(sampler)).draw(5, 4, 2, GO).log_values) == list(whole[4:])
    assert list(attrs.evolve(sampler, observer=lambda _: None).draw(5, 0, 6, GO).log_values) == list(whole)
    assert not set(sampler.draw(6, 0, 6, GO).log_values) & set(whole[whole > -np.inf])


def test_the_stop_flag_drops_the_probe_in_flight():
    stop = np.zeros(1, np.uint8)
    sampler = attrs.evolve(sampler_of(larger(0), n_abs=3), observer=lambda step: stop.fill(step.probe == 2))
    assert len(sampler.draw(0, 0, 10, stop).log_values) == 2
