"""The conformance kit passes every built-in plugin, and fails faulty ones with the reason."""

import itertools
import math
import os

import attrs
import numpy as np
import pytest

import as_core
from as_builtin.heuristics.weighted import wmb
from as_core import (
    Heuristic,
    Partitioner,
    Probes,
    Reader,
    Resampler,
    Solution,
    Solver,
    ValueFunction,
    testing,
)
from as_core.testing._bias import find_bias
from helpers import brute_force, grid_model

BUILT_IN = [entry.plugin for entry in as_core.registry().entries if entry.package == "abstraction-sampling"]


@pytest.mark.parametrize("plugin", BUILT_IN, ids=str)
def test_every_built_in_conforms(plugin):
    if plugin.name == "ganak" and "AOAS_GANAK_PYTHON" not in os.environ:
        pytest.skip("needs AOAS_GANAK_PYTHON")
    if "z" in getattr(plugin, "gives", ["z"]):
        testing.assert_conforms(plugin)
    else:
        with pytest.raises(as_core.InputError, match="gives none"):
            testing.check_plugin(plugin)


def even(mu, n_abs, rng):
    return np.linspace(0, len(mu), n_abs + 1).astype(np.int64)[1:]


def by_range(mu, n_abs, rng):
    """Divides by zero when every μ is equal."""
    width = float(mu[-1] - mu[0]) / n_abs
    bins = [int(float(value - mu[0]) / width) for value in mu]
    return [*np.searchsorted(bins, np.arange(1, n_abs)), len(mu)]


def needs_two(mu, n_abs, rng):
    return [1, len(mu)] if mu[0] > mu[1] and n_abs > 1 else [len(mu)]


def unseeded(mu, n_abs, rng):
    return [*np.sort(np.random.default_rng().integers(len(mu), size=n_abs - 1)), len(mu)]


def inverse_cube(level, n_abs, rng):
    with np.errstate(all="ignore"):
        return level.q**-3.0


def systematic(power=1.0, gain=1.0):
    def resample(q, n_abs, rng):
        running = (q**power).cumsum()
        points = (rng.random() + np.arange(n_abs)) * (running[-1] / n_abs)
        return running[:-1].searchsorted(points, "right"), np.full(n_abs, gain * q.sum() / n_abs)

    return resample


def beam(q, n_abs, rng):
    kept = np.argsort(q)[-n_abs:]
    return kept, q[kept] * (q.sum() / q[kept].sum())


def pruned(model, tree, settings, budget):
    """Rounds to zero whatever trails its table's largest entry by 1e-300."""
    messages = wmb(model, tree, settings, budget)
    for i in range(messages.tables.size):
        table = messages.tables.log_table(i)
        table[table < table.max() - 690] = -np.inf
    return messages


def altered(**changes):
    return lambda *arguments: attrs.evolve(wmb(*arguments), **changes)


def deflated(*arguments):
    messages = wmb(*arguments)
    messages.tables.log_values[:] -= 1
    return messages


def scribbling(model, *rest):
    model.factors.log_values[:] += 1
    return wmb(model, *rest)


@attrs.frozen
class Noisy:
    """Z times a uniform number whose mean is ``gain``."""

    log_z: float
    gain: float = 1.0
    keyed: bool = True
    size: int = 1

    def resized(self, size):
        return self

    def draw(self, seed, first, count, stop):
        indices = range(first, first + count) if self.keyed else range(count)
        noise = [0.5 + as_core.stream(seed, i).random() for i in indices if not stop[0]]
        return Probes(self.log_z + np.log(self.gain * np.array(noise)))


def noisy(**fault):
    return lambda model, *_: Solution(sampler=Noisy(brute_force(model), **fault))


