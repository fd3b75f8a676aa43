"""The pseudo tree of an elimination order."""

import functools

import attrs
import numpy as np

from .._basics.arrays import Flags, Floats, Ints
from .._basics.errors import OverBudget
from .._basics.tables import Tables, offsets
from .._compile.kernel import kernel
from .model import Model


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
    widths: Ints
    """The size of each variable's context."""
    log_entries: Floats
    """For each variable, ln of the entries of a table over it and its context."""
    links: tuple[Ints, Ints] = attrs.field(repr=False)
    """Pairs of a variable and the owner of a factor that it is in, by the variable's position."""

    @classmethod
    def from_order(cls, model: Model, order: Ints, stop: Flags | None = None) -> PseudoTree:
        """Its time is that of listing every context. It raises :class:`OverBudget` if ``stop[0]`` turns to
        1."""
        stop = np.zeros(1, np.uint8) if stop is None else stop
        order, factors = np.array(order, np.int64), model.factors
        position = np.argsort(order)
        owners = np.repeat(deepest_variables(factors, position), factors.arities)
        ranked = np.argsort(position[factors.scope_vars], kind="stable")
        links = factors.scope_vars[ranked], owners[ranked]
        parent, widths, depth = np.full_like(order, -1), np.zeros_like(order), np.zeros_like(order)
        log_entries = _climb(
            order, *links, np.log(model.domain_sizes), parent, depth, widths, order[:0], stop
        )
        if stop[0]:
            raise OverBudget("the pseudo tree needs more time")
        return cls(order, position, parent, depth, widths, log_entries, links)

    @functools.cached_property
    def contexts(self) -> tuple[Ints, Ints]:
        """Where each context starts, in the order of elimination, and their variables, the nearest first.

        They are listed only when asked for: on a very wide model they can outgrow everything else.
        """
        starts = offsets(self.widths[self.order])
        listed = np.empty(starts[-1], np.int64)
        ends, never = starts[self.position], np.zeros(1, np.uint8)
        _climb(self.order, *self.links, self.log_entries, self.parent, self.depth, ends, listed, never)
        return starts, listed

    def context(self, variable: int) -> Ints:
        """The ancestors that the subtree of ``variable`` depends on, the nearest first."""
        (starts, listed), at = self.contexts, self.position[variable]
        return listed[starts[at] : starts[at + 1]]

    @property
    def nbytes(self) -> int:
        return 6 * self.order.nbytes + 2 * self.links[0].nbytes

    @property
    def width(self) -> int:
        """The induced width: the size of the largest context."""
        return int(self.widths.max(initial=0))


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
def _climb(
    order: Ints,
    members: Ints,
    owners: Ints,
    log_sizes: Floats,
    parent: Ints,
    depth: Ints,
    ends: Ints,
    listed: Ints,
    stop: Flags,
) -> Floats:
    """A variable is in the context of all that lie between it and the owners of its factors, so climb from
    each owner, adopting any root on the way. ``ends`` counts the contexts; they go to ``listed`` if any."""
    seen, log_entries = np.empty(len(order), np.int64), np.empty(len(order))
    for v in range(len(order)):
        seen[v], log_entries[v] = -1, log_sizes[v]
    for link in range(len(members)):
        u, v = members[link], owners[link]
        while v != u and seen[v] != u and not stop[0]:
            if len(listed):
                listed[ends[v]] = u
            if parent[v] < 0:
                parent[v] = u
            seen[v], ends[v], log_entries[v] = u, ends[v] + 1, log_entries[v] + log_sizes[u]
            v = parent[v]
    for at in range(len(order) - 1, -1, -1):
        if parent[order[at]] >= 0:
            depth[order[at]] = depth[parent[order[at]]] + 1
    return log_entries


@kernel
def buckets(owners: Ints, n_variables: int) -> tuple[Ints, Ints]:
    """Variable ``v`` owns ``items[ptr[v]:ptr[v + 1]]``. The items whose owner is −1 follow as variable
    n's."""
    ptr, items = np.zeros(n_variables + 3, np.int64), np.empty(len(owners), np.int64)
    for v in owners:
        ptr[2 + (v if v >= 0 else n_variables)] += 1
    for v in range(2, len(ptr)):
        ptr[v] += ptr[v - 1]
    for item in range(len(owners)):
        end = 1 + (owners[item] if owners[item] >= 0 else n_variables)
        items[ptr[end]] = item
        ptr[end] += 1
    return ptr[:-1], items
