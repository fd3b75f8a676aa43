"""The weighted mini-bucket heuristic."""

import math

import numpy as np

import as_core
from as_core import Budget, Messages, Model, PseudoTree, Settings

from .mini_buckets import partition, zero_tables
from .passes import State, forward


def wmb(model: Model, tree: PseudoTree, settings: Settings, budget: Budget) -> Messages:
    i_bound = min(10, tree.width) if settings.i_bound is None else settings.i_bound
    buckets, factors = partition(model, tree, i_bound), model.factors
    if 16 * buckets.entries.sum() > settings.memory:
        raise as_core.InputError(f"the tables at i-bound {i_bound} do not fit in the memory")
    counts, entry_ptr = np.diff(buckets.bucket_ptr), as_core.offsets(buckets.entries)
    state = State(
        zero_tables(*buckets.message_scopes(), buckets.sizes),
        zero_tables(*buckets.shared_scopes(), buckets.sizes),
        np.empty(0),
        1 / np.repeat(counts, counts),
        np.zeros(counts.sum()),
        entry_ptr,
        np.empty(np.diff(entry_ptr[buckets.bucket_ptr]).max(initial=0)),
        np.empty(np.diff(entry_ptr).max(initial=0)),
    )
    forward(buckets, factors, state, 0.0, 1.0, np.zeros(1, np.uint8))
    constants = np.concatenate([t.log_values[t.table_ptr[:-1]] for t in (factors, state.messages)])
    of_factor, of_message = np.split(buckets.absorber, [factors.size])
    receiver = as_core.deepest_variables(state.messages, tree.position)
    log_upper = math.fsum(constants[buckets.absorber < 0])
    return Messages(state.messages, buckets.sender, receiver, of_factor, of_message, log_upper, i_bound)
