"""The core's guard on solvers and heuristics, and what a result says of itself."""

import itertools
import json
import math

import attrs
import numpy as np
import pytest

import as_core
from as_core import Heuristic, Model, Probes, Solution, Solver
from as_core._basics import machine
from helpers import SHARED, brute_force, needs_shared

RACE = {"i_bound": 2, "probes": 30, "seed": 1, "workers": 1}  # too narrow for elimination


@pytest.fixture(scope="module")
def glass():
    return Model.from_ising(np.zeros(14), np.random.default_rng(0).normal(0, 0.3, (14, 14)))


@attrs.frozen
class Constant:
    """Its probes are all ``log_value``, until it is asked for one past ``lasts``."""

    log_value: float
    lasts: float = math.inf
    size: int = 1

    def resized(self, size):
        return self

    def draw(self, seed, first, count, stop):
        if first + count > self.lasts:
            raise RuntimeError("worn out")
        return Probes(np.full(count, self.log_value))


FAULTY = {
    "a guess": (lambda z: Solution(log_z=z + 0.5), {}, "not declared exact"),
    "a false exact answer": (lambda z: Solution(log_z=-2e13), {"exact": True}, "contradicts a certain bound"),
    "a false zero": (lambda z: Solution(log_z=-math.inf), {"exact": True}, "contradicts a certain bound"),
    "a false lower bound": (lambda z: Solution(sampler=Constant(z), log_lower=z + 99), {}, "contradicts"),
    "a false upper bound": (lambda z: Solution(sampler=Constant(z), log_upper=z - 99), {}, "contradicts"),
    "crossed bounds": (lambda z: Solution(sampler=Constant(z), log_lower=z, log_upper=z - 1), {}, "between"),
    "probes above a bound": (lambda z: Solution(sampler=Constant(z + 99)), {}, "contradicts"),
    "probes that are NaN": (lambda z: Solution(sampler=Constant(math.nan)), {}, "NaN"),
    "an error in a pilot": (lambda z: Solution(sampler=Constant(z, lasts=0)), {}, "worn out"),
    "an error after winning": (lambda z: Solution(sampler=Constant(z + 0.2, lasts=20)), {}, "worn out"),
    "no sampler at all": (lambda z: Solution(sampler=7), {}, "a sampler"),
}


@pytest.mark.parametrize("fault", FAULTY)
def test_a_faulty_solver_is_left_out_and_named(fault, glass, install):
    (solution, declared, cause), log_z = FAULTY[fault], brute_force(glass)
    install(Solver("other", lambda *_: solution(log_z), **declared))
    result = as_core.estimate(glass, **RACE)
    assert result.status == "estimate" and result.solver != "other"
    assert result.ln_z == pytest.approx(log_z, abs=0.1)
    assert result.log10_lower < log_z / math.log(10) < result.log10_upper
    assert any(note.startswith("Left out: solver 'other'") and cause in note for note in result.notes)
    assert result.third_parties == ("solver 'other' (as-other 2.0)",)


@pytest.mark.parametrize("fault", [fault for fault in FAULTY if fault != "a guess"])
def test_a_faulty_solver_that_is_named_is_an_error(fault, glass):
    solution, declared, cause = FAULTY[fault]
    solver = Solver("other", lambda *_: solution(brute_force(glass)), **declared)
    with pytest.raises(as_core.PluginError, match=f"solver 'other'.*{cause}"):
        as_core.estimate(glass, solver=solver, **RACE)


def test_a_named_guess_is_an_approximation(glass):
    result = as_core.estimate(glass, solver=Solver("guess", lambda *_: Solution(log_z=14.0)))
    assert (result.status, result.std_error, result.solver) == ("approximation", None, "guess")
    assert result.log10_lower < brute_force(glass) / math.log(10) < result.log10_upper


def test_a_heuristic_with_a_false_bound_is_left_out(glass, install):
    wmb = as_core.registry().find("heuristic", "wmb").function
    install(Heuristic("low", lambda *arguments: attrs.evolve(wmb(*arguments), log_upper=-50.0)))
    result = as_core.estimate(glass, no_exact=True, **RACE)
    assert result.ln_z == pytest.approx(brute_force(glass), abs=0.1)
    assert any("heuristic 'low'" in note and "Left out" in note for note in result.notes)
    with pytest.raises(as_core.PluginError, match="heuristic 'low'"):
        as_core.estimate(glass, heuristic="low", paper=True, **RACE)


