"""The forward and backward passes of weighted mini-bucket (Liu and Ihler, 2011).

Mini-bucket m has a potential ψ (its items and its cost shift) and a weight w. It sends
``w · log Σ exp(ψ / w)``, and its belief is ``exp((ψ − message) / w)`` times the marginal of the message's
scope, which comes back from the mini-bucket that absorbs the message.
"""

from typing import NamedTuple

import numpy as np

from as_core import (
    Flags,
    Floats,
    Ints,
    Tables,
    add_onto,
    finite_range,
    kernel,
    log_product,
    log_sum_last,
    scope_of,
    sum_onto,
    table_of,
    vector_exp,
    vector_log,
)

from .mini_buckets import MiniBuckets

_FLOOR = -600.0  # beliefs are raised to this, so that only a true zero is zero

_inner = kernel(fastmath={"contract"}, from_python=False)


class State(NamedTuple):
    """What the passes update, with a table or an entry for each mini-bucket."""

    messages: Tables
    shifts: Tables
    """Cost shifts, over the variables that the whole bucket shares."""
    log_marginals: Floats
    """Laid out as the messages are; empty before the first backward pass."""
    shares: Floats
    """They sum to 1 over a bucket, and are the weights when α is 0."""
    entropies: Floats
    """Of the bucket's variable given the rest of the scope: the slope of the bound in the weight."""
    inexact: Flags
    """Whether a bucket was split at or below it; the other messages never change after the first pass."""
    entry_ptr: Ints
    """The offsets of the mini-buckets' potentials, were they laid end to end."""
    potentials: Floats
    """Room for those of one bucket. Each worker has its own, as it has of ``belief``."""
    belief: Floats
    """Room for the largest."""


@_inner
def _potential(out: Floats, buckets: MiniBuckets, factors: Tables, state: State, m: int) -> Ints:
    """Write ψ of mini-bucket ``m``, and return its scope."""
    scope = buckets.scope_vars[buckets.scope_ptr[m] : buckets.scope_ptr[m + 1]]
    items = buckets.items[buckets.item_ptr[m] : buckets.item_ptr[m + 1]]
    log_product(out, scope, factors, state.messages, items, buckets.sizes)
    if len(scope_of(state.shifts, m)):
        add_onto(out, scope, table_of(state.shifts, m), scope_of(state.shifts, m), buckets.sizes)
    return scope


@_inner
def _belief(potential: Floats, state: State, m: int, weight: float) -> Floats:
    """The linear belief of mini-bucket ``m``, with a maximum of 1."""
    belief, message, power = state.belief[: len(potential)], table_of(state.messages, m), 1 / weight
    size = len(potential) // len(message)
    if len(state.log_marginals):
        marginal = state.log_marginals[state.messages.table_ptr[m] : state.messages.table_ptr[m + 1]]
        for i in range(len(message)):
            rest = marginal[i] - message[i] * power if message[i] > -np.inf else 0.0
            for j in range(np.uint64(i * size), np.uint64((i + 1) * size)):
                belief[j] = potential[j] * power + rest
    else:
        for i in range(len(belief)):
            belief[i] = potential[i] * power
    top = finite_range(belief)[1]
    for i in range(len(belief)):
        belief[i] = vector_exp(max(belief[i] - top, _FLOOR)) if belief[i] > -np.inf else 0.0
    return belief


