"""A faulty plugin gets an error with its name, never a number. An observer sees each step."""

import numpy as np
import pytest

import as_core
from as_core import Partitioner, PluginError, Resampler, ValueFunction, kernel
from helpers import grid_model

N_ABS = 4


@pytest.fixture(scope="module")
def prepared():
    return as_core.prepare(grid_model(5, 5), paper=True, i_bound=1, n_abs=N_ABS, seed=1, workers=1)


def backwards(mu, n_abs, rng):
    ends = np.full(3, len(mu))
    ends[1] = 1
    return ends


def negative(mu, n_abs, rng):
    ends = np.full(2, len(mu))
    ends[0] = -1
    return ends


def too_many(mu, n_abs, rng):
    return np.full(n_abs + 1, len(mu))


def short(mu, n_abs, rng):
    return np.full(1, len(mu) - 1)


def beyond(mu, n_abs, rng):
    return np.full(1, len(mu) + 1)


def no_cuts(mu, n_abs, rng):
    return np.full(0, 1)


def fractional(mu, n_abs, rng):
    return np.full(1, len(mu) / 1)


def assigns(mu, n_abs, rng):
    mu[0] = 0.0
    return np.full(1, len(mu))


def scales(mu, n_abs, rng):
    mu *= 2.0
    return np.full(1, len(mu))


def raises(mu, n_abs, rng):
    if n_abs:
        raise ValueError("out of ideas")
    return np.full(1, len(mu))


def two_arguments(mu, n_abs):
    return np.full(1, len(mu))


def not_a_number(level, n_abs, rng):
    mu = level.q.copy()
    mu[-1] = np.nan
    return mu


def one_short(level, n_abs, rng):
    return level.q[1:]


def assigns_q(level, n_abs, rng):
    level.q[0] = 1.0
    return level.q


def scales_q(level, n_abs, rng):
    q = level.q
    q *= 2.0
    return q


def stray(q, n_abs, rng):
    return np.full(1, len(q)), np.full(1, 1.0)


def weightless(q, n_abs, rng):
    return np.full(1, 0), np.full(1, 0.0)


def crowded(q, n_abs, rng):
    return np.full(n_abs + 1, 0), np.full(n_abs + 1, 1.0)


FAULTS = [
    (Partitioner, backwards, "out of order"),
    (Partitioner, negative, "out of order"),
    (Partitioner, too_many, "more than n_abs cuts"),
    (Partitioner, short, "last cut must be len"),
    (Partitioner, beyond, "last cut must be len"),
    (Partitioner, no_cuts, "last cut must be len"),
    (Partitioner, fractional, "array of int64"),
    (Partitioner, assigns, "writes to a read-only input"),
    (Partitioner, scales, "writes to a read-only input"),
    (Partitioner, raises, "ValueError: out of ideas"),
    (Partitioner, two_arguments, r"must be a function of \(mu, n_abs, rng\)"),
    (ValueFunction, not_a_number, "must be finite"),
    (ValueFunction, one_short, "one μ for each node"),
    (ValueFunction, assigns_q, "writes to a read-only input"),
    (ValueFunction, scales_q, "writes to a read-only input"),
    (Resampler, stray, "not a node's"),
    (Resampler, weightless, "positive and finite"),
    (Resampler, crowded, "at most n_abs"),
]
KEYWORD = {Partitioner: "partitioner", ValueFunction: "value", Resampler: "abstraction"}


@pytest.mark.parametrize("compiled", [False, True], ids=["plain", "compiled"])
@pytest.mark.parametrize(("kind", "function", "cause"), FAULTS, ids=[fault[1].__name__ for fault in FAULTS])
def test_a_fault_names_its_plugin(prepared, kind, function, cause, compiled):
    plugin = kind("mine", kernel(function) if compiled else function)
    with pytest.raises(PluginError, match=f"^{kind.kind} 'mine' .*{cause}"):
        as_core.estimate(prepared, probes=2, **{KEYWORD[kind]: plugin})


def test_a_kernel_that_does_not_compile_is_named(prepared):
    @kernel
    def untyped(mu, n_abs, rng):
        return rng.gamma()

    with pytest.raises(PluginError, match=r"partitioner 'untyped' does not compile: .*gamma"):
        as_core.estimate(prepared, probes=1, partitioner=untyped)


@pytest.mark.parametrize(
    ("kind", "answer"), [("heuristic", "must return Messages"), ("solver", "must return")]
)
def test_a_heuristic_or_solver_is_named(kind, answer):
    def confused(*_):
        return 1.0

    with pytest.raises(PluginError, match=f"{kind} 'confused'.*{answer}"):
        as_core.estimate(grid_model(3, 3), probes=1, paper=kind == "heuristic", **{kind: confused})


