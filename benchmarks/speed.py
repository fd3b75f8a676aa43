"""Our speed over that of the authors' binary: one core, the published algorithm, the same model and order.

The two programs take turns, so that a change in the machine's load falls on both. Run it on an idle machine.
A node is an AND node that a probe generates. The programs' probes differ in size, so both rates are given.
"""

import math
import statistics
import subprocess
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs
import click
import numpy as np
import peer
from peer import Answer

import as_core
from as_bench.instances import Instance, read_instances, with_orders
from as_bench.tables import markdown

SAMPLED = {"Grids_17": 5, "linkage_19": 5, "grid40x40.f10": 10}  # with the iB of each
SCHEMES = [*(("equalDistQB4", n_abs) for n_abs in (1, 16, 256, 2048)), ("minVarQB", 256)]
SET_UP = [
    (name, i_bound)
    for name in ("grid80x80.f10.wrap", "pedfile_Families_Type4_100_15")
    for i_bound in (10, 18)
]
WARM_UP: dict[str, Any] = {"n_abs": 2, "probes": 1}


def even(mu: as_core.Floats, n_abs: int, rng: as_core.Stream) -> as_core.Ints:
    """A partitioner in plain NumPy."""
    return np.linspace(0, len(mu), n_abs + 1).astype(np.int64)[1:]


def set_up(instance: Instance, i_bound: int) -> tuple[as_core.Prepared, float]:
    """Reading, the order if none is given, and the heuristic; and the seconds that they took."""
    began = time.perf_counter()
    model, order = instance.load()
    prepared = as_core.prepare(model, paper=True, order=order, i_bound=i_bound, workers=1, seed=1)
    return prepared, time.perf_counter() - began


def sample(prepared: as_core.Prepared, seconds: float, **settings: Any) -> Answer:
    as_core.estimate(prepared, **settings | WARM_UP)  # loads the kernels
    result = as_core.estimate(prepared, time=seconds, **settings)
    return Answer(
        result.log10_mean, result.log10_upper, result.probes, result.nodes, 0, result.seconds["sampling"]
    )


def rate(answers: Iterable[Answer], of: str = "nodes") -> float:
    return statistics.median(getattr(answer, of) / answer.sampling_seconds for answer in answers)


def ratios(title: str, values: Sequence[float], digits: int = 1) -> list[str]:
    return [title, *(f"{value:.{digits}f}" for value in (*values, statistics.geometric_mean(values)))]


