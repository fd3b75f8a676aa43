"""The most probable assignment of each model of a MANIFEST beside toulbar2's, in equal time on one core."""

import csv
import math
import subprocess
import tempfile
from pathlib import Path

import click

import as_core
from as_bench.tables import markdown

TIE = 1e-6  # in log10


def by_toulbar2(program: str, model: as_core.Model, seconds: int) -> float:
    """The log10 weight, in our own arithmetic, of the last solution that it writes."""
    with tempfile.TemporaryDirectory() as folder:
        path, solution = Path(folder, "model.uai"), Path(folder, "solution")
        model.conditioned().save(path)
        subprocess.run(
            [program, path, f"-timer={seconds}", f"-w={solution}"], cwd=folder, capture_output=True
        )
        values = [int(word) for word in solution.read_text().split()] if solution.exists() else []
    if len(values) < model.n_variables:
        return -math.inf
    observed = model.conditioned().with_evidence(dict(enumerate(values[-model.n_variables :])))
    return as_core.estimate(observed).log10_mean


@click.command(help=__doc__)
@click.argument("manifest", type=click.Path(exists=True, path_type=Path))
@click.option("--toulbar2", "program", default="toulbar2", help="Its executable.")
@click.option("--time", "seconds", default=20)
def main(manifest: Path, program: str, seconds: int) -> None:
    rows, folder = [], manifest.parent / "models"
    for entry in csv.DictReader(manifest.read_text().splitlines()):
        model = as_core.load(
            folder / entry["model"], folder / entry["evidence"] if entry["evidence"] else None
        )
        try:
            best = as_core.most_probable(model, time=seconds, workers=1, seed=1)
            ours, status = best.log10_weight, str(best.status)
        except as_core.NoPosterior:
            ours, status = -math.inf, "none found"
        theirs = by_toulbar2(program, model, seconds)
        verdict = "worse" if ours < theirs - TIE else "better" if ours > theirs + TIE else "equal"
        rows.append([entry["name"], status, f"{ours:.4f}", f"{theirs:.4f}", verdict])
        click.echo(" ".join(rows[-1]), err=True)
    click.echo(markdown(["model", "status", "our log10 weight", "toulbar2's", "ours is"], rows))


if __name__ == "__main__":
    main()
