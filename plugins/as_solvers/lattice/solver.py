"""From a model to a sampler, with the largest bond dimension that the budget allows."""

from typing import Any, NamedTuple

import attrs

import as_core
from as_core import COSTS

from .boundary import boundaries
from .cuts import FINALISTS, MOST_CUTS, WANTED_CUTS, best_cut
from .filling import fill
from .layout import lay_out
from .rows import BLOCK
from .samplers import OpenSampler, WrappedSampler, reach_range

OPEN_BONDS = (12, 8, 6, 4, 3, 2, 1)
WRAPPED_BONDS = (6, 5, 4, 3, 2, 1)
MAX_STATES = 48
"""Of a chain at one site, unless the user asks for more."""
ENOUGH_BOND = 4
"""Up to this, a larger bond dimension is worth more than a wider choice of cuts."""
USEFUL_BOND, LEAST_SECONDS = 3, 0.5
"""A rougher chain is of little use, so for this one a short set-up may overrun to so many seconds."""
MARGIN = 2
"""The set-up must fit the time this many times over."""
UNTIMED_SECONDS = 4.0
"""Without a deadline, the set-up is planned as for this many seconds, and never looks at the clock."""
SHAPES = ("an open lattice", "a cylinder", "a torus")


class _Extent(NamedTuple):
    """What the time and the memory depend on, beside the bond dimension."""

    height: int
    width: int
    d: int
    seams: int
    workers: int

    def seconds(self, bond: int) -> float:
        """Roughly how long it takes to build an open grid's chains, or to set up a cut and probe it once."""
        height, width, d, seams, _ = self
        rows, columns = (sum(reach_range(side)) for side in (height, width))
        sites = height * width
        if seams == 1:
            sites += max(rows * width, columns * height)
        elif seams == 2:
            sites += rows * (width + columns) + columns * height
        site_steps, row_steps = (2, 60) if seams else (1, 10)  # whatever the bond; a probe adds to them
        site = site_steps * COSTS.python_step + COSTS.kernel_step * d**2 * (d * bond) ** 3
        row = row_steps * COSTS.python_step
        return sites * site + max(height, width) * row

    def bytes(self, bond: int) -> int:
        """An upper estimate of the memory that the grid, the chains and the workers' particles take."""
        height, width, d, seams, workers = self
        side, states = max(height, width), d * bond
        site, drawing = 8 * (states**2 + 18 * d**2), 8 * (states + d + 2) * (d * states + BLOCK)
        if not seams:
            return height * width * site + workers * min(height, width) * drawing
        reach = reach_range(side)[1]
        chains = max(height * width, reach * (side + 2 * reach)) * 2 * site
        marginal = (side + 2 * reach) * (8 * (states * bond) ** 2 + drawing)
        grids = (FINALISTS + 2) * height * width * 8 * (d + 2 * d**2)
        return workers * (chains + marginal) + (FINALISTS + 1) * marginal + grids

    def best_bond(self, budget: as_core.Budget) -> int | None:
        seconds = budget.left() if budget.timed else UNTIMED_SECONDS
        stretched = max(seconds, min(LEAST_SECONDS, budget.until_limit()))
        for bond in WRAPPED_BONDS if self.seams else OPEN_BONDS:
            times = WANTED_CUTS if self.seams and bond > ENOUGH_BOND else MARGIN
            small = bond * self.d <= MAX_STATES and self.bytes(bond) <= budget.memory
            if small and times * self.seconds(bond) <= (stretched if bond <= USEFUL_BOND else seconds):
                return bond
        return None


def solve(
    model: as_core.Model, settings: as_core.Settings, budget: as_core.Budget, query: as_core.Query = "z"
) -> as_core.Solution | None:
    """A sampler for a pairwise model on an open, cylindrical or toroidal lattice; None for any other.

    The options ``lattice.bond``, ``lattice.cut`` and ``lattice.trusted`` fix what it would choose or judge.
    """
    bond, cut = settings.count("lattice.bond"), settings.count("lattice.cut", least=0)
    layout = lay_out(model, budget)
    if layout is None:
        return None

    def affordable_bond(extent: _Extent) -> int | None:
        if bond is not None:
            budget.require(f"lattice.bond={bond}", extent.seconds(bond), extent.bytes(bond))
        return bond or extent.best_bond(budget)

    # An open lattice is the cheapest, and only the tables can show whether this one wraps.
    extent = _Extent(layout.height, layout.width, layout.d, 0, settings.workers or 1)
    filled = fill(model, layout, budget) if affordable_bond(extent) else None
    if filled is None:
        return None
    (constant, grid, placement), extent = filled, extent._replace(seams=filled[1].seams)
    bond = affordable_bond(extent)
    if bond is None:
        return None
    budget.announce("boundary states")
    options: dict[str, Any] = {"lattice.bond": bond}
    sampler: as_core.Sampler
    if not extent.seams:
        if extent.width > extent.height:
            grid, placement = grid.transposed(), placement._replace(variables=placement.variables.T)
        particle_bytes = 8 * (2 * grid.shape[1] + 16)  # its row, twice while resampling, and its weights
        if query != "z":  # copies of its whole assignment
            particle_bytes += 16 * extent.height * extent.width + 32 * len(placement.loose)
        particles = int(budget.memory - extent.bytes(bond)) // (extent.workers * particle_bytes)
        sampler = OpenSampler(
            constant, grid, boundaries(grid, bond, budget.stop), placement, BLOCK + particles
        )
        trusted = True
    elif cut is None:
        most = MOST_CUTS if budget.timed else min(WANTED_CUTS, int(UNTIMED_SECONDS / extent.seconds(bond)))
        (cut, sampler, _), trusted = best_cut(constant, grid, bond, most, settings, budget)
    else:
        sampler = WrappedSampler.at_cut(constant, grid, bond, cut, budget.stop)
        trusted = settings.option("lattice.trusted", False)
    if budget.stop[0]:
        return None
    if isinstance(sampler, WrappedSampler):
        sampler = attrs.evolve(sampler, placement=placement)
        options |= {"lattice.cut": cut, "lattice.trusted": trusted}
    note = (
        f"The graph is {SHAPES[extent.seams]} of {grid.shape[0]} × {grid.shape[1]} sites, so boundary "
        f"matrix-product states of bond dimension {bond} propose the samples."
    )
    return as_core.Solution(
        sampler=sampler, doubtful=not trusted, settings={"options": options}, notes=(note,)
    )
