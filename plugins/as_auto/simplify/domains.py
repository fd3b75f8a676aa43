"""Steps that slice tables: ruling values out, and dropping or replacing variables."""

import numpy as np

import as_core
from as_core import Flags, Ints, Model, Tables, scope_of, table_of

from .lists import Incidence, incidence

ROUNDING = 1e-13
"""Log entries this close are equal. Summing out a conditional distribution gives 1 only to rounding."""


def supported_values(model: Model, stop: Flags) -> Flags:
    """For every variable's values, end to end, whether each survives generalised arc consistency."""
    sizes, factors = model.domain_sizes, model.factors
    alive, zeros = np.ones(sizes.sum(), np.uint8), factors.log_values == -np.inf
    if zeros.any():
        n_zeros = np.add.reduceat(zeros, factors.table_ptr[:-1], dtype=np.int64)
        (constraints,) = n_zeros.nonzero()
        uses = incidence(model, constraints)
        scratch = (
            np.zeros(len(alive), np.uint8),
            np.ones(factors.size, np.uint8),
            np.zeros(len(sizes), np.int64),
        )
        _propagate(factors, n_zeros, as_core.offsets(sizes), uses, constraints, alive, scratch, stop)
    return alive


@as_core.kernel(from_python=False, allocates=False)
def _fewest_entries(scope: Ints, first: Ints, alive: Flags) -> int:
    """The fewest entries of a table that hold any one live value, and only live values beside it."""
    entries, most = 1, 1
    for v in scope:
        count = 0
        for x in range(first[v], first[v + 1]):
            count += alive[x]
        entries, most = entries * count, max(most, count)
    return entries // most


@as_core.kernel
def _propagate(
    factors: Tables,
    n_zeros: Ints,
    first: Ints,
    uses: Incidence,
    stack: Ints,
    alive: Flags,
    scratch: tuple[Flags, Flags, Ints],
    stop: Flags,
) -> None:
    """Revise the factors on ``stack``. Value ``x`` of variable ``v`` is number ``first[v] + x``."""
    supported, stacked, value = scratch
    height = len(stack)
    while height and not stop[0]:
        height -= 1
        f = stack[height]
        scope = scope_of(factors, f)
        if n_zeros[f] < _fewest_entries(scope, first, alive):  # so none is ruled out, as in most clauses
            stacked[f] = 0
            continue
        for v in scope:
            value[v] = first[v]
        for entry in table_of(factors, f):
            possible = entry > -np.inf
            for v in scope:
                possible = possible and alive[value[v]] > 0
            carry = True
            for axis in range(len(scope) - 1, -1, -1):
                v = scope[axis]
                supported[value[v]] |= possible
                value[v] += carry
                carry = value[v] == first[v + 1]
                if carry:
                    value[v] = first[v]
        for v in scope:
            shrunk = False
            for x in range(first[v], first[v + 1]):
                shrunk |= alive[x] > supported[x]
                alive[x], supported[x] = supported[x], 0
            for i in range(uses.ptr[v], uses.ptr[v + 1] if shrunk else 0):
                if not stacked[uses.factors[i]]:
                    stack[height], stacked[uses.factors[i]] = uses.factors[i], 1
                    height += 1
        stacked[f] = 0


def keep_values(model: Model, alive: Flags) -> Model:
    """The model without the values that are not ``alive``. Every variable must have one that is."""
    first = as_core.offsets(model.domain_sizes)
    sizes = np.add.reduceat(alive, first[:-1], dtype=np.int64)
    source = alive.nonzero()[0] - first[:-1].repeat(sizes)
    variables = model.factors.scope_vars
    return _substitute(model, sizes, variables, as_core.offsets(sizes), source)


def drop_redundant(model: Model, equivalents: bool) -> Model:
    """Drop variables from the factors that do not depend on them and, if ``equivalents``, replace
    variables by others that they are one-to-one with. The model must be arc consistent."""
    sizes, factors = model.domain_sizes, model.factors
    first = as_core.offsets(sizes)
    owner = np.arange(len(sizes)).repeat(sizes)
    twin = _twins(model, first) if equivalents else np.arange(len(owner))
    stand_in = owner[twin[first[:-1]]]
    replacement = stand_in[factors.scope_vars]
    _blank_independent(factors, sizes, replacement)
    if (replacement == factors.scope_vars).all():
        return model
    source = np.empty(len(owner), np.int64)
    source[first[owner] + twin - first[owner[twin]]] = np.arange(len(owner)) - first[owner]
    return _substitute(
        model, np.where(stand_in == np.arange(len(sizes)), sizes, 1), replacement, first, source
    )


