"""The errors that users see."""


class InputError(ValueError):
    """A file, model or setting is wrong. The message names the cause; the command line exits with 2."""


class PluginError(InputError):
    """A plugin broke its contract or could not be loaded. The message names the plugin."""
