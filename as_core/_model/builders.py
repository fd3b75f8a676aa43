"""Flat log tables from the arrays that users have: scopes with tables, or fields with couplings."""

import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._basics.arrays import Floats, Ints
from .._basics.errors import InputError
from .._basics.tables import Tables, offsets
from .validation import first, integers, numeric, owner, table_offsets


def factor_tables(domain_sizes: Ints, factors: Iterable[Any], log: bool) -> Tables:
    """Check and flatten ``(scope, table)`` pairs."""
    scopes, tables = [], []
    for i, factor in enumerate(factors):
        try:
            scope, table = factor
        except TypeError, ValueError:
            raise InputError(f"factor {i} must be a pair of a scope and a table") from None
        scopes.append(integers(scope, f"the scope of factor {i}"))
        tables.append(numeric(table, f"the table of factor {i}"))
    scope_ptr, scope_vars = (
        offsets([len(s) for s in scopes]),
        np.concatenate([np.empty(0, np.int64), *scopes]),
    )
    table_ptr = table_offsets(domain_sizes, scope_ptr, scope_vars)
    for i, (scope, table) in enumerate(zip(scopes, tables, strict=True)):
        shape = tuple(domain_sizes[scope].tolist())
        if table.shape not in (shape, (math.prod(shape),)):
            raise InputError(f"the table of factor {i} has shape {table.shape}, but its scope needs {shape}")
    values = np.concatenate([np.empty(0), *(table.ravel() for table in tables)])
    if not log:
        if (k := first(~np.isfinite(values) | (values < 0))) is not None:
            raise InputError(
                f"the table of factor {owner(table_ptr, k)} has the entry {values[k]}; "
                "entries must be finite and not negative (for logs, pass log=True)"
            )
        with np.errstate(divide="ignore"):
            values = np.log(values)
    return Tables(scope_ptr, scope_vars, table_ptr, values)


def ordered(labels: Iterable[Any]) -> list[Any]:
    """Distinct labels as they first come, but whole numbers ascending, so that 0, 1, … keep their places."""
    distinct = list(dict.fromkeys(labels))
    return sorted(distinct) if all(isinstance(label, numbers.Integral) for label in distinct) else distinct


def _finite(values: Any, what: str, ndim: int) -> Floats:
    array = numeric(values, what).astype(np.float64, copy=False)
    if array.ndim != ndim or not np.isfinite(array).all():
        raise InputError(f"{what} must be a finite {('number', 'vector', 'matrix')[ndim]}")
    return array


def _couplings(couplings: Any, labels: list[Any] | range) -> tuple[Ints, Ints, Floats]:
    """The row, column and value of each entry of a mapping, a sparse matrix or a dense one."""
    if hasattr(couplings, "tocoo"):
        sparse = couplings.tocoo()
        shape, rows, columns, values = sparse.shape, sparse.row, sparse.col, sparse.data
    elif isinstance(couplings, Mapping):
        position = {label: i for i, label in enumerate(labels)}
        try:
            ends = [position[label] for pair in couplings for label in pair]
        except KeyError as error:
            raise InputError(
                f"J names the spin {error}, but h has {len(labels)} spins, numbered from 0"
            ) from None
        shape, rows, columns, values = (len(labels),) * 2, ends[::2], ends[1::2], list(couplings.values())
    else:
        dense = _finite(couplings, "J", 2)
        rows, columns = np.nonzero(dense)
        shape, values = dense.shape, dense[rows, columns]
    if shape != (len(labels),) * 2:
        raise InputError(f"J has shape {shape}, but h has {len(labels)} spins")
    return integers(rows, "J"), integers(columns, "J"), _finite(values, "the values of J", 1)


def ising_tables(h: Any, couplings: Any, beta: float, offset: float) -> tuple[int, list[Any] | None, Tables]:
    """The number of spins, their labels if ``h`` is a mapping, and a table for each field and pair."""
    pairs = list(couplings.keys()) if isinstance(couplings, Mapping) else []
    if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
        raise InputError("the keys of J must be pairs of spins")
    labels = ordered([*h, *(label for pair in pairs for label in pair)]) if isinstance(h, Mapping) else None
    if labels is not None and not isinstance(couplings, Mapping):
        raise InputError("J must be a mapping when h is one")
    fields = _finite(h if labels is None else [h.get(label, 0) for label in labels], "h", 1)
    n = len(fields)
    rows, columns, values = _couplings(couplings, labels or range(n))
    apart = (rows != columns) & (values != 0)
    keys, edge = np.unique(
        (np.minimum(rows, columns) * n + np.maximum(rows, columns))[apart], return_inverse=True
    )
    constant = _finite(offset, "offset", 0) + values[rows == columns].sum()
    constants = [constant] if constant else []
    by_field = np.outer(fields, [-1, 1])
    by_edge = np.outer(np.bincount(edge, values[apart]), [1, -1, -1, 1])
    arities = np.repeat([1, 2, 0], [n, len(keys), len(constants)])
    scope_vars = np.concatenate([np.arange(n), np.column_stack(np.divmod(keys, n)).ravel()])
    energies = np.concatenate([by_field.ravel(), by_edge.ravel(), constants])
    with np.errstate(over="ignore"):
        log_values = -_finite(beta, "beta", 0) * energies
    return n, labels, Tables(offsets(arities), scope_vars, offsets(2**arities), log_values)
