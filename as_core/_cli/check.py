"""``aoas check-plugin``."""

import click

from .._plugins.registry import KINDS
from .options import keywords
lazy from .. import testing


@click.command("check-plugin")
@click.argument("name")
@click.option("--kind", type=click.Choice(list(KINDS)), help="[default: every kind that has this name]")
@click.option(
    "--example",
    "examples",
    metavar="FILE",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False),
    help="A small model to test on as well, or a file for a reader. May be repeated.",
)
@click.option("--option", metavar="PLUGIN.KEY=VALUE", multiple=True, help="An option of the plugin.")
def check_plugin(name: str, kind: str | None, examples: tuple[str, ...], option: tuple[str, ...]) -> int:
    """Test a plugin: its contract on awkward input, its reproducibility, its unbiasedness and its speed.

    The exit status is 1 if a check fails, and 2 if no such plugin is loaded.
    """
    report = testing.check_plugin(name, kind, examples=examples, **keywords({"option": option}))
    click.echo(report)
    return int(not report.passed)
