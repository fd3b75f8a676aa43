"""Improving an elimination order by simulated annealing on its pseudo tree.

A *rotation* swaps a variable with its parent. The parent then takes over those of the variable's children
that depend on it, the variable inherits the parent's context, and no other context changes. So a move costs
a few operations on bit sets, whatever the size of the model.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import as_core
from as_core import Flags, Floats, Ints, PseudoTree

Words = NDArray[np.uint64]

MAX_CORE = 2048
"""The most variables that move. The lightest subtrees beyond it stay as they are."""
SETTLED_WIDTH = 2
"""A subtree this narrow stays as it is."""
MAX_WORK = 20_000_000
"""Cooling speeds up so as to end within this many steps, a step being about one word of a bit set."""
COLD = 10.0
"""The last inverse temperature."""


class _Core(NamedTuple):
    """The top of a pseudo tree. Each variable is a bit, and those of a word share a domain size."""

    neighbours: Words
    """Shape (bits, words): adjacent once everything below the core is eliminated."""
    context: Words
    log_size: Floats
    """For each word, ln of its variables' domain size."""
    entries: Floats
    """For each variable, the entries of its bucket's table."""
    parent: Ints
    child: Ints
    """The first child, or −1; ``sibling`` leads to the rest."""
    sibling: Ints


