"""Many log tables in four flat arrays, the form that kernels take."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats, Ints


class Tables(NamedTuple):
    """Table ``i`` is ``log_values[table_ptr[i]:table_ptr[i + 1]]``, in natural logs, over the variables
    ``scope_vars[scope_ptr[i]:scope_ptr[i + 1]]`` with the last one fastest. An empty scope is a constant.

    The arrays are contiguous, int64 or float64. Treat them as read-only.
    """

    scope_ptr: Ints
    scope_vars: Ints
    table_ptr: Ints
    log_values: Floats

    @classmethod
    def pack(cls, tables: Iterable[tuple[Sequence[int] | Ints, ArrayLike]]) -> Tables:
        """Flatten ``(scope, log table)`` pairs."""
        pairs = [(np.asarray(s, np.int64), np.asarray(t, np.float64).ravel()) for s, t in tables]
        return cls(
            offsets([len(scope) for scope, _ in pairs]),
            np.concatenate([np.empty(0, np.int64), *(scope for scope, _ in pairs)]),
            offsets([len(table) for _, table in pairs]),
            np.concatenate([np.empty(0), *(table for _, table in pairs)]),
        )

    @classmethod
    def constant(cls, log_value: float) -> Tables:
        """One table, over no variable."""
        return cls(np.zeros(2, np.int64), np.empty(0, np.int64), np.arange(2), np.array([log_value], float))

    @property
    def size(self) -> int:
        """The number of tables."""
        return len(self.scope_ptr) - 1

    @property
    def arities(self) -> Ints:
        """The number of variables of each table."""
        return self.scope_ptr[1:] - self.scope_ptr[:-1]

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    def select(self, chosen: Ints) -> Tables:
        """A copy of the ``chosen`` tables."""
        scope_ptr, slots = _runs(self.scope_ptr, chosen)
        table_ptr, entries = _runs(self.table_ptr, chosen)
        return Tables(scope_ptr, self.scope_vars[slots], table_ptr, self.log_values[entries])

    def joined(self, others: Tables) -> Tables:
        """A copy of these tables, with the others after them."""
        return Tables(
            np.append(self.scope_ptr, self.scope_ptr[-1] + others.scope_ptr[1:]),
            np.append(self.scope_vars, others.scope_vars),
            np.append(self.table_ptr, self.table_ptr[-1] + others.table_ptr[1:]),
            np.append(self.log_values, others.log_values),
        )

    def maxima(self) -> Floats:
        """The largest log entry of each table."""
        return np.maximum.reduceat(self.log_values, self.table_ptr[:-1])

    def scope(self, i: int) -> Ints:
        return self.scope_vars[self.scope_ptr[i] : self.scope_ptr[i + 1]]

    def log_table(self, i: int) -> Floats:
        """Table ``i``, flat."""
        return self.log_values[self.table_ptr[i] : self.table_ptr[i + 1]]


def offsets(lengths: ArrayLike) -> Ints:
    """Where each of these lengths starts when they are laid end to end, and where the last one ends."""
    lengths = np.asarray(lengths)
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=starts[1:])
    return starts


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """``range(start, start + length)`` for each pair, end to end."""
    indices = (starts - offsets(lengths)[:-1]).repeat(lengths)
    indices += np.arange(len(indices))
    return indices


def _runs(ptr: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    """The offsets and the indices of the ``chosen`` runs of ``ptr``, when they are laid end to end."""
    starts = ptr[chosen]
    lengths = ptr[1:][chosen] - starts
    return offsets(lengths), ranges(starts, lengths)


def table_entries(scope_ptr: Ints, scope_vars: Ints, sizes: Ints) -> Floats:
    """The number of entries of a table over each scope, as floats, which cannot wrap round."""
    with np.errstate(over="ignore"):
        products = np.multiply.reduceat(np.concatenate([sizes[scope_vars], [1.0]]), scope_ptr[:-1])
    products[scope_ptr[1:] == scope_ptr[:-1]] = 1.0
    return products
