"""The ``aoas`` command. It only parses and prints; heavy imports wait until a subcommand runs."""

import gc
import logging
import pkgutil
import sys
from collections.abc import Sequence

import click

from .._basics.errors import InputError, NoPosterior, suggest
from .._plugins.kinds import Command
from .._plugins.registry import registry

OWN = (
    Command("pr", "as_core._cli.pr:pr", "Estimate log10 Z, the probability of evidence."),
    Command("mar", "as_core._cli.posterior:mar", "Estimate each variable's marginal."),
    Command("sample", "as_core._cli.posterior:sample", "Draw configurations, as CSV."),
    Command("map", "as_core._cli.best:most_probable", "Find the most probable assignment."),
    Command("score", "as_core._cli.scores:score", "Compute log10 Z under each record of a CSV file."),
    Command("info", "as_core._cli.info:info", "Show a model's size, width and memory needs."),
    Command("plugins", "as_core._cli.info:plugins", "List the installed plugins."),
    Command("check-plugin", "as_core._cli.check:check_plugin", "Test a plugin against its contract."),
)
YOUNG_OBJECTS = 500_000  # between collections; at the usual number, they take a tenth of the time to start


class _Group(click.Group):
    """Loads a subcommand only to run it."""

    def _commands(self) -> dict[str, Command]:
        found = {command.name: command for command in OWN}
        return found | {c.name: c for c in registry().all("command") if c.name not in found}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._commands())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        commands = self._commands()
        if cmd_name not in commands:
            raise InputError(f"unknown command {cmd_name!r}; {suggest(cmd_name, commands)}")
        command = commands[cmd_name]
        return pkgutil.resolve_name(str(command.fn)) if command in OWN else command.function

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, command.help) for name, command in self._commands().items()])


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="abstraction-sampling")
def aoas() -> None:
    """The partition function of a discrete graphical model, by AND/OR Abstraction Sampling.

    Set AOAS_BUILTIN_ONLY=1 to leave third parties' plugins unloaded.
    """


def _routed(arguments: list[str]) -> list[str]:
    """Give a line that is for ``pr``, or for no command, to the command that claims one of its flags."""
    if arguments and (arguments[0] == "pr" or arguments[0].startswith("-")):
        for command in registry().all("command"):
            if any(word.lower() in command.flags for word in arguments):
                return [command.name, *arguments[arguments[0] == "pr" :]]
    return arguments


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input exits with 2, one message on stderr and nothing on stdout."""
    gc.set_threshold(YOUNG_OBJECTS)
    logger, handler = logging.getLogger("as_core"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("aoas: %(message)s"))
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
    try:
        code = aoas(
            _routed(list(sys.argv[1:] if arguments is None else arguments)), "aoas", standalone_mode=False
        )
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        code = 2
    except (InputError, click.ClickException) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else error
        click.echo(f"aoas: error: {message}", err=True)
        code = 3 if isinstance(error, NoPosterior) and not error.proved else 2
    except MemoryError:
        click.echo("aoas: error: the machine ran out of memory; set a lower --memory", err=True)
        code = 1
    except click.Abort:
        click.echo("aoas: interrupted before there was an answer", err=True)
        code = 130
    gc.freeze()  # collecting Numba's objects at exit would take a tenth of a second
    sys.exit(code or 0)
