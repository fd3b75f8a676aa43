"""``aoas pr``."""

import contextlib
import math
import os
from typing import Any

import click

from .._basics.clock import clock
from .options import json_option, model_options, run_options
from .running import NO_SOLUTION, check_output, run_job, save
lazy from .._run.result import Result
lazy from .output import pr_text, write_atomically

REWRITE_SECONDS = 1.0


@click.command()
@model_options
@run_options
@json_option
@click.option(
    "--out", metavar="FILE.PR", help="Write the answer in the UAI format, and again as it improves."
)
def pr(as_json: bool, out: str | None, **given: Any) -> int:
    """Estimate log10 Z, the probability of evidence, with bounds.

    What you leave out is chosen automatically. Ctrl-C prints the answer so far. The exit status is 2 for
    bad input, and 3 if no solution was found.
    """
    check_output(out, given)
    written = -math.inf

    def rewrite(result: Result) -> None:
        nonlocal written
        regular = out is not None and (os.path.isfile(out) or not os.path.exists(out))
        if out and regular and result.log10_z is not None and clock() > written + REWRITE_SECONDS:
            written = clock()
            with contextlib.suppress(OSError):  # the last write reports it
                write_atomically(out, pr_text(result.log10_z))

    def conclude(result: Result) -> int:
        # With no answer the file is emptied: an earlier run's must not pass for this one's.
        saved = out is None or save(out, "" if result.log10_z is None else pr_text(result.log10_z))
        click.echo(result.to_json() if as_json else str(result))
        return NO_SOLUTION if result.log10_z is None else int(not saved)

    return conclude(
        run_job(given, lambda run, *rest: run.estimate(*rest), on_result=rewrite, last_resort=conclude)
    )
