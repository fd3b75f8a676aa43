"""The solver ``sampling``: an order, a heuristic and the sweep, as published or with our defaults."""

from typing import Any

import attrs

import as_core
from as_core import COSTS, Budget, Model, Query, Settings, Solution

from .beam import with_beam
from .orders.search import order_to_sample

DEFAULT_ABSTRACTION = "systematic"
PAPER_HEURISTIC_SHARE = 0.25
ORDER_SHARE, HEURISTIC_SHARE = 0.4, 0.92  # of the time left at each
LEAST_ORDER_SECONDS = 0.2  # an order is given up once it has taken the whole set-up, and at least this
BEAM_SHARE = 0.15  # of the whole time, at most: probes make better use of what a heuristic leaves
_SORTS = 12  # how often a heuristic and a plan go over the scopes, even at the least i-bound


def solve(model: Model, settings: Settings, budget: Budget, query: Query = "z") -> Solution | None:
    """None only if the kind of order that is asked for was not found."""
    items = len(model.factors.scope_vars) + 2 * model.n_variables
    budget.require("abstraction sampling", _SORTS * items * COSTS.sorted_item, 200 * items)
    if settings.paper:
        return _as_published(model, settings, budget, query)
    beam_seconds = BEAM_SHARE * budget.left()
    with budget.lasting(max(budget.left(), LEAST_ORDER_SECONDS)).enforced() as limited:
        ordered = order_to_sample(model, settings, limited.lasting(ORDER_SHARE * budget.left()))
    if ordered is None:
        return None
    abstraction = settings.abstraction if settings.names_abstraction else DEFAULT_ABSTRACTION
    defaults: dict[str, Any] = {"abstraction": abstraction, "merge": settings.merge is not False}
    settings = attrs.evolve(settings, **defaults)
    solution = _sweep(model, ordered.tree, settings, budget.share(HEURISTIC_SHARE), query)
    solution = attrs.evolve(solution, notes=(ordered.note, *solution.notes)).amended(
        ordered.options, **defaults
    )
    if solution.log_z is not None:
        return solution
    return with_beam(solution, settings, budget.lasting(min(beam_seconds, budget.left())))


def _as_published(model: Model, settings: Settings, budget: Budget, query: Query) -> Solution:
    budget.announce("ordering")
    budget.require("ordering", *as_core.Graph.cost(model))
    order = (
        as_core.min_fill(model, settings.seed or 0, stop=budget.stop)
        if settings.order is None
        else as_core.load_order(settings.order, model, settings.seed or 0)
    )
    tree = as_core.PseudoTree.from_order(model, order, budget.stop)
    solution = _sweep(model, tree, settings, budget.share(PAPER_HEURISTIC_SHARE), query)
    return attrs.evolve(
        solution, notes=(f"The published algorithm, on an order of width {tree.width}.", *solution.notes)
    )


def _sweep(
    model: Model, tree: as_core.PseudoTree, settings: Settings, budget: Budget, query: Query
) -> Solution:
    budget.announce("heuristic")
    solution = as_core.abstraction_sampling(model, tree, settings, budget.holding(tree.nbytes), query)
    heuristic, i_bound = (
        as_core.registry().find("heuristic", solution.settings["heuristic"]),
        solution.settings["i_bound"],
    )
    return solution.noting(
        f"The heuristic is {heuristic.name}{'' if i_bound is None else f', at iB {i_bound}'}."
    )