FAULTY = [
    (Partitioner("short", lambda mu, n_abs, rng: np.arange(1, n_abs + 1) * (len(mu) // n_abs)), "last cut"),
    (Partitioner("ties", by_range), "equal values.*ZeroDivisionError"),
    (Partitioner("unseeded", unseeded), "one seed gives different probes"),
    (Partitioner("eager", needs_two, always=True), "1 node with.*IndexError"),
    (ValueFunction("overflows", inverse_cube), "range of 1e300.*must be finite"),
    (ValueFunction("forgets", lambda level, n_abs, rng: level.log_h), "needs='log_h'"),
    (Resampler("beam", beam), "biased"),
    (Resampler("tilted", systematic(power=0.96)), "biased.*mean new q"),
    (Resampler("leaky", systematic(gain=0.995)), "biased.*all the nodes is 0.995 times"),
    (Resampler("boastful", systematic(gain=0.995), keeps_total=True), "keeps_total"),
    (Heuristic("pruned", pruned), "range of 1e300.*false zero: message"),
    (Heuristic("bound", altered(log_upper=0.0)), "its upper bound is 0"),
    (Heuristic("deflated", deflated), "claims to be monotone"),
    (Heuristic("scribbling", scribbling), "writes to the model"),
    (
        Solver("base10", lambda model, *_: Solution(log_z=brute_force(model) / math.log(10)), exact=True),
        "enumeration",
    ),
    (Solver("undeclared", lambda model, *_: Solution(log_z=1.0)), "neither exact=True nor raced=False"),
    (Solver("tight", lambda model, *_: Solution(log_upper=0.0), raced=False), "its upper bound is 0"),
    (Solver("high", noisy(gain=1.1)), "biased.*probes is 1.[01]"),
    (Solver("restarts", noisy(keyed=False)), "one seed gives different probes"),
    (Solver("idle", lambda *_: None), "declines every model"),
    (Reader("trusting", [".x"], lambda text: as_core.Model.from_factors([int(text)], [])), "ValueError"),
]


@pytest.mark.parametrize(("plugin", "reason"), FAULTY, ids=[str(plugin) for plugin, _ in FAULTY])
def test_a_faulty_plugin_fails_with_the_reason(plugin, reason):
    with pytest.raises(AssertionError, match=f"(?s){plugin}.*FAILED.*{reason}"):
        testing.assert_conforms(plugin)


@pytest.mark.parametrize(
    "plugin", [Resampler("sound", systematic(), True), Solver("sound", noisy())], ids=str
)
def test_the_same_plugins_pass_without_their_faults(plugin):
    testing.assert_conforms(plugin)


def test_rare_large_values_raise_no_false_alarm():
    for seed, chance in itertools.product(range(30), (1e-4, 1e-2, 0.5)):
        rng = np.random.default_rng(seed)

        def coin(first, count, rng=rng, chance=chance):
            return (rng.random((count, 1)) < chance) * 1.0

        assert find_bias(coin, np.array([chance]), 200, ceiling=1.0) is None


def test_a_bare_function_is_checked_and_timed():
    report = testing.check_plugin(even, "partitioner")
    assert [check.name for check in report.checks] == ["contract", "reproducible", "unbiased", "speed"]
    assert report.passed and "in Python" in str(report) and "equalDistQB4" in report.checks[-1].detail
    with pytest.raises(as_core.InputError, match="kind="):
        testing.check_plugin(even)


@pytest.mark.parametrize("name", ["wmb", "elimination"])
def test_heuristics_and_solvers_are_timed(name):
    assert "ms of set-up" in testing.check_plugin(name).checks[-1].detail


def test_a_shared_name_checks_every_kind():
    checked = {check.plugin for check in testing.check_plugin("rand", speed=False).checks}
    assert checked == {"abstraction 'RAND'", "value function 'RAND'", "partitioner 'rand'"}


def test_examples_reach_a_solver_that_accepts_nothing_else():
    def solve(model, *_):
        return Solution(log_z=brute_force(model)) if model.n_variables == 2 else None

    testing.assert_conforms(Solver("pair", solve, exact=True), examples=[grid_model(1, 2)])
    with pytest.raises(as_core.InputError, match="too large"):
        testing.check_plugin(solve, "solver", examples=[grid_model(5, 5)])


def test_a_reader_is_tried_on_truncated_examples(tmp_path):
    def read(text):
        if not text.startswith("sizes"):
            raise as_core.InputError("it must start with 'sizes'")
        return as_core.Model.from_factors([int(text.split()[1])], [])

    (path := tmp_path / "one.x").write_text("sizes 3")
    assert testing.check_plugin(Reader("x", [".x"], read)).passed
    (failure,) = testing.check_plugin(Reader("x", [".x"], read), examples=[path]).failures
    assert "the first 5 characters" in failure.detail and "IndexError" in failure.detail
