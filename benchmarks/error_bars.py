"""How often the bounds and the error bars of an ``aoas bench`` results file hold the true value."""

import csv
from typing import TextIO

import click
import numpy as np

from as_bench.results import read_results
from as_bench.tables import markdown

ROUNDING = 1e-7  # of the true values


@click.command(help=__doc__)
@click.argument("results", type=click.Path(exists=True))
@click.argument("manifest", type=click.File())
def main(results: str, manifest: TextIO) -> None:
    known = {row["name"] for row in csv.DictReader(manifest) if row["reference_kind"] == "exact"}
    runs = [run for run in read_results(results) if run.name in known]
    truth, z, lower, upper, error = (
        np.array([getattr(run, column) for run in runs], float)
        for column in ("reference", "log10_z", "log10_lower", "log10_upper", "std_error")
    )
    sampled, miss = np.array([run.status == "estimate" for run in runs]), abs(z - truth)
    given = sampled & ~np.isnan(error)
    rows = [
        ("runs", len(runs)),
        ("the bounds hold", f"{np.mean((lower - ROUNDING <= truth) & (truth <= upper + ROUNDING)):.1%}"),
        ("estimates, and those with a `std_error`", f"{sampled.sum()}, {given.sum()}"),
        ("given, among estimates within 0.05", f"{given[sampled & (miss < 0.05)].mean():.1%}"),
        ("the truth is within two of them", f"{np.mean(miss[given] <= 2 * error[given]):.1%}"),
        ("their median", f"{np.median(error[given]):.4f}"),
        ("the root mean squared error of those runs", f"{np.sqrt(np.mean(miss[given] ** 2)):.4f}"),
        ("their furthest lower bound", f"{(z - lower)[given].max():.2f}"),
    ]
    click.echo(markdown(["", "measured"], rows))


if __name__ == "__main__":
    main()
