"""Passes over a pseudo tree that are shared among workers."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import as_core
from as_core import Budget, PseudoTree, Settings, Waves
from as_core._sweep.ratios import ratio_tables
from helpers import grid_model, random_model

seeded = settings(derandomize=True, deadline=None, max_examples=60)
always_shared = mock.patch.multiple("as_core._model.waves", LEAST_WAVE_SECONDS=1e-12, LEAST_GAIN=0)


def tree_of(model, seed):
    return PseudoTree.from_order(model, as_core.min_fill(model, seed))


@seeded
@given(st.integers(0, 10**6), st.integers(1, 5), st.booleans())
def test_each_variable_is_run_once_and_only_after_those_that_it_needs(seed, workers, downwards):
    tree = tree_of(random_model(seed, n=30, n_factors=30).conditioned(), seed)
    seconds = np.random.default_rng(seed).choice([0.0, 0.01, 1.0], len(tree.order))
    waves, ran = Waves.of(tree, seconds, workers), []
    waves.run(ran.append, downwards=downwards)
    assert sorted(ran) == list(range(len(waves.parts))) and 1 - 1e-9 <= waves.speed_up <= workers
    assert sorted(np.concatenate(waves.parts)) == list(range(len(tree.order)))
    part_of = {v: part for part, positions in enumerate(waves.parts) for v in tree.order[positions]}
    wave_of = {part: number for number, wave in enumerate(waves.waves) for part in wave}
    assert [wave_of[part] for part in ran] == sorted(map(wave_of.get, ran), reverse=downwards)
    assert all((np.diff(positions) > 0).all() for positions in waves.parts)
    for v in np.flatnonzero(tree.parent >= 0):
        own, above = part_of[v], part_of[tree.parent[v]]
        assert own == above or wave_of[own] < wave_of[above]


def test_a_bushy_tree_is_shared_but_a_chain_or_a_short_pass_is_not():
    grid = grid_model(12, 12).conditioned()
    bushy, chain, seconds = tree_of(grid, 0), PseudoTree.from_order(grid, np.arange(144)), np.ones(144)
    assert Waves.of(bushy, seconds, 2).speed_up > 1.3
    assert len(Waves.of(chain, seconds, 2).parts) == 1
    assert len(Waves.of(bushy, 1e-6 * seconds, 2).parts) == 1


def built(model, tree, heuristic, i_bound, workers):
    function, budget = as_core.registry().find("heuristic", heuristic).function, Budget(workers=workers)
    messages = function(model, tree, Settings(seed=0, i_bound=i_bound), budget)
    ratios = ratio_tables(model, tree, messages, budget, skip_exact=True)
    return *messages.tables, messages.sender, messages.factor_absorber, messages.message_absorber, *ratios


@pytest.mark.parametrize("heuristic", ["wmb", "bp", "projection"])
@seeded
@given(st.integers(0, 10**6), st.integers(1, 3), st.integers(2, 4), st.booleans())
def test_the_tables_are_the_same_to_the_last_digit(heuristic, seed, i_bound, workers, on_a_grid):
    model = grid_model(6, 6, seed) if on_a_grid else random_model(seed, n=30, n_factors=40, zeros=0.05)
    model = model.conditioned()
    tree = tree_of(model, seed)
    alone = built(model, tree, heuristic, i_bound, 1)
    with always_shared, mock.patch("as_core._sweep.ratios._RUN_ENTRIES", 16):
        shared = built(model, tree, heuristic, i_bound, workers)
    assert all(np.array_equal(a, b) for a, b in zip(alone, shared, strict=True))


@pytest.mark.parametrize("heuristic", ["wmb", "projection"])
def test_a_run_gives_its_workers_to_the_heuristic(heuristic):
    with always_shared, mock.patch.object(Waves, "run", autospec=True, side_effect=Waves.run) as run:
        as_core.estimate(grid_model(8, 8), paper=True, heuristic=heuristic, i_bound=3, probes=1, workers=3)
    assert {call.args[0].workers for call in run.call_args_list} == {3}


@pytest.mark.parametrize(("tasks", "calls"), [(0, 1), (2, 2), (9, 4)])
def test_no_more_threads_are_used_than_there_are_tasks(tasks, calls):
    claimed = []
    as_core.on_workers(lambda claims: claimed.append(list(claims)), range(tasks), 4)
    assert len(claimed) == calls and sorted(task for some in claimed for task in some) == list(range(tasks))
