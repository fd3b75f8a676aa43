"""Steps that multiply tables: merging subsumed factors, and summing out what is cheap."""

from typing import NamedTuple

import numpy as np

import as_core
from as_core import Flags, Ints, Model, Tables, add_onto, log_product, log_sum_last, scope_of, table_of

from .domains import ROUNDING
from .lists import Incidence, incidence

SMALL_MESSAGE = 32
"""A message may have this many entries even if the factors that it replaces have fewer."""
SMALL_COMPONENT = 1 << 12
"""A component with this many assignments or fewer is summed out, whatever its shape."""
MAX_BUCKET = 1 << 16
"""A bucket's table may have this many entries even if its factors have fewer."""
MAX_DEGREE = 24
MAX_LOOKS = 96
"""The most factors of one variable that a test looks at, so that hubs stay cheap."""


def merge_subsumed(model: Model) -> Model:
    """Multiply each factor into one whose scope holds its own. Constants merge into one, the last factor."""
    factors, arity = model.factors, model.factors.arities
    constant = Tables.constant(factors.log_values[factors.table_ptr[:-1][arity == 0]].sum())
    if not len(factors.scope_vars):
        return Model.unchecked(model.domain_sizes, constant)
    # Equal scopes have equal signatures, and so come together.
    codes = np.random.default_rng(0).integers(1 << 32, size=model.n_variables)
    signature = np.diff(as_core.offsets(codes[factors.scope_vars])[factors.scope_ptr])
    ranked = np.argsort(-(arity << 40) - signature, kind="stable")[: np.count_nonzero(arity)]
    merged, host = factors._replace(log_values=factors.log_values.copy()), np.arange(factors.size)
    _merge(merged, model.domain_sizes, ranked, incidence(model, ranked), host)
    kept = merged.select(np.flatnonzero((host == np.arange(factors.size)) & (arity > 0)))
    return Model.unchecked(model.domain_sizes, kept.joined(constant))


@as_core.kernel
def _merge(factors: Tables, sizes: Ints, ranked: Ints, uses: Incidence, host: Ints) -> None:
    """Take the factors widest first. The candidates to host one are the factor before it, and then the
    wider factors of its rarest variable."""
    for rank in range(1, len(ranked)):
        f, g = ranked[rank], ranked[rank - 1]
        scope = scope_of(factors, f)
        at, end = uses.ptr[scope[0]], uses.ptr[scope[0] + 1]
        for v in scope:
            if uses.ptr[v + 1] - uses.ptr[v] < end - at:
                at, end = uses.ptr[v], uses.ptr[v + 1]
        while True:
            shared = 0
            for u in scope_of(factors, g):
                for v in scope:
                    shared += u == v
            if shared == len(scope):
                g = host[f] = host[g]
                out, table = table_of(factors, g), table_of(factors, f)
                add_onto(out, scope_of(factors, g), table, scope, sizes)
                break
            g, at = uses.factors[at], at + 1  # the list holds f itself, which ends the search
            if len(scope_of(factors, g)) <= len(scope):
                break


class _Buckets(NamedTuple):
    """Each variable's factors, as a linked list of the slots of ``scope_vars``; −1 ends it."""

    head: Ints
    following: Ints
    factor: Ints
    """The factor of each slot."""
    spent: Flags
    """Whether each factor has gone into a message."""


class _Around(NamedTuple):
    """The surroundings of one variable."""

    members: Ints
    """The variable, its neighbours, and then more of its component."""
    number: Ints
    """Each variable's place in ``members``, if it is there."""
    adjacent: Ints
    """For each member, the members that it shares a factor with, as bits."""
    items: Ints
    """The variable's factors."""


def sum_out_cheap(model: Model, i_bound: int | None, stop: Flags) -> Model:
    """Sum out the variables in no factor, those of small components, and those that are simplicial or almost
    so and whose message is small. What is left is a minor of the graph, so the treewidth cannot grow."""
    factors, n = model.factors, model.n_variables
    free = np.bincount(factors.scope_vars, minlength=n) == 0
    sizes, (queue,) = np.where(free, 1, model.domain_sizes), (~free).nonzero()
    room = len(queue) + 1, 4 * len(queue) + 256, len(queue) + 1, factors.table_ptr[-1] + 8 * n + MAX_BUCKET
    pool = Tables._make(
        np.empty(len(array) + more, array.dtype) for array, more in zip(factors, room, strict=True)
    )
    for array, larger in zip(factors, pool, strict=True):
        larger[: len(array)] = array
    pool.log_values[factors.table_ptr[-1]] = np.log(model.domain_sizes[free]).sum()
    count = factors.size + 1
    pool.scope_ptr[count], pool.table_ptr[count] = factors.scope_ptr[-1], factors.table_ptr[-1] + 1

    buckets = _Buckets(
        np.full(n, -1),
        np.empty_like(pool.scope_vars),
        np.empty_like(pool.scope_vars),
        np.zeros(pool.size, np.uint8),
    )
    around = _Around(*[np.zeros(size, np.int64) for size in (MAX_DEGREE + 1, n, MAX_DEGREE + 1, MAX_LOOKS)])
    max_degree = MAX_DEGREE if i_bound is None else i_bound
    count = _sum_out(pool, count, sizes, buckets, around, (queue, np.ones(n, np.uint8)), max_degree, stop)
    return Model.unchecked(sizes, pool.select(*(buckets.spent[:count] == 0).nonzero()))


