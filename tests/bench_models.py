"""A small benchmark on disk, and ``aoas`` as a function."""

import logging
import math

import numpy as np
import pytest

from as_core._cli import main
from helpers import brute_force, grid_model

SAMPLING = ("--paper", "--i-bound", 1, "--workers", 1)


def write_uai(path, model):
    tables = model.factors
    scopes = [" ".join(map(str, [len(tables.scope(i)), *tables.scope(i)])) for i in range(tables.size)]
    values = [np.exp(tables.log_table(i)).tolist() for i in range(tables.size)]
    lines = ["MARKOV", model.n_variables, " ".join(map(str, model.domain_sizes)), tables.size, *scopes]
    path.write_text("\n".join(map(str, [*lines, *(" ".join(map(str, [len(v), *v])) for v in values)])))


def benchmark(tmp_path, monkeypatch):
    """Grids with evidence in ``models/``, each its own family, and a manifest with their true values."""
    monkeypatch.chdir(folder := tmp_path)
    logger = logging.getLogger("as_core")
    for field in ("handlers", "propagate"):  # the command line replaces them
        monkeypatch.setattr(logger, field, getattr(logger, field))
    (folder / "models").mkdir()
    lines = ["name,family,model,log10_z"]
    for seed, name in enumerate(["one", "two"]):
        model = grid_model(4, 4, seed, coupling=2.0)
        write_uai(folder / "models" / f"m{seed}.uai", model)
        (folder / "models" / f"m{seed}.uai.evid").write_text("1 0 1\n")
        lines.append(f"{name},{name},m{seed}.uai,{brute_force(model.with_evidence({0: 1})) / math.log(10)}")
    (folder / "manifest.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder / "manifest.csv"


def aoas(capsys, *arguments):
    """The exit status, stdout and stderr."""
    with pytest.raises(SystemExit) as exit:
        main([str(argument) for argument in arguments])
    return exit.value.code, *capsys.readouterr()
