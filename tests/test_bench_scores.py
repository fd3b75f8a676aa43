"""Errors, intervals and tables."""

import math

import numpy as np
import pytest
from scipy import stats

from as_bench.results import Run
from as_bench.scores import mean_error, mean_over_models, with_references
from as_bench.tables import report


def run(log10_z, name="a", method="m", seed=1, reference=10.0, **fields):
    return Run(name=name, method=method, seed=seed, log10_z=log10_z, reference=reference, **fields)


@pytest.mark.parametrize(
    ("log10_z", "margin", "score"),
    [(9, 0, 1), (11, 0, 1), (9, 2, 1), (11, 2, 0), (13, 2, 1), (0, 0, 5), (None, 0, 5), (-math.inf, 0, 5)],
)
def test_the_score_of_one_answer(log10_z, margin, score):
    assert mean_error([run(log10_z, margin=margin)]).value == score


def test_an_exact_zero_is_right():
    assert run(-math.inf, reference=-math.inf).error == 0


def test_without_a_cap_failures_are_left_out():
    assert mean_error([run(0.0), run(None, seed=2), run(None, "b")], math.inf).value == 10


@pytest.mark.parametrize("seeds", [2, 3, 6, 9, 40])
def test_one_models_interval_is_students(seeds):
    sample = np.random.default_rng(seeds).normal(size=seeds)
    half_width = stats.t.ppf(0.975, seeds - 1) * stats.sem(sample)
    assert mean_over_models([sample]).half_width == pytest.approx(half_width, rel=0.01)


def test_the_interval_covers_the_mean_over_unequal_models():
    rng, centres, spreads = np.random.default_rng(0), np.c_[[0, 5, 10, 1]], np.c_[[1, 0.5, 1.5, 0]]
    means = [mean_over_models(rng.normal(centres, spreads, (4, 3))) for _ in range(1500)]
    assert 0.93 < np.mean([abs(mean.value - 4) < mean.half_width for mean in means]) < 0.98


def test_a_missing_reference_is_an_exact_answer_or_the_highest():
    runs = [run(z, name, reference=None) for name in "ab" for z in (1.0, 3.0, None)]
    runs.append(run(2.0, "b", reference=None, status="exact"))
    assert [each.reference for each in with_references(runs)] == [3] * 3 + [2] * 4
    assert "2 of the models have no reference" in report(runs)


def test_the_tables():
    ours = [run(z, name, "ours", seed, family=name) for name, z in [("a", 9), ("b", None)] for seed in (1, 2)]
    rival = [run(z, name, "rival", None, family=name) for name, z in [("a", 8), ("b", 6)]]
    text = report(ours + rival, baseline="RIVAL", worst=1)
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]
    assert ["ours", "0", "1.000 ± 0.000", "2", "5.000 ± 0.000", "2", "3.000 ± 0.000"] in rows
    assert ["rival", "0", "2.000", "0", "4.000", "0", "3.000"] in rows
    assert ["ours", "13.000 ± 0.000", "+0.000 ± 0.000", "1", "1", ""] in rows
    assert rows[-1][:3] == ["ours", "b", "2"]
