"""The limits on a model, and the checks that every model passes, be it from a file or from Python."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._basics.arrays import Ints
from .._basics.errors import InputError
from .._basics.tables import Tables, table_entries


class Limits(NamedTuple):
    """The largest input that is accepted. A reader checks a header against these before it allocates."""

    variables: int = 10**7
    factors: int = 10**8
    domain_size: int = 10**6
    table_entries: int = 2**30
    log_entry: float = 1e290
    """The magnitude of a finite log entry, so that a sum over all the factors is finite too."""
    file_bytes: int = 2**30
    decompressed_bytes: int = 2**28


LIMITS = Limits()

_AT_ONCE = 1 << 15
"""Large arrays are checked in parts of this length, so that the checks take little memory."""


def first(mask: NDArray[np.bool_]) -> int | None:
    """The first position at which ``mask`` holds, if there is one."""
    return int(mask.argmax()) if mask.any() else None


def numeric(values: Any, what: str) -> NDArray[Any]:
    """An array of real numbers, in the precision in which they came."""
    try:
        array = np.asarray(values)
    except TypeError, ValueError:
        raise InputError(f"{what} must be a rectangular array of numbers") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must hold real numbers, not {array.dtype.name}")
    return array


def integers(values: Any, what: str) -> Ints:
    """A flat int64 array, which is ``values`` itself if that is one. Nothing is rounded."""
    array = numeric(values, what)
    if array.ndim != 1:
        raise InputError(f"{what} must be a flat sequence of whole numbers")
    if (
        array.dtype.kind != "i"
        and (i := first(~(np.abs(array) < 2.0**62) | (array != np.trunc(array)))) is not None
    ):
        raise InputError(f"{what} must hold whole numbers below 2^62, not {array[i]}")
    return np.ascontiguousarray(array, np.int64)


def owner(ptr: Ints, position: int) -> int:
    """The scope or table in which a position of the flat array lies."""
    return int(np.searchsorted(ptr, position, "right")) - 1


def _table_sizes(domain_sizes: Ints, scope_ptr: Ints, scope_vars: Ints, start: int) -> Ints:
    """The sizes of the tables from ``start`` on, after checking their scopes."""
    n = len(domain_sizes)
    if (k := first((scope_vars < 0) | (scope_vars >= n))) is not None:
        raise InputError(
            f"the scope of factor {start + owner(scope_ptr, k)} names the unknown variable {scope_vars[k]}; "
            f"the model has {n} variables, numbered from 0"
        )
    lengths = np.diff(scope_ptr)
    pairs = np.sort(np.repeat(np.arange(len(lengths)) * n, lengths) + scope_vars)  # factor · n + variable
    if (k := first(pairs[1:] == pairs[:-1])) is not None:
        raise InputError(f"the scope of factor {start + pairs[k] // n} names variable {pairs[k] % n} twice")
    sizes = table_entries(scope_ptr, scope_vars, domain_sizes)
    if (i := first(sizes > LIMITS.table_entries)) is not None:
        raise InputError(
            f"the table of factor {start + i} needs {sizes[i]:.3g} entries; "
            f"the limit is {LIMITS.table_entries:,}"
        )
    return sizes.astype(np.int64)


def table_offsets(domain_sizes: Ints, scope_ptr: Ints, scope_vars: Ints) -> Ints:
    """The ``table_ptr`` of :class:`Tables` with these scopes.

    Raises :class:`InputError` if a domain size or a scope is invalid or passes :data:`LIMITS`.
    """
    n, count = len(domain_sizes), len(scope_ptr) - 1
    for found, limit, what in (n, LIMITS.variables, "variables"), (count, LIMITS.factors, "factors"):
        if found > limit:
            raise InputError(f"the model has {found:,} {what}; the limit is {limit:,}")
    if (v := first((domain_sizes < 1) | (domain_sizes > LIMITS.domain_size))) is not None:
        raise InputError(
            f"variable {v} has domain size {domain_sizes[v]}; it must be from 1 to {LIMITS.domain_size:,}"
        )
    if count < 0 or scope_ptr[0] != 0 or scope_ptr[-1] != len(scope_vars) or (np.diff(scope_ptr) < 0).any():
        raise InputError("scope_ptr must rise from 0 to the length of scope_vars")
    table_ptr = np.zeros(count + 1, np.int64)
    for start in range(0, count, _AT_ONCE):
        ptr = scope_ptr[start : start + _AT_ONCE + 1]
        sizes = _table_sizes(domain_sizes, ptr - ptr[0], scope_vars[ptr[0] : ptr[-1]], start)
        table_ptr[start + 1 : start + len(ptr)] = table_ptr[start] + np.cumsum(sizes)
    return table_ptr


def check_factors(domain_sizes: Ints, factors: Tables) -> None:
    table_ptr, logs = table_offsets(domain_sizes, factors.scope_ptr, factors.scope_vars), factors.log_values
    if not np.array_equal(table_ptr, factors.table_ptr) or logs.shape != (table_ptr[-1],):
        raise InputError("each table's size must be the product of the domain sizes over its scope")
    for start in range(0, len(logs), _AT_ONCE):
        part = logs[start : start + _AT_ONCE]
        if (k := first(~(np.abs(part) <= LIMITS.log_entry) & (part != -np.inf))) is not None:
            raise InputError(
                f"the table of factor {owner(table_ptr, start + k)} has the log entry {part[k]}; "
                f"it must be -inf or lie within ±{LIMITS.log_entry:g}"
            )


def check_labels(labels: Sequence[object], count: int, what: str) -> None:
    if len(labels) != count:
        raise InputError(f"there must be {count} {what}, not {len(labels)}")
    if len(set(labels)) != count:
        raise InputError(f"the {what} list {Counter(labels).most_common(1)[0][0]!r} more than once")