@kernel(inline="always")
def _match(buckets: MiniBuckets, state: State, first: int, end: int, extra: float, step: float) -> None:
    """Moment matching: move the shifts of one bucket, and its potentials with them, a ``step`` of the way
    to where its beliefs agree on the variables that they share. ``extra`` is each weight less its share."""
    shared, cells = scope_of(state.shifts, first), len(table_of(state.shifts, first))
    own, joint = np.empty((end - first) * cells), np.full(cells, 0.0)
    base = state.entry_ptr[first]
    for m in range(first, end):
        scope = buckets.scope_vars[buckets.scope_ptr[m] : buckets.scope_ptr[m + 1]]
        potential = state.potentials[state.entry_ptr[m] - base : state.entry_ptr[m + 1] - base]
        marginal, shift = own[(m - first) * cells : (m - first + 1) * cells], table_of(state.shifts, m)
        weight = state.shares[m] + extra
        sum_onto(marginal, shared, _belief(potential, state, m, weight), scope, buckets.sizes)
        for i in range(cells):
            marginal[i] = weight * vector_log(marginal[i]) - shift[i] if marginal[i] > 0 else -np.inf
            joint[i] += marginal[i]
    size = buckets.sizes[shared[-1]]
    totals = np.full(cells // size, 0.0)
    if extra > 0:
        log_sum_last(totals, joint, 1.0)
    for m in range(first, end):
        change, shift = own[(m - first) * cells : (m - first + 1) * cells], table_of(state.shifts, m)
        for row in range(len(totals)):
            for j in range(np.uint64(row * size), np.uint64((row + 1) * size)):
                # Below the floor the beliefs no longer answer to the shifts, which would then swing ever
                # wider.
                conditional = max(joint[j] - totals[row], _FLOOR)
                target = state.shares[m] * joint[j] + extra * conditional - change[j]
                change[j] = step * (target - shift[j]) if joint[j] > -np.inf else -np.inf
                shift[j] += change[j]
        scope = buckets.scope_vars[buckets.scope_ptr[m] : buckets.scope_ptr[m + 1]]
        add_onto(state.potentials[state.entry_ptr[m] - base :], scope, change, shared, buckets.sizes)


@kernel(as_argument=False)
def forward(
    buckets: MiniBuckets,
    factors: Tables,
    state: State,
    positions: Ints,
    stop: Flags,
    alpha: float,
    step: float,
) -> None:
    """Match the moments of the buckets at these positions, and send their messages."""
    for at in positions:
        if stop[0]:
            return
        first, end = buckets.bucket_ptr[at], buckets.bucket_ptr[at + 1]
        if first == end or (len(state.log_marginals) and not state.inexact[first]):
            continue
        base, extra = state.entry_ptr[first], alpha * (1 - 1 / (end - first))
        for m in range(first, end):
            state.inexact[m] |= end - first > 1
            parent = buckets.absorber[len(factors.scope_ptr) - 1 + m]
            if parent >= 0 and state.inexact[m]:  # only 1 is ever written, since another worker may write too
                state.inexact[parent] = 1
            _potential(state.potentials[state.entry_ptr[m] - base :], buckets, factors, state, m)
        if end - first > 1:
            _match(buckets, state, first, end, extra, step)
        for m in range(first, end):
            potential = state.potentials[state.entry_ptr[m] - base : state.entry_ptr[m + 1] - base]
            log_sum_last(table_of(state.messages, m), potential, state.shares[m] + extra)


@kernel(fastmath={"contract", "reassoc"}, as_argument=False)
def backward(
    buckets: MiniBuckets, factors: Tables, state: State, positions: Ints, stop: Flags, alpha: float
) -> None:
    """From the last of these positions to the first, hand each belief's marginals to the messages that it
    absorbed, and measure its entropy."""
    n_factors, messages = len(factors.scope_ptr) - 1, state.messages
    for index in range(len(positions) - 1, -1, -1):
        if stop[0]:
            return
        at = positions[index]
        first, end = buckets.bucket_ptr[at], buckets.bucket_ptr[at + 1]
        for m in range(first, end):
            if not state.inexact[m]:
                continue
            potential = state.potentials[: state.entry_ptr[m + 1] - state.entry_ptr[m]]
            weight = state.shares[m] + alpha * (1 - 1 / (end - first))
            scope = _potential(potential, buckets, factors, state, m)
            belief, message = _belief(potential, state, m, weight), table_of(messages, m)
            if end - first > 1:
                size, total, surprise = len(belief) // len(message), 0.0, 0.0
                for i in range(len(message)):
                    for j in range(np.uint64(i * size), np.uint64((i + 1) * size)):
                        total += belief[j]
                        surprise += belief[j] * (message[i] - potential[j]) if belief[j] > 0 else 0.0
                state.entropies[m] = surprise / (weight * total) if total > 0 else 0.0
            for k in range(buckets.item_ptr[m], buckets.item_ptr[m + 1]):
                child = buckets.items[k] - n_factors
                if child >= 0 and state.inexact[child]:
                    marginal = state.log_marginals[messages.table_ptr[child] : messages.table_ptr[child + 1]]
                    sum_onto(marginal, scope_of(messages, child), belief, scope, buckets.sizes)
                    for i in range(len(marginal)):
                        marginal[i] = vector_log(marginal[i])
