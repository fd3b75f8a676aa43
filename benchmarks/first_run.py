"""The README's example with no kernel cached, beside its second run. Run it on an idle machine."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import click
import numpy as np

import as_core
from as_core._compile import ahead
from as_core._compile.fingerprint import Survey
from as_core._compile.kernel import _OwnKernel

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/grid.uai"
LARGE = 20  # kernels that one calls, directly or not


def kernels_called(model: as_core.Model) -> list[str]:
    """Those that a default run calls from Python for the first time in this process, the last one first.
    But the few large ones lead, so that they are ready by the time that the run needs them."""
    lines, compile_ = [], _OwnKernel.compile

    def noting(kernel: Any, arguments: Any) -> Any:
        lines.append(ahead.entry(kernel, arguments))
        return compile_(kernel, arguments)

    with mock.patch.object(_OwnKernel, "compile", noting):
        as_core.estimate(model, probes=1, seed=1, workers=1)
    return sorted(reversed(lines), key=lambda line: len(Survey(ahead.parsed(line)[0]).kernels) < LARGE)


def seconds(model: Path, cache: str) -> float:
    began = time.perf_counter()
    command: list[Any] = [Path(sys.executable).with_name("aoas"), "pr", model]
    subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True, capture_output=True)
    return time.perf_counter() - began


@click.command(help=__doc__)
@click.argument("model", type=click.Path(exists=True, path_type=Path), default=EXAMPLE)
@click.option("--list", "listing", is_flag=True, help="Print as_core/_compile/ahead.jsonl instead.")
def main(model: Path, listing: bool) -> None:
    if listing:
        solved_exactly = as_core.Model.from_ising(
            np.zeros(16), np.random.default_rng(0).normal(size=(16, 16))
        )
        print(*kernels_called(as_core.load(model)), *kernels_called(solved_exactly), sep="\n")
        return
    with tempfile.TemporaryDirectory() as cache:
        first, second = seconds(model, cache), seconds(model, cache)
    print(f"first run {first:.1f} s, second run {second:.1f} s, ratio {first / second:.2f}")


if __name__ == "__main__":
    main()
