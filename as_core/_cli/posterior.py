"""``aoas mar`` and ``aoas sample``."""

import functools
import json
import logging
import sys
from collections.abc import Callable, Iterable
from typing import Any

import click

from .._basics.converters import converter
from .._basics.errors import NoPosterior
from .options import model_options, run_options
from .running import check_output, run_job, save
lazy from .._run.beliefs import Marginals
lazy from .._run.marginals import run_marginals
lazy from .._run.posterior import describe_trust, labels
lazy from .._run.result import plain
lazy from .._run.samples import run_sample
lazy from .output import mar_text, printable


def deliver(text: Callable[[], Iterable[str]], out: str | None, echo: bool = False) -> int:
    """Write to the file, or else to stdout, which also gets what the file could not take."""
    saved = out is not None and save(out, text())
    for piece in () if saved or echo else text():
        click.echo(piece, nl=False)
    return int(out is not None and not saved)


def run_query[T](given: dict[str, Any], job: Callable[..., T], out: str | None, **fixed: Any) -> T:
    check_output(out, given)
    try:
        return run_job(given, job, **fixed)
    except NoPosterior:
        if out is not None:
            save(out, "")  # an earlier run's answer must not pass for this one's
        raise


def _marginals_json(found: Marginals) -> dict[str, Any]:
    fields = {
        "effective_sample_size": plain(found.effective_sample_size),
        "marginals": found.to_dict(),
        "marginal_std_errors": found.std_errors.to_dict() if found.std_errors else None,
        "marginal_caution": found.caution,
    }
    names = labels(found.model)[0]
    for kind, scope, table, errors in found.with_errors():
        if kind != "variable":
            entry = {"variables": [names[v] for v in scope], "probabilities": table, "std_errors": errors}
            fields.setdefault(f"{kind}s", []).append(plain(entry))
    return fields


@click.command()
@model_options
@click.option("--joint", "joints", metavar="A,B", multiple=True, help="Also their joint. May be repeated.")
@click.option("--factors", is_flag=True, help="Also the posterior of each factor's variables.")
@run_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with names and with Z.")
@click.option("--out", metavar="FILE.MAR", help="Write the UAI format to this file.")
def mar(joints: tuple[str, ...], factors: bool, as_json: bool, out: str | None, **given: Any) -> int:
    """Print each variable's marginal given the evidence.

    They are exact when elimination is affordable. The output is the UAI MAR format; but it is a table, with
    any error bars, for joints or factors, or for a model with names on a terminal.
    """
    scopes = [[name.strip() for name in joint.split(",")] for joint in joints]
    found = run_query(given, functools.partial(run_marginals, factors=factors, joints=scopes), out)
    table = bool(joints or factors or (out is None and found.model.names and sys.stdout.isatty()))
    if as_json:
        click.echo(json.dumps(found.result.to_dict() | _marginals_json(found), allow_nan=False))
    else:
        for line in found.lines() if table else ():
            click.echo(printable(line))
        trust = describe_trust(found.effective_sample_size, found.caution)
        if found.std_errors and (largest := found.std_errors.values.max(initial=0)):
            trust += f" and standard errors of at most {largest:.2g}"
        logging.getLogger("as_core").info("the marginals are %s", trust)
    return deliver(lambda: mar_text(found.model.domain_sizes, found.values), out, echo=as_json or table)


@click.command()
@model_options
@click.option(
    "--samples", "-n", "count", metavar="N", type=int, default=1000, show_default=True, help="How many."
)
@click.option(
    "--weighted", is_flag=True, help="Take one from each of N probes, with a last column of weights."
)
@run_options
@click.option("--out", metavar="FILE.CSV", help="Write to this file.")
def sample(count: int, weighted: bool, out: str | None, **given: Any) -> int:
    """Print configurations drawn from the posterior, as CSV with a column for each variable.

    They are exact and independent when elimination is affordable, and otherwise resampled from the probes.
    """
    job = functools.partial(run_sample, n=count, weighted=weighted)
    found = run_query(given, job, out, **({"probes": count} if weighted else {}))
    columns = *labels(found.model), found.values, found.weights if weighted else None
    trust = describe_trust(found.effective_sample_size, found.caution)
    logging.getLogger("as_core").info("the samples are %s", trust)
    return deliver(lambda: converter("samples_csv")(*columns), out)