def _twins(model: Model, first: Ints) -> Ints:
    """For each value, the value of a lower variable that it always goes with, or else itself.

    When every row and column of a square table has a non-zero entry and there are no more of those than
    rows, they form a permutation. Each variable follows one such table, so that they form a forest.
    """
    sizes, (scope_ptr, scope_vars, table_ptr, log_values) = model.domain_sizes, model.factors
    twin, nonzero = np.arange(first[-1]), (log_values > -np.inf).nonzero()[0]
    if len(nonzero) == len(log_values):
        return twin
    nonzero_ptr = nonzero.searchsorted(table_ptr)
    pairs = (model.factors.arities == 2).nonzero()[0]
    ends = scope_vars[scope_ptr[pairs, None] + np.arange(2)]
    one_to_one = np.flatnonzero((sizes[ends] == np.diff(nonzero_ptr)[pairs, None]).all(axis=1))
    if not len(one_to_one):
        return twin
    chosen = one_to_one[np.unique(ends[one_to_one].max(axis=1), return_index=True)[1]]
    pairs, counts = pairs[chosen], sizes[ends[chosen, 0]]
    entries = nonzero[as_core.ranges(nonzero_ptr[pairs], counts)] - np.repeat(table_ptr[pairs], counts)
    values = np.divmod(entries, np.repeat(counts, counts)) + np.repeat(first[ends[chosen]], counts, axis=0).T
    twin[np.maximum(*values)] = np.minimum(*values)
    while not np.array_equal(further := twin[twin], twin):
        twin = further
    return twin


@as_core.kernel
def _blank_independent(factors: Tables, sizes: Ints, slots: Ints) -> None:
    """Write −1 to the ``slots`` of ``factors.scope_vars`` along whose axes the table is constant."""
    for f in range(len(factors.scope_ptr) - 1):
        table = table_of(factors, f)
        stride = len(table)
        for slot in range(factors.scope_ptr[f], factors.scope_ptr[f + 1]):
            block, stride, i = stride, stride // sizes[factors.scope_vars[slot]], 0
            while i < len(table) and not abs(table[i] - table[i - i % block + i % stride]) > ROUNDING:
                i += 1  # two zeros differ by NaN
            if i == len(table):
                slots[slot] = -1


def _substitute(model: Model, sizes: Ints, replacement: Ints, source_ptr: Ints, source: Ints) -> Model:
    """Put ``replacement`` in the place of ``scope_vars``, under the new domain ``sizes``.

    Where the replacement of ``v`` is at ``x``, ``v`` is at ``source[source_ptr[v] + x]``. A replacement
    that is −1 or has one value is at 0 and leaves the scope.
    """
    out = Tables._make([np.zeros(len(array), array.dtype) for array in model.factors])
    replacement = np.where(sizes[replacement] > 1, replacement, -1)
    _gather(model.factors, model.domain_sizes, (replacement, source_ptr, source), out)
    scope_vars, log_values = out.scope_vars[: out.scope_ptr[-1]], out.log_values[: out.table_ptr[-1]]
    return Model.unchecked(sizes, out._replace(scope_vars=scope_vars, log_values=log_values))


@as_core.kernel
def _gather(factors: Tables, sizes: Ints, substitution: tuple[Ints, Ints, Ints], out: Tables) -> None:
    """Each new table first holds the indices of its entries in the old one, grown an axis at a time."""
    replacement, source_ptr, source = substitution
    index = out.log_values
    for f in range(len(factors.scope_ptr) - 1):
        begin, end = factors.scope_ptr[f], factors.scope_ptr[f + 1]
        at, base, count = out.scope_ptr[f], out.table_ptr[f], 1
        index[base] = factors.table_ptr[f]
        for slot in range(end - 1, begin - 1, -1):
            u, v, repeated = replacement[slot], factors.scope_vars[slot], False
            for later in range(slot + 1, end):
                repeated |= replacement[later] == u
            if repeated:
                continue
            size = source_ptr[v + 1] - source_ptr[v] if u >= 0 else 1
            for x in range(size - 1, -1, -1):
                shift = 0
                for other in range(begin, end):
                    w = factors.scope_vars[other]
                    shift = shift * sizes[w] + (source[source_ptr[w] + x] if replacement[other] == u else 0)
                for j in range(count):
                    index[base + x * count + j] = index[base + j] + shift
            count *= size
            if u >= 0:
                for i in range(at, out.scope_ptr[f], -1):
                    out.scope_vars[i] = out.scope_vars[i - 1]
                out.scope_vars[out.scope_ptr[f]], at = u, at + 1
        for j in range(base, base + count):
            out.log_values[j] = factors.log_values[int(index[j])]
        out.scope_ptr[f + 1], out.table_ptr[f + 1] = at, base + count
