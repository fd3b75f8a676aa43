"""Running a schedule of contractions: forward for Z, and then backward for the posterior of each table's
scope or for the heaviest assignment."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import as_core
from as_core import Budget, Floats, Ints, Tables

from .contraction import TILE, Table, contract
from .schedule import Node, Schedule

_FAIR_TRIAL = 0.2  # after this share of its time, it gives up if it is not on course to finish
_WORKER_BYTES, _WORKERS_IN_OVERHEAD = 4 * 8 * TILE, 4  # each holds a few tiles
_WORTH_RECYCLING = 1 << 22  # bytes; the allocator reuses smaller arrays itself


class Runner:
    """One run of a schedule. Every table that it makes is sliced at the values in ``fixed``."""

    def __init__(self, factors: Tables, sizes: Ints, schedule: Schedule, budget: Budget) -> None:
        self.factors, self.sizes, self.schedule, self.budget = factors, sizes, schedule, budget
        self.root = schedule.steps[-1]
        self.fixed: dict[int, int] = {}
        self.kept: dict[Node, Table] = {}
        self.kept_bytes, self.spare_bytes = 0, schedule.spare_bytes
        self.unused: dict[int, list[Floats]] = {}
        """Large tables that are used up, by their entries. Fresh memory takes far longer to write."""
        # The other queries need the spare memory for the tables that they keep.
        self.most_unused = min(self.spare_bytes, schedule.peak_bytes()) if schedule.query == "z" else 0
        self.workers = min(
            schedule.workers, int(_WORKERS_IN_OVERHEAD + max(self.spare_bytes, 0) / _WORKER_BYTES)
        )
        self.began, self.allowed = as_core.clock(), budget.left()
        self.predicted, self.done = schedule.seconds, 0.0

    def sums(self) -> tuple[float, Floats]:
        """ln Z and, if the schedule is for marginals, the probability of each entry of the factors."""
        factors, posterior, log_z = self.factors, self.schedule.query == "marginals", -math.inf
        outsides = factors._replace(log_values=np.full(len(factors.log_values) * posterior, -math.inf))
        for part in self._parts():
            log_z = float(np.logaddexp(log_z, self._value(part, math.inf if posterior else 0)))
            for factor, outside in self._outsides() if posterior else ():
                scope, total = self._slice(factors.scope(factor).tolist(), outsides.log_table(factor))
                logs = outside.logs().reshape(self.sizes[list(outside.scope)])
                np.logaddexp(total, logs.transpose([outside.scope.index(v) for v in scope]), out=total)
        if not posterior or log_z == -math.inf:
            return log_z, np.empty(0)
        return log_z, np.exp(factors.log_values + outsides.log_values - log_z)

    def heaviest(self) -> tuple[float, dict[int, int]]:
        """The greatest log weight, and an assignment that has it.

        From the root down, each contraction decides the variables that it eliminated. The tables that did not
        fit are made again from those that did, and are smaller now that the variables above are decided.
        """
        if self.schedule.conditioned:
            self.fixed = max(self._parts(), key=self._value)
        log_weight = 0.0
        for node in reversed(self.schedule.steps):
            if not node.children:
                log_weight += self._leaf(node).values[0]
            elif undecided := node.children[0].scope.difference(self.fixed):
                # Half of the room is left for the tables that will be made again.
                first, second = (
                    self._table(c, (self.spare_bytes - self.kept_bytes) / 2) for c in node.children
                )
                scope, logs, _ = self._contract(first, second, undecided)
                values = np.unravel_index(logs.argmax(), self.sizes[list(scope)])
                self.fixed.update(zip(scope, map(int, values), strict=True))
                del first, second, logs
            if node in self.kept:
                self._release(node)
        return float(log_weight), self.fixed

    def _parts(self) -> Iterator[dict[int, int]]:
        """Each assignment of the variables that the schedule conditions on."""
        conditioned = self.schedule.conditioned
        for values in itertools.product(*(range(self.sizes[v]) for v in conditioned)):
            yield dict(zip(conditioned, values, strict=True))

    def _value(self, part: dict[int, int], room: float = 0) -> float:
        self.fixed = part
        return self._table(self.root, room).logs()[0]

    def _table(self, top: Node, room: float) -> Table:
        """Make a node's table from the kept ones and the factors, and keep up to ``room`` more bytes.

        Each table that is made earns its share of the room and hands it up, until a table can be kept with
        what has been earned below it. So the kept tables are evenly spaced through the work.
        """
        sizes, stack = {}, [top]
        while stack:
            node = stack.pop()
            sizes[node] = 8 * self.schedule.entries(node.scope.difference(self.fixed))
            stack += () if node in self.kept else node.children
        share = room / sum(sizes.values())
        live: dict[Node, Table] = {}
        earned: dict[Node, float] = {}
        for node, size in reversed(sizes.items()):
            if node in self.kept:
                scope, logs = self._slice(self.kept[node].scope, self.kept[node].values)
                live[node] = Table(scope, np.ravel(logs))
                continue
            if node.children:
                left, right = node.children
                live[node] = self._contract(live[left], live[right], node.scope)
                for child in node.children:
                    self._recycle(child, live.pop(child).values)
                self._check_course(node)
            else:
                live[node] = self._leaf(node)
            earned[node] = share * size + sum(earned.pop(child, 0.0) for child in node.children)
            if earned[node] >= size:
                self.kept[node], self.kept_bytes, earned[node] = live[node], self.kept_bytes + size, 0.0
        return live[top]

    def _recycle(self, node: Node, values: Floats) -> None:
        if node.children and values.nbytes >= _WORTH_RECYCLING:
            held = sum(8 * entries * len(arrays) for entries, arrays in self.unused.items())
            if held + values.nbytes <= self.most_unused:
                self.unused.setdefault(len(values), []).append(values)

    def _release(self, node: Node) -> Table:
        self.kept_bytes -= self.kept[node].values.nbytes
        return self.kept.pop(node)

    def _check_course(self, finished: Node) -> None:
        self.done, spent = self.done + self.schedule.step_seconds(finished), as_core.clock() - self.began
        if spent > _FAIR_TRIAL * self.allowed and spent * self.predicted > self.allowed * self.done:
            raise as_core.OverBudget("elimination is not on course to finish")

    def _contract(self, first: Table, second: Table, scope: frozenset[int]) -> Table:
        maximise = self.schedule.query == "best"
        entries = self.schedule.entries({*first.scope, *second.scope} & scope)
        out = self.unused[entries].pop() if self.unused.get(entries) else np.empty(entries)
        return contract(out, first, second, scope, self.sizes, self.budget, self.workers, maximise)

    def _leaf(self, node: Node) -> Table:
        if node.factor is None:
            scope = tuple(node.scope.difference(self.fixed))
            return Table(scope, np.zeros(self.sizes[list(scope)]).ravel())
        scope, logs = self._slice(
            self.factors.scope(node.factor).tolist(), self.factors.log_table(node.factor)
        )
        return Table(scope, np.ravel(logs))

    def _slice(self, scope: Sequence[int], values: Floats) -> tuple[tuple[int, ...], Any]:
        """The scope without the fixed variables, and a view of the flat table at their values."""
        index: Any = (*(self.fixed.get(v, slice(None)) for v in scope), ...)
        return tuple(v for v in scope if v not in self.fixed), values.reshape(self.sizes[list(scope)])[index]

    def _outsides(self) -> Iterator[tuple[int, Table]]:
        """Each factor with its *outside*: the rest of the model, summed onto its scope. It needs every table
        kept, and uses them up."""
        self._release(self.root)
        outside = {self.root: Table((), np.zeros(1))}
        for node in reversed(self.schedule.steps):
            rest = outside.pop(node)
            for child, sibling in zip(node.children, node.children[::-1], strict=True):
                outside[child] = self._contract(rest, self._release(sibling), child.scope)
            if node.factor is not None:
                yield node.factor, rest
