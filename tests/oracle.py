"""Algorithm 1 on node objects, and the enumeration of a probe's expectation over its draws."""

import functools
import math
from dataclasses import dataclass, field

import attrs
import numpy as np

import as_core


@dataclass(eq=False)
class Node:
    values: dict
    w: float
    g: float
    r: float
    c: float = 1.0
    h: float = 1.0
    parent: Node | None = None
    branches: dict = field(default_factory=dict)
    """The value of each child variable: its heuristic, and then its estimate."""

    @property
    def q(self):
        return self.w * self.g * self.h * self.r


def expectation(probe):
    """The mean and variance of ``probe(choose)``, where ``choose(p)`` picks an index with probabilities p."""
    mean = square = 0.0
    pending = [()]
    while pending:
        forced, made, chance = pending.pop(), [], 1.0

        def choose(p, forced=forced, made=made):
            nonlocal chance
            if len(made) < len(forced):
                made.append(forced[len(made)])
            else:
                pending.extend((*made, other) for other in range(1, len(p)))
                made.append(0)
            chance *= float(p[made[-1]])
            return made[-1]

        value = probe(choose)
        mean, square = mean + chance * value, square + chance * value * value
    return mean, square - mean * mean


def by_uniforms(seed, probe):
    """The choices that the sweep makes in this probe."""
    draws = as_core.stream(seed, 2 * probe)
    return lambda p: int(np.searchsorted(np.cumsum(p)[:-1], draws.random(), side="right"))


class Literal:
    """It takes the sampler's model, messages and plugins, and which variables it visits in what order."""

    def __init__(self, sampler, reweight=lambda w, p: w / p):
        self.model, self.tree, self.messages, _ = sampler.tables
        self.scheme, self.n_abs, self.reweight = sampler.scheme, sampler.size, reweight
        self.visited = sampler.plan.levels["variable"].tolist()
        free = [v for v in self.tree.order[::-1].tolist() if self.model.domain_sizes[v] > 1]
        self.parent = {v: int(self.tree.parent[v]) for v in free}
        if sampler.settings.tree == "or":
            chain = self.visited + [v for v in free if v not in self.visited]
            self.parent = dict(zip(chain, [-1, *chain], strict=False))
        self.below = functools.cache(self.below)
        self.entry = functools.cache(self.entry)

    def children(self, variable):
        return [v for v, parent in self.parent.items() if parent == variable]

    def below(self, variable):
        """The variable and its descendants."""
        return {variable}.union(*map(self.below, self.children(variable)))

    def entry(self, is_message, index, values):
        tables = self.messages.tables if is_message else self.model.factors
        return math.exp(tables.log_table(index).reshape(self.model.domain_sizes[tables.scope(index)])[values])

    def product(self, is_message, indices, values):
        tables = self.messages.tables if is_message else self.model.factors
        return math.prod(
            self.entry(is_message, i, tuple(values[v] for v in tables.scope(i))) for i in indices
        )

    def cost(self, variable, values):
        scopes = [set(self.model.factors.scope(i).tolist()) for i in range(self.model.factors.size)]
        mine = [i for i, s in enumerate(scopes) if (variable in s or not values) and s <= values.keys()]
        return self.product(False, mine, values)

    def heuristic(self, variable, values):
        inside, routes = self.below(variable), zip(self.messages.sender, self.messages.receiver, strict=True)
        return self.product(
            True, [i for i, (a, b) in enumerate(routes) if a in inside and b not in inside], values
        )

    def node(self, variable, values, w, g, r, parent=None):
        branches = {child: self.heuristic(child, values) for child in self.children(variable)}
        c = self.cost(variable, values)
        return Node(values, w, g * c, r, c, math.prod(branches.values()), parent, branches)

    def probe(self, choose, seed=0, index=0):
        self.choose, self.seed, self.rng = choose, seed, as_core.stream(seed, 2 * index + 1)
        root = self.node(-1, {}, 1.0, 1.0, 1.0)
        self.visit(-1, [root])
        return root.c * math.prod(root.branches.values())

    def visit(self, variable, nodes):
        for child in [v for v in self.visited if self.parent[v] == variable]:
            new = []
            for node in nodes:
                r = node.r * math.prod(value for other, value in node.branches.items() if other != child)
                for x in range(self.model.domain_sizes[child]):
                    new.append(self.node(child, {**node.values, child: x}, node.w, node.g, r, node))
            new = [node for node in new if node.q > 0]
            if new and any(self.parent[v] == child for v in self.visited):
                new = self.abstract(child, new)
            new = self.visit(child, new)
            for node in nodes:
                mine = [n for n in new if n.parent is node]
                node.branches[child] = sum(math.prod(n.branches.values()) * n.c * n.w / node.w for n in mine)
            nodes = [node for node in nodes if node.branches[child] > 0]
        return nodes

    def level(self, variable, nodes):
        lower, factors = self.below(variable) - {variable}, self.model.factors
        linked = {v for i in range(factors.size) if lower & set(factors.scope(i)) for v in factors.scope(i)}
        context = np.array([v for v in list(nodes[0].values)[::-1] if v == variable or v in linked])
        arrays = [np.array([node.q for node in nodes])]
        arrays += [np.log([getattr(node, name) for node in nodes]).round(8) for name in "wghr"]
        arrays += [np.array([[node.values[v] for node in nodes] for v in context], np.int32)]
        arrays += [context, self.model.domain_sizes[context]]
        for array in arrays:
            array.flags.writeable = False
        return as_core.Level(arrays[0], variable, len(nodes[0].values) - 1, self.seed, *arrays[1:])

    def abstract(self, variable, nodes):
        partitioner = self.scheme.cutter
        if len(nodes) <= self.n_abs and not partitioner.always:
            return nodes
        level, psi = self.level(variable, nodes), np.ones(len(nodes))
        if lookahead := self.scheme.lookahead:
            psi = np.exp(lookahead.function(level, self.rng, *lookahead.arrays))
            level = level._replace(q=level.q * psi)
        mu = self.scheme.value.function(level, self.n_abs, self.rng)
        order = np.argsort(-mu if partitioner.order == "descending" else mu, kind="stable")
        mu = mu[order]
        mu.flags.writeable = False
        survivors = []
        for state in np.split(order, partitioner.function(mu, self.n_abs, self.rng)):
            if len(state):
                p = np.array([nodes[i].q * psi[i] for i in state])
                p /= p.sum()
                drawn = self.choose(p) if len(state) > 1 else 0
                survivors.append(nodes[state[drawn]])
                survivors[-1].w = self.reweight(survivors[-1].w, p[drawn])
        return survivors


def enumerate_sweep(sampler, monkeypatch):
    """The mean and variance of the product's own sweep, with only its random draw replaced."""
    choices = []

    def draw(work, cuts, m, n_abs):
        states = [state for state in np.split(work.sort.order[:m], cuts) if len(state)]
        for j, state in enumerate(states):
            q = work.live_q[state]
            work.picks[j], work.q[j] = state[choices[-1](q / q.sum())], q.sum()
        return len(states)

    def probe(choose):
        choices.append(choose)
        return math.exp(watched.draw(0, 0, 1, np.zeros(1, np.uint8)).log_values[0])

    monkeypatch.setattr("as_core._sweep.driver.draw_representatives", draw)
    watched = attrs.evolve(sampler, observer=lambda _: None)  # an observer makes the driver run as Python
    return expectation(probe)
