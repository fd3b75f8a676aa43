"""Eliminating, in one compiled loop, the subtrees in which every bucket is small."""

from typing import NamedTuple

import numpy as np

import as_core
from as_core import Flags, Floats, Ints, Model, PseudoTree, Tables, kernel, scope_of, sum_onto, table_of


class SmallBuckets(NamedTuple):
    """Variable ``order[k]`` sends message ``k``. Items are the factors, and then the messages."""

    factors: Tables
    sizes: Ints
    order: Ints
    messages: Tables
    ptr: Ints
    items: Ints
    """The bucket of variable ``v`` is ``items[ptr[v]:ptr[v + 1]]``; the constants follow the last's."""
    work: Floats
    """Room for the largest bucket's table."""

    @classmethod
    def of(cls, model: Model, tree: PseudoTree, small: Flags, sizes: Ints) -> SmallBuckets:
        """``small`` says which variables to eliminate; the descendants of each must be among them. The
        messages are made for domains of these ``sizes``."""
        order = tree.order[small[tree.order] > 0]
        starts, listed = tree.contexts
        # A scope has the nearest ancestor last, so that it varies fastest.
        scope_vars = listed[::-1][
            as_core.ranges(len(listed) - starts[tree.position[order] + 1], tree.widths[order])
        ]
        scope_ptr = as_core.offsets(tree.widths[order])
        table_ptr = as_core.offsets(as_core.table_entries(scope_ptr, scope_vars, sizes))
        owners = np.append(as_core.deepest_variables(model.factors, tree.position), tree.parent[order])
        messages = Tables(scope_ptr, scope_vars, table_ptr, np.zeros(table_ptr[-1]))
        work = np.empty((np.diff(table_ptr) * sizes[order]).max(initial=0))
        return cls(model.factors, sizes, order, messages, *as_core.buckets(owners, len(sizes)), work)

    def left(self, variables: Ints) -> tuple[Ints, Ints]:
        """The factors and the messages in these variables' buckets. Variable n's holds the constants."""
        items = self.items[as_core.ranges(self.ptr[variables], np.diff(self.ptr)[variables])]
        return items[items < self.factors.size], items[items >= self.factors.size] - self.factors.size

    def tables(self, variables: Ints) -> Tables:
        """A copy of the tables that :meth:`left` numbers."""
        factors, messages = self.left(variables)
        return self.factors.select(factors).joined(self.messages.select(messages))


@kernel
def largest_below(order: Ints, parent: Ints, values: Floats) -> Floats:
    """Raise each variable's value, in place, to the largest in its subtree."""
    for v in order:
        if parent[v] >= 0:
            values[parent[v]] = max(values[parent[v]], values[v])
    return values


@kernel(from_python=False)
def _product(buckets: SmallBuckets, k: int) -> tuple[Floats, Ints]:
    """The log table of the bucket that sends message ``k``, and its scope."""
    v, context = buckets.order[k], scope_of(buckets.messages, k)
    scope = np.empty(len(context) + 1, np.int64)
    for axis in range(len(scope)):
        scope[axis] = context[axis] if axis < len(context) else v
    items = buckets.items[buckets.ptr[v] : buckets.ptr[v + 1]]
    as_core.log_product(buckets.work, scope, buckets.factors, buckets.messages, items, buckets.sizes)
    return buckets.work[: len(table_of(buckets.messages, k)) * buckets.sizes[v]], scope


@kernel(as_argument=False)
def send_messages(buckets: SmallBuckets, maximise: bool, stop: Flags) -> None:
    """Sum each variable out, or else take the maximum over it."""
    for k in range(len(buckets.order)):
        if stop[0]:
            return
        message, table = table_of(buckets.messages, k), _product(buckets, k)[0]
        size = buckets.sizes[buckets.order[k]]
        if maximise or size == 1:
            for i in range(len(message)):
                message[i] = table[i * size]
                for j in range(i * size + 1, (i + 1) * size):
                    message[i] = max(message[i], table[j])
        else:
            as_core.log_sum_last(message, table, 1.0)


@kernel(as_argument=False)
def hand_down(
    buckets: SmallBuckets, beliefs: Tables, marginals: Floats, starts: Ints, joints: Tables, stop: Flags
) -> None:
    """Write each eliminated variable's marginal at its place in ``starts``.

    ``beliefs`` holds, as probabilities, the posterior of each message's scope. Those of the messages that no
    small bucket receives are given, and the rest are filled in on the way down. ``joints`` takes the
    posteriors of the last factors.
    """
    n_factors = len(buckets.factors.scope_ptr) - 1
    first_joint = n_factors - (len(joints.scope_ptr) - 1)
    for k in range(len(buckets.order) - 1, -1, -1):
        if stop[0]:
            return
        v, message, belief = buckets.order[k], table_of(buckets.messages, k), table_of(beliefs, k)
        (table, scope), size = _product(buckets, k), buckets.sizes[v]
        for i in range(len(message)):
            for j in range(np.uint64(i * size), np.uint64((i + 1) * size)):
                table[j] = as_core.vector_exp(table[j] - message[i]) * belief[i]  # 0/0 gives NaN, and so 0
        sum_onto(marginals[starts[v] : starts[v + 1]], scope[-1:], table, scope, buckets.sizes)
        for item in buckets.items[buckets.ptr[v] : buckets.ptr[v + 1]]:
            if item >= n_factors:
                child = item - n_factors
                sum_onto(table_of(beliefs, child), scope_of(beliefs, child), table, scope, buckets.sizes)
            elif item >= first_joint:
                i = item - first_joint
                sum_onto(table_of(joints, i), scope_of(joints, i), table, scope, buckets.sizes)
