"""Adding nodes together: those with equal futures, and at a leaf those with one ancestor."""

import math

import numpy as np

from .._basics.arrays import Ints
from .._compile.intrinsics import bit_length, raw
from .._compile.streams import GOLDEN
from .decorators import inlined, out_of_line
from .nodes import frame
from .workspace import TRAIL, Workspace

EMPTY = -1
FOLD = np.uint64(29)  # a product carries bits only upwards, so the hash first shifts the high ones down


@out_of_line
def group_equal(work: Workspace, masks: Ints, n_words: int) -> bool:
    """Group the frontier's nodes that agree on these bits of their first words. True if any two do.

    ``work.group`` gets the first node of each one's group, found in a hash table with linear probing.
    """
    n, words = work.state[0].n, work.words[frame(work)]
    keep, digest, group, table = raw(masks), raw(work.scratch), raw(work.group), raw(work.hashed)
    for word in range(n_words):
        row, mask = raw(words[word]), keep[word]
        for i in range(n):
            mixed = np.uint64((row[i] & mask) ^ (digest[i] if word else 0))
            digest[i] = (mixed ^ (mixed >> FOLD)) * GOLDEN
    bits = bit_length(n) + 2  # the table stays under a quarter full
    for i in range(1 << bits):
        table[i] = EMPTY
    merged = False
    for i in range(n):
        at = np.int64(np.uint64(digest[i]) >> np.uint64(64 - bits))  # the top bits are the best mixed
        group[i] = i
        while table[at] >= 0:
            first = table[at]
            difference = digest[first] ^ digest[i]
            if difference == 0:
                for word in range(n_words):
                    difference |= (raw(words[word])[i] ^ raw(words[word])[first]) & keep[word]
                if difference == 0:
                    group[i], merged = first, True
                    break
            at = (at + 1) & ((1 << bits) - 1)
        table[at] = group[i]
    return merged


@inlined
def add_up(work: Workspace, n: int, size: int, leaf: bool) -> None:
    """Move each child's q to its group: to the same child of the group's node, or at a leaf to that node.

    The children as they were stay in the upper half of the slots.
    """
    half, trailing, group = len(work.slot_q) // 2, work.state[0].trailing, raw(work.group)
    q, trail = raw(work.slot_q), raw(work.slot_columns[TRAIL])
    for slot in range(n * size):
        q[half + slot], q[slot] = q[slot], 0.0
    for slot in range(n * size if trailing else 0):
        trail[half + slot] = trail[slot]
    for slot in range(n * size, work.state[0].n):  # a leaf can have more ancestors than children
        q[slot] = 0.0
    for x in range(size):
        for i in range(n):
            source, target = half + i * size + x, group[i] if leaf else group[i] * size + x
            if not trailing:
                q[target] += q[source]
            elif q[source] > 0:  # bring the two to the larger trail before adding
                mine, top = trail[target], trail[source]
                if q[target] > 0:
                    top = max(mine, top)
                    q[target] *= math.exp(mine - top)
                q[target] += q[source] * math.exp(trail[source] - top)
                trail[target] = top
