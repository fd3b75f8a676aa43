import itertools
import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import as_core
from as_core import Budget, Settings
from as_core._run.baseline import Chain, draw_chain
from as_solvers.elimination import contraction, eliminate, running, solve, solver
from as_solvers.elimination.schedule import Schedule
from helpers import brute_force, grid_model, log_joint, random_model, true_marginals


def tree_of(model, seed=0):
    return as_core.PseudoTree.from_order(model, np.random.default_rng(seed).permutation(model.n_variables))


def scaled(model, scale, evidence=None):
    factors = model.factors._replace(log_values=scale * model.factors.log_values)
    return as_core.Model(model.domain_sizes, factors, evidence or {}).conditioned()


def heaviest(model, solution):
    values = np.zeros((1, model.n_variables), np.int64)
    chain = Chain.of(solution.conditionals, model.domain_sizes, solution.order)
    draw_chain(chain, 0, 0, values, np.zeros(1), True, Budget().stop)
    return tuple(values[0])


@settings(derandomize=True, deadline=None, max_examples=250)
@given(
    seed=st.integers(0, 10**6),
    n_factors=st.integers(0, 16),
    scale=st.sampled_from([1, 100, 2000]),
    memory=st.sampled_from([120_000, 1 << 30]),
    query=st.sampled_from(["z", "marginals", "best"]),
    tile=st.sampled_from([8, 1 << 15]),
    small=st.sampled_from([0, 1 << 11]),
    bucket=st.sampled_from([0, 12, 1 << 15]),
)
def test_agrees_with_enumeration(seed, n_factors, scale, memory, query, tile, small, bucket):
    model = scaled(random_model(seed, 8, n_factors), scale, {0: 1})
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"TILE": tile, "SMALL": small, "MATRIX": 4, "_RUN": 2}.items():
            patch.setattr(contraction, name, value)
        patch.setattr(solver, "SMALL_BUCKET", bucket)
        patch.setattr(running, "_WORTH_RECYCLING", 0)
        solution = eliminate(model, tree_of(model, seed), Budget(memory=memory), query)
    logs = log_joint(model)
    assert solution.log_z == pytest.approx(logs.max() if query == "best" else brute_force(model), abs=1e-9)
    if query == "best":
        assert logs[heaviest(model, solution)] == pytest.approx(logs.max(), abs=1e-9)
    if query == "marginals" and solution.log_z > -math.inf:
        np.testing.assert_allclose(solution.marginals, true_marginals(model), atol=1e-9)


@pytest.mark.parametrize("coupling", [1, 30, 700])
def test_conditioning_and_tiles_leave_the_answer_alone(coupling):
    model = grid_model(6, 6, coupling=coupling, wrap=True).conditioned()
    narrow = as_core.PseudoTree.from_order(model, np.arange(36))
    expected = eliminate(model, narrow, Budget(), "marginals")
    wide = tree_of(model, 1)
    found = eliminate(model, wide, Budget(memory=1 << 20), "marginals")
    assert wide.width > 15
    assert "parts" in found.notes[0]
    assert found.log_z == pytest.approx(expected.log_z, rel=1e-13)
    assert found.log_z == pytest.approx(eliminate(model, narrow, Budget()).log_z, rel=1e-13)
    np.testing.assert_allclose(found.marginals, expected.marginals, atol=1e-9)


def test_the_heaviest_assignment_is_found_in_parts():
    model = grid_model(6, 6, wrap=True).conditioned()
    expected = eliminate(model, as_core.PseudoTree.from_order(model, np.arange(36)), Budget(), "best")
    found = eliminate(model, tree_of(model, 1), Budget(memory=1 << 20), "best")
    assert "parts" in found.notes[0]
    assert found.log_z == pytest.approx(expected.log_z, rel=1e-13)
    assert heaviest(model, found) == heaviest(model, expected)


