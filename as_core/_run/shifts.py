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


class Shifts(NamedTuple):
    """The factors and their domain sizes are the user's; ``kept`` and ``starts`` lead there from the solver's
    values, as in :class:`Posterior`."""

    factors: Tables
    domain_sizes: Ints
    kept: Ints
    starts: Ints

    def spread(self, rows: Ints, log_weights: Floats) -> Iterator[tuple[Ints, Floats]]:
        """For each shift that any weight goes to, the shifted rows and their log weights."""
        sizes = np.diff(self.starts)
        counts = np.bincount(sizes[(sizes > 1) & (sizes <= MOST_SHIFTS)], minlength=2)
        d = max(1, int(counts.argmax()))  # the commonest size
        moving, log_ratios = sizes == d, np.zeros((d, len(rows)))

        def shifted(block: Ints, k: int) -> Ints:
            return np.where(moving, (block + k) % d, block) if k else block

        for k in range(1, d):
            _log_ratios(self, rows, k, d, log_ratios[k])
        for k, logs in enumerate(log_weights + log_ratios - np.logaddexp.reduce(log_ratios)):
            if (live := logs > -math.inf).any():
                yield shifted(rows[live], k), logs[live]


@kernel(allocates=False)
def _log_ratios(shifts: Shifts, rows: Ints, shift: int, d: int, out: Floats) -> None:
    """The log of the model's weight of each row after a shift, over its weight before."""
    factors, sizes, kept, starts = shifts
    for p in range(len(rows)):
        total = 0.0
        for i in range(len(factors.scope_ptr) - 1):
            own = other = 0
            for k in range(factors.scope_ptr[i], factors.scope_ptr[i + 1]):
                v = factors.scope_vars[k]
                x = y = rows[p, v]
                if starts[v + 1] - starts[v] == d:
                    y = x + shift - d * (x + shift >= d)
                own, other = own * sizes[v] + kept[starts[v] + x], other * sizes[v] + kept[starts[v] + y]
            first = factors.table_ptr[i]
            total += factors.log_values[first + other] - factors.log_values[first + own]
            if not math.isfinite(total):
                total = -math.inf
                break
        out[p] = total
