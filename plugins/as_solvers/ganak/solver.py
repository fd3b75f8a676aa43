"""When to call Ganak, and running it in a process of its own."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

import as_core

from ..logic.encoding import encode, measure
from ..logic.formula import Formula

PYTHON_VARIABLE = "AOAS_GANAK_PYTHON"
"""It names an interpreter with pyganak, whose wheels end at Python 3.13."""
_NO_PYGANAK = 3  # the exit status of ``process.py``
_MAX_LOG_ODDS = 700.0  # Ganak takes its weights as doubles
_MAX_TOTAL_LOG_ODDS = 1e8  # and its own numbers underflow at about exp(−7e8)
_LEAST_BYTES, _BYTES_PER_ITEM = 40 << 20, 40  # below these, the process cannot even load the formula
_COPIES = 4  # of the formula, while this process writes the request
_POLL_SECONDS = 0.01


def solve(
    model: as_core.Model, settings: as_core.Settings, budget: as_core.Budget
) -> as_core.Solution | None:
    """The exact Z of hard constraints with unary weights, if Ganak finishes within the time and memory.

    Its work cannot be bounded by a count. So without a deadline it runs only if it is asked for, by name or
    by the option ``ganak.wait``, and then for as long as it takes.
    """
    if not (
        budget.timed
        or settings.option("ganak.wait", getattr(settings.solver, "name", settings.solver) == "ganak")
    ):
        return None
    extent = measure(model, budget)
    if extent is None:
        return None
    budget = budget.holding(_COPIES * extent.formula_bytes)
    if not budget.affords(2 * extent.encoding_seconds, _LEAST_BYTES + _BYTES_PER_ITEM * extent.items):
        return None
    if not (python := os.environ.get(PYTHON_VARIABLE)) or not shutil.which(python):
        raise as_core.InputError(
            f"Ganak may count this model exactly, but {PYTHON_VARIABLE} names no Python: see the quick start"
        )
    formula = encode(model, extent, budget.stop)
    if formula is None:
        return None
    log_odds = np.abs(formula.log_odds)
    if log_odds.max() > _MAX_LOG_ODDS or log_odds.sum() > _MAX_TOTAL_LOG_ODDS:
        return None
    budget.announce("model counting")
    pairs = formula.log_weights.reshape(-1, 2)
    log_scales = np.maximum(pairs[:, 0], pairs[:, 1])
    log_count = _ask(python, _request(formula, pairs - log_scales[:, None], budget.memory), budget)
    if log_count is None:
        return None
    return as_core.Solution(
        log_z=float(formula.log_constant + log_scales.sum() + log_count),
        settings={"options": {"ganak.wait": True}},
        notes=("The model is hard constraints with unary weights; Ganak counted its solutions.",),
    )


def _request(formula: Formula, log_weights: as_core.Floats, memory: float) -> list[bytes]:
    """What ``process.py`` reads."""
    variables, values = np.divmod(formula.literals.astype(np.int32), 2)
    signed = (variables + 1) * (2 * values - 1)
    header = [int(min(memory, sys.maxsize)), formula.n_variables, len(formula.clause_ptr), len(signed)]
    arrays = log_weights, formula.clause_ptr, signed
    return [json.dumps(header).encode() + b"\n", *(array.tobytes() for array in arrays)]


def _ask(python: str, request: list[bytes], budget: as_core.Budget) -> float | None:
    """The child's answer, or None if it fails or the budget ends first."""
    command = [python, "-I", str(Path(__file__).with_name("process.py"))]
    # With an arena for each thread, glibc reserves address space that would count against the limit.
    environment = {**os.environ, "MALLOC_ARENA_MAX": "1"}
    with (
        contextlib.suppress(OSError),
        subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
        ) as child,
    ):
        assert child.stdin and child.stdout
        try:
            with contextlib.suppress(BrokenPipeError):  # it has ended, and its status says why
                child.stdin.writelines(request)
            while child.poll() is None and budget.left() > 0:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(_POLL_SECONDS)
            if child.returncode == 0:
                return float(child.stdout.read())
            if child.returncode == _NO_PYGANAK:
                raise as_core.InputError(f"{PYTHON_VARIABLE} names {python}, which cannot import pyganak")
        finally:
            child.kill()
    return None
