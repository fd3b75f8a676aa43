"""Built-in readers."""

import as_core


@as_core.hookimpl
def as_readers() -> list[as_core.Reader]:
    return []
