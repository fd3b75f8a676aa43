"""The log10 Z that `marginals` reports beside that of `estimate`, given a RESULTS file of `aoas bench`."""

import csv
from pathlib import Path

import click
import numpy as np

import as_core
from as_bench.tables import markdown


def rows_of(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


@click.command(help=__doc__)
@click.argument("results", type=click.Path(exists=True, path_type=Path))
@click.argument("manifest", type=click.Path(exists=True, path_type=Path))
@click.option("--time", "seconds", default=20.0)
def main(results: Path, manifest: Path, seconds: float) -> None:
    rows, folder = [], manifest.parent / "models"
    for entry in rows_of(manifest):
        model = as_core.load(
            folder / entry["model"], folder / entry["evidence"] if entry["evidence"] else None
        )
        found = as_core.marginals(model, time=seconds, workers=1, seed=1)
        runs = [float(run["log10_z"].lstrip("'")) for run in rows_of(results) if run["name"] == entry["name"]]
        gap = found.result.log10_mean - np.median(runs)
        rows.append(
            [entry["name"], found.result.solver, f"{gap:.3f}", "caution" if found.caution else "error bars"]
        )
        click.echo(" ".join(rows[-1]), err=True)
    click.echo(markdown(["model", "solver", "log10 Z above the median estimate", "with"], rows))


if __name__ == "__main__":
    main()
