"""Table 9 of the paper's supplement on the ``exact`` suite, and a check against the authors' binary.

Every run has the same min-fill order, iB 5 and nAbs 256. The same command resumes after an interruption.
"""

import math
import statistics
from collections.abc import Sequence
from pathlib import Path

import attrs
import click
import peer
from peer_heuristic import first_fit
from tqdm import tqdm

import as_core
from as_bench import plots, sheets
from as_bench.instances import Instance, read_instances, select
from as_bench.methods import Runner, methods
from as_bench.results import COLUMNS, Run, read_results
from as_bench.running import compare
from as_bench.scores import failures, grouped, mean_error
from as_bench.tables import markdown, paired_table

I_BOUND, N_ABS, PROBES = 5, 256, 100
# The probes of each check against the binary, whose minVar is too slow for more.
CHECKED = {"equalDistQB4": PROBES, "RAND": PROBES, "relCB": PROBES, "randCB": PROBES, "minVarQB": 5}
FAMILIES = ("DBN", "Grids", "Pedigree", "Promedas")
# The mean errors of Table 9 in the supplement to Pezeshki, Kask, Ihler and Dechter (UAI 2024).
PAPER = {
    "simpleHB": (1.601, 4.768, 0.337, 3.121),
    "minVarHB": (5.028, 5.134, 0.615, 5.423),
    "equalDistHB": (5.269, 15.958, 2.145, 6.556),
    "equalDistHB2": (5.966, 11.009, 1.384, 6.464),
    "equalDistHB3": (6.203, 5.804, 0.669, 5.480),
    "equalDistHB4": (4.501, 22.576, 1.103, 4.382),
    "randHB": (0.712, 5.515, 0.531, 4.988),
    "simpleHRB": (1.638, 15.757, 0.721, 3.014),
    "minVarHRB": (4.703, 2.404, 0.287, 4.295),
    "equalDistHRB": (6.030, 16.132, 2.817, 8.830),
    "equalDistHRB2": (6.361, 10.462, 2.546, 8.272),
    "equalDistHRB3": (6.613, 4.236, 2.291, 7.427),
    "equalDistHRB4": (6.753, 3.179, 1.241, 5.552),
    "randHRB": (0.720, 9.838, 1.818, 7.074),
    "simpleQB": (5.350, 17.406, 1.059, 9.659),
    "minVarQB": (0.111, 1.911, 0.223, 1.634),
    "equalDistQB": (5.619, 15.533, 0.858, 5.420),
    "equalDistQB2": (2.319, 11.220, 0.563, 3.479),
    "equalDistQB3": (0.173, 3.615, 0.206, 1.473),
    "equalDistQB4": (0.277, 2.305, 0.180, 1.373),
    "randQB": (4.982, 12.653, 3.211, 19.441),
    "relCB": (5.265, 8.013, 1.097, 10.845),
    "randCB": (3.587, 9.568, 4.695, 14.386),
    "RAND": (0.288, 2.464, 0.325, 2.570),
}


def ordered(instance: Instance, folder: Path) -> Instance:
    path = folder / f"{instance.name}.ord"
    if not path.exists():
        order = as_core.min_fill(instance.load()[0].conditioned(), seed=0)
        peer.write_numbers(path, [len(order), *order], header="# \n")
    return attrs.evolve(instance, order=path)


def ranks(errors: dict[str, Sequence[float]]) -> dict[str, int]:
    """By the mean of the families' errors."""
    return {name: rank for rank, name in enumerate(sorted(errors, key=lambda name: sum(errors[name])), 1)}


def table_9(runs: list[Run]) -> str:
    own = grouped(runs, lambda run: run.method)
    ours = {
        name: [
            mean_error((run for run in own[name] if run.family == family), math.inf) for family in FAMILIES
        ]
        for name in PAPER
    }
    our_rank = ranks({name: [mean.value for mean in means] for name, means in ours.items()})
    their_rank, rows = ranks(dict(PAPER)), []
    for name in our_rank:
        cells = [
            text
            for mean, theirs in zip(ours[name], PAPER[name], strict=True)
            for text in (f"{mean.value:.2f} ± {mean.half_width:.2f}", f"{theirs:.2f}")
        ]
        rows.append([name, f"{our_rank[name]} ({their_rank[name]})", failures(own[name]), *cells])
    header = [
        "abstraction",
        "rank (paper)",
        "fail",
        *(text for family in FAMILIES for text in (family, "paper")),
    ]
    correlation = statistics.correlation(*([rank[name] for name in PAPER] for rank in (our_rank, their_rank)))
    return f"{markdown(header, rows)}\n\nRank correlation with the paper: {correlation:.2f}"


