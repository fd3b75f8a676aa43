"""The solvers that look for a structure, against brute force on hostile models. They may always decline."""

import math

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import as_core
from as_solvers import ganak, lattice, logic, noisy_or
from helpers import brute_force
from near_misses import constraint_factors, gate_factors, hostile_model, lattice_factors
from test_ganak import needs_ganak

GO = np.zeros(1, np.uint8)
OPTIONS = {"logic.effort": 8, "ganak.wait": True, "lattice.cut": 1, "lattice.bond": 2}
SETTINGS = as_core.Settings(seed=0, workers=1, options=OPTIONS)
CASES = [
    pytest.param(lattice.solve, lattice_factors, id="lattice"),
    pytest.param(logic.solve, constraint_factors, id="logic"),
    pytest.param(noisy_or.solve, gate_factors, id="noisy-or"),
    pytest.param(ganak.solve, constraint_factors, id="ganak", marks=needs_ganak),
]


def rounding(model, log_z):
    """What adding up the logs can lose, which depends on the tables' maxima and not on their penalties."""
    tops = np.maximum.reduceat(model.factors.log_values, model.factors.table_ptr[:-1])
    return 1e-12 + 1e-14 * sum(abs(x) for x in (*tops, log_z) if x > -math.inf)


def check(solve, model, budget):
    """Returns the solution, after checking all that it claims for certain."""
    try:
        solution = solve(model, SETTINGS, budget)
    except as_core.OverBudget:
        return None
    log_z = brute_force(model)
    slack = rounding(model, log_z)
    if solution and solution.log_z is not None:
        assert solution.log_z == pytest.approx(log_z, abs=slack, rel=0)
    elif solution:
        probes = solution.sampler.resized(4).draw(0, 0, 3, GO)
        assert probes.log_best <= log_z + slack
        assert (probes.log_values <= log_z + slack + math.log(1e9)).all()  # Markov's inequality
    return solution


@pytest.mark.parametrize(("solve", "family"), CASES)
@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    seed=st.integers(0, 10**6), conditioned=st.booleans(), memory=st.sampled_from([4e9, 4e9, 1e8, 5e7, 1e4])
)
def test_claims_hold(solve, family, seed, conditioned, memory):
    model = hostile_model(family, seed)
    check(solve, model.conditioned() if conditioned else model, as_core.Budget(memory=memory))


@pytest.mark.parametrize(("solve", "family"), CASES)
def test_the_hostile_models_are_often_accepted(solve, family):
    accepted = [
        check(solve, hostile_model(family, seed).conditioned(), as_core.Budget()) for seed in range(20)
    ]
    assert sum(solution is not None for solution in accepted) >= 6


@attrs.frozen
class Fused(as_core.Budget):
    """Raises the stop flag right after it has been consulted ``fuse[0]`` times."""

    fuse: list[int] = attrs.field(kw_only=True)

    def left(self):
        left = super().left()
        self.fuse[0] -= 1
        self.stop[0] |= self.fuse[0] <= 0
        return left


@pytest.mark.parametrize(("solve", "family"), CASES)
@settings(derandomize=True, deadline=None, max_examples=60)
@given(seed=st.integers(0, 10**6), fuse=st.integers(1, 20))
def test_claims_hold_after_a_stop(solve, family, seed, fuse):
    check(solve, hostile_model(family, seed).conditioned(), Fused(fuse=[fuse]))


def shortfall(solve, model, count):
    """How far the mean probe is from Z: in standard errors, and as a share of Z."""
    solution, log_z = check(solve, model, as_core.Budget()), brute_force(model)
    if solution is None or solution.sampler is None or not abs(log_z) < 1e9:
        return 0.0, 0.0
    ratios = np.exp(solution.sampler.draw(1, 0, count, GO).log_values - log_z)
    miss = abs(ratios.mean() - 1)
    return miss / (ratios.std() / math.sqrt(count) + 1e-300), miss


@pytest.mark.parametrize(("solve", "family"), CASES[:2])
@settings(derandomize=True, deadline=None, max_examples=30)
@given(seed=st.integers(0, 10**6))
def test_probes_average_to_z(solve, family, seed):
    errors, miss = shortfall(solve, hostile_model(family, seed).conditioned(), 60)
    assert errors < 5 or miss < 0.05
