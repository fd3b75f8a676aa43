"""Building an elimination order from its *recipe*.

The recipe ``min-fill:3:8:21`` is the greedy pass of that kind in trial 3, then the coolings of trials 8 and
21. A trial's randomness depends on the seed and its number alone, so a recipe rebuilds an order without the
trials that led nowhere, and without a clock.
"""

import functools
import math
import re

import attrs
import numpy as np

import as_core
from as_core import COSTS, Flags, Ints, Model, PseudoTree

from . import walks
from .rotations import anneal

OPTION = "auto.order"
MIN_FILL, ANNEALED = "min-fill", "annealed"
GREEDY = (MIN_FILL, "sweep", "layer")
"""Min-fill alone, within each breadth-first level in turn, and within the odd and then the even levels."""
WALKS = ("cardinality", "numbered")
"""Orders that can suit sampling, however wide: a maximum cardinality search, and the model's own
numbering."""
OUTRANK = 1e9
"""More than any fill, so that an offset of this much decides."""


@attrs.frozen(eq=False)
class Ordered:
    """An elimination order, as its pseudo tree."""

    tree: PseudoTree
    log_cost: float
    """ln of the entries in all the buckets' tables."""
    recipe: str | None = None
    """None for the user's own order."""

    @property
    def kind(self) -> str:
        """``given``, ``annealed``, or the kind of pass."""
        kind, *trials = (self.recipe or "given").split(":")
        return ANNEALED if len(trials) > 1 else kind

    @functools.cached_property
    def seconds(self) -> float:
        """About what exact elimination takes. A large bucket costs less an entry, as matrix products."""
        entries = np.exp(self.tree.log_entries)
        as_products = 3 * COSTS.contraction + entries * COSTS.copied_entry / 4
        return float(np.minimum(entries * COSTS.summed_entry, as_products).sum())

    @property
    def options(self) -> dict[str, str]:
        """The options that rebuild this order from the same model and seed."""
        return {OPTION: self.recipe} if self.recipe else {}

    @property
    def note(self) -> str:
        entries = self.log_cost / math.log(10)
        return f"The {self.kind} order has width {self.tree.width} and 10^{entries:.1f} table entries."


@attrs.define
class Builder:
    """Makes the orders of one model, and counts its steps. It raises :class:`OverBudget` when it is
    stopped."""

    model: Model
    graph: as_core.Graph
    seed: int
    stop: Flags
    work: int = 0

    def built(self, recipe: str) -> Ordered:
        if not re.fullmatch(rf"({'|'.join(GREEDY + WALKS)})(:[0-9]{{1,18}})+", recipe):
            raise as_core.InputError(f"option {OPTION} must be a recipe such as min-fill:0, not {recipe!r}")
        kind, first, *coolings = recipe.split(":")
        found = self.first_pass(kind, int(first), math.inf)
        assert found is not None  # only a cap rules a pass out
        for trial in coolings:
            found = self.cooled(found, int(trial))
        return found

    def scored(self, order: Ints, recipe: str | None) -> Ordered:
        tree = PseudoTree.from_order(self.model, order, self.stop)
        self.work += 200_000 + 100 * len(order) + 20 * int(tree.widths.sum())
        return Ordered(tree, float(np.logaddexp.reduce(tree.log_entries, initial=0.0)), recipe)

    def cooled(self, found: Ordered, trial: int) -> Ordered:
        order, work = anneal(self.graph, found.tree, as_core.generator(self.seed, trial), self.stop)
        self.work += work
        return self.scored(order, f"{found.recipe}:{trial}")

    def _least_log_cost(self) -> float:
        """Whichever variable goes first, its bucket holds its neighbours. That rules a dense graph out."""
        ptr, neighbours, log_sizes = self.graph
        buckets = np.add.reduceat(log_sizes[neighbours], ptr[:-1][np.diff(ptr) > 0])
        return buckets.min() if len(buckets) else 0.0

    def first_pass(self, kind: str, trial: int, log_cap: float) -> Ordered | None:
        """None if a greedy pass is abandoned because its log cost passes the cap."""
        rng, n, recipe = as_core.generator(self.seed, trial), self.model.n_variables, f"{kind}:{trial}"
        offset, weights, damping = rng.random(n), None, 0.0
        if kind == "numbered":
            return self.scored(np.arange(n)[::-1], recipe)
        if self._least_log_cost() > log_cap:
            return None
        if kind != MIN_FILL:
            levels = walks.levels(self.graph, rng.permutation(n))
            if kind == "cardinality":
                return self.scored(
                    walks.by_cardinality(self.graph, np.argsort(levels, kind="stable")), recipe
                )
            if kind == "layer":
                odd = levels % 2 == 1
                levels = odd != (2 * self.graph.log_sizes[odd].sum() > self.graph.log_sizes.sum())
            offset += OUTRANK * levels
        elif trial > 0:
            weights = self.model.domain_sizes.astype(float) if rng.random() < 0.5 else None
            damping = float(rng.choice([0.0, 0.1, 1.0]))
            offset *= rng.choice([0.1, 1.0, 2.0])
        order, log_cost, work = as_core.greedy_order(
            self.graph, offset, weights=weights, damping=damping, log_cap=log_cap, stop=self.stop
        )
        self.work += work
        if self.stop[0]:
            raise as_core.OverBudget("ordering needs more time")
        return None if log_cost > log_cap else self.scored(order, recipe)


def _first_pass(kind: str, model: Model, seed: int) -> Ints:
    return Builder(model, as_core.Graph.of(model), seed, as_core.Budget().stop).built(f"{kind}:0").tree.order


# The plugins of ``as_orders``.
min_fill, sweep, layer, cardinality, numbered = (
    functools.partial(_first_pass, kind) for kind in GREEDY + WALKS
)