@as_core.kernel
def _survey(v: int, pool: Tables, sizes: Ints, buckets: _Buckets, around: _Around) -> tuple[int, int]:
    """Fill ``around``, and count the neighbours and factors of ``v``; (0, 0) unless it is cheap."""
    head, following, factor, spent = buckets[:]
    members, number, adjacent, items = around[:]
    members[0], number[v], adjacent[0] = v, 0, 0
    known, degree, n_items, i = 1, 0, 0, 0
    assignments, consumed, whole, fits = float(sizes[v]), 0.0, True, False
    while i < known and (i <= degree or whole):
        u, previous, looks = members[i], -1, 0
        slot = head[u]
        while slot >= 0 and looks < MAX_LOOKS:
            f = factor[slot]
            if spent[f] and previous < 0:
                head[u] = following[slot]
            elif spent[f]:
                following[previous] = following[slot]
            else:
                if i == 0:
                    items[looks] = f
                    consumed += pool.table_ptr[f + 1] - pool.table_ptr[f]
                previous, looks = slot, looks + 1
                for k in range(pool.scope_ptr[f], pool.scope_ptr[f + 1]):
                    w = pool.scope_vars[k]
                    if number[w] >= known or members[number[w]] != w:
                        if known == len(members):
                            whole = False
                            continue
                        members[known], number[w], adjacent[known] = w, known, 0
                        known, assignments = known + 1, assignments * sizes[w]
                    adjacent[i] |= 1 << number[w]
                    adjacent[number[w]] |= 1 << i
            slot = following[slot]
        whole &= slot < 0
        if i == 0:
            degree, n_items = known - 1, looks
            if not whole or assignments > max(consumed, MAX_BUCKET):
                return 0, 0
            fits = assignments <= sizes[v] * max(consumed, SMALL_MESSAGE)
            if fits and degree <= 2:
                return degree, n_items
        whole &= assignments <= SMALL_COMPONENT
        if not (fits or whole):
            return 0, 0
        i += 1
    for exception in range(1, degree + 1):
        others, clique = ((2 << degree) - 1) ^ (1 << exception), True
        for i in range(1, degree + 1):
            clique &= i == exception or adjacent[i] & others == others
        if clique or whole:
            return degree, n_items
    return 0, 0


@as_core.kernel
def _sum_out(
    pool: Tables,
    count: int,
    sizes: Ints,
    buckets: _Buckets,
    around: _Around,
    waiting: tuple[Ints, Flags],
    max_degree: int,
    stop: Flags,
) -> int:
    """Append messages to the ``count`` tables of ``pool`` while there is room, and return the new count."""
    queue, queued = waiting
    linked, front, back, product = 0, 0, len(queue), np.empty(MAX_BUCKET)
    while front < back and not stop[0]:
        for f in range(linked, count):
            for slot in range(pool.scope_ptr[f], pool.scope_ptr[f + 1]):
                u = pool.scope_vars[slot]
                buckets.following[slot], buckets.factor[slot], buckets.head[u] = buckets.head[u], f, slot
        v = queue[front % len(queue)]
        linked, front, queued[v] = count, front + 1, 0
        degree, n_items = _survey(v, pool, sizes, buckets, around)
        at, base, entries = pool.scope_ptr[count], pool.table_ptr[count], 1
        for i in range(degree):
            entries *= sizes[around.members[i + 1]]
        full = at + degree >= len(pool.scope_vars) or base + entries > len(pool.log_values)
        if full or degree > max_degree or (n_items == 0 and buckets.head[v] >= 0):
            continue
        for i in range(degree):
            u = pool.scope_vars[at + i] = around.members[i + 1]
            if not queued[u]:
                queue[back % len(queue)], queued[u], back = u, 1, back + 1
        pool.scope_vars[at + degree] = v
        if entries * sizes[v] > len(product):
            product = np.empty(entries * sizes[v])
        items, message = around.items[:n_items], pool.log_values[base : base + entries]
        log_product(product, pool.scope_vars[at : at + degree + 1], pool, pool, items, sizes)
        log_sum_last(message, product[: entries * sizes[v]], 1.0)
        for f in items:
            buckets.spent[f] = 1
        # A childless variable of a Bayesian network leaves a constant, and so may make its parents childless.
        varies = False
        for entry in message:
            varies |= abs(entry - message[0]) > ROUNDING
        sizes[v], count = 1, count + 1
        pool.scope_ptr[count] = at + degree if varies else at
        pool.table_ptr[count] = base + entries if varies else base + 1
    return count
