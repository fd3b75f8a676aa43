"""The options that the commands share, and what they turn into."""

import contextlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from .._basics.errors import InputError
lazy from .._model.model import Model
lazy from .._plugins.budget import Budget
lazy from .._run.loading import load


def _together(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def apply(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _option(name: str, metavar: str, text: str, **details: Any) -> Callable[[Any], Any]:
    return click.option(name, metavar=metavar, help=text, **details)


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")

model_options = _together(
    click.argument("model"),
    _option("--evidence", "FILE", "Observed variables and their values."),
    _option("--observe", "NAME=STATE", "Observe a variable. May be repeated.", multiple=True),
    _option(
        "--likelihood",
        "NAME=P,Q,…",
        "Uncertain evidence: a weight for each state. May be repeated.",
        multiple=True,
    ),
    _option("--format", "NAME", "The model's format, if its suffix does not say (MODEL may be - for stdin)."),
    _option("--order", "FILE|NAME", "An elimination order, or a way to make one, such as min-fill."),
    _option("--option", "PLUGIN.KEY=VALUE", "An option of a plugin. May be repeated.", multiple=True),
)

run_options = _together(
    _option(
        "--time", "SECONDS", "For reading, set-up and sampling. [default: 10, none with --probes]", type=float
    ),
    _option("--probes", "N", "Stop after this many probes.", type=int),
    _option("--tolerance", "T", "Stop once log10 Z is this precise.", type=float),
    _option("--confidence", "C", "Of the bounds and the tolerance. [default: 0.95]", type=float),
    _option("--memory", "SIZE", "The most memory to use. [default: 4G, or a container's limit]"),
    _option("--seed", "S", "[default: a fresh one, which is reported]", type=int),
    _option("--workers", "N", "Threads. [default: one a core]", type=int),
    _option("--scheduler", "ADDRESS", "Draw the probes on this Dask cluster."),
    click.option("--paper", is_flag=True, default=None, help="Run the published algorithm and nothing more."),
    click.option("--no-exact", is_flag=True, default=None, help="Leave the work to abstraction sampling."),
    _option("--abstraction", "NAME", "Such as equalDistQB4; see aoas plugins."),
    _option("--value", "NAME", "The value function."),
    _option("--partitioner", "NAME", "The partitioner."),
    _option("--n-abs", "N", "The most abstract states at one level.", type=int),
    _option("--heuristic", "NAME", "Such as wmb."),
    _option("--lookahead", "NAME", "A function that corrects the heuristic; see aoas plugins."),
    _option("--i-bound", "I", "A table holds at most I + 1 variables.", type=int),
    click.option("--tree", type=click.Choice(["ao", "or"], case_sensitive=False), help="AND/OR or OR."),
    click.option("--merge/--no-merge", default=None, help="Merge nodes with equal futures."),
    _option("--solver", "NAME", "Use this solver alone."),
    _option("--settings", "FILE", "Replay the settings of a result that --json printed."),
)


def _saved_settings(path: str) -> dict[str, Any]:
    try:
        saved = json.loads(Path(path).read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(
            f"{path}: cannot read settings: {getattr(error, 'strerror', None) or error}"
        ) from None
    saved = saved.get("settings", saved) if isinstance(saved, dict) else None
    if not isinstance(saved, dict) or not isinstance(saved.get("options", {}), dict):
        raise InputError(f"{path}: settings must be a JSON object, such as --json prints")
    return {key: value for key, value in saved.items() if value is not None}


def keywords(given: dict[str, Any]) -> dict[str, Any]:
    """The keywords of ``Settings``: those of a ``--settings`` file, and over them what was typed."""
    typed = {key: value for key, value in given.items() if value is not None}
    settings = _saved_settings(typed.pop("settings")) if "settings" in typed else {}
    if typed.keys() & {"time", "tolerance"}:
        settings.pop("probes", None)
    if typed.keys() & {"abstraction", "value", "partitioner"}:
        settings = {
            key: value
            for key, value in settings.items()
            if key not in ("abstraction", "value", "partitioner")
        }
    options = settings.get("options", {})
    for text in typed.pop("option", ()):
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--option takes PLUGIN.KEY=VALUE, not {text!r}")
        options[key.strip()] = value.strip()
    return settings | typed | {"options": options}


def _likelihood(text: str) -> dict[str, list[float]]:
    name, _, weights = text.rpartition("=")
    with contextlib.suppress(ValueError):
        if name:
            return {name.strip(): [float(weight) for weight in weights.split(",")]}
    raise InputError(f"--likelihood takes a name and a number for each state, as in A=0.2,0.8, not {text!r}")


def split_source(given: dict[str, Any]) -> Callable[..., Model]:
    """Take the model's own options out of ``given``; the result reads it, under the plugins' options."""
    path, evidence, observe, kind = (given.pop(key) for key in ("model", "evidence", "observe", "format"))
    likelihoods = [_likelihood(text) for text in given.pop("likelihood")]

    def read(options: dict[str, Any], budget: Budget | None = None) -> Model:
        model = load(path, evidence, format=kind, observe=observe, options=options, budget=budget)
        for likelihood in likelihoods:
            model = model.with_likelihood(likelihood)
        return model

    return read
