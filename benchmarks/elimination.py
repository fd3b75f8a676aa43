"""Exact elimination by one order, with one worker and with two in turns. Run it on an idle machine."""

import statistics
from pathlib import Path
from typing import Any

import click

import as_core
from as_bench.tables import markdown

SEARCH_SECONDS, ROUNDS = 18, 3


def compared(path: Path) -> list[str]:
    model = as_core.load(path)
    first = as_core.estimate(model, time=SEARCH_SECONDS, seed=1)
    if first.solver != "elimination":
        raise click.ClickException(f"{path} is answered by {first.solver}")

    def seconds(workers: int) -> float:
        replay: Any = {**first.settings, "workers": workers, "time": 10 * SEARCH_SECONDS, "probes": None}
        return as_core.estimate(model, **replay).seconds["total"]

    one, two = map(statistics.median, zip(*((seconds(1), seconds(2)) for _ in range(ROUNDS)), strict=True))
    return [path.stem, f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}"]


@click.command(help=__doc__)
@click.argument("models", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(models: tuple[Path, ...]) -> None:
    click.echo(markdown(["model", "seconds with one worker", "with two", "ratio"], [*map(compared, models)]))


if __name__ == "__main__":
    main()
