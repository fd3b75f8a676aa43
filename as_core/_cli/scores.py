"""``aoas score``."""

import functools
import itertools
import logging
import math
from collections.abc import Iterator
from typing import Any

import attrs
import click

from .._basics.converters import converter
from .._basics.errors import InputError
from .options import model_options, run_options
from .posterior import deliver
from .running import NO_SOLUTION, check_output, run_job
lazy from .._model.model import Model
lazy from .._run.estimate import Run
lazy from .._run.posterior import labels
lazy from .._run.records import Column
lazy from .._run.scores import Scores, run_score
lazy from .._run.text import decoded, read_bytes
lazy from .output import printable

SHOWN_ERRORS = 20
BYTES_PER_CHARACTER = 32  # of a sheet, once its cells are strings


def _scored(
    run: Run, model: Model, executor: Any, path: str, ignore: tuple[str, ...]
) -> tuple[list[int], Scores]:
    """The line of each record in the file, and their scores."""
    reading = attrs.evolve(run.budget, deadline=math.inf, limit=math.inf)
    try:
        text = decoded(read_bytes(path, reading), reading)
        reading.require("holding its cells", size=BYTES_PER_CHARACTER * len(text))
        names, lines, rows, _ = converter("read_records")(text, labels(model)[0])
        width, faults = len(names), {}
        for r, row in enumerate(rows):
            if any(row[width:]):
                faults[r], rows[r] = "it has more cells than the header has columns", []
        cells = itertools.zip_longest(names, *rows, fillvalue="")
        columns = (Column.of(column[0], column[1:]) for column in cells if column[0])
        return lines, run_score(run, model, executor, len(rows), columns, ignore, faults)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


@click.command()
@model_options
@click.argument("records")
@click.option(
    "--ignore", metavar="COLUMN", multiple=True, help="A column that is no variable. May be repeated."
)
@run_options
@click.option("--out", metavar="FILE.CSV", help="Write to this file.")
def score(records: str, ignore: tuple[str, ...], out: str | None, **given: Any) -> int:
    """Print log10 Z under each record of a CSV file, whose columns are variables.

    A blank cell is unobserved. A bad record is named on stderr, the others are scored, and the exit status
    is 2. --time is for the shared set-up, and again for each record that needs a run of its own.
    """
    check_output(out, given)
    check_output(out, dict.fromkeys(given) | {"model": records})
    lines, scores = run_job(given, functools.partial(_scored, path=records, ignore=ignore))
    logger = logging.getLogger("as_core")
    for r, cause in itertools.islice(scores.errors.items(), SHOWN_ERRORS):
        logger.error("%s", printable(f"{records}, line {lines[r]}: {cause}"))
    if len(scores.errors) > SHOWN_ERRORS:
        logger.error("%d more records have no score", len(scores.errors) - SHOWN_ERRORS)

    def text() -> Iterator[str]:
        yield "line,log10_z,std_error,status\n"
        for line, z, error, status in zip(
            lines, scores.log10_z.tolist(), scores.std_error.tolist(), scores.status, strict=True
        ):
            yield f"{line},{'' if math.isnan(z) else z},{'' if math.isnan(error) else error},{status}\n"

    unanswered = NO_SOLUTION * any(map(math.isnan, scores.log10_z))
    return deliver(text, out) or (2 if "invalid" in scores.status else unanswered)
