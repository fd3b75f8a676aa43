"""A model laid out for local moves, with a finite penalty in place of each zero."""

from typing import NamedTuple

import numpy as np

import as_core
from as_core import Flags, Floats, Ints

_PENALTY = 20.0
"""The nats that a zero costs, beyond what its variables are likely to gain by it in other tables."""
_AS_GOOD_AS_ZERO = 1e8
"""An entry this many nats below the top of its table is treated as a zero."""


class Landscape(NamedTuple):
    """The *soft* log weight of an assignment is ``constant``, plus its values' ``unary`` terms, plus its
    entries in ``tables``. It is the model's log weight unless the assignment meets a zero.

    Every table has two variables or more, and its greatest entry is 0. A *member* is a place in
    ``tables.scope_vars``.
    """

    sizes: Ints
    value_ptr: Ints
    """Where each variable starts in an array that has an item for every value, such as ``unary``."""
    constant: float
    unary: Floats
    tables: as_core.Tables
    strides: Ints
    """For each member, how far apart its variable's values lie in the table."""
    owners: Ints
    """For each member, its table."""
    member_ptr: Ints
    members: Ints
    """Variable v is the members ``members[member_ptr[v]:member_ptr[v + 1]]``."""
    spans: Floats
    """For each variable, a bound on how much its value can change the soft log weight."""


def landscape_seconds(model: as_core.Model) -> float:
    factors = model.factors
    steps = 3 * len(factors.log_values) + 15 * len(factors.scope_vars) + 2 * int(model.domain_sizes.sum())
    return as_core.COSTS.kernel_step * steps


def landscape_bytes(model: as_core.Model) -> float:
    """The peak of :func:`soften`."""
    factors = model.factors
    return 8 * (len(factors.log_values) + 8 * (len(factors.scope_vars) + factors.size + model.n_variables))


class _Survey(NamedTuple):
    """A table's *range* is how far below its top its entries go, apart from zeros."""

    tops: Floats
    sums: Floats
    """For each variable, the sum of its tables' ranges: all that it can gain by a change of value."""
    squares: Floats
    """The sum of their squares, whose root is about what it is likely to gain."""


@as_core.kernel(allocates=False, as_argument=False)
def _survey(factors: as_core.Tables, survey: _Survey, stop: Flags) -> None:
    logs = factors.log_values
    for f in range(len(survey.tops)):
        if stop[0]:
            return
        top, depth = -np.inf, 0.0
        for i in range(factors.table_ptr[f], factors.table_ptr[f + 1]):
            top = max(top, logs[i])
        for i in range(factors.table_ptr[f], factors.table_ptr[f + 1]):
            if top - logs[i] < _AS_GOOD_AS_ZERO:
                depth = max(depth, top - logs[i])
        survey.tops[f] = top if top > -np.inf else 0.0
        for k in range(factors.scope_ptr[f], factors.scope_ptr[f + 1]):
            survey.sums[factors.scope_vars[k]] += depth
            survey.squares[factors.scope_vars[k]] += depth * depth


@as_core.kernel(allocates=False, from_python=False)
def _penalty(scope: Ints, survey: _Survey) -> float:
    """A zero of one variable rules its value out for good. Any other costs less, so as to freeze less."""
    gain = 0.0
    for v in scope:
        likely = 2 * np.sqrt(survey.squares[v]) if len(scope) > 1 else np.inf
        gain = max(gain, min(survey.sums[v], likely))
    return _PENALTY + gain


@as_core.kernel(allocates=False)
def _fill(factors: as_core.Tables, survey: _Survey, land: Landscape, filled: Ints, stop: Flags) -> None:
    """Write the landscape's entries, members and spans. ``filled[v]`` is where v's next member goes."""
    table, tops = 0, survey.tops
    for f in range(len(tops)):
        if stop[0]:
            return
        begin, end = factors.scope_ptr[f], factors.scope_ptr[f + 1]
        if begin == end:
            continue
        single, penalty = end - begin == 1, _penalty(factors.scope_vars[begin:end], survey)
        out = land.unary if single else land.tables.log_values
        at = land.value_ptr[factors.scope_vars[begin]] if single else land.tables.table_ptr[table]
        stride, depth = factors.table_ptr[f + 1] - factors.table_ptr[f], 0.0
        for i in range(stride):
            gap = min(tops[f] - factors.log_values[factors.table_ptr[f] + i], _AS_GOOD_AS_ZERO)
            gap = gap if gap < _AS_GOOD_AS_ZERO else penalty
            out[at + i] -= gap
            depth = max(depth, gap)
        for k in range(begin, end):
            v = factors.scope_vars[k]
            land.spans[v] += depth
            if not single:
                member = land.tables.scope_ptr[table] + k - begin
                stride //= land.sizes[v]
                land.strides[member], land.owners[member], land.members[filled[v]] = stride, table, member
                filled[v] += 1
        table += not single


def soften(model: as_core.Model, stop: Flags) -> Landscape:
    """The landscape of a model without evidence. It is meaningless if the stop flag was raised."""
    factors, sizes = model.factors, model.domain_sizes
    survey = _Survey(np.zeros(factors.size), np.zeros(len(sizes)), np.zeros(len(sizes)))
    _survey(factors, survey, stop)
    arities = factors.arities
    joint = arities > 1
    scope_vars = factors.scope_vars[joint.repeat(arities)]
    table_ptr, value_ptr = as_core.offsets(np.diff(factors.table_ptr)[joint]), as_core.offsets(sizes)
    land = Landscape(
        np.array(sizes),
        value_ptr,
        float(survey.tops.sum()),
        np.zeros(value_ptr[-1]),
        as_core.Tables(as_core.offsets(arities[joint]), scope_vars, table_ptr, np.zeros(table_ptr[-1])),
        np.zeros(len(scope_vars), np.int64),
        np.zeros(len(scope_vars), np.int64),
        as_core.offsets(np.bincount(scope_vars, minlength=len(sizes))),
        np.zeros(len(scope_vars), np.int64),
        np.zeros(len(sizes)),
    )
    _fill(factors, survey, land, land.member_ptr.copy(), stop)
    return land
