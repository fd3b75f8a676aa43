"""Ganak: the range of its counts, when it runs, and its process."""

import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import as_core
from as_solvers import ganak
from as_solvers.ganak import solver
from as_solvers.logic.encoding import encode, measure
from helpers import grid_model
from test_logic import constraints, three_sat

PYTHON = os.environ.get("AOAS_GANAK_PYTHON")
needs_ganak = pytest.mark.skipif(not PYTHON, reason="needs AOAS_GANAK_PYTHON")
EQUAL = [[0, -np.inf], [-np.inf, 0]]


def count(model, budget=None):
    return ganak.solve(model, as_core.Settings(seed=0, solver="ganak"), budget or as_core.Budget())


def binary(n, factors):
    return as_core.Model.from_factors([2] * n, factors, log=True)


@needs_ganak
@pytest.mark.parametrize("n", [3, 5000])
@pytest.mark.parametrize("log_weight", [0.0, -0.1, -400.0])
def test_determined_variables_do_not_underflow(n, log_weight, capfd):
    """All are equal, and each value is the unlikely one for half of them."""
    factors = [([v, v + 1], EQUAL) for v in range(2 * n)] + [([2 * n], np.log([0.3, 0.4]))]
    factors += [([v], np.roll([0, log_weight], v)) for v in range(2 * n if n < 10 or log_weight > -1 else 40)]
    lost = log_weight * (len(factors) - 2 * n - 1) / 2
    assert count(binary(2 * n + 1, factors)).log_z == pytest.approx(math.log(0.7) + lost, abs=1e-9)
    assert capfd.readouterr() == ("", "")


@needs_ganak
@pytest.mark.parametrize("weights", [[1, 1], [0.3, 0.7]])
def test_free_variables_do_not_overflow(weights):
    model = as_core.Model.from_factors([2] * 9000, [([0, 1], [[0, 1], [1, 1]]), ([2], weights)])
    assert count(model).log_z == pytest.approx(math.log(3 * sum(weights)) + 8997 * math.log(2), abs=1e-9)


@needs_ganak
def test_a_weighted_zero_is_told_from_an_underflow():
    factors = [([v], [0, -600]) for v in range(9)] + [([0, 1], EQUAL), ([0, 1], EQUAL[::-1])]
    assert count(binary(9, factors)).log_z == -math.inf


@needs_ganak
def test_without_a_deadline_it_runs_only_on_request():
    model = constraints(1)
    assert ganak.solve(model, as_core.Settings(), as_core.Budget()) is None
    first = count(model)
    assert ganak.solve(model, as_core.Settings(**first.settings), as_core.Budget()).log_z == first.log_z


@needs_ganak
def test_it_gives_up_on_request_and_without_memory():
    hard, stop = three_sat(0, 300, 800), np.zeros(1, np.uint8)
    assert count(hard, as_core.Budget(stop=stop, announce=lambda stage: stop.fill(1))) is None
    assert count(hard, as_core.Budget(memory=1 << 20)) is None
    assert count(three_sat(0, 3000, 8000), as_core.Budget(memory=44 << 20)) is None


@needs_ganak
def test_the_counting_process_ends_when_its_input_closes():
    model, budget = three_sat(0, 300, 800), as_core.Budget()
    formula = encode(model, measure(model, budget), budget.stop)
    request = b"".join(solver._request(formula, formula.log_weights, 1 << 30))
    script = Path(ganak.__file__).with_name("process.py")
    ended = subprocess.run([PYTHON, "-I", script], input=request, capture_output=True)
    assert (ended.returncode, ended.stdout, ended.stderr) == (1, b"", b"")


@pytest.mark.parametrize(
    ("python", "cause"),
    [
        ("", "names no Python"),
        ("no-such-python", "names no Python"),
        (sys.executable, "cannot import pyganak"),
    ],
    ids=["unset", "absent", "bare"],
)
def test_a_missing_pyganak_is_named_only_where_it_would_help(monkeypatch, python, cause):
    monkeypatch.setenv("AOAS_GANAK_PYTHON", python)
    assert count(grid_model(2, 2)) is None
    for model in (constraints(1), three_sat(0, 3000, 8000)):  # the second's request overfills a pipe
        with pytest.raises(as_core.InputError, match=cause):
            count(model)
