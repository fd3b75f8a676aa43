"""Exact elimination by one order, with one worker and with two in turns. Run it on an idle machine."""

import statistics
from pathlib import Path
from typing import Any

import click

import as_core
from as_bench.instances import Instance, read_instances, select
from as_bench.tables import markdown

SEARCH_SECONDS, ROUNDS = 18, 3


def compared(instance: Instance) -> list[str]:
    model, _ = instance.load()
    first = as_core.estimate(model, time=SEARCH_SECONDS, seed=1)
    if first.solver != "elimination":
        raise click.ClickException(f"{instance.name} is answered by {first.solver}")

    def seconds(workers: int) -> float:
        replay: Any = {**first.settings, "workers": workers, "time": 10 * SEARCH_SECONDS, "probes": None}
        return as_core.estimate(model, **replay).seconds["total"]

    one, two = map(statistics.median, zip(*((seconds(1), seconds(2)) for _ in range(ROUNDS)), strict=True))
    return [instance.name, f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}"]


@click.command(help=__doc__)
@click.argument("manifest", type=click.Path(exists=True, path_type=Path))
@click.argument("names", nargs=-1, required=True)
def main(manifest: Path, names: tuple[str, ...]) -> None:
    rows = [compared(instance) for instance in select(read_instances(manifest), name=names)]
    click.echo(markdown(["model", "seconds with one worker", "with two", "ratio"], rows))


if __name__ == "__main__":
    main()
