"""Ways to Z beside abstraction sampling: exact elimination, and methods that suit some kinds of model.

Each is a folder with a ``solve`` function, which declines what does not suit it. Start at ``noisy_or``, the
smallest.
"""

from typing import Any

import as_core

POSTERIORS = ("z", "marginals", "samples")


def _searches(model: as_core.Model, settings: as_core.Settings) -> list[list[dict[str, Any]]]:
    """By annealing, and by abstraction sampling with each heuristic."""
    if settings.heuristic:
        return [[{}]]
    return [[{}, *({"heuristic": heuristic.name} for heuristic in as_core.registry().all("heuristic"))]]


@as_core.hookimpl
def as_solvers() -> list[as_core.Solver]:
    return [
        as_core.Solver(
            "elimination",
            "as_solvers.elimination:solve",
            exact=True,
            gives=(*POSTERIORS, "best"),
            general=True,
            gambles=False,
        ),
        as_core.Solver("noisy-or", "as_solvers.noisy_or:solve", exact=True, gambles=False),
        as_core.Solver("ganak", "as_solvers.ganak:solve", exact=True, options=("wait",)),
        as_core.Solver(
            "logic", "as_solvers.logic:solve", exact=True, sampled=True, gives=POSTERIORS, options=("effort",)
        ),
        as_core.Solver(
            "lattice", "as_solvers.lattice:solve", gives=POSTERIORS, options=("bond", "cut", "trusted")
        ),
        as_core.Solver(
            "annealing",
            "as_solvers.annealing:solve",
            gives=POSTERIORS,
            general=True,
            options=("effort", "steps"),
        ),
        as_core.Solver(
            "search",
            "as_solvers.heaviest:solve",
            exact=True,
            sampled=True,
            gives="best",
            general=True,
            variants=_searches,
        ),
    ]
