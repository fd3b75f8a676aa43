"""The errors that users see."""

import contextlib
from collections.abc import Iterable, Iterator
lazy import difflib


class InputError(ValueError):
    """A file, model or setting is wrong. The message names the cause; the command line exits with 2."""


class PluginError(InputError):
    """A plugin broke its contract or could not be loaded. The message names the plugin."""


class OverBudget(InputError):
    """A piece of work does not fit the time or the memory. The message says what it needs."""


class NoPosterior(InputError):
    """Marginals or samples were asked for, but Z is 0 (``proved``) or no solution was found (exit 3)."""

    def __init__(self, message: str, proved: bool = True) -> None:
        super().__init__(message)
        self.proved = proved


@contextlib.contextmanager
def blaming(plugin: object) -> Iterator[None]:
    """Turn what a plugin's code raises into a :class:`PluginError` that names it. Refusals pass through."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        raise PluginError(f"{plugin} failed: {type(error).__name__}: {error}") from error


def suggest(name: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest choice, then all of them."""
    folded = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(name.lower(), folded, n=1)
    guess = f"did you mean {folded[nearest[0]]!r}? " if nearest else ""
    return f"{guess}The choices are: {', '.join(folded.values()) or 'none'}"
