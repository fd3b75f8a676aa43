"""The ``aoas`` command."""

import csv
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import as_core
from as_core._basics.clock import compilation
from as_core._cli import main
from as_core._cli.running import _Watcher
from helpers import SHARED, needs_shared

GRID = str(Path(__file__).parents[1] / "examples/grid.uai")
QUICK = ["--paper", "--i-bound", "4", "--n-abs", "8", "--probes", "5", "--seed", "1"]
COIN = "MARKOV 2 2 2 1 2 0 1 4 1 2 3 4"


@pytest.fixture
def aoas(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("coin.uai").write_text(COIN)

    def run(*arguments):
        with pytest.raises(SystemExit) as exit_:
            main([str(argument) for argument in arguments])
        return exit_.value.code, *capsys.readouterr()

    return run


def test_json_is_strict_and_whole(aoas):
    code, out, _ = aoas("pr", GRID, *QUICK, "--json")
    result = json.loads(out, parse_constant=pytest.fail)
    assert code == 0 and result["status"] == "estimate" and result["probes"] == 5
    assert result["log10_lower"] < result["log10_z"] == result["log10_mean"] < result["log10_upper"]
    assert set(result["seconds"]) == {"compile", "setup", "sampling", "total"}
    Path("result.json").write_text(out)
    assert (
        json.loads(aoas("pr", GRID, "--settings", "result.json", "--json")[1])["log10_z"] == result["log10_z"]
    )


def test_text_and_the_result_file(aoas):
    code, out, _ = aoas("pr", "coin.uai", "--out", "coin.PR")
    assert code == 0 and "1.00000000 (exact)" in out
    header, value = Path("coin.PR").read_text().split()
    assert (header, float(value)) == ("PR", pytest.approx(1))


def test_a_failed_write_keeps_the_answer(aoas, monkeypatch):
    def full(path, text):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("as_core._cli.running.write_atomically", full)
    for command, answer in (("pr", "1.0000"), ("mar", "MAR"), ("sample", "0,1")):
        code, out, err = aoas(command, "coin.uai", "--out", "answer")
        assert code == 1 and answer in out and "No space left" in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["pr", "absent.uai"], "absent.uai"),
        (["pr", "coin.uai", "--abstraction", "equalDistQB5"], "did you mean"),
        (["pr", "coin.uai", "--time", "soon"], "--time"),
        (["pr", "coin.uai", "--out", "no/such/folder.PR"], "no/such"),
        (["pr", "coin.uai", "--out", "coin.uai"], "overwrite an input"),
        (["pr", "coin.uai", "--option", "passes"], "PLUGIN.KEY=VALUE"),
        (["pr", "coin.uai", "--settings", "coin.uai"], "cannot read settings"),
        (["marr", "coin.uai"], "did you mean 'mar'"),
        (["-fUAI", "coin.uai", "-nContext", "3"], "-nContext"),
        (["-fUAI", "coin.uai", "-proper", "1"], "-proper 1"),
    ],
)
def test_bad_input_gets_one_message(aoas, arguments, cause):
    code, out, err = aoas(*arguments)
    assert (code, out) == (2, "")
    assert cause in err and len(err.splitlines()) == 1
    assert Path("coin.uai").read_text() == COIN


def test_no_solution_exits_with_3(aoas):
    scopes = [f"2 {a} {b}" for a in range(4) for b in range(a)]
    Path("k4.uai").write_text(f"MARKOV 4 3 3 3 3 6 {' '.join(scopes)} " + "9 0 1 1 1 0 1 1 1 0 " * 6)
    sampled = ["k4.uai", "--paper", "--i-bound", 1, "--n-abs", 1, "--probes", 3]
    code, out, _ = aoas("pr", *sampled, "--json")
    assert (code, json.loads(out)["log10_z"]) == (3, None)
    for command in ("pr", "mar", "sample"):
        Path("old").write_text("PR\n1.0\n")
        assert aoas(command, *sampled, "--out", "old")[0] == 3
        assert Path("old").read_text() == ""


def test_the_authors_command_line(aoas):
    theirs = "-a simpleRand_dfs -nAbs 8 -iB 4 -nR 5 -s 1 -proper 0 -treeType AO -uaiOut theirs.PR"
    assert aoas("-fUAI", GRID, *theirs.split())[0] == 0
    aoas("pr", GRID, *QUICK, "--abstraction", "rand", "--out", "ours.PR")
    assert Path("theirs.PR").read_text() == Path("ours.PR").read_text()


