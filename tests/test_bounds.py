"""Bounds, error bars and the mean under a deadline, on probes of known mean 1."""

import math
import time

import attrs
import numpy as np
import pytest

import as_core
from as_core._basics.clock import loading
from as_core._run.bounds import probable_bounds, standard_error

SOURCES = {
    "light": (lambda rng, n: rng.uniform(0.5, 1.5, n), 1.5),
    "log-normal": (lambda rng, n: np.exp(3 * rng.normal(size=n) - 4.5), math.inf),
    "mostly dead": (lambda rng, n: 50.0 * (rng.random(n) < 0.02), 50),
    "rarely dead": (lambda rng, n: (rng.random(n) < 0.95) / 0.95, 1 / 0.95),
    "a hidden mode": (lambda rng, n: 0.1 + 900.0 * (rng.random(n) < 0.001), 900.1),
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("n", [1, 30])
def test_the_bounds_hold_whatever_the_tails(source, n):
    (draw, cap), rng = SOURCES[source], np.random.default_rng(0)
    with np.errstate(divide="ignore"):
        bounds = np.array([probable_bounds(np.log(draw(rng, n)), math.log(cap), 0.8) for _ in range(150)])
    assert np.mean((bounds[:, 0] <= 1e-12) & (bounds[:, 1] >= -1e-12)) >= 0.8


def test_light_tails_give_tight_bounds():
    lower, upper = probable_bounds(
        np.log(np.random.default_rng(0).uniform(0.5, 1.5, 10**5)), math.log(2), 0.95
    )
    assert -0.05 < lower < 0 < upper < 0.1


def test_an_error_bar_needs_enough_even_probes():
    noise = np.random.default_rng(0).normal(size=400)
    assert 0.1 / 20 < standard_error(0.1 * noise, 0.3 * noise[:8]) < 0.2 / 20
    assert standard_error(0.1 * noise, 0.1 * noise[:8] - 1) is None
    assert standard_error(0.1 * noise[:5]) is None
    assert standard_error(2 * noise) is None
    assert standard_error(np.full(400, -np.inf)) is None


@attrs.frozen
class SlowWhenAlive:
    """Half of its probes die at once; the rest are worth 2 and outlast the deadline."""

    def draw(self, seed, first, count, stop):
        values = []
        for index in range(first, first + count):
            alive = as_core.stream(seed, index).random() < 0.5
            time.sleep(0.012 * alive)
            if stop[0]:
                break
            values.append(math.log(2) if alive else -math.inf)
        return as_core.Probes(np.array(values))


def test_a_workers_first_probe_counts_after_the_deadline(still_clock):
    """Without that rule no live probe would meet this deadline, and every mean would be 0."""
    budgets = (as_core.Budget(as_core.clock()) for _ in range(100))
    means = [
        as_core.draw_probes(SlowWhenAlive(), seed, b, workers=2).log_mean for seed, b in enumerate(budgets)
    ]
    assert np.exp(means).mean() == pytest.approx(1, abs=0.25)


def test_a_long_upper_tail_widens_the_standard_error():
    skewed = np.r_[np.full(99, 0.98), 2.98]
    even = 1 + skewed.std() * np.tile([-1, 1], 50)
    assert standard_error(np.log(skewed)) > 1.5 * standard_error(np.log(even))


def test_loading_a_kernel_counts_against_the_run_but_not_against_a_share_of_it(still_clock):
    whole = as_core.Budget.of(as_core.clock() + 2, 1 << 30)
    short, long = whole.share(0.1), whole.share(0.9)
    with loading():
        still_clock.work(0.5)
    assert [short.left(), long.left(), whole.left()] == pytest.approx([0.2, 1.5, 1.5])
    assert short.until_limit() == pytest.approx(1.5) and whole.lasting(3).left() == pytest.approx(3)
    assert as_core.Budget.of(as_core.clock() + 2, 1 << 30).left() == pytest.approx(2)
