"""``aoas map``."""

import json
import logging
import sys
from typing import Any

import click

from .options import json_option, model_options, run_options
from .posterior import deliver, run_query
lazy from .._run.best import run_most_probable
lazy from .._run.result import FORMAT_VERSION
lazy from .output import mpe_text, printable


@click.command("map")
@model_options
@run_options
@json_option
@click.option("--out", metavar="FILE.MPE", help="Write the UAI format to this file.")
def most_probable(as_json: bool, out: str | None, **given: Any) -> int:
    """Print the most probable assignment of all the variables, given the evidence.

    It is exact when elimination is affordable, and otherwise the best found, with an upper bound. The output
    is the UAI MPE format; but for a model with names on a terminal, it is a NAME=STATE on each line.
    """
    best = run_query(given, run_most_probable, out)
    table = bool(out is None and best.model.names and sys.stdout.isatty())
    if as_json:
        keys = ("status", "log10_weight", "log10_upper", "solver", "seed", "seconds", "values")
        click.echo(json.dumps({"format_version": FORMAT_VERSION} | {key: getattr(best, key) for key in keys}))
    else:
        for name, state in best.values.items() if table else ():
            click.echo(printable(f"{name}={state}"))
        proof = "exact" if best.status == "exact" else f"the best found; none exceeds {best.log10_upper:.8f}"
        logging.getLogger("as_core").info("its log10 weight is %.8f (%s)", best.log10_weight, proof)
    return deliver(lambda: [mpe_text(best.assignment)], out, echo=as_json or table)
