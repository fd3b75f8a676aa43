"""Built-in readers."""

import as_core


@as_core.hookimpl
def as_readers() -> list[as_core.Reader]:
    return [as_core.Reader("uai", [".uai"], "as_builtin.readers.uai:read")]