def test_the_heaviest_assignment_is_found_when_few_tables_can_be_kept():
    model, answers, peaks = grid_model(28, 17).conditioned(), [], []
    tree = as_core.PseudoTree.from_order(model, np.arange(model.n_variables))
    for memory in 1 << 30, 16 << 20:
        tracemalloc.start()
        found = eliminate(model, tree, Budget(memory=memory), "best")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        answers.append(heaviest(model, found))
    assert "parts" not in found.notes[0] and answers[0] == answers[1]
    assert peaks[1] < 16 << 20 < peaks[0] / 2


@pytest.mark.parametrize(("query", "coupling"), [("z", 1), ("z", 700), ("marginals", 1), ("best", 1)])
def test_the_workers_leave_every_digit_alone(query, coupling, monkeypatch):
    model, used, on_workers = (
        grid_model(6, 6, coupling=coupling, wrap=True).conditioned(),
        [],
        as_core.on_workers,
    )
    monkeypatch.setattr(contraction, "TILE", 1 << 9)
    monkeypatch.setattr(as_core, "on_workers", lambda *given: used.append(given[2]) or on_workers(*given))
    one, three = (eliminate(model, tree_of(model, 1), Budget(), query, workers=n) for n in (1, 3))
    assert max(used) == 3
    assert one.log_z == three.log_z and np.array_equal(one.marginals, three.marginals)


@pytest.mark.parametrize("failing", [0, 7])
def test_a_workers_error_ends_the_work_and_reaches_the_caller(failing):
    def work(tasks):
        for task in tasks:
            if task == failing:
                raise as_core.OverBudget("too slow")

    with pytest.raises(as_core.OverBudget, match="too slow"):
        as_core.on_workers(work, itertools.count(), 3)


def test_more_workers_reach_further_only_under_a_deadline(still_clock):
    model = grid_model(24, 24).conditioned()
    tree = as_core.PseudoTree.from_order(model, np.arange(model.n_variables))

    def seconds(workers, budget):
        return Schedule(model.factors, model.domain_sizes, tree, "z", workers, budget).seconds

    assert 0.5 < seconds(2, Budget(9.0)) / seconds(1, Budget(9.0)) < 0.7
    assert seconds(2, Budget()) == seconds(1, Budget())


def test_the_only_solution_may_trail_by_any_amount():
    n, trailing = 13, np.array([0, -400 * math.log(10)])
    last_only = np.append(np.full(2**n - 1, -np.inf), 0).reshape([2] * n)
    factors = [([v], trailing) for v in range(n)] + [(range(n), last_only)]
    model = as_core.Model.from_factors([2] * n, factors, log=True).conditioned()
    solution = eliminate(model, tree_of(model), Budget(), "marginals")
    assert solution.log_z == pytest.approx(n * trailing[1], rel=1e-14)
    np.testing.assert_allclose(solution.marginals, [0, 1] * n)


def test_declines_beyond_the_i_bound_or_the_budget():
    model = grid_model(8, 8).conditioned()
    tree = tree_of(model)
    assert solve(model, Settings(order=tree.order, i_bound=tree.width - 1), Budget()) is None
    assert eliminate(model, tree, Budget(), seconds=1e-9) is None
    assert eliminate(model, tree, Budget(memory=100)) is None
    assert eliminate(model, tree, Budget(stop=np.ones(1, np.uint8))) is None
    assert solve(model, Settings(order=tree.order, i_bound=tree.width), Budget()).log_z > 0


def test_the_solver_finds_its_own_order():
    model = grid_model(4, 4).conditioned()
    assert solve(model, Settings(seed=0), Budget()).log_z == pytest.approx(brute_force(model))


def test_it_gives_up_early_when_far_slower_than_predicted(monkeypatch):
    model, now, contract = grid_model(18, 18).conditioned(), [0.0], running.contract

    def slow(*arguments):
        now[0] += 1
        return contract(*arguments)

    monkeypatch.setattr(running, "contract", slow)
    for clock in ("as_core.clock", "as_core._plugins.budget.clock"):
        monkeypatch.setattr(clock, lambda: now[0])
    rows = as_core.PseudoTree.from_order(model, np.arange(model.n_variables))
    assert eliminate(model, rows, Budget(100.0)) is None
    assert 0 < now[0] < 50
