"""Unbiased probes of an open grid, and of a wrapped one that is first cut open."""

import functools
import math
from typing import Any, NamedTuple

import attrs
import numpy as np

import as_core
from as_core import Flags, Floats, Ints, Keep

from ..particles import Outcome, draw_each
from .boundary import Boundaries, boundaries
from .grid import Grid
from .placement import Placement
from .rows import NOT_GIVEN, draw_row, estimate

POPULATION = 16
"""The particles that an open grid starts with, and that estimate what a cut leaves."""
MAX_CUTS = 1 << 16


@attrs.frozen(eq=False)
class OpenSampler:
    """A probe is one run of sequential Monte Carlo with ``size`` particles."""

    constant: float
    grid: Grid
    proposal: Boundaries
    placement: Placement
    max_size: int
    size: int = POPULATION

    def resized(self, size: int) -> OpenSampler:
        return attrs.evolve(self, size=max(1, min(size, self.max_size)))

    def draw(
        self, seed: int, first: int, count: int, stop: Flags, keep: Keep | None = None
    ) -> as_core.Probes:
        return draw_each(functools.partial(self._probe, keep), seed, first, count, stop)

    def _probe(self, keep: Keep | None, rng: np.random.Generator, stop: Flags) -> Outcome:
        if keep:
            keep = self.placement.keeping(keep, np.arange(self.placement.variables.size), self.constant, rng)
        log_value, log_best = estimate(self.grid, self.proposal, self.size, rng, stop, keep)
        return Outcome(self.constant + log_value, self.constant + log_best, self.size * self.grid.site.size)


class Opened(NamedTuple):
    """What one draw of a cut gives. It is meaningless after a stop."""

    log_value: float
    log_best: float
    first_row: Ints
    log_q: float
    """The log probability of drawing that row."""


@attrs.frozen(eq=False)
class WrappedSampler:
    """A probe is the mean over ``size`` draws of the first row and, on a torus, of the first column.

    Clamping those leaves an open grid. Each is drawn from its marginal in an open window of the lattice
    repeated without end, which reaches far enough to either side that the seam lies in its bulk.
    """

    constant: float
    grid: Grid
    """If it is a cylinder, its last row meets its first."""
    torus: bool
    """The tables of ``grid`` need not show it, since a line without couplings may lie on a seam."""
    bond: int
    reach: int
    """The columns that the first column's window has to either side."""
    first_row: Floats
    """The chain of the first row's marginal. On a torus, it overhangs both ends of the row equally."""
    sites: Ints
    """For each site of ``grid``, its number in the grid as it was laid out, row by row."""
    placement: Placement | None = None
    """Needed only to keep assignments."""
    size: int = 1

    @classmethod
    def at_cut(cls, constant: float, grid: Grid, bond: int, cut: int, stop: Flags) -> WrappedSampler:
        """Cut number ``cut`` of a fixed sequence that varies the place and the windows."""
        rng = as_core.generator(cut, 0)
        torus, sites = grid.seams == 2, np.arange(math.prod(grid.shape)).reshape(grid.shape)
        if cut % 2 if torus else not grid.up[0].any():
            grid, sites = grid.transposed(), sites.T
        height, width = grid.shape
        row, column = int(rng.integers(height)), int(rng.integers(width)) if torus else 0
        grid, sites = grid.rolled(row, column), np.roll(sites, (-row, -column), (0, 1))
        rows, overhang, columns = (int(rng.integers(*reach_range(side))) for side in (height, width, width))
        window = grid.transposed().rows(-overhang, width + overhang).transposed() if torus else grid
        return cls(constant, grid, torus, bond, columns, _marginal(window, rows, bond, stop), sites)

    def resized(self, size: int) -> WrappedSampler:
        return attrs.evolve(self, size=max(1, min(size, MAX_CUTS)))

    def draw(
        self, seed: int, first: int, count: int, stop: Flags, keep: Keep | None = None
    ) -> as_core.Probes:
        return draw_each(functools.partial(self._probe, keep), seed, first, count, stop)

    def _probe(self, keep: Keep | None, rng: np.random.Generator, stop: Flags) -> Outcome:
        if keep and self.placement:
            # A cut draws the first row, and then the rest: on a torus, column by column.
            rest = self.sites[1:].T if self.torus else self.sites[1:]
            keep = self.placement.keeping(keep, np.append(self.sites[0], rest), -math.log(self.size), rng)
        log_sum = log_best = -math.inf
        for _ in range(self.size):
            log_value, log_heaviest, *_ = self.cut_open(rng, stop, keep=keep)
            if stop[0]:
                break
            log_sum, log_best = np.logaddexp(log_sum, log_value), max(log_best, log_heaviest)
        nodes = self.size * POPULATION * self.grid.site.size
        return Outcome(log_sum - math.log(self.size), log_best, nodes)

    def cut_open(
        self, rng: np.random.Generator, stop: Flags, given: Ints = NOT_GIVEN, keep: Keep | None = None
    ) -> Opened:
        """An unbiased estimate of Z, or what it would be if the ``given`` first row had been drawn."""
        grid, chain, d = self.grid, self.first_row, self.grid.site.shape[2]
        log_model, lines = self.constant, []  # each line that is drawn, with its log probability
        if self.torus:
            lines.append(_draw_ring(chain, grid.shape[1], d, rng, given, stop))
            log_row, grid = grid.clamped(lines[0][0])
            log_model, grid, given = log_model + log_row, grid.transposed(), NOT_GIVEN
            chain = _marginal(grid, self.reach, self.bond, stop)
        uniforms = rng.random((1, len(chain)))
        (line,), (log_q,), _ = draw_row(chain, np.ones((len(chain), d, 1)), 0, uniforms, given, stop)
        lines.append((line, log_q))
        log_line, grid = grid.clamped(line)
        log_model, log_q = log_model + log_line, sum(log_q for _, log_q in lines)

        def with_lines(values: Any, log_weights: Floats) -> None:
            assert keep is not None
            cut = np.tile(np.concatenate([line for line, _ in lines]), (len(values), 1))
            keep(np.hstack([cut, values]), log_model - log_q + log_weights)

        proposal = boundaries(grid, self.bond, stop)
        log_rest, log_heaviest = estimate(grid, proposal, POPULATION, rng, stop, with_lines if keep else None)
        return Opened(log_model + log_rest - log_q, log_model + log_heaviest, *lines[0])


