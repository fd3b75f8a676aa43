"""Drawing the variables one at a time, each from the tables in which it comes last.

On a model's own tables this is plain importance sampling, the *baseline*. It is poor, but it needs no set-up,
so a run of any size can fall back on it. With an elimination's messages among the tables, its draws are
exact.
"""

import math
from typing import NamedTuple

import attrs
import numpy as np

from .._basics.arrays import Flags, Floats, Ints
from .._basics.tables import Tables
from .._compile.kernel import kernel
from .._compile.streams import stream
from .._model.model import Model
from .._model.pseudo_tree import buckets, deepest_variables
from .._plugins.budget import Budget
from .._plugins.settings import Settings
from .._plugins.solutions import Keep, Probes, Solution

KEPT_AT_ONCE = 1 << 18  # values of variables


class Chain(NamedTuple):
    """Variable ``v`` is drawn from the tables ``items[ptr[v]:ptr[v + 1]]``; the constants follow the
    last's."""

    tables: Tables
    sizes: Ints
    order: Ints
    ptr: Ints
    items: Ints

    @classmethod
    def of(cls, tables: Tables, sizes: Ints, order: Ints) -> Chain:
        from_last = np.empty_like(order)
        from_last[order] = np.arange(len(order))[::-1]
        return cls(tables, sizes, order, *buckets(deepest_variables(tables, from_last), len(sizes)))


@kernel(as_argument=False)
def draw_chain(
    chain: Chain, seed: int, first: int, values: Ints, log_values: Floats, greedy: bool, stop: Flags
) -> tuple[int, float]:
    """Draw assignments ``first`` onwards into the rows of ``values``, going round if they are too few, and
    their log importance weights into ``log_values``. Returns how many it finished, and the heaviest's log
    weight. If ``greedy``, each variable takes its heaviest value.
    """
    tables, sizes, order, ptr, items = chain[:]
    constant, log_best, largest = 0.0, -math.inf, 1
    for k in range(ptr[-2], ptr[-1]):
        constant += tables.log_values[tables.table_ptr[items[k]]]
    for size in sizes:
        largest = max(largest, size)
    logs, running = np.empty(largest), np.empty(largest)
    for p in range(len(log_values)):
        rng, row, log_value, log_weight = stream(seed, first + p), values[p % len(values)], constant, constant
        for v in order:
            if stop[0]:
                return p, log_best
            row[v], top, total = 0, -math.inf, 0.0
            for x in range(sizes[v]):
                logs[x] = 0.0
            for k in range(ptr[v], ptr[v + 1]):
                table, index, stride = items[k], 0, 0
                for slot in range(tables.scope_ptr[table], tables.scope_ptr[table + 1]):
                    u = tables.scope_vars[slot]
                    index, stride = index * sizes[u] + row[u], 1 if u == v else stride * sizes[u]
                for x in range(sizes[v]):
                    logs[x] += tables.log_values[tables.table_ptr[table] + index + x * stride]
            for x in range(sizes[v]):
                top = max(top, logs[x])
            if top == -math.inf:
                log_value = log_weight = -math.inf
                break
            for x in range(sizes[v]):
                total += math.exp(logs[x] - top)
                running[x] = total
            point = rng.random() * total
            while logs[row[v]] < top if greedy else running[row[v]] <= point:
                row[v] += 1
            log_value, log_weight = log_value + top + math.log(total), log_weight + logs[row[v]]
        log_values[p], log_best = log_value, max(log_best, log_weight)
    return len(log_values), log_best


@attrs.frozen(eq=False)
class BaselineSampler:
    """A probe is the mean of ``size`` assignments' importance weights."""

    chain: Chain
    size: int = 1

    @classmethod
    def of(cls, model: Model) -> BaselineSampler:
        return cls(Chain.of(model.factors, model.domain_sizes, np.arange(model.n_variables)))

    def resized(self, size: int) -> BaselineSampler:
        return attrs.evolve(self, size=max(1, min(size, 1 << 16)))

    def draw(self, seed: int, first: int, count: int, stop: Flags, keep: Keep | None = None) -> Probes:
        n, logs, done, log_best = len(self.chain.order), np.empty(count * self.size), 0, -math.inf
        step = 1 + KEPT_AT_ONCE // (n + 1) if keep else len(logs)
        rows = np.zeros((min(step, len(logs)) if keep else 1, n), np.int64)
        while True:
            block = logs[done : done + step]
            more, heaviest = draw_chain(self.chain, seed, first * self.size + done, rows, block, False, stop)
            done, log_best = done + more, max(log_best, heaviest)
            if keep:
                keep(rows[:more], block[:more] - math.log(self.size))
            if stop[0] or done == len(logs):
                break
        sums = np.logaddexp.reduce(logs[: done - done % self.size].reshape(-1, self.size), axis=1)
        return Probes(sums - math.log(self.size), done * n, log_best)


def baseline(model: Model, settings: Settings, budget: Budget) -> Solution:
    """The solver of last resort: importance sampling in the order of the variables, with no heuristic."""
    return Solution(sampler=BaselineSampler.of(model), doubtful=True, solver="baseline")
