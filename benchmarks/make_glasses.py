"""Write small Ising spin glasses to FOLDER, and a manifest with the exact log10 Z of each."""

import itertools
from pathlib import Path

import click
import numpy as np

import as_core

SIDE, EACH = 14, 4
COUPLINGS = {"weak": 2.0, "strong": 3.5}


def glass(coupling: float, rng: np.random.Generator) -> str:
    """A grid in the UAI format, with couplings drawn evenly from ± ``coupling``."""
    n = SIDE * SIDE
    edges = [(v, v + 1) for v in range(n) if (v + 1) % SIDE] + [(v, v + SIDE) for v in range(n - SIDE)]
    tables = np.exp(np.outer(rng.uniform(-coupling, coupling, len(edges)), [1, -1, -1, 1]))
    fields = np.exp(np.outer(rng.uniform(-1, 1, n), [1, -1]))
    scopes = [*edges, *zip(range(n))]
    lines = [" ".join(map(str, [len(row), *row])) for row in (*scopes, *tables, *fields)]
    return "\n".join([f"MARKOV\n{n}", " ".join("2" * n), str(len(scopes)), *lines])


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rng, lines = np.random.default_rng(0), ["model,family,log10_z"]
    for family, number in itertools.product(COUPLINGS, range(1, EACH + 1)):
        path = folder / f"{family}{number}.uai"
        path.write_text(glass(COUPLINGS[family], rng) + "\n")
        lines.append(
            f"{path.name},{family},{as_core.estimate(as_core.load(path), solver='elimination').log10_z}"
        )
    (folder / "manifest.csv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
