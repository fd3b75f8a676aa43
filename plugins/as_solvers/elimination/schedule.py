"""Bucket elimination as a binary tree of contractions, regrouped for speed and conditioned to fit memory."""

import collections
import heapq
import math
from collections.abc import Iterable

import attrs

from as_core import COSTS, Budget, Ints, PseudoTree, Query, Tables

from .contraction import MATRIX, TILE

Scope = frozenset[int]

STEP = COSTS.contraction
_ROUNDS = 12
_TABLES_SHARE = 0.9  # of the memory; the rest is for tiles
# For the queries that need a backward pass: their time over that of Z, and the tables that the pass adds.
_PASSES, _BACKWARD_TABLES = {"marginals": 3, "best": 2}, {"marginals": 3, "best": 1}
# One worker spends the first so many seconds of a step alone, and the workers divide this share of the rest.
_ALONE_SECONDS, _PARALLEL_SHARE = 5e-4, 0.9


@attrs.define(eq=False)
class Node:
    """A factor, a table of ones if ``factor`` is None, or the contraction of two children."""

    scope: Scope
    children: tuple[Node, ...] = attrs.field(default=(), repr=False)
    factor: int | None = None


class Schedule:
    """``steps`` lists the nodes, children first, to be run once for each assignment of ``conditioned``.

    Every variable that is summed out is in both operands, so the backward pass is made of contractions too.
    """

    def __init__(
        self, factors: Tables, sizes: Ints, tree: PseudoTree, query: Query, workers: int, budget: Budget
    ) -> None:
        self.sizes: list[int] = sizes.tolist()
        self.budget = budget
        self.query, self.workers, self.most_variables = query, workers, tree.width + 1
        self.conditioned: list[int] = []
        self.repeats = 1
        self.steps = self._ordered(self._from_buckets(factors, tree))
        self._regroup()

    def entries(self, scope: Iterable[int]) -> int:
        return math.prod(map(self.sizes.__getitem__, scope))

    @property
    def seconds(self) -> float:
        return sum(map(self.step_seconds, self.steps)) * self.repeats

    def step_seconds(self, node: Node) -> float:
        """With its part of the backward pass, if there is one."""
        if not node.children:
            return 0.0
        once = self._cost(node.children[0].scope, node.children[1].scope, node.scope)
        shared = max(0.0, once - _ALONE_SECONDS) * _PARALLEL_SHARE
        # Without a deadline, the workers must not change which models are accepted.
        workers = self.workers if self.budget.timed else 1
        return (once - shared + shared / workers) * _PASSES.get(self.query, 1)

    @property
    def spare_bytes(self) -> float:
        """The memory that is left when the tables take most."""
        return _TABLES_SHARE * self.budget.memory - self.peak_bytes()

    def fit(self, seconds: float) -> bool:
        """Condition on variables until the tables fit in the memory; False if it would take too long."""
        while self.seconds <= seconds:
            if self.spare_bytes >= 0:
                return True
            largest = heapq.nlargest(50, self.steps, key=lambda node: self.entries(node.scope))
            weighted = [(node.scope, self.entries(node.scope)) for node in largest]
            free = sorted(v for v in largest[0].scope if self.sizes[v] > 1)
            if not free:
                return False
            v = max(free, key=lambda v: sum(entries for scope, entries in weighted if v in scope))
            self.conditioned.append(v)
            self.repeats, self.sizes[v] = self.repeats * self.sizes[v], 1
            self._regroup()
        return False

    def _from_buckets(self, factors: Tables, tree: PseudoTree) -> Node:
        """Multiply each bucket's tables, smallest first, and sum a variable out once no other holds it."""
        position, holders = tree.position.tolist(), collections.Counter(factors.scope_vars.tolist())
        buckets: dict[int, list[tuple[int, int, Node]]] = {
            at: [] for at in [*sorted(position[v] for v in holders), -1]
        }
        leaves = [Node(frozenset(factors.scope(i).tolist()), factor=i) for i in range(factors.size)]
        for v in [v for v, count in holders.items() if count == 1]:
            leaves.append(Node(frozenset([v])))
            holders[v] = 2
        serial = 0

        def file(node: Node) -> None:
            nonlocal serial
            serial += 1
            at = min(map(position.__getitem__, node.scope), default=-1)
            heapq.heappush(buckets[at], (self.entries(node.scope), serial, node))

        for leaf in leaves:
            file(leaf)
        for bucket in buckets.values():
            self.budget.require("planning the elimination")
            while len(bucket) > 1:
                a, b = heapq.heappop(bucket)[2], heapq.heappop(bucket)[2]
                shared = a.scope & b.scope
                for v in shared:
                    holders[v] -= 1
                file(Node((a.scope | b.scope).difference(v for v in shared if holders[v] == 1), (a, b)))
        return buckets[-1][0][2]

    def _cost(self, a: Scope, b: Scope, out: Scope) -> float:
        first, second, shared = self.entries(a), self.entries(b), self.entries(a & b)
        products, written = first * second // shared, self.entries(out)
        batch = written * shared // products
        if products < MATRIX * batch:
            return STEP + COSTS.kernel_step * products + COSTS.copied_entry * written
        # An operand is read again for each tile of the other.
        read = first + second + products / math.sqrt(TILE) * (min(first, second) > TILE * batch)
        return STEP + COSTS.copied_entry * (read + written) + COSTS.vector_product * products

    def _regroup(self) -> None:
        """Turn (a·b)·c into (a·c)·b wherever that is cheaper. Small tables then meet one another before they
        meet a large one, and a chain of buckets becomes one matrix product."""
        largest = max(self.entries(node.scope) for node in self.steps)
        stale = set(self.steps)
        for _ in range(_ROUNDS):
            self.budget.require("planning the elimination")
            changed: set[Node] = set()
            for node in self.steps:
                due = node in stale or not changed.isdisjoint(node.children)
                if due and node.children and self._rotate(node, largest):
                    changed.update((node, *node.children))
            self.steps, stale = self._ordered(self.steps[-1]), changed
            if not changed:
                break

    def _rotate(self, node: Node, largest: int) -> bool:
        if self.entries(node.children[0].scope | node.children[1].scope) * COSTS.kernel_step < STEP / 4:
            return False
        best, gain = None, STEP / 100
        for inner, c in (node.children, node.children[::-1]):
            if not inner.children:
                continue
            a, b = inner.children
            old = self._cost(a.scope, b.scope, inner.scope) + self._cost(inner.scope, c.scope, node.scope)
            for a, b in (inner.children, inner.children[::-1]):
                scope = (a.scope | c.scope) & (b.scope | node.scope)
                if len(scope) <= self.most_variables and self.entries(scope) <= largest:
                    new = self._cost(a.scope, c.scope, scope) + self._cost(scope, b.scope, node.scope)
                    if old - new > gain:
                        best, gain = (Node(scope, (a, c)), b), old - new
        node.children = best or node.children
        return best is not None

    def _ordered(self, root: Node) -> list[Node]:
        """Depth first, beginning with the child that frees more memory (Sethi and Ullman, 1970)."""
        nodes = [root]
        for node in nodes:
            nodes += node.children
        held: dict[Node, int] = {}
        freed: dict[Node, int] = {}
        for node in reversed(nodes):
            held[node], freed[node] = self.entries(node.scope), 0
            if node.children:
                a, b = node.children = tuple(sorted(node.children, key=freed.__getitem__, reverse=True))
                peak = held[a] + max(freed[a], held[b] + max(freed[b], held[node]))
                freed[node] = peak - held[node]
        steps, stack = [], [root]
        while stack:
            steps.append(stack.pop())
            stack += steps[-1].children
        return steps[::-1]

    def peak_bytes(self) -> int:
        live = peak = largest = 0
        for node in self.steps:
            entries = self.entries(node.scope)
            live, largest = live + entries, max(largest, entries)
            peak = max(peak, live)
            if self.query != "marginals":
                live -= sum(self.entries(child.scope) for child in node.children)
        return 8 * (peak + largest * _BACKWARD_TABLES.get(self.query, 0))
