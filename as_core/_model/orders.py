"""Greedy elimination orders."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._basics.arrays import Flags, Floats, Ints
from .._basics.costs import COSTS
from .._basics.tables import offsets, ranges
from .._compile.kernel import kernel
from .model import Model

_Pool = NDArray[np.uint32]

HUB_DEGREE = 48
HUB_BYTES = 1 << 25
RESTART_WORK = 20_000_000
"""Restarts end when they have taken this many steps, a step being about one look at a neighbour."""
GREEDY_WORK = 400_000_000
"""A pass stops updating its scores after this many steps. Only widths of many hundreds get there."""


class Graph(NamedTuple):
    """The primal graph: ``v`` shares a factor with each of ``neighbours[ptr[v]:ptr[v + 1]]``."""

    ptr: Ints
    neighbours: Ints
    log_sizes: Floats
    """The natural log of each domain size."""

    @staticmethod
    def cost(model: Model) -> tuple[float, float]:
        """The seconds and bytes that the graph, one greedy order and its pseudo tree take at least."""
        arcs, n = float(np.square(model.factors.arities).sum()), model.n_variables
        return (arcs + 6 * n) * COSTS.sorted_item, 48 * arcs + 200 * n + min(HUB_BYTES, n * n)

    @classmethod
    def of(cls, model: Model) -> Graph:
        return cls.of_scopes(model.factors.scope_ptr, model.factors.scope_vars, model.domain_sizes)

    @classmethod
    def of_scopes(cls, ptr: Ints, variables: Ints, domain_sizes: Ints) -> Graph:
        """From scopes that are laid out as in :class:`Tables`."""
        n, arity = len(domain_sizes), np.diff(ptr)
        mates = np.repeat(arity, arity)
        slots = ranges(np.repeat(ptr[:-1], arity), mates)
        tails, heads = np.repeat(variables, mates), variables[slots]
        arcs = np.sort((tails * n + heads)[tails != heads])
        tails, heads = np.divmod(arcs[np.diff(arcs, prepend=-1) > 0], n)
        return cls(offsets(np.bincount(tails, minlength=n)), heads, np.log(domain_sizes))


class Greedy(NamedTuple):
    """An order from :func:`greedy_order`."""

    order: Ints
    log_cost: float
    """ln of the entries in all the buckets' tables; infinite if the pass was cut short."""
    work: int
    """The steps that it took."""


