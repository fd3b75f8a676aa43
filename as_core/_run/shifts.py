"""A move that carries weighted assignments between the modes of a model that is symmetric, or nearly so.

*Shift* k adds k, modulo d, to the value of every variable that has d values: for spins, shift 1 flips them
all. The d shifts of an assignment are a closed set, so its weight may be shared among them in proportion to
their weights in the model. That is an exact conditional. It is valid for any model, and matters
where a probe's particles all fall into one of several like modes.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._basics.arrays import Floats, Ints
from .._basics.tables import Tables
from .._compile.kernel import kernel

MOST_SHIFTS = 16
"""Each costs a reading of every factor, so variables with more values are left as they are."""
_PIECES = 32  # in which a model is looked at, so that most are seen early not to be symmetric


class Shifts(NamedTuple):
    """The factors and their domain sizes are the user's; ``kept`` and ``starts`` lead there from the solver's
    values, as in :class:`Posterior`."""

    factors: Tables
    domain_sizes: Ints
    kept: Ints
    starts: Ints
    size: int
    """The number of values of the variables that move."""

    @classmethod
    def of(cls, factors: Tables, domain_sizes: Ints, kept: Ints, starts: Ints) -> Shifts:
        """Those of the commonest size move."""
        sizes = np.diff(starts)
        counts = np.bincount(sizes[(sizes > 1) & (sizes <= MOST_SHIFTS)], minlength=2)
        return cls(factors, domain_sizes, kept, starts, max(1, int(counts.argmax())))

    def spread(self, rows: Ints, log_weights: Floats) -> Iterator[tuple[Ints, Floats]]:
        """For each shift that any weight goes to, the shifted rows and their log weights."""
        moving, log_ratios = np.diff(self.starts) == self.size, np.zeros((self.size, len(rows)))

        def shifted(some: Ints, k: int) -> Ints:
            return np.where(moving, (some + k) % self.size, some) if k else some

        for k in range(1, self.size):
            _log_ratios(self, rows, shifted(rows, k), log_ratios[k])
        for k, logs in enumerate(log_weights + log_ratios - np.logaddexp.reduce(log_ratios)):
            if (live := logs > -math.inf).any():
                yield shifted(rows[live], k), logs[live]

    def are_symmetries(self) -> bool:
        """Whether no shift changes any factor."""
        if self.size == 1 or len(self.kept) < self.domain_sizes.sum():
            return False
        pieces = map(self.factors.select, np.array_split(np.arange(self.factors.size), _PIECES))
        return all(np.array_equal(piece.log_values, piece.log_values[self._moves(piece)]) for piece in pieces)

    def averaged(self, scopes: Tables, probabilities: Floats) -> Floats:
        """The mean, over the shifts, of tables over these scopes. The shifts must be symmetries."""
        moves, total = self._moves(scopes), probabilities.copy()
        for _ in range(1, self.size):
            probabilities = probabilities[moves]
            total += probabilities
        return total / self.size

    def _moves(self, tables: Tables) -> Ints:
        moves = np.empty(tables.table_ptr[-1], np.int64)
        _list_moves(tables, self.domain_sizes, self.size, moves)
        return moves


@kernel(allocates=False)
def _list_moves(tables: Tables, sizes: Ints, d: int, out: Ints) -> None:
    """For each entry of the tables, the entry that shift 1 takes it to."""
    for i in range(len(tables.scope_ptr) - 1):
        first = tables.table_ptr[i]
        for entry in range(tables.table_ptr[i + 1] - first):
            rest, moved, stride = entry, first, 1
            for k in range(tables.scope_ptr[i + 1] - 1, tables.scope_ptr[i] - 1, -1):
                size = sizes[tables.scope_vars[k]]
                rest, x = divmod(rest, size)
                moved, stride = moved + stride * ((x + (size == d)) % size), stride * size
            out[first + entry] = moved


@kernel(allocates=False)
def _log_ratios(shifts: Shifts, rows: Ints, moved: Ints, out: Floats) -> None:
    """The log of the model's weight of each row after a shift, over its weight before."""
    factors, sizes, kept, starts, _ = shifts[:]
    for p in range(len(rows)):
        total = 0.0
        for i in range(len(factors.scope_ptr) - 1):
            own = other = 0
            for k in range(factors.scope_ptr[i], factors.scope_ptr[i + 1]):
                v = factors.scope_vars[k]
                x, y = rows[p, v], moved[p, v]
                own, other = own * sizes[v] + kept[starts[v] + x], other * sizes[v] + kept[starts[v] + y]
            first = factors.table_ptr[i]
            total += factors.log_values[first + other] - factors.log_values[first + own]
            if not math.isfinite(total):
                total = -math.inf
                break
        out[p] = total
