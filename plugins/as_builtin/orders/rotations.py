"""Improving an elimination order by simulated annealing on its pseudo tree.

A *rotation* swaps a variable with its parent. The parent then takes over those of the variable's children
that depend on it, the variable inherits the parent's context, and no other context changes. So a move reads
a few contexts, whatever the size of the model.
"""

from typing import NamedTuple

import numpy as np

import as_core
from as_core import Flags, Floats, Graph, Ints, PseudoTree

SETTLED_WIDTH = 2
"""A subtree this narrow stays as it is."""
MAX_CELLS = 1 << 23
"""The room for the contexts that can change. The narrowest subtrees beyond it stay as they are."""
SLACK = 12
"""How far a context may grow past the width that the cooling began with."""
HOT, COLD = (0.6, 2.4), 10.0
"""The range of the first inverse temperature, and the last."""
SWEEPS = (30, 150)
WORK_A_VARIABLE, WORK = 15_000, (40_000_000, 200_000_000)
"""Cooling speeds up so as to end within this many steps, a step being about one variable of a context."""


class _Tree(NamedTuple):
    """A pseudo tree that can change. Variable ``n`` stands above the roots."""

    parent: Ints
    child: Ints
    """The first child, or −1; ``sibling`` leads to the rest."""
    sibling: Ints
    start: Ints
    """The context of ``v`` is ``cells[start[v]:start[v] + width[v]]``. That of ``n`` is a spare row."""
    width: Ints
    cells: Ints
    sizes: Floats
    entries: Floats
    """The entries of each variable's bucket's table."""
    mark: Ints


def anneal(graph: Graph, tree: PseudoTree, rng: np.random.Generator, stop: Flags) -> tuple[Ints, int]:
    """The order after one short cooling from a random temperature, and the steps that it took. It may be
    worse than ``tree.order``: many short coolings, of which the good ones are kept, beat one long one."""
    n, room, width = len(tree.order), tree.width + SLACK, np.append(tree.widths, 0)
    context_ptr, context_vars = tree.contexts
    widest = _subtree_maximum(tree.order, tree.parent, width.copy())
    ranked = tree.order[np.argsort(widest[tree.order], kind="stable")]  # children still come first
    moving = ranked[widest[ranked] > SETTLED_WIDTH][-(MAX_CELLS // room) :]

    rooms = width.copy()
    rooms[moving] = rooms[n] = room
    start = as_core.offsets(rooms)
    cells = np.zeros(start[-1], np.uint32)
    shifts = np.repeat(start[tree.order] - context_ptr[:-1], np.diff(context_ptr))
    cells[shifts + np.arange(len(shifts))] = context_vars
    parent, (child, sibling, mark) = np.where(tree.parent < 0, n, tree.parent), np.full((3, n + 1), -1)
    sizes, entries = np.exp(graph.log_sizes), np.exp(tree.log_entries)
    state = _Tree(parent, child, sibling, start, width, cells, sizes, entries, mark)

    betas = np.geomspace(rng.uniform(*HOT), COLD, rng.integers(*SWEEPS))
    limits = room, int(np.clip(WORK_A_VARIABLE * len(moving), *WORK))
    _link(state, ranked)
    work = _cool(graph, state, moving, betas, limits, as_core.stream(int(rng.integers(2**62)), 0), stop)
    return _bottom_up(state, np.empty(n, np.int64)), work


@as_core.kernel
def _subtree_maximum(order: Ints, parent: Ints, values: Ints) -> Ints:
    for v in order:
        if parent[v] >= 0 and values[v] > values[parent[v]]:
            values[parent[v]] = values[v]
    return values


@as_core.kernel
def _link(tree: _Tree, ranked: Ints) -> None:
    """List the children, last ranked first, so that those that move are found quickly."""
    for v in ranked:
        tree.sibling[v], tree.child[tree.parent[v]] = tree.child[tree.parent[v]], v


@as_core.kernel
def _bottom_up(tree: _Tree, order: Ints) -> Ints:
    """A depth-first order, reversed, so that elimination holds few messages at once."""
    v = len(order)
    for at in range(len(order) - 1, -1, -1):
        if tree.child[v] >= 0:
            v = tree.child[v]
        else:
            while tree.sibling[v] < 0:
                v = tree.parent[v]
            v = tree.sibling[v]
        order[at] = v
    return order


@as_core.kernel
def _cool(
    graph: Graph,
    tree: _Tree,
    moving: Ints,
    betas: Floats,
    limits: tuple[int, int],
    rng: as_core.Stream,
    stop: Flags,
) -> int:
    """At each temperature, rotate each variable upwards until a move is refused.

    A move is judged by the log of its two buckets' entries alone, so the light parts of the tree are
    tidied along with the heavy ones. Unsigned indices spare the check for negative ones.
    """
    parent, child, sibling, start, width, cells, sizes, entries, mark = tree[:]
    n, work, ptr, neighbours = len(parent), 0, graph.ptr, graph.neighbours
    room, max_work = limits
    for sweep in range(len(betas)):
        if work * len(betas) > sweep * max_work:
            continue
        for v in moving:
            while parent[v] < n and width[parent[v]] < room and work < 2 * max_work and not stop[0]:
                # Mark what the parent would still depend on, and the children that it would have.
                p, stamp = parent[v], work
                for i in range(np.uint64(ptr[p]), np.uint64(ptr[p + 1])):
                    mark[np.uint64(neighbours[i])] = stamp
                work += 20 + width[p] + ptr[p + 1] - ptr[p]
                for c in (child[v], child[p]):
                    while c >= 0:
                        if c != v:
                            first, last, depends = np.uint64(start[c]), np.uint64(start[c] + width[c]), False
                            for i in range(first, last):
                                depends |= cells[i] == p
                            mark[c] = stamp if depends else -1
                            for i in range(first, last if depends else first):
                                mark[cells[i]] = stamp
                            work += 5 + width[c]
                        c = sibling[c]
                cells[start[n]], end, lower = v, np.uint64(start[n] + 1), sizes[p] * sizes[v]
                for i in range(np.uint64(start[p]), np.uint64(start[p] + width[p])):
                    u = cells[end] = cells[i]
                    end += np.uint64(mark[u] == stamp)
                for i in range(np.uint64(start[n] + 1), end):
                    lower *= sizes[cells[i]]
                upper = entries[p] / sizes[p] * sizes[v]
                ratio = (entries[v] + entries[p]) / (lower + upper)
                if ratio < 1 - 1e-9 and rng.random() > ratio ** betas[sweep]:
                    break

                children, child[v], child[p] = (child[v], child[p]), -1, -1
                for c in children:
                    while c >= 0:
                        following = sibling[c]
                        if c != v:
                            to = p if mark[c] == stamp else v
                            parent[c], sibling[c], child[to] = to, child[to], c
                        c = following
                above = parent[p]
                if child[above] == p:
                    child[above] = v
                else:
                    c = child[above]
                    while sibling[c] != p:
                        c, work = sibling[c], work + 1
                    sibling[c] = v
                parent[v], sibling[v] = above, sibling[p]
                parent[p], sibling[p], child[v] = v, child[v], p
                width[v], width[p] = width[p], np.int64(end) - start[n]
                start[v], start[p], start[n] = start[p], start[n], start[v]
                entries[v], entries[p] = upper, lower
    return work
