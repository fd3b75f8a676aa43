"""What this package registers."""

import math
from typing import Any

import as_core

from . import authors
from .abstractions import as_abstractions, as_partitioners, as_value_functions
from .heuristics import as_heuristics

__all__ = [
    "as_abstractions",
    "as_commands",
    "as_heuristics",
    "as_orders",
    "as_partitioners",
    "as_solvers",
    "as_value_functions",
]
MANY_ZEROS = 0.2  # for each table
FEW_VALUES = 4


@as_core.hookimpl
def as_commands() -> list[as_core.Command]:
    summary, flags = (
        "Take the flags of the paper's C++ program.",
        (*authors.OPTIONS, authors.MODEL, authors.PROPER),
    )
    return [as_core.Command("authors", "as_builtin.authors:authors", summary, flags=flags)]


@as_core.hookimpl
def as_orders() -> list[as_core.Order]:
    names = ("min-fill", "sweep", "layer", "cardinality", "numbered")
    return [as_core.Order(name, f"as_builtin.orders.recipes:{name.replace('-', '_')}") for name in names]


def _variants(model: as_core.Model, settings: as_core.Settings) -> list[list[dict[str, Any]]]:
    """Each heuristic on a min-fill order and belief propagation on a very different one; then the best on
    other orders.

    No cheap measure predicts which order suits sampling. The cheapest to eliminate by often splits more
    buckets.
    """
    names = (
        [settings.heuristic] if settings.heuristic else [h.name for h in as_core.registry().all("heuristic")]
    )
    heuristics: list[dict[str, Any]] = [{"heuristic": name} for name in names]
    if settings.order is not None or "auto.order" in settings.options:
        return [heuristics]
    orders = [{"options": {"auto.order": order}} for order in ("cardinality:0", "numbered:0", "cheapest")]
    # A short run has time for only the first one or two.
    unlike = {"heuristic": settings.heuristic or "bp", **orders[0]}
    constrained = (model.factors.log_values == -math.inf).sum() > MANY_ZEROS * model.factors.size
    # Among many zeros, the bound is the likeliest to keep its probes alive.
    likeliest = "wmb" if constrained else "projection"
    heuristics.sort(key=lambda variant: variant["heuristic"] != likeliest)
    suits_projection = not constrained and model.domain_sizes.mean() <= FEW_VALUES
    heuristics.insert(1 if suits_projection else 0, unlike)
    return [heuristics, orders]


@as_core.hookimpl
def as_solvers() -> list[as_core.Solver]:
    return [
        as_core.Solver(
            "sampling",
            "as_builtin.sampling:solve",
            exact=True,
            sampled=True,
            gives=("z", "marginals", "samples"),
            general=True,
            sweeps=True,
            variants=_variants,
            options="beam",
        ),
        as_core.Solver(
            "baseline", "as_core:baseline", gives=("z", "marginals", "samples"), general=True, raced=False
        ),
    ]
