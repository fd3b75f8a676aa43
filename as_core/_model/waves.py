"""Sharing a pass over a pseudo tree among workers."""

import math
from collections.abc import Callable, Iterable

import attrs
import numpy as np

from .._basics.arrays import Floats, Ints
from .._basics.machine import on_workers
from .._compile.kernel import kernel
from .pseudo_tree import PseudoTree, buckets

MOST_WAVES = 16
LEAST_WAVE_SECONDS = 0.004  # starting its threads then takes a small part of it
PARTS_A_WORKER = 2  # in each wave, so that one who is early can take another
EFFICIENCY = 0.5  # of each further worker: fresh memory is slow to write, and some steps stay with one
LEAST_GAIN = 1.25  # in theory, for sharing to repay its costs


@attrs.frozen(eq=False)
class Waves:
    """The variables of a pseudo tree in *parts*, and those in waves. The parts of a wave can be eliminated at
    the same time: all that lies below a variable is in its own part or in an earlier wave."""

    parts: list[Ints]
    """The positions of each part's variables in the order, rising."""
    waves: list[range]
    """The numbers of each wave's parts."""
    workers: int
    speed_up: float
    """How many times as fast as one worker they are expected to be."""

    @classmethod
    def of(cls, tree: PseudoTree, seconds: Floats, workers: int) -> Waves:
        """``seconds`` has about the time that each variable takes.

        A variable's wave is set by the time of its whole subtree. So each wave falls into connected pieces,
        which are packed into parts, the longest first. A short pass, or one over a chain, is one part.
        """
        total = float(seconds.sum())
        count = int(min(total / LEAST_WAVE_SECONDS, MOST_WAVES))
        alone = cls([np.arange(len(tree.order))], [range(1)], 1, 1.0)
        if workers == 1 or count < 2:
            return alone
        wave, top = np.empty_like(tree.order), np.empty_like(tree.order)
        _find_pieces(tree.order, tree.parent, seconds * (count / total), count, wave, top)
        piece_seconds, part_of_piece = np.bincount(top, seconds, len(top)), np.empty_like(top)
        waves, elapsed, n_parts = [], 0.0, 0
        for number in np.unique(wave):
            pieces = np.unique(top[wave == number])
            pieces = pieces[np.argsort(-piece_seconds[pieces])]
            times = piece_seconds[pieces]
            part_seconds = max(times.sum() / (PARTS_A_WORKER * workers), math.ulp(1))
            _, part = np.unique((times.cumsum() - times) // part_seconds, return_inverse=True)
            part_of_piece[pieces] = n_parts + part
            waves.append(range(n_parts, n_parts := n_parts + int(part[-1]) + 1))
            elapsed += max(times[0], times.sum() / workers)
        if total < LEAST_GAIN * elapsed:
            return alone
        ptr, positions = buckets(part_of_piece[top[tree.order]], n_parts)
        return cls(np.split(positions, ptr[1:-2]), waves, workers, 1 + EFFICIENCY * (total / elapsed - 1))

    def run(self, job: Callable[[int], object], *, downwards: bool = False) -> None:
        """Call ``job`` with the number of each part, wave after wave: from the leaves, or ``downwards``."""

        def work(parts: Iterable[int]) -> None:
            for part in parts:
                job(part)

        for wave in reversed(self.waves) if downwards else self.waves:
            on_workers(work, wave, self.workers)


@kernel(allocates=False, as_argument=False)
def _find_pieces(order: Ints, parent: Ints, below: Floats, count: int, wave: Ints, top: Ints) -> None:
    """Give each variable its wave, and the highest ancestor in that wave. ``below`` comes with each
    variable's own time, in waves, and is left with that of its subtree."""
    for v in order:
        wave[v] = min(int(below[v]), count - 1)
        if parent[v] >= 0:
            below[parent[v]] += below[v]
    for at in range(len(order) - 1, -1, -1):
        v = order[at]
        top[v] = top[parent[v]] if parent[v] >= 0 and wave[parent[v]] == wave[v] else v
