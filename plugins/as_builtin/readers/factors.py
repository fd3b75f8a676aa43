"""What UAI and Ergo files share: domain sizes, then scopes and tables that each start with their length."""

import numpy as np

import as_core
from as_core import LIMITS, Floats, Ints

from .numbers import Numbers


@as_core.kernel
def _find_heads(values: Floats, longest: int, heads: Ints) -> int:
    """Follow the lengths from ``heads[0]`` until ``heads`` is full, ``values`` end or a length is bad.
    Returns the number of lengths followed."""
    for i in range(len(heads) - 1):
        if heads[i] >= len(values):
            return i
        length = values[heads[i]]
        if not 0 <= length <= longest or length != np.int64(length):
            return i
        heads[i + 1] = heads[i] + 1 + np.int64(length)
    return len(heads) - 1


def read_domain_sizes(numbers: Numbers) -> Ints:
    n = numbers.integer("the number of variables", LIMITS.variables)
    return numbers.integers(n, "a domain size", 1, LIMITS.domain_size)


def read_scopes(numbers: Numbers, count: int, n: int) -> tuple[Ints, Ints]:
    """``scope_ptr`` and ``scope_vars`` of the next ``count`` lists of variables."""
    start, values = numbers.at, numbers.ahead(4 * count)
    heads = np.zeros(min(count, len(values) + 1) + 1, np.int64)
    while (found := _find_heads(values, n, heads)) < count:
        if heads[found] < len(values):
            cause = f"scope {found} has length {{}}, but the model has {n} variables"
            raise numbers.error(start + heads[found], cause)
        if len(more := numbers.ahead(2 * len(values))) == len(values):
            raise numbers.missing("an entry of a scope")
        values = more
    values = numbers.take(heads[-1], "an entry of a scope")
    valid = (values >= 0) & (values < n) & (values == np.floor(values))
    valid[heads[:-1]] = True
    cause = f"a scope names the unknown variable {{}}; the model has {n} variables, numbered from 0"
    numbers.require(start, valid, lambda _: cause)
    return heads - np.arange(count + 1), np.delete(values, heads[:-1]).astype(np.int64)


def read_tables(numbers: Numbers, domain_sizes: Ints, scope_ptr: Ints, scope_vars: Ints) -> as_core.Tables:
    """The next tables, one for each scope."""
    table_ptr = as_core.table_offsets(domain_sizes, scope_ptr, scope_vars)
    sizes, heads = np.diff(table_ptr), table_ptr + np.arange(len(table_ptr))
    present = 0
    while present < len(sizes):
        values = numbers.ahead(heads[present] + 1)
        checked, present = present, int(np.searchsorted(heads[:-1], len(values)))
        if present == checked:
            break
        for i in checked + np.flatnonzero(values[heads[checked:present]] != sizes[checked:present])[:1]:
            cause = f"table {i} has size {{}}, but the product of its domain sizes is {sizes[i]}"
            hint = "; or an earlier table has too many or too few entries" if i else ""
            raise numbers.error(numbers.at + heads[i], cause + hint)
    if (available := len(numbers.ahead(heads[-1]))) < heads[-1]:
        i = int(np.searchsorted(heads, available, "right")) - 1
        table = "the last table" if i == len(sizes) - 1 else f"table {i}"
        raise numbers.missing(f"{'the size' if available == heads[i] else 'an entry'} of {table}")
    logs = numbers.take_logs(heads[-1], "a table entry")
    return as_core.Tables(scope_ptr, scope_vars, table_ptr, np.delete(logs, heads[:-1]))