def test_info_and_plugins(aoas):
    facts = json.loads(aoas("info", GRID, "--json")[1])
    assert (facts["variables"], facts["factors"]) == (900, 2640) and 30 <= facts["width"] < facts["depth"]
    assert facts["bytes_by_i_bound"]["10"] < facts["bytes_by_i_bound"]["20"]
    assert "memory at iB 10" in aoas("info", GRID)[1]
    assert "equalDistQB4" in aoas("plugins")[1]
    gives = {row["name"]: row["gives"] for row in json.loads(aoas("plugins", "--json")[1])["plugins"]}
    assert (
        gives["elimination"] == ["exact", "z", "marginals", "samples", "best"]
        and "sampled" in gives["sampling"]
    )


def test_abstraction_sampling_is_a_solver(aoas):
    result = json.loads(aoas("pr", GRID, "--solver", "sampling", *QUICK[1:], "--json")[1])
    assert (result["solver"], result["settings"]["n_abs"], result["probes"]) == ("sampling", 8, 5)


def test_marginals_in_both_formats(aoas):
    assert list(map(float, aoas("mar", "coin.uai")[1].split()[1:])) == pytest.approx(
        [2, 2, 0.3, 0.7, 2, 0.4, 0.6]
    )
    found = json.loads(aoas("mar", "coin.uai", "--observe", "1=0", "--json")[1])["marginals"]
    assert found == {"0": pytest.approx({"0": 0.25, "1": 0.75}), "1": {"0": 1, "1": 0}}


def test_names_in_samples_stay_text(aoas):
    Path("named.erg").write_text("1 2 0 2 0.5 0.5 =SUM(A1) -1 +1")
    header, *rows = csv.reader(aoas("sample", "named.erg", "--samples", 50, "--seed", 0)[1].splitlines())
    assert header == ["'=SUM(A1)"] and len(rows) == 50 and {row[0] for row in rows} == {"-1", "+1"}


@needs_shared
def test_every_case_gives_its_value_or_an_error(aoas):
    folder = SHARED / "formats/cases"
    for row in csv.DictReader((folder / "cases.csv").read_text().splitlines()):
        evidence = ["--evidence", folder / row["evidence"]] if row["evidence"] else []
        code, out, _ = aoas("pr", folder / row["model"], *evidence, "--json")
        if row["expected"].startswith("error"):
            assert (code, out) == (2, ""), row
        else:
            assert float(json.loads(out)["log10_z"]) == pytest.approx(float(row["expected"]), abs=1e-9), row


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_prints_the_answer_so_far(number, tmp_path):
    command = [sys.executable, "-c", "from as_core._cli import main; main()", "pr", GRID, *QUICK[:5]]
    command += ["--time", "3000", "--json", "--out", tmp_path / "out.PR"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while not (tmp_path / "out.PR").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(number)
        assert json.loads(process.communicate()[0])["probes"] > 0
    assert process.returncode == 0


def test_help_imports_neither_numpy_nor_numba():
    script = (
        "import sys, atexit; atexit.register(lambda: print(*sys.modules)); import as_core._cli as c; c.main()"
    )
    for arguments in (["--help"], ["pr", "--help"]):
        words = subprocess.run(
            [sys.executable, "-c", script, *arguments], capture_output=True, text=True
        ).stdout.split()
        assert "Usage:" in words and not {"numpy", "numba"} & set(words)


@pytest.mark.parametrize("terminal", [True, False])
def test_only_a_terminal_gets_a_progress_line(capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    watcher, result = _Watcher(None), as_core.estimate(as_core.Model.from_factors([10], []))
    watcher(as_core.Progress("sampling", 3.0, result))
    watcher.show(3.0)
    watcher.close()
    assert ("sampling | 3 s left | log10 Z ≈ 1.0000" in capsys.readouterr().err) == terminal


def test_the_progress_line_counts_compiled_functions(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(compilation, "functions", 40)
    as_core.kernel(lambda: 1, cache=False)()
    watcher = _Watcher(None)
    with compilation():
        watcher.show(3.0)
    watcher.close()
    assert "3 s left | compiling, 41 functions done" in capsys.readouterr().err