def peer_runs(binary: Path, instances: Sequence[Instance], name: str, out: Path) -> list[Run]:
    """One run of the binary on each model, kept in the format of ``aoas bench``."""
    runs = read_results(out) if out.exists() else []
    for instance in tqdm(instances[len(runs) :], f"their {name}", disable=None, leave=False):
        answer = peer.run(binary, instance, name, i_bound=I_BOUND, n_abs=N_ABS, probes=CHECKED[name])
        runs.append(
            Run(
                **instance.columns(),
                method=name,
                seed=1,
                log10_z=answer.log10_z,
                log10_upper=answer.log10_bound,
                probes=answer.probes,
                nodes=answer.nodes,
            )
        )
        as_core.write_atomically(out, "".join([sheets.line(COLUMNS), *(run.line() for run in runs)]))
    return runs


def agreement(name: str, ours: list[Run], theirs: list[Run], seeds: int) -> list[list[object]]:
    """For each family, whether the binary's mean error is where one more seed of ours would fall.

    The means are over the models on which the binary found a positive estimate.
    """
    answered = {run.name for run in theirs if run.error < math.inf}
    rows, own = [], grouped(ours, lambda run: run.family)
    for family, others in grouped(theirs, lambda run: run.family).items():
        mean = mean_error((run for run in own[family] if run.name in answered), math.inf)
        other = mean_error(others, math.inf)
        noise = mean.half_width * math.sqrt(seeds + 1)
        failed = f"{failures(own[family]) / seeds:.1f} / {failures(others)}"
        verdict = "yes" if abs(other.value - mean.value) <= noise else "no"
        rows.append(
            [
                name,
                family,
                CHECKED[name],
                f"{mean.value:.2f} ± {noise:.2f}",
                f"{other.value:.2f}",
                verdict,
                failed,
            ]
        )
    return rows


def bounds(instances: Sequence[Instance], theirs: list[Run]) -> str:
    """How far the mini-bucket bounds lie above log10 Z."""
    variants = methods(abstraction=["RAND"], i_bound=[I_BOUND], heuristic=["wmb", first_fit], paper=True)
    gaps: dict[str, list[list[float]]] = {}
    for instance, run in zip(instances, theirs, strict=True):
        assert run.log10_upper is not None and instance.reference is not None
        ours = [Runner(instance, {}).prepared(each).solution.log_upper / math.log(10) for each in variants]
        row = [*(x - instance.reference for x in (*ours, run.log10_upper)), abs(ours[1] - run.log10_upper)]
        gaps.setdefault(instance.family, []).append(row)
    rows = []
    for family, models in gaps.items():
        *columns, apart = zip(*models, strict=True)
        rows.append([family, *(f"{statistics.fmean(column):.2f}" for column in columns), f"{max(apart):.3f}"])
    return markdown(["family", "wmb", "first_fit", "binary", "largest gap, first_fit to binary"], rows)


@click.command(help=__doc__)
@peer.peer_option
@peer.shared_option
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="For the runs.")
@click.option("--seeds", type=click.IntRange(2), default=3, show_default=True, help="For Table 9.")
@click.option(
    "--check-seeds", type=click.IntRange(2), default=6, show_default=True, help="Beside the binary."
)
def main(binary: Path, shared: Path, out: Path, seeds: int, check_seeds: int) -> None:
    out.mkdir(parents=True, exist_ok=True)
    suite = select(read_instances(shared / "benchmarks" / "manifest.csv"), suite=["exact"])
    instances = [ordered(instance, out) for instance in suite]
    binary_models = [instance for instance in instances if instance.load()[0].domain_sizes.max() <= 2]

    def bench(models: Sequence[Instance], count: int, probes: int, file: str, **axes: list) -> list[Run]:
        chosen = methods(n_abs=[N_ABS], i_bound=[I_BOUND], paper=True, **axes)  # type: ignore[arg-type]
        return compare(models, chosen, range(1, count + 1), out / file, probes=probes, workers=1)

    rows, theirs = [], {}
    for name, probes in CHECKED.items():
        models = binary_models if name == "relCB" else instances
        ours = bench(
            models, check_seeds, probes, f"ours-{name}.csv", abstraction=[name], heuristic=[first_fit]
        )
        theirs[name] = peer_runs(binary, models, name, out / f"theirs-{name}.csv")
        rows += agreement(name, ours, theirs[name], check_seeds)
    click.echo(bounds(instances, theirs["RAND"]) + "\n")
    header = [
        "abstraction",
        "family",
        "probes",
        "ours ± seed noise",
        "binary",
        "agree",
        "fail: ours / binary",
    ]
    click.echo(markdown(header, rows) + "\n")

    runs = bench(instances, seeds, PROBES, "table9.csv", abstraction=list(PAPER))
    click.echo(table_9(runs))
    short = [attrs.evolve(run, n_abs=None, i_bound=None) for run in runs]
    for baseline in ("relCB", "randCB"):
        compared = [run for run in short if run.method in ("equalDistQB4", "RAND", baseline)]
        click.echo("\n" + paired_table(compared, baseline, math.inf))
    plots.save(plots.errors(short, cap=math.inf)[0], str(out / "table9.png"))


if __name__ == "__main__":
    main()
