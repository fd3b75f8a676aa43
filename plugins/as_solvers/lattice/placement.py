"""The way back from values of a grid's sites to assignments of the model's variables."""

from typing import Any, NamedTuple

import numpy as np

import as_core
from as_core import Floats, Ints, Keep

from .layout import Layout


class Placement(NamedTuple):
    variables: Ints
    """Shape (rows, columns): the variable at each site, or −1."""
    loose: Ints
    """The variables that are off the lattice, and so independent."""
    starts: Ints
    edges: Floats
    """Their probabilities, end to end from ``starts``, as a running sum. The k-th's run from k to k + 1."""

    @classmethod
    def of(cls, layout: Layout, sizes: Ints, log_loose: Floats) -> Placement:
        linked, loose = np.flatnonzero(layout.linked), np.flatnonzero(layout.linked == 0)
        variables, starts = np.full((layout.height, layout.width), -1), as_core.offsets(sizes[loose])
        variables[tuple(layout.cell[linked].T)] = linked
        with np.errstate(invalid="ignore"):  # a table of zeros, under which every probe dies
            chances = np.exp(log_loose - np.logaddexp.reduceat(log_loose, starts[:-1]).repeat(sizes[loose]))
        return cls(variables, loose, starts, chances.cumsum())

    def keeping(self, keep: Keep, sites: Ints, log_scale: float, rng: np.random.Generator) -> Keep:
        """What passes values of these sites, numbered row by row, on to ``keep`` as whole assignments."""
        variables = self.variables.ravel()[sites]
        filled = variables >= 0

        def keep_sites(values: Any, log_weights: Floats) -> None:
            whole = np.empty((len(values), filled.sum() + len(self.loose)), np.int32)
            whole[:, variables[filled]] = values[:, filled]
            points = np.arange(len(self.loose)) + rng.random((len(values), len(self.loose)))
            drawn = np.searchsorted(self.edges, points, side="right") - self.starts[:-1]
            whole[:, self.loose] = drawn.clip(0, np.diff(self.starts) - 1)  # against rounding
            keep(whole, log_weights + log_scale)

        return keep_sites
