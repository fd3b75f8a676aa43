"""Scoring many records, against enumeration and in the forms that people have them."""

import csv
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import as_core
from as_solvers.elimination import records as compiled
from helpers import brute_force, grid_model, random_model
from test_joints import aoas, weather

BIF = """network w {}
variable rain { type discrete [2] { False, True }; }
variable wet { type discrete [2] { None, =some }; }
probability (rain) { table 0.8, 0.2; }
probability (wet | rain) { (False) 0.9, 0.1; (True) 0.3, 0.7; }
"""


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 10**6), st.sampled_from([0, 30, 1 << 22]), st.booleans())
def test_scores_are_exact(seed, room, huge):
    model, rng = random_model(seed, zeros=0.1).with_evidence({2: 1}), np.random.default_rng(seed)
    records = [
        {v: int(rng.integers(model.domain_sizes[v])) for v in (6, 0, 1, 3, 4, 5) if rng.random() < share}
        for share in (0, 0.3, 0.6, 1)
    ]
    asked = model.with_factors([((), 1e20), ((), -1e20)], log=True) if huge else model
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiled, "MOST_ENTRIES", room)
        scores = as_core.score(asked, records, probes=1, seed=0)
    expected = [brute_force(model.with_evidence(record)) for record in records]
    np.testing.assert_allclose(scores.log10_z * math.log(10), expected, atol=1e-9)
    assert set(scores.status) == {"exact"} and not scores.std_error.any()


def test_one_set_up_serves_every_record(monkeypatch):
    monkeypatch.setattr("as_core._run.estimate.Run.estimate", None)
    assert 10 ** as_core.score(weather(), [{"wet": "yes"}, {}]).log10_z == pytest.approx([0.22, 1])


def test_a_record_beyond_elimination_is_estimated():
    model = grid_model(4, 4)
    scores = as_core.score(model, [{0: 1}], n_abs=16, i_bound=1, probes=200, seed=0)
    assert scores.status[0] == "estimate"
    assert (
        abs(scores.log10_z[0] - brute_force(model.with_evidence({0: 1})) / math.log(10))
        < 4 * scores.std_error[0]
    )


def test_a_data_frame():
    pandas = pytest.importorskip("pandas")
    model = as_core.Model.from_factors([2, 2], [((0, 1), [[1, 2], [3, 4]])], names="ab")
    frame = pandas.DataFrame({"b": [1, math.nan, 0], "id": [7, 8, 9], "a": pandas.array([True, False, None])})
    assert 10 ** as_core.score(model, frame, ignore=["id"]).log10_z == pytest.approx([4, 3, 4])
    with pytest.raises(as_core.InputError, match="unknown variable 'id'"):
        as_core.score(model, frame)


def test_a_bad_record_costs_no_other_its_score():
    records = [{"wet": "damp"}, {"wet": math.nan, "rain": None}, {"rain": "no"}]
    scores = as_core.score(weather().with_evidence({"rain": "yes"}), records)
    assert scores.status.tolist() == ["invalid", "exact", "invalid"]
    assert 10 ** scores.log10_z[1] == pytest.approx(0.2) and np.isnan(scores.log10_z[[0, 2]]).all()
    assert "damp" in scores.errors[0] and "two states" in scores.errors[2]


def test_progress_can_stop_it():
    assert as_core.score(weather(), [{}], progress=lambda _: True).status.tolist() == ["unfinished"]


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_the_command_line(delimiter, tmp_path, capsys):
    (model := tmp_path / "w.bif").write_text(BIF.replace("=some", '"=some"'))
    lines = [
        "\ufeffSurvey",
        "",
        "wet,id,rain",
        "None,1,TRUE",
        "'=some,2",
        "NA,3,0",
        "",
        "none,4,",
        ",5,true,6",
    ]
    (path := tmp_path / "r.csv").write_bytes("\r\n".join(lines).replace(",", delimiter).encode())
    code, out = aoas(capsys, "score", model, path, "--ignore", "id")
    rows = list(csv.DictReader(out.splitlines()))
    assert code == 2 and [row["line"] for row in rows] == ["4", "5", "6", "8", "9"]
    assert [10 ** float(row["log10_z"]) for row in rows[:3]] == pytest.approx([0.06, 0.22, 0.8])
    assert [row["status"] for row in rows[3:]] == ["invalid"] * 2
    assert aoas(capsys, "score", model, path, "--ignore", "id", "--out", path) == (2, "")
    assert path.read_bytes().endswith(b"6")


def test_the_scores_do_not_depend_on_the_workers(monkeypatch):
    monkeypatch.setattr(compiled, "_ENTRIES_AT_ONCE", 1)
    model, rng = grid_model(5, 5), np.random.default_rng(0)
    records = [{v: int(rng.integers(2)) for v in range(25) if rng.random() < 0.4} for _ in range(300)]
    one, three = (as_core.score(model, records, workers=workers).log10_z for workers in (1, 3))
    assert np.isfinite(one).all() and np.array_equal(one, three)
