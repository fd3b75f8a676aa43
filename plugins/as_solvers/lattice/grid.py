"""A pairwise model laid out in rows and columns."""

from typing import NamedTuple

import numpy as np

from as_core import Floats, Ints


class Grid(NamedTuple):
    """Log tables by position. Every site has d values; those that its variable lacks have weight zero.

    The edges into the first column and the first row wrap around, and are all zero on an open side.
    """

    site: Floats
    """Shape (rows, columns, d)."""
    left: Floats
    """Shape (rows, columns, d, d): by the value to the left of the site, then by its own."""
    up: Floats
    """Shape (rows, columns, d, d): by the value above the site, then by its own."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.site.shape[0], self.site.shape[1]

    @property
    def seams(self) -> int:
        """0 for an open grid, 1 for a cylinder and 2 for a torus."""
        return int(self.up[0].any()) + int(self.left[:, 0].any())

    def transposed(self) -> Grid:
        return Grid(*(table.swapaxes(0, 1).copy() for table in (self.site, self.up, self.left)))

    def flipped(self) -> Grid:
        """Upside down."""
        return Grid(self.site[::-1], self.left[::-1], np.roll(self.up[::-1], 1, 0).swapaxes(2, 3))

    def rolled(self, row: int, column: int) -> Grid:
        """With this site first."""
        return Grid(*(np.roll(table, (-row, -column), (0, 1)) for table in self))

    def rows(self, start: int, end: int) -> Grid:
        """These rows of the grid repeated without end, with nothing above or below them."""
        window = Grid(*(table[np.arange(start, end) % len(table)] for table in self))
        window.up[0] = 0
        return window

    def clamped(self, values: Ints) -> tuple[float, Grid]:
        """Fix the first row: the log weight of its own tables, and the grid of the other rows."""
        height, width = self.shape
        columns = np.arange(width)
        rest = self.rows(1, height)
        rest.site[0] += self.up[1, columns, values]
        rest.site[-1] += self.up[0, columns, :, values]
        own = self.site[0, columns, values] + self.left[0, columns, np.roll(values, 1), values]
        return float(own.sum()), rest
