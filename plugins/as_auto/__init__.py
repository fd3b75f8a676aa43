"""The automatic default, and the other solvers that it calls on."""

import as_core


@as_core.hookimpl
def as_solvers() -> list[as_core.Solver]:
    return [
        as_core.Solver("auto", "as_auto.auto:solve", options=("solver", "order", "size", "beam", "cap")),
        as_core.Solver("elimination", "as_auto.elimination:solve"),
        as_core.Solver("noisy-or", "as_auto.noisy_or:solve", exact=True),
        as_core.Solver("ganak", "as_auto.logic:solve_by_ganak", exact=True),
        as_core.Solver("logic", "as_auto.logic:solve", options=("method", "effort")),
        as_core.Solver("lattice", "as_auto.lattice:solve", options=("bond", "cut")),
        as_core.Solver("annealing", "as_auto.annealing:solve"),
    ]
