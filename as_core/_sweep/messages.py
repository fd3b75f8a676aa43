"""Checking a heuristic's messages against their contract, before any kernel indexes with them."""

import numpy as np

from .._basics.arrays import Ints
from .._basics.errors import PluginError
from .._basics.tables import Tables, offsets, table_entries
from .._compile.algebra import finite_range
from .._compile.kernel import kernel
from .._model.extremes import HUGE
from .._model.model import Model
from .._model.pseudo_tree import PseudoTree, deepest_variables
from .._plugins.solutions import Messages


def _require_moderate(model: Model, messages: Tables) -> None:
    """Refuse messages far beyond any sum of the model's log entries. They cancel in the ratio tables, and
    would take the model's own digits with them."""
    low, high = finite_range(messages.log_values)
    if (largest := max(high, -low)) > HUGE:
        logs = model.factors.log_values
        magnitudes = model.factors._replace(log_values=np.where(logs > -np.inf, np.abs(logs), 0.0))
        if largest > HUGE + 8 * (magnitudes.maxima().sum() + np.log(model.domain_sizes).sum()):
            raise PluginError(f"its messages have diverged: they hold a log entry of magnitude {largest:.2g}")


def checked_messages(model: Model, tree: PseudoTree, messages: Messages) -> Messages:
    """The messages with contiguous arrays of the kernels' types, or a :class:`PluginError` with the cause."""
    if not isinstance(messages, Messages) or not isinstance(messages.tables, Tables):
        raise PluginError(f"it must return Messages that hold Tables, not {type(messages).__name__}")
    tables, n = _checked_tables(messages.tables, model.domain_sizes), model.n_variables
    count = tables.size
    _require_moderate(model, tables)
    sender = _indices(messages.sender, "sender", count, 0, n)
    receiver = _indices(messages.receiver, "receiver", count, -1, n)
    of_factor = _indices(messages.factor_absorber, "factor_absorber", model.factors.size, -1, count)
    of_message = _indices(messages.message_absorber, "message_absorber", count, -1, count)

    first, span = _preorder(tree.order, tree.parent)

    def above(upper: Ints, lower: Ints) -> np.ndarray:
        return (first[upper] <= first[lower]) & (first[lower] < first[upper] + span[upper])

    bad = ~above(receiver, sender) | (receiver == sender)
    _refuse(np.flatnonzero(bad), "the receiver of message {} is not an ancestor of its sender")
    owner = np.repeat(np.arange(count), tables.arities)
    bad = ~above(tables.scope_vars, receiver[owner])
    _refuse(owner[bad], "the scope of message {} holds more than its receiver and the receiver's ancestors")
    for kind, absorber, bucket in [
        ("factor", of_factor, deepest_variables(model.factors, tree.position)),
        ("message", of_message, receiver),
    ]:
        absorbed = np.flatnonzero(absorber >= 0)
        bad = sender[absorber[absorbed]] != bucket[absorbed]
        _refuse(absorbed[bad], kind + " {} is not in the bucket of the message that absorbs it")
    return Messages(tables, sender, receiver, of_factor, of_message)


def _checked_tables(tables: Tables, sizes: Ints) -> Tables:
    values = np.asarray(tables.log_values)
    if values.ndim != 1 or values.dtype.kind not in "fiu":
        raise PluginError("log_values must be a flat array of numbers")
    count, n_vars = max(np.size(tables.scope_ptr) - 1, 0), np.size(tables.scope_vars)
    scope_ptr = _indices(tables.scope_ptr, "scope_ptr", count + 1, 0, n_vars + 1)
    table_ptr = _indices(tables.table_ptr, "table_ptr", count + 1, 0, len(values) + 1)
    scope_vars = _indices(tables.scope_vars, "scope_vars", n_vars, 0, len(sizes))
    lengths = np.diff(scope_ptr)
    if (lengths < 0).any() or offsets(lengths)[-1] != n_vars or table_ptr[0] or table_ptr[-1] != len(values):
        raise PluginError("scope_ptr and table_ptr must rise from 0 to the lengths of their arrays")
    keys = np.sort(np.repeat(np.arange(count), lengths) * len(sizes) + scope_vars)
    _refuse(keys[1:][np.diff(keys) == 0] // len(sizes), "the scope of message {} repeats a variable")
    bad = table_entries(scope_ptr, scope_vars, sizes) != np.diff(table_ptr)
    _refuse(np.flatnonzero(bad), "the table of message {} does not have the size of its scope")
    values = np.require(values, np.float64, ["C", "W"])
    if not values.max(initial=0) < np.inf:
        entries = np.flatnonzero(~(values < np.inf))
        _refuse(np.searchsorted(table_ptr, entries, "right") - 1, "message {} holds NaN or +inf")
    return Tables(scope_ptr, scope_vars, table_ptr, values)


def _indices(given: Ints, name: str, length: int, low: int, end: int) -> Ints:
    array = np.asarray(given)
    if array.shape != (length,) or (length and array.dtype.kind not in "iu"):
        raise PluginError(f"{name} must hold {length} integers, not {array.dtype} of shape {array.shape}")
    _refuse(array[(array < low) | (array >= end)], f"{name} holds {{}}, outside {low} to {end - 1}")
    return np.require(array, np.int64, ["C", "W"])


def _refuse(culprits: Ints, cause: str) -> None:
    if len(culprits):
        raise PluginError(cause.format(culprits[0]))


@kernel
def _preorder(order: Ints, parent: Ints) -> tuple[Ints, Ints]:
    """Each variable's depth-first number and the size of its subtree; index −1 stands above the roots."""
    n = len(order)
    first, span, taken = np.full(n + 1, 0), np.full(n + 1, 1), np.full(n + 1, 1)
    for v in order:
        span[parent[v]] += span[v]
    for at in range(n - 1, -1, -1):
        v = order[at]
        first[v] = first[parent[v]] + taken[parent[v]]
        taken[parent[v]] += span[v]
    return first, span
