"""One call of ``estimate`` on a Bayesian network with evidence, beside pyAgrum's ``LazyPropagation``.

Both have the network loaded. The times include setting the evidence, and building pyAgrum's engine.
"""

import functools
import math
import time
import timeit
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyagrum

import as_core
from as_bench.tables import markdown

RECORDS, REPEATS, OBSERVED = 50, 5, (0.1, 0.3, 0.5, 0.8)


def _ours(model: as_core.Model, records: list[dict[str, str]]) -> list[Any]:
    return [as_core.estimate(model.with_evidence(record)).log10_z for record in records]


def _theirs(network: Any, records: list[dict[str, str]]) -> list[float]:
    answers = []
    for record in records:
        engine = pyagrum.LazyPropagation(network)
        engine.setEvidence(record)
        answers.append(math.log10(engine.evidenceProbability()))
    return answers


def compared(path: Path, observed: float) -> list[str]:
    network, rng = pyagrum.loadBN(str(path)), np.random.default_rng(0)
    model = as_core.Model.from_pyagrum(network)
    assert model.names and model.states
    records = [
        {model.names[v]: model.states[v][x] for v, x in enumerate(row) if rng.random() < observed}
        for row in as_core.sample(model, RECORDS, seed=0).values
    ]
    calls = functools.partial(_ours, model, records), functools.partial(_theirs, network, records)
    gap = abs(np.subtract(calls[0](), calls[1]())).max()
    ours, theirs = (
        min(timeit.repeat(call, timer=time.process_time, repeat=REPEATS, number=1)) for call in calls
    )
    times = (f"{1e6 * seconds / RECORDS:,.0f}" for seconds in (ours, theirs))
    return [path.stem, f"{observed:.0%}", *times, f"{theirs / ours:.2f}", f"{gap:.0e}"]


@click.command(help=__doc__)
@click.argument("networks", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(networks: tuple[Path, ...]) -> None:
    header = ["network", "observed", "our µs", "pyAgrum's", "ratio", "gap in log10"]
    click.echo(markdown(header, [compared(path, share) for path in networks for share in OBSERVED]))


if __name__ == "__main__":
    main()
