"""The order in which a probe visits the variables, and what it needs to know about each on the way.

Arrays that are indexed by variable have one entry more than there are variables where that helps: index −1
then answers for the dummy root, which is the parent of every root.
"""

from typing import Any, NamedTuple

import numpy as np

from .._basics.arrays import Ints
from .._compile.kernel import kernel
from .._model.pseudo_tree import PseudoTree

_from_python = kernel(as_argument=False)


class Walk(NamedTuple):
    """A depth-first walk. The arrays after the first two are indexed by variable."""

    everything: Ints
    """The free variables, in the order of the walk."""
    variables: Ints
    """Those that are visited: all but the subtrees whose heuristic is exact."""
    level: Ints
    """Where it stands in ``variables``, or −1."""
    parent: Ints
    depth: Ints
    push: Any
    """Whether a sibling is visited after it."""
    leaf: Any
    """Whether no child of it is visited."""
    enters: Any
    """Whether it has a sibling, visited or not."""

    @classmethod
    def of(cls, tree: PseudoTree, free: Any, exact: Any, chain: bool) -> Walk:
        """The walk over the ``free`` variables. ``chain`` hangs each under the one before, as the OR tree."""
        parent, depth = tree.parent, tree.depth
        everything = _depth_first(parent, tree.order[free[tree.order]])
        if chain:
            parent, depth = parent.copy(), np.zeros_like(depth)
            parent[everything], depth[everything] = np.r_[-1, everything][:-1], np.arange(len(everything))
        n = len(parent)
        visited, push, leaf = ~exact, np.zeros(n, bool), np.ones(n + 1, bool)
        _mark_visited(everything, parent, visited, push, leaf)
        variables, level = everything[visited[everything]], np.full(n + 1, -1)
        level[variables] = np.arange(len(variables))
        n_children = np.bincount(parent[everything] + 1, minlength=n + 1)
        return cls(everything, variables, level, parent, depth, push, leaf, n_children[parent + 1] > 1)


@_from_python
def _depth_first(parent: Ints, order: Ints) -> Ints:
    """Parents first, and the largest subtree last, so that at most log2(n) branches are ever open."""
    n = len(order)
    subtree, end = np.empty(len(parent) + 1, np.int64), np.empty(len(parent) + 1, np.int64)
    place, largest_first = np.empty(n + 1, np.int64), np.empty(n, np.int64)
    subtree[:], place[:] = 1, 0
    for v in order:
        subtree[parent[v]] += subtree[v]
        place[n - subtree[v] + 1] += 1
    for i in range(n):  # a counting sort by the size of the subtree, which puts parents before children
        place[i + 1] += place[i]
    for v in order:
        largest_first[place[n - subtree[v]]] = v
        place[n - subtree[v]] += 1
    visits, end[-1] = place[:n], n
    for v in largest_first:  # each subtree takes the last stretch that is still free within its parent's
        end[v] = end[parent[v]]
        end[parent[v]] -= subtree[v]
        visits[end[parent[v]]] = v
    return visits


@_from_python
def _mark_visited(everything: Ints, parent: Ints, visited: Any, push: Any, leaf: Any) -> None:
    """Whatever lies above a visited variable is visited too."""
    for i in range(len(everything) - 1, -1, -1):
        v = everything[i]
        visited[v] |= not leaf[v]
        if visited[v]:
            push[v], leaf[parent[v]] = not leaf[parent[v]], False


@_from_python
def leaving_messages(walk: Walk, sender: Ints, receiver: Ints) -> tuple[Ints, Ints]:
    """Pairs of a message and a visited variable with siblings whose subtree it leaves."""
    nearest = np.empty(len(walk.level), np.int64)  # the nearest such variable, at or above each one
    nearest[:] = -1
    for v in walk.everything:
        nearest[v] = v if walk.enters[v] and walk.level[v] >= 0 else nearest[walk.parent[v]]
    count = 0
    for _ in range(2):  # first count them, then list them
        messages, variables, count = np.empty(count, np.int64), np.empty(count, np.int64), 0
        for message in range(len(sender)):
            v = nearest[sender[message]]
            while v >= 0 and (receiver[message] < 0 or walk.depth[v] > walk.depth[receiver[message]]):
                if len(messages):
                    messages[count], variables[count] = message, v
                v, count = nearest[walk.parent[v]], count + 1
    return messages, variables


def contexts(tree: PseudoTree, walk: Walk, chain: bool) -> tuple[Ints, Ints]:
    """The context of each level's AND nodes: how many variables it has, and all of those, level after level.

    It is the level's variable, and then the ancestors that anything below depends on, the nearest first.
    """
    starts, listed = tree.contexts
    if chain:
        return _chain_contexts(walk.variables, walk.level, tree.position, starts, listed)
    return _tree_contexts(walk.variables, tree.parent, tree.position, starts, listed)


@_from_python
def _tree_contexts(variables: Ints, parent: Ints, position: Ints, starts: Ints, listed: Ints) -> Any:
    """Of a variable's own context, keep what is in a child's too."""
    needed_below = np.zeros(len(listed), np.bool_)
    for child in range(len(parent)):
        if parent[child] >= 0:
            # A child's context is its parent, and then part of its parent's context, in the same order.
            at = starts[position[parent[child]]]
            for u in listed[starts[position[child]] + 1 : starts[position[child] + 1]]:
                while listed[at] != u:
                    at += 1
                needed_below[at] = True
    lengths, members, count = np.empty_like(variables), np.empty(len(variables) + len(listed), np.int64), 0
    for k, v in enumerate(variables):
        members[count], lengths[k] = v, 1
        for at in range(starts[position[v]], starts[position[v] + 1]):
            if needed_below[at]:
                members[count + lengths[k]] = listed[at]
                lengths[k] += 1
        count += lengths[k]
    return lengths, members[:count]


@_from_python
def _chain_contexts(variables: Ints, level: Ints, position: Ints, starts: Ints, listed: Ints) -> Any:
    """In the OR tree, everything that is visited later lies below a node."""
    last_need = np.empty_like(level)  # the first level whose context no longer holds the variable
    for k, v in enumerate(variables):
        last_need[v] = k + 1
        for u in listed[starts[position[v]] : starts[position[v] + 1]]:
            last_need[u] = k
    count = 0
    for v in variables:
        count += last_need[v] - level[v]
    lengths, members, first, end = np.empty_like(variables), np.empty(count, np.int64), 0, 0
    for k, v in enumerate(variables):
        previous, first = members[first:end], end
        members[end], end = v, end + 1
        for u in previous:
            if last_need[u] > k:
                members[end], end = u, end + 1
        lengths[k] = end - first
    return lengths, members
