"""The time to build each heuristic and its ratio tables with one worker and with two, by the same order.

Run it on an idle machine.
"""

import statistics
import time
from pathlib import Path

import click

import as_core
from as_bench.instances import read_instances
from as_bench.tables import markdown

HEURISTICS, ROUNDS, PASSES = ("wmb", "bp", "projection"), 3, 4


def speed_ups(model: as_core.Model, i_bound: int) -> list[str]:
    order, cells = as_core.min_fill(model, 1), []
    for heuristic in HEURISTICS:
        options = {"wmb.passes": PASSES, "bp.passes": PASSES, "wmb.trials": 1, "bp.trials": 1}
        seconds: dict[int, list[float]] = {1: [], 2: []}
        for workers in [1, 2] * ROUNDS:
            began = time.perf_counter()
            as_core.prepare(
                model,
                paper=True,
                order=order,
                heuristic=heuristic,
                i_bound=i_bound,
                options=options,
                workers=workers,
            )
            seconds[workers].append(time.perf_counter() - began)
        one, two = map(statistics.median, seconds.values())
        cells.append(f"{one:.2f} s, {one / two:.2f}×")
    return cells


@click.command(help=__doc__)
@click.argument("manifest", type=click.Path(exists=True, path_type=Path))
@click.argument("names", nargs=-1, required=True)
@click.option("--i-bound", default=14, show_default=True)
def main(manifest: Path, names: tuple[str, ...], i_bound: int) -> None:
    instances = {each.name: each for each in read_instances(manifest)}
    rows = [[name, *speed_ups(instances[name].load()[0].conditioned(), i_bound)] for name in names]
    click.echo(markdown(["one worker's time, and two workers' speed", *HEURISTICS], rows))


if __name__ == "__main__":
    main()