def test_a_result_names_its_solver_and_third_parties(glass):
    def halves(mu, n_abs, rng):
        return [len(mu) // 2, len(mu)]

    assert (as_core.estimate(glass).solver, as_core.estimate(glass).third_parties) == ("elimination", ())
    result = as_core.estimate(glass, partitioner=halves, n_abs=4, **RACE)
    assert (result.solver, result.third_parties) == (
        "sampling",
        ("partitioner 'halves' (not from a package)",),
    )
    assert "halves" in str(result) and json.loads(result.to_json())["solver"] == "sampling"


@pytest.mark.parametrize("seed", range(30))
def test_belief_propagation_does_not_diverge_on_dense_models_with_zeros(seed):
    rng = np.random.default_rng(seed)
    tables = np.where(rng.random((45, 4)) < 0.02, -np.inf, rng.uniform(-690, 690, (45, 4)))
    model = Model.from_factors(
        [2] * 10, zip(itertools.combinations(range(10), 2), tables, strict=True), log=True
    )
    options = {"bp.passes": 60}
    result = as_core.estimate(
        model, paper=True, heuristic="bp", i_bound=1 + seed % 3, probes=1, options=options
    )
    assert result.ln_z == pytest.approx(brute_force(model), abs=1e-8)  # the probe keeps every node


@pytest.mark.parametrize("penalty", [-1e7, -1e20, -1e290])
def test_a_huge_penalty_acts_as_a_zero(penalty):
    factors = [
        ([0], [0.0, math.log(2), -np.inf]),
        ([1], [math.log(3), 0.0, penalty]),
        ([2], np.log([1, 5, 7])),
    ]
    factors += [(pair, np.where(np.eye(3), penalty, 0.0)) for pair in itertools.combinations(range(3), 2)]
    found = as_core.marginals(Model.from_factors([3, 3, 3], [*factors, ([], -penalty)], log=True))
    np.testing.assert_allclose(list(found), [[1 / 7, 6 / 7, 0], [6 / 7, 1 / 7, 0], [0, 0, 1]], atol=1e-12)
    assert found.result.ln_z == pytest.approx(math.log(49) - penalty, rel=1e-15)


def test_what_rounding_would_spoil_is_refused():
    frustrated = [(pair, np.where(np.eye(2), -1e20, 0.0)) for pair in itertools.combinations(range(3), 2)]
    assert as_core.estimate(Model.from_factors([2] * 3, frustrated, log=True)).ln_z == pytest.approx(-1e20)
    with pytest.raises(as_core.InputError, match="cannot tell the assignments apart"):
        as_core.marginals(Model.from_factors([2] * 3, frustrated, log=True))
    with pytest.raises(as_core.InputError, match="cancel"):
        as_core.estimate(Model.from_factors([2] * 3, [*frustrated, ([], 1e20)], log=True))


def test_the_baseline_is_unbiased_and_stands_in_after_an_interruption(glass):
    as_core.testing.assert_conforms("baseline")
    result = as_core.estimate(glass, probes=50, progress=lambda _: True)
    assert (result.status, result.solver, result.std_error) == ("estimate", "baseline", None)
    assert result.log10_lower < brute_force(glass) / math.log(10) < result.log10_upper


@pytest.mark.parametrize(("slack", "earned"), [(1.0, True), (60.0, False)])
def test_identical_probes_of_a_sweep_earn_an_error_bar_only_under_a_close_bound(slack, earned, glass):
    log_z = brute_force(glass)
    solution = Solution(sampler=Constant(log_z), log_upper=log_z + slack, settings={"n_abs": 1})
    result = as_core.estimate(glass, solver=Solver("sweep", lambda *_: solution), probes=30)
    assert (result.std_error is not None) == earned
    assert earned or "the same nodes" in result.caution


@needs_shared
def test_belief_propagation_retreats_or_doubts_itself_where_it_would_hide_half_of_z():
    path = SHARED / "benchmarks/models/log-1.cnf.uai"
    model, options = as_core.load(path, f"{path}.evid"), {"auto.order": "cardinality:0", "bp.passes": 12}
    settings = {"heuristic": "bp", "i_bound": 11, "n_abs": 2000, "probes": 20, "seed": 1}
    assert as_core.prepare(model, options={**options, "bp.alpha": 0.9}, **settings).solution.doubtful
    result = as_core.estimate(model, options=options, **settings)
    assert result.log10_z == pytest.approx(20.7514, abs=0.03)
    assert as_core.estimate(model, **result.settings).log10_mean == result.log10_mean


@needs_shared
def test_belief_propagation_that_has_settled_in_one_mode_earns_no_error_bar():
    """Its probes agree, and miss a mode that holds a hundredth of Z."""
    model = as_core.load(SHARED / "benchmarks/models/DBN_15.uai")
    settings = {"solver": "sampling", "heuristic": "bp", "i_bound": 7, "n_abs": 1000, "probes": 30, "seed": 1}
    result = as_core.estimate(model, options={"auto.order": "min-fill:0", "bp.passes": 25}, **settings)
    assert 152.6165 - result.log10_z > 0.004
    assert result.std_error is None and "can agree and still be wrong" in result.caution


@needs_shared
def test_annealing_doubts_itself_where_it_found_a_frozen_mode_by_luck():
    model = as_core.load(SHARED / "benchmarks/models/rus_50_100_3_1.uai")
    options = {"annealing.effort": 147, "annealing.steps": 9}
    assert as_core.prepare(model, solver="annealing", seed=3, options=options).solution.doubtful


def test_a_result_says_whether_the_tolerance_was_met(glass):
    keywords = {"paper": True, "i_bound": 2, "n_abs": 64, "seed": 1}
    assert as_core.estimate(glass, probes=10, **keywords).tolerance_met is None
    missed = as_core.estimate(glass, probes=10, tolerance=1e-6, **keywords)
    assert missed.tolerance_met is False and "NOT met" in str(missed)
    met = as_core.estimate(glass, probes=10**5, tolerance=0.05, **keywords)
    assert met.tolerance_met and met.probes < 10**4 and 1.96 * met.std_error <= 0.05


def test_a_tolerance_does_not_stop_on_an_error_bar_that_is_withheld(glass):
    solver = Solver("doubtful", lambda *_: Solution(sampler=Constant(brute_force(glass)), doubtful=True))
    result = as_core.estimate(glass, solver=solver, probes=5000, tolerance=0.1)
    assert (result.probes, result.std_error, result.tolerance_met) == (5000, None, False)


def test_a_model_that_does_not_fit_the_memory_is_refused_with_what_it_needs():
    model = Model.from_factors([2] * 19, [(range(19), np.ones([2] * 19))])
    with pytest.raises(as_core.OverBudget, match=r"needs about \d+ MB more memory"):
        as_core.estimate(model, memory="20M")


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step\n",
            {"job/cpu.max": "50000 100000", "job/memory.max": 1 << 30, "job/step/memory.max": "max"},
        ),
        (
            "3:cpu,cpuacct:/job\n2:memory:/job\n",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": 100000,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
                "memory/job/memory.limit_in_bytes": 1 << 30,
            },
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_the_defaults_keep_to_a_container(membership, files, glass, tmp_path, monkeypatch, request):
    for name, text in {**files, "self": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(text))
    monkeypatch.setattr(machine, "CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "self")
    for cached in (machine._cpu_quota, machine.memory_limit):
        cached.cache_clear()
        request.addfinalizer(cached.cache_clear)
    chosen = as_core.estimate(glass).settings
    assert (chosen["workers"], chosen["memory"]) == (1, 1 << 30)


@needs_shared
@pytest.mark.parametrize("path", sorted(SHARED.glob("released/*.json")), ids=lambda path: path.stem)
def test_a_stored_result_replays(path):
    stored = json.loads(path.read_text())
    stem = SHARED / "benchmarks/models" / path.name.rsplit(".", 2)[0]
    source = next(stem.parent.glob(f"{stem.name}.uai.gz"), f"{stem}.uai")
    model = as_core.load(source, next(stem.parent.glob(f"{stem.name}.uai.evid"), None))
    paper = stored["settings"]["paper"]
    result = as_core.estimate(model, **stored["settings"] | ({} if paper else {"probes": 4, "time": None}))
    assert result.status == stored["status"]
    assert result.log10_z == pytest.approx(stored["log10_z"], abs=1e-11 if paper else 1)
