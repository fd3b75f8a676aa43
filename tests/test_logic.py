import math
import pickle
import types

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import as_core
from as_solvers import logic
from as_solvers.logic.encoding import encode, measure
from as_solvers.logic.learner import FINISHED, Learner, find_backbone
from as_solvers.logic.proposal import Proposal
from as_solvers.logic.sampler import DescentSampler
from as_solvers.logic.search import Search
from as_solvers.logic.training import _next_to_train
from helpers import SHARED, brute_force, grid_model, log_joint, needs_shared, random_model

GO = np.zeros(1, np.uint8)


def constraints(seed, weighted=True, n=6):
    """Mixed domains, with a constant, scaled constraints and a variable in no factor."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 4, n + 1)
    factors = [([], 0.5), ([0], np.arange(sizes[0]) > 0)]
    for _ in range(n + 1):
        scope = rng.choice(n, rng.integers(2, 4), replace=False)
        allowed = rng.random(sizes[scope]) > 0.25
        allowed.flat[rng.integers(allowed.size)] = True
        factors.append((scope, allowed * rng.uniform(0.5, 2)))
    factors += [([v], np.exp(rng.normal(size=sizes[v]))) for v in rng.choice(n, n * weighted)]
    return as_core.Model.from_factors(sizes, factors)


def three_sat(seed, n, n_clauses):
    rng = np.random.default_rng(seed)
    factors = [(rng.choice(n, 3, replace=False), np.arange(8) != rng.integers(8)) for _ in range(n_clauses)]
    return as_core.Model.from_factors([2] * n, [(scope, table.reshape(2, 2, 2)) for scope, table in factors])


def solve(model, budget=None, **options):
    chosen = as_core.Settings(seed=0, options={f"logic.{key}": value for key, value in options.items()})
    return logic.solve(model, chosen, budget or as_core.Budget())


@pytest.mark.parametrize("model", [grid_model(2, 2), random_model(0)])
def test_soft_models_are_declined(model):
    assert solve(model) is None


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.integers(0, 10**6), st.integers(30, 70))
def test_the_backbone_is_found_and_learnt_clauses_keep_every_solution(seed, n_clauses):
    model = three_sat(seed, 12, n_clauses)
    solutions = np.argwhere(log_joint(model) == 0)
    learner, possible = Learner(encode(model, measure(model, as_core.Budget()), GO)), np.zeros(24, np.uint8)
    assert (find_backbone(learner.search, possible, 10**9, GO) == FINISHED) == (len(solutions) > 0)
    assert np.flatnonzero(possible).tolist() == np.unique(2 * np.arange(12) + solutions).tolist()
    learner.tidy(100)
    formula = learner.formula
    holds = solutions[:, formula.literals // 2] == formula.literals % 2
    assert np.logical_or.reduceat(holds, formula.clause_ptr[:-1], axis=1).all()


@pytest.mark.parametrize(("size", "effort"), [(30, 0), (70, 30)])
@pytest.mark.parametrize("model", [constraints(1), constraints(2, weighted=False), three_sat(3, 14, 40)])
def test_probes_are_unbiased(model, size, effort):
    probes = solve(model, effort=effort).sampler.resized(size).draw(1, 0, 400, GO)
    ratios = np.exp(probes.log_values - brute_force(model))
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / len(ratios) ** 0.5 < 0.5
    assert -np.inf < probes.log_best <= brute_force(model)


@pytest.mark.parametrize("effort", [0, 30])
@pytest.mark.parametrize("model", [constraints(1), three_sat(3, 14, 45)])
def test_probes_and_their_assignments_are_unbiased_with_a_resampling_after_every_variable(model, effort):
    sampler = solve(model, effort=effort).sampler
    sampler = attrs.evolve(sampler, ends=tuple(range(1, sampler.formula.n_variables)), size=6)
    log_z, firsts = brute_force(model), []

    def keep(values, log_weights):
        firsts.append(np.exp(log_weights - log_z) @ (values[:, 1] == 0))

    ratios = np.exp(sampler.draw(1, 0, 1500, GO, keep).log_values - log_z)
    for drawn, truth in (ratios, 1), (firsts, np.exp(log_joint(model) - log_z)[:, 0].sum()):
        assert abs(np.mean(drawn) - truth) <= 4 * np.std(drawn) / len(drawn) ** 0.5 < 0.15


@needs_shared
def test_resampling_carries_a_population_through_a_formula_in_which_nearly_every_descent_dies():
    model = as_core.load(SHARED / "benchmarks/models/2bitadd_11.cnf.uai").conditioned()
    probes = solve(model, effort=100).sampler.resized(4000).draw(0, 0, 4, GO).log_values
    assert as_core.log_mean(probes) / np.log(10) == pytest.approx(97.44, abs=0.3)


def test_resampling_spares_a_descent_that_starts_far_behind_and_ends_far_ahead():
    either = np.array([[-np.inf, 0], [0, 0]])
    factors = [([0], [0, -2000]), ([1], [0, 0]), ([2], [0, -4000])]
    factors += [([0, 1, 2], np.stack([either, np.zeros((2, 2))])), ([1, 2], [[0, 0], [-np.inf, 0]])]
    model = as_core.Model.from_factors([2] * 3, factors, log=True)
    formula = encode(model, measure(model, as_core.Budget()), GO)
    even = Proposal.first(formula)._replace(floor=0.5)
    sampler = DescentSampler(formula, Search.of(formula), even, formula.log_weights, (1,), 10**6, 10**5)
    assert sampler.draw(0, 0, 1, GO).log_values[0] == pytest.approx(brute_force(model), abs=0.5)


def test_a_probe_too_large_for_one_population_is_the_mean_of_several():
    model = three_sat(3, 14, 40)
    sampler = solve(model, effort=0).sampler
    sampler = attrs.evolve(sampler, entries=7 * sampler.formula.n_variables, size=30)
    ratios = np.exp(sampler.draw(1, 0, 400, GO).log_values - brute_force(model))
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / len(ratios) ** 0.5 < 0.2


def test_an_unsatisfiable_formula_is_proved_so():
    assert solve(three_sat(0, 12, 120)).log_z == -np.inf


def test_descents_die_on_an_unsatisfiable_formula_that_the_pilot_had_no_time_for():
    solution = solve(three_sat(0, 12, 120), effort=0)
    assert (solution.sampler.draw(0, 0, 20, GO).log_values == -np.inf).all()


@attrs.frozen
class Ticking(as_core.Budget):
    """Its time runs out after it has been consulted ``ticks[0]`` times."""

    ticks: list[int] = attrs.field(kw_only=True)

    def left(self):
        self.ticks[0] -= 1
        return 100.0 * (self.ticks[0] > 0)


@pytest.mark.parametrize("ticks", [4, 6, 40])
def test_the_reported_options_replay_the_sampler(ticks):
    model = three_sat(0, 60, 220)
    first = solve(model, Ticking(ticks=[ticks]))
    again = logic.solve(model, attrs.evolve(as_core.Settings(seed=0), **first.settings), as_core.Budget())
    later = pickle.loads(pickle.dumps(again.sampler)).draw(0, 2, 2, GO).log_values
    assert later.tolist() == first.sampler.draw(0, 0, 4, GO).log_values[2:].tolist()
    assert len(first.sampler.draw(0, 0, 4, np.ones(1, np.uint8)).log_values) == 0


def test_a_huge_penalty_on_a_forced_variable_leaves_the_other_weights():
    factors = [([0], [-1e30, 0]), ([0], [-np.inf, 0.25]), ([1], [0, 1]), ([], 2.0)]
    model = as_core.Model.from_factors([2, 2], factors, log=True)
    assert solve(model).log_z == pytest.approx(2.25 + np.logaddexp(0, 1), abs=1e-14)


def test_a_formula_beyond_the_budget_is_declined():
    model = three_sat(0, 60, 220)
    assert solve(model, as_core.Budget(memory=1 << 20)) is None
    assert solve(model, as_core.Budget(deadline=0)) is None


@needs_shared
@pytest.mark.parametrize(("name", "log10_z"), [("2bitcomp_5", 15.993), ("c1908.isc", 9.934)])
def test_benchmark_formulas(name, log10_z):
    solution = solve(as_core.load(SHARED / f"benchmarks/models/{name}.cnf.uai").conditioned(), effort=100)
    probe = solution.sampler.resized(20_000).draw(0, 0, 1, GO).log_values[0]
    assert probe / np.log(10) == pytest.approx(log10_z, abs=0.2)


def test_a_few_batches_teach_a_thousand_independent_choices():
    """Each clause has seven solutions. Credit by whole descents alone leaves the probes far too low."""
    clause = (np.arange(8) > 0).reshape(2, 2, 2)
    model = as_core.Model.from_factors(
        [2] * 1200, [(scope, clause) for scope in np.arange(1200).reshape(-1, 3)]
    )
    probes = solve(model, effort=80).sampler.resized(1).draw(0, 0, 200, GO).log_values
    assert probes.mean() == pytest.approx(400 * np.log(7), abs=3)


def test_the_order_that_learns_best_gets_most_of_the_effort_and_each_gets_a_trial():
    def trainer(start, gain):
        made = types.SimpleNamespace(spent=0)
        made.recent = lambda spent=math.inf: (start + gain * min(spent, made.spent), 1.0)
        return made

    trainers = quick, poor, late = [trainer(-5, 0.01), trainer(-50, 0.01), trainer(-6, 0.1)]
    for step in range(1000):
        _next_to_train(trainers).spent += 1
        assert step != 50 or quick.spent > 35
    assert late.spent > 800 and 40 <= poor.spent <= 41
