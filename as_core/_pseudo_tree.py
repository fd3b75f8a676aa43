"""The pseudo tree of an elimination order."""

import attrs
import numpy as np

from ._jit import kernel
from ._model import Model
from ._tables import Tables
from ._types import Ints


@attrs.frozen(eq=False)
class PseudoTree:
    """A forest in which the variables of every factor lie on one path from a root."""

    order: Ints
    """Every variable, first eliminated first; a child comes before its parent."""
    position: Ints
    """Where each variable stands in ``order``."""
    parent: Ints
    """Each variable's parent, or −1 for a root."""
    depth: Ints
    """Each variable's count of ancestors."""
    context_ptr: Ints
    context_vars: Ints

    @classmethod
    def from_order(cls, model: Model, order: Ints) -> "PseudoTree":
        order = np.array(order, np.int64)
        position = np.argsort(order)
        deepest = deepest_variables(model.factors, position)
        return cls(order, position, *_eliminate(model.factors, deepest, order, position))

    def context(self, variable: int) -> Ints:
        """The ancestors that the subtree of ``variable`` depends on, in no particular order."""
        at = self.position[variable]
        return self.context_vars[self.context_ptr[at] : self.context_ptr[at + 1]]

    @property
    def width(self) -> int:
        """The induced width: the size of the largest context."""
        return int(np.diff(self.context_ptr).max(initial=0))


@kernel
def deepest_variables(tables: Tables, position: Ints) -> Ints:
    """The variable of each table that is eliminated first, and so owns it; −1 for a constant."""
    deepest = np.empty(len(tables.scope_ptr) - 1, np.int64)
    for i in range(len(deepest)):
        deepest[i] = -1
        for v in tables.scope_vars[tables.scope_ptr[i] : tables.scope_ptr[i + 1]]:
            if deepest[i] < 0 or position[v] < position[deepest[i]]:
                deepest[i] = v
    return deepest


@kernel
def _eliminate(factors: Tables, deepest: Ints, order: Ints, position: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    n, n_factors = len(order), len(deepest)
    parent, depth, seen = np.full(n, -1), np.full(n, 0), np.full(n, -1)
    # Each bucket is a linked list of factors, and of children numbered from n_factors.
    head, following = np.full(n, -1), np.full(n_factors + n, -1)
    for i in range(n_factors):
        if deepest[i] >= 0:
            following[i], head[deepest[i]] = head[deepest[i]], i
    ptr, contexts, end = np.full(n + 1, 0), np.full(4 * n, 0), 0
    for at in range(n):
        v = order[at]
        if end + n > len(contexts):
            contexts = np.concatenate((contexts, contexts))
        seen[v], item = v, head[v]
        while item >= 0:
            if item < n_factors:
                scope = factors.scope_vars[factors.scope_ptr[item] : factors.scope_ptr[item + 1]]
            else:
                scope = contexts[ptr[item - n_factors] : ptr[item - n_factors + 1]]
            for u in scope:
                if seen[u] != v:
                    seen[u], contexts[end] = v, u
                    end += 1
                    if parent[v] < 0 or position[u] < position[parent[v]]:
                        parent[v] = u
            item = following[item]
        ptr[at + 1] = end
        if parent[v] >= 0:
            following[n_factors + at], head[parent[v]] = head[parent[v]], n_factors + at
    for v in order[::-1]:
        if parent[v] >= 0:
            depth[v] = depth[parent[v]] + 1
    return parent, depth, ptr, contexts[:end].copy()
