"""The partitioners against the paper's running example and literal transcriptions of its algorithms."""

import collections
import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.stats import chisquare

import as_core
from as_builtin.resamplers import systematic, threshold
from as_core._sweep.sort import SortSpace, sort_nodes

EXAMPLE = [1.0, 1.1, 1.2, 1.3, 1.4, 1.5, 10, 100]
cases = given(seed=st.integers(0, 10**6), n_abs=st.integers(1, 40), extra=st.integers(1, 90))
quick = settings(derandomize=True, deadline=None, max_examples=40)


def read_only(values):
    array = np.array(values, float)
    array.flags.writeable = False
    return array


def states(name, values, n_abs, seed=0):
    plugin = as_core.registry().find("partitioner", name)
    mu = read_only(sorted(values, reverse=plugin.order == "descending"))
    cuts = plugin.function(mu, n_abs, as_core.stream(seed, 0))
    return [state.tolist() for state in np.split(mu, cuts)[:-1]]


def literal(name, values, n_abs):
    """Algorithms 3 and 6 to 9, in exact arithmetic."""
    left = sorted(map(Fraction, values), reverse=name not in ("simple", "equalDist"))
    total, made = sum(left), []
    for i in range(1, n_abs + 1):
        if name == "simple":
            state = [left.pop(0) for _ in range(len(values) // n_abs + (i <= len(values) % n_abs))]
        elif name == "equalDist4":
            state, quantile = [], sum(left) / (n_abs - i + 1)
            while sum(state) < quantile:
                state.append(left.pop(0))
        else:
            state = [left.pop(0)] if name == "equalDist3" and left else []
            while total - sum(left) < i * total / n_abs:
                state.append(left.pop(0))
        made.append([float(value) for value in state])
    return made


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("simple", [[1.0, 1.1], [1.2, 1.3], [1.4, 1.5], [10, 100]]),
        ("equalDist", [EXAMPLE, [], [], []]),
        ("equalDist2", [[100], [], [], [10, 1.5, 1.4, 1.3, 1.2, 1.1, 1.0]]),
        ("equalDist3", [[100], [10], [1.5], [1.4, 1.3, 1.2, 1.1, 1.0]]),
        ("equalDist4", [[100], [10], [1.5, 1.4, 1.3], [1.2, 1.1, 1.0]]),
    ],
)
def test_the_running_example(name, expected):
    assert states(name, EXAMPLE, 4) == expected


def test_min_var_on_the_running_example_where_ties_do_not_decide():
    assert states("minVar", EXAMPLE, 4)[2:] == [[10], [100]]
    assert states("minVar", EXAMPLE, 3) == [EXAMPLE[:6], [10], [100]]


@pytest.mark.parametrize("name", ["simple", "equalDist", "equalDist2", "equalDist3", "equalDist4"])
@quick
@cases
def test_against_the_literal_algorithm(name, seed, n_abs, extra):
    values = np.exp(np.random.default_rng(seed).normal(size=n_abs + extra) * (1 + seed % 3))
    assert states(name, values, n_abs) == literal(name, values, n_abs)


@quick
@cases
def test_min_var_is_wards_method(seed, n_abs, extra):
    values = np.sort(np.random.default_rng(seed).normal(size=n_abs + extra))
    labels = fcluster(linkage(values[:, None], "ward"), n_abs, "maxclust")
    assert states("minVar", values, n_abs) == [list(values[labels == k]) for k in dict.fromkeys(labels)]


def test_rand_draws_every_set_of_cuts_equally_often():
    drawn = collections.Counter(tuple(map(len, states("rand", EXAMPLE[:6], 3, seed))) for seed in range(2000))
    assert set(drawn) == {sizes for sizes in itertools.product(range(1, 5), repeat=3) if sum(sizes) == 6}
    assert chisquare(list(drawn.values())).pvalue > 1e-3


def test_by_label_has_a_state_for_each_label():
    assert states("byLabel", [2, 0, 2, 5, 0], 3) == [[0, 0], [2, 2], [5]]
    with pytest.raises(ValueError, match="at most n_abs distinct"):
        states("byLabel", [1, 2, 3], 2)


def test_equal_dist_refuses_a_negative_value():
    with pytest.raises(ValueError, match="μ ≥ 0"):
        states("equalDist4", [3, 2, -1], 2)


@quick
@cases
def test_the_threshold_makes_the_chances_sum_to_n_abs(seed, n_abs, extra):
    q = read_only(np.exp(np.random.default_rng(seed).normal(size=n_abs + extra) * 3 ** (seed % 4)))
    assert np.minimum(1, q / threshold(q, n_abs)).sum() == pytest.approx(n_abs)
    indices, new_q = systematic(q, n_abs, as_core.stream(seed, 0))
    assert len(set(indices)) == len(indices) == n_abs
    assert new_q.sum() == pytest.approx(q.sum())


def test_systematic_keeps_each_nodes_expected_q():
    q, mean, steps = read_only([5, 0.3, 1, 0.1, 2, 0.6, 0.05]), np.zeros(7), 4000
    for u in (np.arange(steps) + 0.5) / steps:
        indices, new_q = systematic.py_func(q, 3, type("Fixed", (), {"random": lambda _, u=u: u})())
        mean[indices] += new_q / steps
    assert mean == pytest.approx(q, abs=1e-3)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    pool=st.lists(
        st.floats(allow_nan=False, allow_infinity=False, max_value=1e308, min_value=-1e308), min_size=1
    ),
    n=st.sampled_from([1, 2, 4, 5, 13, 64, 65, 300, 5000]),
    jitter=st.sampled_from([0, 1e-15, 1e-9, 0.5]),
    descending=st.booleans(),
)
def test_the_sort_is_exact_and_stable(pool, n, jitter, descending):
    rng, space = np.random.default_rng(n), SortSpace.of(n)
    values = read_only(rng.choice(pool, n) * (1 - jitter * rng.random(n)))
    sort_nodes(values, descending, space)
    assert list(space.order) == list(np.argsort(-values if descending else values, kind="stable"))
    assert list(space.mu[: len(values)]) == list(values[space.order])