def reach_range(side: int) -> tuple[int, int]:
    """The least reach of a window along a side of this length, and one more than the greatest."""
    return min(side // 2, 40), min(side * 3 // 2, 60) + 1


def _marginal(grid: Grid, reach: int, bond: int, stop: Flags) -> Floats:
    """The chain, of bond dimension ``bond``², of the first row among ``reach`` rows to either side."""
    _, width, d = grid.site.shape
    below = (
        boundaries(grid.rows(0, reach + 1), bond, stop)
        .chains[0]
        .reshape(width, d, 1, bond, d, 1, bond)
        .copy()
    )
    above = boundaries(grid.rows(-reach, 1).flipped(), bond, stop)
    if stop[0]:
        return np.zeros((width, d * bond**2, d * bond**2))
    outside = above.chains[0].reshape(width, d, bond, 1, d, bond, 1) / above.own[0].reshape(
        width, d, 1, 1, d, 1, 1
    )
    return (outside * below).reshape(width, d * bond**2, -1)


def _draw_ring(
    chain: Floats, length: int, d: int, rng: np.random.Generator, given: Ints, stop: Flags
) -> tuple[Ints, float]:
    """Values for a ring, and their log probability, from a chain that overhangs it at both ends.

    The middle is drawn first. With its copies clamped too, the rest is drawn to meet it.
    """
    overhang = (len(chain) - length) // 2
    sites = (np.arange(len(chain)) - overhang) % length
    values, log_q = np.full(length, -1), 0.0
    margin = min(length // 4, overhang // 2)
    for start, end in ((margin, length - margin), (length - margin, length + margin)):
        known = values[sites, None]
        evidence = ((known < 0) | (known == np.arange(d))).astype(float).reshape(-1, d, 1)
        places, uniforms = np.arange(start, end) % length, rng.random((1, end - start))
        wanted = given[places] if len(given) else given
        (values[places],), log_q_part, _ = draw_row(chain, evidence, overhang + start, uniforms, wanted, stop)
        log_q += log_q_part[0]
    return values, log_q
