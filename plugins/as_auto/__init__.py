"""The automatic default: simplify, solve exactly if that is affordable, and otherwise race the samplers.

No one method suits every model, so short pilot runs decide. It knows the solvers only through the registry,
so a third party's takes part as a built-in one does. Start at ``auto``.
"""

import as_core


@as_core.hookimpl
def as_solvers() -> list[as_core.Solver]:
    return [
        as_core.Solver(
            "auto",
            "as_auto.auto:solve",
            exact=True,
            sampled=True,
            gives=("z", "marginals", "samples", "best"),
            raced=False,
            options=("solver", "order", "size", "cap", "rounds"),
        )
    ]
