"""Built-in heuristics."""

import as_core


@as_core.hookimpl
def as_heuristics() -> list[as_core.Heuristic]:
    return [as_core.Heuristic("wmb", "as_builtin.heuristics.weighted:wmb")]