def random_cut(mu, n_abs, rng):
    ends = np.full(2, len(mu))
    ends[0] = rng.integers(len(mu))
    return ends


def test_plain_and_compiled_plugins_give_the_same_probes(prepared):
    plain, compiled = (
        as_core.estimate(prepared, probes=5, partitioner=f) for f in (random_cut, kernel(random_cut))
    )
    assert len(set(plain.log_probes)) == 5
    assert np.array_equal(plain.log_probes, compiled.log_probes)


def test_a_plain_plugin_may_keep_what_it_is_shown(prepared):
    kept = []

    def keep(*arrays):
        kept.extend((array, np.copy(array)) for array in arrays)

    def value(level, n_abs, rng):
        keep(*level)
        return level.q

    def cut(mu, n_abs, rng, level):
        keep(mu, *level)
        return [len(mu) // 2, len(mu)]

    def resample(q, n_abs, rng):
        keep(q)
        return [0, 1, 2], [q.sum() / 3] * 3

    needs = ("log_w", "log_g", "log_h", "log_r", "context")
    for scheme in (
        {"value": ValueFunction("value", value, needs), "partitioner": Partitioner("cut", cut, level=True)},
        {"abstraction": resample},
    ):
        kept.clear()
        as_core.estimate(prepared, probes=3, **scheme)
        assert len(kept) > 3 and all(np.array_equal(shown, copy) for shown, copy in kept)


def test_an_observer_sees_each_abstraction_and_changes_nothing(prepared):
    seen = []
    watched = as_core.estimate(prepared, probes=3, observer=seen.append)
    assert np.array_equal(watched.log_probes, as_core.estimate(prepared, probes=3).log_probes)
    assert {step.probe for step in seen} == {0, 1, 2}
    assert len({(step.probe, step.variable) for step in seen}) == len(seen)
    for step in seen:
        assert np.array_equal(step.mu, step.q) and (np.diff(step.mu) <= 0).all()
        assert len(step.cuts) <= N_ABS < len(step.mu) == step.cuts[-1]
        ends = np.unique(step.cuts)
        assert np.array_equal(np.searchsorted(ends, step.representatives, "right"), np.arange(len(ends)))


def test_an_observer_sees_what_a_resampler_keeps(prepared):
    seen = []

    def last(q, n_abs, rng):
        return [len(q) - 1], [q.sum()]

    as_core.estimate(prepared, probes=1, abstraction=last, observer=seen.append)
    assert seen and all(
        list(step.representatives) == [len(step.q) - 1] and not len(step.cuts) for step in seen
    )


def test_an_observer_s_own_error_is_not_blamed_on_a_plugin(prepared):
    with pytest.raises(ZeroDivisionError):
        as_core.estimate(prepared, probes=1, observer=lambda step: 1 / 0)


def head_and_tail(head=1):
    if head < 0:
        raise ValueError("head must not be negative")

    @kernel
    def partition(mu, n_abs, rng):
        ends = np.full(2, len(mu))
        ends[0] = head
        return ends

    return partition


def test_options_reach_a_compiled_plugin_through_its_factory(prepared):
    plugin = Partitioner("mine", head_and_tail, options=["head"])

    def run(**keywords):
        return as_core.estimate(prepared, probes=2, partitioner=plugin, **keywords)

    for options, head in [({}, 1), ({"mine.head": "3"}, 3)]:
        seen = []
        watched = run(options=options, observer=seen.append)
        assert {step.cuts[0] for step in seen} == {head}
        assert np.array_equal(run(options=options).log_probes, watched.log_probes)
    for value, cause in [("-1", "'mine' refuses its options: head"), ("x", "must be of type int")]:
        with pytest.raises(as_core.InputError, match=cause):
            run(options={"mine.head": value})
    with pytest.raises(PluginError, match="must be a factory"):
        as_core.estimate(prepared, probes=1, partitioner=Partitioner("mine", short, options=["head"]))


@pytest.mark.parametrize("decorate", [lambda function: function, as_core.kernel], ids=["plain", "compiled"])
def test_annotations_may_name_what_only_a_type_checker_imports(decorate):
    def halves(mu: Unimported, n_abs: int, rng: Unimported) -> Unimported:  # noqa: F821
        return np.array([len(mu) // 2, len(mu)])

    result = as_core.estimate(
        grid_model(5, 5), partitioner=decorate(halves), paper=True, i_bound=1, n_abs=2, probes=2
    )
    assert result.status == "estimate"
