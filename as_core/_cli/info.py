"""``aoas info`` and ``aoas plugins``."""

import json
from typing import Any

import click

from .._basics.errors import PluginError
from .._plugins.kinds import Abstraction, Plugin, Solver
from .._plugins.registry import registry
from .options import json_option, keywords, model_options, split_source
lazy from .._compile.pointers import is_kernel
lazy from .._model.orders import min_fill
lazy from .._model.pseudo_tree import PseudoTree
lazy from .._run.loading import load_order
lazy from .._sweep.linking import function_of
lazy from .._sweep.sampler import PAPER_HEURISTIC

LARGEST_SHOWN = 1 << 40


def _size(count: float) -> str:
    power = min(max(int(count).bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**power:.3g} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


@click.command()
@model_options
@json_option
def info(as_json: bool, **given: Any) -> None:
    """Show a model's size, the width and depth of a min-fill order or of yours, and the memory by iB."""
    read = split_source(given)
    settings = keywords(given)
    registry().check_options(settings["options"])
    model = read(settings["options"])
    free = model.conditioned()
    order = load_order(settings["order"], free) if "order" in settings else min_fill(free, 0)
    tree, measure = PseudoTree.from_order(free, order), registry().find("heuristic", PAPER_HEURISTIC).memory
    facts = {
        "variables": model.n_variables,
        "observed": len(model.evidence),
        "largest_domain": int(model.domain_sizes.max(initial=0)),
        "factors": model.factors.size,
        "table_entries": len(model.factors.log_values),
        "width": tree.width,
        "depth": int(tree.depth.max(initial=-1)) + 1,
    }
    memory = {}
    for i_bound in sorted({*range(2, tree.width, 2), tree.width}):
        if (needed := int(measure(free, tree, i_bound))) > LARGEST_SHOWN:
            break
        memory[i_bound] = needed
    if as_json:
        click.echo(json.dumps(facts | {"bytes_by_i_bound": memory}))
        return
    for name, value in facts.items():
        click.echo(f"{name.replace('_', ' '):16}{value:,}")
    for i_bound, needed in memory.items():
        click.echo(f"{f'memory at iB {i_bound}':16}{_size(needed)}{' (exact)' * (i_bound == tree.width)}")


def _is_compiled(kind: str, plugin: Plugin) -> bool | None:
    """Whether the sweep calls it at full speed; None for the kinds that the sweep does not call."""
    if isinstance(plugin, Abstraction):
        parts = (("value function", plugin.value), ("partitioner", plugin.partitioner))
        return all(_is_compiled(kind, registry().find(kind, part)) for kind, part in parts)
    if kind not in ("abstraction", "value function", "partitioner", "look-ahead"):
        return None

    return is_kernel(function_of(plugin, {}))


def _gives(plugin: Plugin) -> list[str]:
    """A solver's kinds of answer, then the questions that it answers."""
    if not isinstance(plugin, Solver):
        return []
    return [*["exact"] * plugin.exact, *["sampled"] * plugin.sampled, *plugin.gives]


@click.command()
@json_option
def plugins(as_json: bool) -> None:
    """List the installed plugins, and say what is wrong with any that did not load."""
    rows: list[dict[str, Any]] = []
    problems = list(registry().problems)
    for entry in sorted(registry().entries, key=lambda entry: entry.kind):
        plugin = entry.plugin
        try:
            compiled = _is_compiled(entry.kind, plugin)
        except ValueError as error:
            problems.append(str(error) if isinstance(error, PluginError) else f"{plugin} is broken: {error}")
            continue
        source = {"package": entry.package, "version": entry.version}
        rows.append(
            {
                "kind": plugin.kind,
                "name": plugin.name,
                **source,
                "compiled": compiled,
                "gives": _gives(plugin),
                "options": plugin.options,
            }
        )
    if as_json:
        click.echo(json.dumps({"plugins": rows, "problems": problems}))
        return
    words = {True: "yes", False: "no", None: ""}
    table = [["kind", "name", "package", "version", "compiled", "gives", "options"]]
    for row in rows:
        cells = row | {
            "compiled": words[row["compiled"]],
            **{key: " ".join(row[key]) for key in ("gives", "options")},
        }
        table.append(list(cells.values()))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
    for problem in problems:
        click.echo(f"not loaded: {problem}")
