"""Running the authors' binary, from dechterlab-publications/uai2024-abstraction-sampling."""

import math
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import click

from as_bench.instances import Instance
from as_core import Settings

peer_option = click.option(
    "--peer",
    "binary",
    type=click.Path(exists=True, dir_okay=False, executable=True, resolve_path=True, path_type=Path),
    required=True,
    help="The authors' binary.",
)
shared_option = click.option(
    "--shared",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    required=True,
    help="The folder with benchmarks/manifest.csv and formats/public.",
)


class PeerError(RuntimeError):
    """The binary gave no answer."""


class Answer(NamedTuple):
    log10_z: float
    log10_bound: float
    """The mini-bucket bound."""
    probes: int
    nodes: int
    setup_seconds: float
    sampling_seconds: float


def write_numbers(path: Path, numbers: Iterable[int], header: str = "") -> None:
    path.write_text(header + "".join(f"{number}\n" for number in numbers))


def _limit_memory() -> None:
    """To our default, since it allocates whatever an iB calls for."""
    resource.setrlimit(resource.RLIMIT_AS, (Settings().memory,) * 2)


def run(
    binary: Path,
    instance: Instance,
    abstraction: str,
    *,
    i_bound: int,
    n_abs: int,
    seconds: int = 10**6,
    probes: int = 0,
    seed: int = 1,
    timeout: float = 600,
) -> Answer:
    """Sample for that many whole seconds or probes. Without an order, the binary searches for one.

    The abstraction has our name. relCB takes log2(nAbs) context variables, which suits binary models only.
    """
    options = {
        "fUAI": instance.model.resolve(),
        "fEV": "evidence",
        "iB": i_bound,
        "a": f"{'simpleRand' if abstraction == 'RAND' else abstraction}_dfs",
        **({"nContext": n_abs.bit_length() - 1} if abstraction == "relCB" else {"nAbs": n_abs}),
        **({"fVO": instance.order.resolve()} if instance.order else {}),
        "t": seconds,
        "nR": probes,
        "s": seed,
        "proper": 0,
        "treeType": "AO",
        "xPrepTime": 1,
        "uaiOut": "answer.PR",
    }
    command = [str(binary), *(word for key, value in options.items() for word in (f"-{key}", str(value)))]
    evidence = instance.load()[0].evidence
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # It does not read evidence files that start with a count of samples.
        write_numbers(folder / "evidence", [len(evidence), *(x for pair in evidence.items() for x in pair)])
        began = time.perf_counter()
        try:
            subprocess.run(
                command,
                cwd=folder,
                capture_output=True,
                check=True,
                timeout=timeout,
                preexec_fn=_limit_memory,
            )
        except subprocess.CalledProcessError as error:
            raise PeerError(f"exit status {error.returncode}") from None
        elapsed = time.perf_counter() - began
        log = [line.split("\t") for path in folder.glob("*.out") for line in path.read_text().splitlines()]
    if len(log) < 2:
        raise PeerError("it drew no probe")
    header, last = log[0], log[-1]
    drawn, counted, sampling = int(last[0]), int(last[3]), float(last[8])
    # Its mean leaves out the probes that it does not count as good.
    log10_z = float(last[2]) + math.log10(counted / drawn) if counted else -math.inf
    return Answer(log10_z, float(header[9]), drawn, drawn * int(last[11]), elapsed - sampling, sampling)
