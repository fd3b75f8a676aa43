"""The tables that ``aoas bench`` prints. They are Markdown, or LaTeX for a paper."""

import math
from collections.abc import Callable, Collection, Sequence

import as_core

from .results import Run
from .scores import CAP, differences, failures, grouped, mean_error, mean_over_models, with_references

_TIE = 1e-3  # in log10 Z
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)

Render = Callable[[Sequence[str], Sequence[Sequence[object]]], str]


def latex(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """A ``tabular`` for the package booktabs."""
    # The braces keep a row that starts with [ or * from being read as part of the line break before it.
    first, *others = (
        "{}" + " & ".join(str(cell).translate(_LATEX) for cell in row) + r" \\" for row in (header, *rows)
    )
    opening = rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}"
    return "\n".join([opening, r"\toprule", first, r"\midrule", *others, r"\bottomrule", r"\end{tabular}"])


def markdown(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """A table with its first column on the left, and the others on the right."""
    cells = [[str(cell).replace("|", r"\|") for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    return "\n".join(
        "| " + " | ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:], strict=True)]) + " |"
        for first, *others in cells
    )


def find_baseline(wanted: str, labels: Collection[str]) -> str:
    """The label that is ``wanted``, or else the first that starts with those words."""
    for suffix in ("\0", " "):
        for label in labels:
            if f"{label.lower()}\0".startswith(wanted.lower() + suffix):
                return label
    raise as_core.InputError(f"unknown baseline {wanted!r}; {as_core.suggest(wanted, labels)}")


def error_table(runs: Sequence[Run], by: str = "family", cap: float = CAP, render: Render = markdown) -> str:
    """The paper's table: each method's failures and mean error, by ``family`` or ``suite``, and over all."""
    groups = grouped(runs, lambda run: getattr(run, by) or f"no {by}")
    columns = [*(groups.items() if len(groups) > 1 else ()), ("all", list(runs))]
    header = ["method"]
    rows: dict[str, list[object]] = {run.label: [run.label] for run in runs}
    for title, members in columns:
        header += ["fail", f"{title} ({len({run.name for run in members})})"]
        own = grouped(members, lambda run: run.label)
        for label, row in rows.items():
            row += [failures(own.get(label, [])), f"{mean_error(own.get(label, []), cap)}"]
    return render(header, list(rows.values()))


def paired_table(runs: Sequence[Run], baseline: str, cap: float = CAP, render: Render = markdown) -> str:
    """Each method's mean squared error, and its error less the baseline's on the same models and seeds."""
    methods, rows = grouped(runs, lambda run: run.label), []
    for label, own in methods.items():
        gaps = differences(own, methods[baseline], cap)
        by_model = [mean_over_models([sample]).value for sample in gaps]
        paired = [
            f"{mean_over_models(gaps):+}",
            sum(x < -_TIE for x in by_model),
            sum(x > _TIE for x in by_model),
        ]
        longest = max(run.seconds for run in own)
        rows.append(
            [
                label,
                f"{mean_error(own, cap, power=2)}",
                *(["baseline", "", ""] if label == baseline else paired),
                f"{longest:.2f} s" if longest else "",
            ]
        )
    return render(
        ["method", "squared error", "against baseline", "better on", "worse on", "longest run"], rows
    )


def worst_table(runs: Sequence[Run], count: int, cap: float = CAP, render: Render = markdown) -> str:
    """The models on which each method errs most. Rivals are left out."""
    rows = []
    for label, own in grouped((run for run in runs if run.seed is not None), lambda run: run.label).items():
        models = grouped(own, lambda run: run.name).values()
        for seeds in sorted(models, key=lambda seeds: -sum(min(run.error, cap) for run in seeds))[:count]:
            solvers = ", ".join(dict.fromkeys(run.answered_by or run.status for run in seeds))
            rows.append([label, seeds[0].name, failures(seeds), f"{mean_error(seeds, cap)}", solvers])
    return render(["method", "model", "fail", "error", "answered by"], rows)


def report(
    runs: Sequence[Run],
    *,
    by: str = "family",
    cap: float = CAP,
    baseline: str | None = None,
    worst: int = 0,
    render: Render = markdown,
) -> str:
    """All the tables, with what their figures mean. The baseline is the first method unless named.

    ``render`` is :func:`markdown` or :func:`latex`.
    """
    unknown = {run.name for run in runs if run.reference is None}
    runs = with_references(runs)
    labels = dict.fromkeys(run.label for run in runs)
    cost = (
        f"An error counts up to {cap:g}, as does a failure." if cap < math.inf else "Failures are left out."
    )
    caption = f"Failed runs, and mean error in log10 Z ± a 95% interval over seeds.\n{cost}"
    if unknown:
        caption += (
            f"\n{len(unknown)} of the models have no reference. They are scored against an exact answer,"
            " or else the highest estimate."
        )
    paired = paired_table(runs, find_baseline(baseline or runs[0].label, labels), cap, render)
    caption = caption.translate(_LATEX) if render is latex else caption
    worst_models = [worst_table(runs, worst, cap, render)] if worst else []
    return "\n\n".join([caption, error_table(runs, by, cap, render), paired, *worst_models])