def anneal(graph: as_core.Graph, tree: PseudoTree, rng: np.random.Generator, stop: Flags) -> tuple[Ints, int]:
    """The order after one short cooling from a random temperature, and the steps that it took. It may be
    worse than ``tree.order``: many short coolings, of which the good ones are kept, beat one long one."""
    n, widths = len(tree.order), np.diff(tree.context_ptr)[tree.position]
    heaviest = _subtree_maximum(tree.order, tree.parent, widths.copy())
    ranked = tree.order[np.argsort(heaviest[tree.order], kind="stable")]  # children still come first
    core = ranked[heaviest[ranked] > SETTLED_WIDTH][-MAX_CORE:]
    settled = ranked[: n - len(core)]

    log_sizes, kind, counts = np.unique(graph.log_sizes[core], return_inverse=True, return_counts=True)
    words = -(-counts // 64)
    bit, by_kind = np.full(n + 1, -1), np.argsort(kind, kind="stable")
    padding = 64 * as_core.offsets(words) - as_core.offsets(counts)
    bit[core[by_kind]] = np.arange(len(core)) + padding[kind[by_kind]]
    n_bits = 64 * words.sum()

    def bit_sets(rows: Ints, columns: Ints, n_rows: int) -> Words:
        sets, inside = np.zeros((n_rows, n_bits // 64), np.uint64), (rows >= 0) & (columns >= 0)
        rows, columns = rows[inside], columns[inside]
        np.bitwise_or.at(sets, (rows, columns // 64), np.uint64(1) << (columns % 64).astype(np.uint64))
        return sets

    owners, members = np.repeat(tree.order, np.diff(tree.context_ptr)), bit[tree.context_vars]
    context = bit_sets(bit[owners], members, n_bits)
    neighbours = bit_sets(np.repeat(bit[:n], np.diff(graph.ptr)), bit[graph.neighbours], n_bits)
    # The context of a settled subtree that hangs from the core is a clique there.
    hanging = (bit[owners] < 0) & (bit[tree.parent[owners]] >= 0)
    roots, clique = np.unique(owners[hanging], return_inverse=True)
    np.bitwise_or.at(neighbours, members[hanging], bit_sets(clique, members[hanging], len(roots))[clique])

    parent, entries = np.full(n_bits, -1), np.zeros(n_bits)
    parent[bit[core]], entries[bit[core]] = bit[tree.parent[core]], np.exp(log_buckets(graph, tree)[core])
    state = _Core(
        neighbours, context, np.repeat(log_sizes, words), entries, parent, *np.full((2, n_bits), -1)
    )
    betas = np.geomspace(rng.uniform(0.6, 2.4), COLD, rng.integers(30, 150))
    work = _cool(state, bit[core], betas, as_core.stream(int(rng.integers(2**62)), 0), stop)

    depth, jump = np.append(parent >= 0, 0), np.append(parent, -1)
    for _ in range(len(core).bit_length()):
        depth, jump = depth + depth[jump], jump[jump]
    return np.concatenate([settled, core[np.argsort(-depth[bit[core]], kind="stable")]]), work


def log_buckets(graph: as_core.Graph, tree: PseudoTree) -> Floats:
    """For each variable, ln of the entries of its bucket's table."""
    owners = np.repeat(tree.order, np.diff(tree.context_ptr))
    return graph.log_sizes + np.bincount(owners, graph.log_sizes[tree.context_vars], len(tree.order))


@as_core.kernel
def _subtree_maximum(order: Ints, parent: Ints, values: Ints) -> Ints:
    for v in order:
        if parent[v] >= 0 and values[v] > values[parent[v]]:
            values[parent[v]] = values[v]
    return values


@as_core.kernel(inline="always")
def _count_bits(word: Any) -> int:
    count = 0
    while word:  # compiles to one instruction
        word &= word - np.uint64(1)
        count += 1
    return count


@as_core.kernel(inline="always")
def _bit(v: int) -> Any:
    return np.uint64(1) << np.uint64(v & 63)


@as_core.kernel
def _cool(core: _Core, variables: Ints, betas: Floats, rng: as_core.Stream, stop: Flags) -> int:
    """At each temperature, rotate each variable upwards until a move is refused.

    A move is judged by the log of its two buckets' entries alone, so the light parts of the tree are
    tidied along with the heavy ones.
    """
    neighbours, context, log_size, entries, parent, child, sibling = core
    n_words, proposed, work = len(log_size), np.empty(len(log_size), np.uint64), 0
    for v in variables:
        if parent[v] >= 0:
            sibling[v], child[parent[v]] = child[parent[v]], v
    for sweep in range(len(betas)):
        if stop[0] or work * len(betas) > sweep * MAX_WORK:
            continue
        for v in variables:
            while parent[v] >= 0:
                p, work = parent[v], work + 20 + n_words
                for w in range(n_words):
                    proposed[w] = neighbours[p, w] & context[p, w]
                for c in (child[v], child[p]):
                    while c >= 0:
                        if c != v and context[c, p >> 6] & _bit(p):
                            for w in range(n_words):
                                proposed[w] |= context[c, w]
                        c, work = sibling[c], work + 2
                proposed[p >> 6] &= ~_bit(p)
                proposed[v >> 6] |= _bit(v)
                log_lower = log_size[p >> 6]
                for w in range(n_words):
                    log_lower += log_size[w] * _count_bits(proposed[w])
                lower, upper = math.exp(log_lower), entries[p]
                if log_size[v >> 6] != log_size[p >> 6]:
                    upper *= math.exp(log_size[v >> 6] - log_size[p >> 6])
                ratio = (entries[v] + entries[p]) / (lower + upper)
                if ratio < 1 - 1e-9 and rng.random() > ratio ** betas[sweep]:
                    break

                children, child[v], child[p] = (child[v], child[p]), -1, -1
                for c in children:
                    while c >= 0:
                        following = sibling[c]
                        if c != v:
                            to = p if context[c, p >> 6] & _bit(p) else v
                            parent[c], sibling[c], child[to] = to, child[to], c
                        c = following
                above = parent[p]
                if above >= 0 and child[above] == p:
                    child[above] = v
                elif above >= 0:
                    c = child[above]
                    while sibling[c] != p:
                        c = sibling[c]
                    sibling[c] = v
                parent[v], sibling[v] = above, sibling[p]
                parent[p], sibling[p], child[v] = v, child[v], p
                for w in range(n_words):
                    context[v, w], context[p, w] = context[p, w], proposed[w]
                entries[v], entries[p] = upper, lower
    return work