@attrs.frozen
class Benchmark:
    """Each section returns its tables."""

    binary: Path
    instances: dict[str, Instance]
    prepared: dict[str, as_core.Prepared]
    seconds: int
    rounds: int
    patience: float

    def sampling(self) -> str:
        nodes, probes, detail = [], [], []
        their_set_up: dict[str, list[float]] = {name: [] for name in SAMPLED}
        for abstraction, n_abs in SCHEMES:
            title, pairs = f"{abstraction}, nAbs {n_abs}", []
            for name, i_bound in SAMPLED.items():
                ours, theirs = [], []
                for seed in range(1, self.rounds + 1):
                    both: dict[str, Any] = {
                        "abstraction": abstraction,
                        "n_abs": n_abs,
                        "seconds": self.seconds,
                        "seed": seed,
                    }
                    theirs.append(peer.run(self.binary, self.instances[name], i_bound=i_bound, **both))
                    ours.append(sample(self.prepared[name], **both))
                pairs.append((ours, theirs))
                their_set_up[name] += [answer.setup_seconds for answer in theirs]
                costs = [f"{1e9 / rate(side):,.1f}" for side in (ours, theirs)]
                sizes = [f"{side[0].nodes // side[0].probes:,}" for side in (ours, theirs)]
                detail.append([title, name, *costs, *sizes])
            nodes.append(ratios(title, [rate(a) / rate(b) for a, b in pairs]))
            probes.append(ratios(title, [rate(a, "probes") / rate(b, "probes") for a, b in pairs]))
        quicker = [
            statistics.median(their_set_up[name])
            / statistics.median(set_up(self.instances[name], i_bound)[1] for _ in range(self.rounds))
            for name, i_bound in SAMPLED.items()
        ]
        return "\n\n".join(
            [
                markdown(
                    ["scheme", "model", "our ns a node", "theirs", "our nodes a probe", "theirs"], detail
                ),
                markdown(["nodes a second, ours over theirs", *SAMPLED, "geometric mean"], nodes),
                markdown(["probes a second, ours over theirs", *SAMPLED, "geometric mean"], probes),
                markdown(
                    ["time, theirs over ours", *SAMPLED, "geometric mean"],
                    [ratios("set-up, order given", quicker)],
                ),
            ]
        )

    def _slowdowns(self, schemes: dict[str, dict[str, Any]], n_abs: int, seconds: float) -> str:
        def speed(prepared: as_core.Prepared, scheme: dict[str, Any]) -> float:
            return rate([sample(prepared, seconds, n_abs=n_abs, **scheme)])

        base = {"abstraction": "equalDistQB4"}
        rows = [
            ratios(title, [speed(each, base) / speed(each, scheme) for each in self.prepared.values()], 2)
            for title, scheme in schemes.items()
        ]
        return markdown(
            [f"time a node over our equalDistQB4's, nAbs {n_abs}", *SAMPLED, "geometric mean"], rows
        )

    def abstractions(self) -> str:
        named = {each.name: {"abstraction": each} for each in as_core.registry().all("abstraction")}
        return self._slowdowns(named, 256, self.seconds / 4)

    def numpy(self) -> str:
        return self._slowdowns({"a NumPy partitioner": {"partitioner": even}}, 2048, self.seconds)

    def _set_up_row(self, instance: Instance, i_bound: int) -> list[str]:
        # The binary searches for an order for 0.5 s plus a twentieth of its time, so it is given little.
        least: dict[str, Any] = {"n_abs": 1, "seconds": 1, "probes": 1, "timeout": self.patience}
        try:
            theirs, over = peer.run(self.binary, instance, "RAND", i_bound=i_bound, **least).setup_seconds, ""
        except subprocess.TimeoutExpired:
            theirs, over = self.patience, "over "
        except peer.PeerError as error:
            click.echo(f"the binary, on {instance.name} at iB {i_bound}: {error}", err=True)
            theirs, over = math.nan, ""
        try:
            ours = set_up(instance, i_bound)[1]
        except as_core.InputError as error:
            click.echo(f"aoas, on {instance.name}: {error}", err=True)
            ours = math.nan
        cells = [("", ours), (over, theirs), (over, theirs / ours)]
        return ["none" if math.isnan(value) else f"{prefix}{value:.2f}" for prefix, value in cells]

    def setup(self) -> str:
        rows = [[name, i_bound, *self._set_up_row(self.instances[name], i_bound)] for name, i_bound in SET_UP]
        return markdown(
            ["reading, order and heuristic", "iB", "our seconds", "theirs", "theirs over ours"], rows
        )


SECTIONS = ("sampling", "abstractions", "numpy", "setup")


@click.command(help=f"{__doc__}\nThe sections are {', '.join(SECTIONS)}; all run unless some are named.")
@click.argument("sections", nargs=-1, type=click.Choice(SECTIONS), metavar="[SECTION]...")
@peer.peer_option
@peer.shared_option
@click.option("--seconds", type=click.IntRange(1), default=1, show_default=True, help="For each run.")
@click.option("--rounds", type=click.IntRange(1), default=2, show_default=True, help="Turns of each program.")
@click.option("--patience", default=15.0, show_default=True, help="Seconds to wait for the binary's set-up.")
def main(
    sections: tuple[str, ...], binary: Path, shared: Path, seconds: int, rounds: int, patience: float
) -> None:
    instances = {each.name: each for each in read_instances(shared / "benchmarks" / "manifest.csv")}
    ordered = with_orders((instances[name] for name in SAMPLED), shared / "formats" / "public")
    instances |= {each.name: each for each in ordered}
    set_up(attrs.evolve(ordered[0], order=None), 5)  # loads the kernels that find an order
    prepared = {name: set_up(instances[name], i_bound)[0] for name, i_bound in SAMPLED.items()}
    benchmark = Benchmark(binary, instances, prepared, seconds, rounds, patience)
    for section in sections or SECTIONS:
        click.echo(getattr(benchmark, section)() + "\n")


if __name__ == "__main__":
    main()