def min_fill(model: Model, seed: int, tries: int = 16, stop: Flags | None = None) -> Ints:
    """Every variable, first eliminated first: the cheapest of up to ``tries`` min-fill orders, with ties
    broken at random. A large model gets fewer tries, by a count of steps and not by the clock."""
    graph, rng, n = Graph.of(model), np.random.default_rng(seed), model.n_variables
    best = greedy_order(graph, rng.random(n), stop=stop)
    for _ in range(min(tries, RESTART_WORK // (best.work + 1)) - 1):
        other = greedy_order(graph, rng.random(n), log_cap=best.log_cost, stop=stop)
        best = other if other.log_cost < best.log_cost else best
    return best.order


def greedy_order(
    graph: Graph,
    offset: Floats,
    *,
    weights: Floats | None = None,
    per_degree: float = 0.0,
    damping: float = 0.0,
    log_cap: float = math.inf,
    stop: Flags | None = None,
) -> Greedy:
    """Keep eliminating the ``v`` of least ``fill / (1 + damping·degree) + per_degree·degree + offset[v]``.

    The degree is the sum of the neighbours' ``weights`` (whole numbers, 1 unless given), and the fill is the
    sum of the products of the weights of each two neighbours that are not adjacent. Once the cost passes
    ``log_cap`` or ``stop[0]`` turns to 1, the variables that are left follow by their scores at that moment.
    """
    n, degrees = len(offset), np.diff(graph.ptr)
    hubs = np.flatnonzero(degrees > HUB_DEGREE)
    hubs = hubs[np.argsort(-degrees[hubs], kind="stable")[: HUB_BYTES // (n + 1)]]
    row = np.zeros(n, np.int64)
    row[hubs] = 1 + np.arange(len(hubs))
    pool = np.empty(4 * len(graph.neighbours) + 4096, np.uint32)
    pool[: len(graph.neighbours)] = graph.neighbours
    state = _State(
        graph.ptr[:-1].copy(),
        degrees,
        degrees.copy(),
        row,
        np.zeros((len(hubs) + 1, n), np.uint8),
        np.ones(n) if weights is None else np.array(weights, np.float64),
        *np.zeros((3, n)),
        *np.zeros((5, n), np.int64),
    )
    scoring = np.array(offset, np.float64), float(per_degree), float(damping)
    order, flag = np.empty(n, np.int64), np.zeros(1, np.uint8) if stop is None else stop
    work = _count_fill(state, pool, flag)
    log_cost, work = _greedy(state, pool, graph.log_sizes, scoring, float(log_cap), work, flag, order)
    return Greedy(order, log_cost, work)


class _State(NamedTuple):
    """The graph as it fills in. Lists of neighbours lie in one pool, and shed eliminated variables lazily."""

    start: Ints
    length: Ints
    room: Ints
    row: Ints
    """A hub has a row of ``adjacent`` to itself, so that its long list is not read. The rest share row 0."""
    adjacent: Flags
    weight: Floats
    """Zero once eliminated."""
    degree: Floats
    fill: Floats
    key: Floats
    """The score at each place of ``heap``."""
    heap: Ints
    place: Ints
    stale: Ints
    """The eliminated variables in each list."""
    touched: Ints
    touched_at: Ints


@kernel(inline="always")
def _mark(adjacent: Flags, row: int, pool: _Pool, start: int, length: int, value: int) -> None:
    for i in range(start, start + length):
        adjacent[row, pool[i]] = value


@kernel
def _count_fill(state: _State, pool: _Pool, stop: Flags) -> int:
    """Set the degrees, the fills and the hubs' rows. Each edge is seen from its end with the longer list.

    If that takes more than a whole pass may, it gives up, and the degrees stand in for the fills.
    """
    start, length, _, row, adjacent, weight, degree, fill = state[:8]
    work = 0
    for a in range(len(start)):
        for i in range(start[a], start[a] + length[a]):
            degree[a] += weight[pool[i]]
    for a in range(len(start)):
        if stop[0] or work > GREEDY_WORK + 1000 * len(start):
            for v in range(len(start)):
                fill[v] = degree[v] ** 2 / 2
            break
        _mark(adjacent, row[a], pool, start[a], length[a], 1)
        for i in range(start[a], start[a] + length[a]):
            b = pool[i]
            if length[b] < length[a] or (length[b] == length[a] and b < a):
                common = 0.0
                for j in range(start[b], start[b] + length[b]):
                    common += adjacent[row[a], pool[j]] * weight[pool[j]]
                fill[a] += weight[b] * (degree[a] - weight[b] - common) / 2
                fill[b] += weight[a] * (degree[b] - weight[a] - common) / 2
                work += length[b]
        _mark(adjacent, 0, pool, start[a], length[a], 0)
    return work


@kernel
def _settle(key: Floats, heap: Ints, place: Ints, size: int, at: int, v: int, score: float) -> None:
    """Put ``v`` in the hole at ``at`` of a binary heap, and sift it up or down."""
    while True:
        to = (at - 1) >> 1
        if at == 0 or key[to] <= score:
            to = 2 * at + 1
            if to + 1 < size and key[to + 1] < key[to]:
                to += 1
            if to >= size or key[to] >= score:
                break
        key[at], heap[at], place[heap[to]] = key[to], heap[to], at
        at = to
    key[at], heap[at], place[v] = score, v, at


@kernel
def _greedy(
    state: _State,
    pool: _Pool,
    log_sizes: Floats,
    scoring: tuple[Floats, float, float],
    log_cap: float,
    work: int,
    stop: Flags,
    order: Ints,
) -> tuple[float, int]:
    start, length, room, row, adjacent, weight, degree, fill = state[:8]
    key, heap, place, stale, touched, seen = state[8:]
    offset, per_degree, damping = scoring
    n, end, log_cost = len(order), 0, -math.inf
    for v in range(n):
        touched[v], place[v] = v, v
        end += length[v]
    n_touched = n
    for step in range(n):
        for i in range(n_touched):
            u = touched[i]
            score = fill[u] / (1 + damping * degree[u]) + per_degree * degree[u] + offset[u]
            _settle(key, heap, place, n - step if step else i + 1, place[u], u, score)
        v, last = heap[0], n - step - 1
        _settle(key, heap, place, last, step - step, heap[last], key[last])
        order[step], seen[v], work, n_touched = v, step + 1, work + 30 * n_touched, 0
        if log_cost == math.inf:
            continue

        # The neighbours come first among the touched variables, and the hubs first among them.
        log_size, n_hubs = log_sizes[v], 0
        for i in range(start[v], start[v] + length[v]):
            u = pool[i]
            if weight[u] > 0:
                touched[n_touched], seen[u] = u, step + 1
                if row[u]:
                    touched[n_touched], touched[n_hubs] = touched[n_hubs], u
                    n_hubs += 1
                n_touched += 1
                log_size += log_sizes[u]
        width = n_touched
        log_cost = max(log_cost, log_size) + math.log1p(math.exp(-abs(log_cost - log_size)))
        if log_cost > log_cap or work + width**2 > GREEDY_WORK + 1000 * n or stop[0]:
            log_cost = math.inf
            continue

        for i in range(width):
            if fill[v] == 0:
                break
            a = touched[i]
            mine = row[a]
            if mine == 0:
                _mark(adjacent, 0, pool, start[a], length[a], 1)
                work += 2 * length[a]
            for j in range(i + 1, width):
                b = touched[j]
                if adjacent[mine, b]:
                    continue
                common, product = 0.0, weight[a] * weight[b]
                for k in range(start[b], start[b] + length[b]):
                    c = pool[k]
                    if adjacent[mine, c] and weight[c] > 0:
                        common += weight[c]
                        fill[c] -= product
                        if seen[c] <= step:
                            seen[c], touched[n_touched] = step + 1, c
                            n_touched += 1
                work += 20 + length[b]
                for x, y in ((a, b), (b, a)):
                    if length[x] == room[x]:
                        room[x] = 2 * room[x] + 4
                        if end + room[x] > len(pool):
                            old, pool = pool, np.empty(2 * (end + room[x]), np.uint32)
                            for k in range(end):
                                pool[k] = old[k]
                        for k in range(length[x]):
                            pool[end + k] = pool[start[x] + k]
                        start[x], end = end, end + room[x]
                    pool[start[x] + length[x]] = y
                    length[x] += 1
                    fill[x] += weight[y] * (degree[x] - common)
                    degree[x] += weight[y]
                    if row[x] or x == a:
                        adjacent[row[x], y] = 1
            if mine == 0:
                _mark(adjacent, 0, pool, start[a], length[a], 0)

        lost, weight[v] = weight[v], 0.0
        for i in range(width):
            a = touched[i]
            degree[a] -= lost
            fill[a] -= lost * (degree[a] - degree[v] + weight[a])
            stale[a] += 1
            if 8 * stale[a] > length[a]:
                kept = 0
                for k in range(start[a], start[a] + length[a]):
                    pool[start[a] + kept] = pool[k]
                    kept += weight[pool[k]] > 0
                length[a], stale[a] = kept, 0
    return log_cost, work
