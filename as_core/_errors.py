"""The errors that users see."""


class InputError(ValueError):
    """A file, model or setting is wrong. The message names the cause; the command line exits with 2."""


class PluginError(InputError):
    """A plugin broke its contract or could not be loaded. The message names the plugin."""


class NoPosterior(InputError):
    """Marginals or samples were asked for, but Z is 0 (``proved``) or no solution was found (exit 3)."""

    def __init__(self, message: str, proved: bool = True) -> None:
        super().__init__(message)
        self.proved = proved
