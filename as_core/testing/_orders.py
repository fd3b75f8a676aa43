"""Checks of a plugin that makes elimination orders."""

from collections.abc import Sequence

import attrs
import numpy as np

from .._basics.arrays import Ints
from .._model.model import Model
from .._model.pseudo_tree import PseudoTree
from .._plugins.kinds import Order
from .._run.loading import load_order
from ._cases import Case, spin_glass, tree_of
from ._report import on, require

GRID_SIDE = 12


@attrs.frozen
class OrderTrial:
    """An order cannot bias an estimate, so there is no test of that."""

    plugin: Order
    cases: Sequence[Case]
    seed: int

    def _order(self, model: Model) -> Ints:
        copy = model.conditioned()
        order = load_order(self.plugin, copy, self.seed)
        before, after = ((each.domain_sizes, *each.factors) for each in (model, copy))
        require(all(map(np.array_equal, before, after, strict=True)), "it changes the model")
        return order

    def contract(self) -> str:
        for case in self.cases:
            with on(case.name):
                self._order(case.model)
        return "it lists every variable once, and leaves the model alone"

    def reproducible(self) -> str:
        for case in self.cases:
            with on(case.name):
                same = np.array_equal(self._order(case.model), self._order(case.model))
                require(same, "one seed gives different orders")
        return "a seed fixes the order"

    def speed(self) -> str:
        """What an order costs is its width."""
        model = spin_glass(GRID_SIDE, 1.0).conditioned()
        width = PseudoTree.from_order(model, self._order(model)).width
        return f"width {width} on a grid of side {GRID_SIDE}; min-fill has {tree_of(model).width}"
