"""The variant of weighted mini-bucket that the authors' binary uses, to compare the two sweeps alone.

It fills mini-buckets by first fit, where ``wmb`` searches for a partition, and it matches moments on the
bucket's variable, where ``wmb`` uses all that the mini-buckets share. It is meant for small iB.
"""

from typing import NamedTuple

import numpy as np

import as_core
from as_core import Floats


class _Item(NamedTuple):
    """A factor or a message. The table has an axis for each variable of the scope, which is sorted."""

    scope: list[int]
    table: Floats
    number: int


def _first_fit(items: list[_Item], most: int) -> list[list[_Item]]:
    parts: list[list[_Item]] = []
    for item in sorted(items, key=lambda item: (-len(item.scope), item.scope)):
        for part in parts:
            held = {v for other in part for v in other.scope}
            if len(item.scope) <= most and len(held.union(item.scope)) <= max(most, len(held)):
                part.append(item)
                break
        else:
            parts.append([item])
    return parts


def _product(part: list[_Item], variable: int, sizes: as_core.Ints) -> tuple[list[int], Floats]:
    """The other variables of a mini-bucket, and its log table with ``variable`` on the last axis."""
    scope = sorted({v for item in part for v in item.scope})
    table = sum(item.table.reshape([sizes[v] if v in item.scope else 1 for v in scope]) for item in part)
    return [v for v in scope if v != variable], np.moveaxis(np.asarray(table), scope.index(variable), -1)


def first_fit(
    model: as_core.Model, tree: as_core.PseudoTree, settings: as_core.Settings, budget: as_core.Budget
) -> as_core.Messages:
    assert settings.i_bound is not None
    factors, sizes = model.factors, model.domain_sizes
    buckets: dict[int, list[_Item]] = {v: [] for v in range(-1, len(sizes))}  # −1 takes the constants
    messages: list[_Item] = []
    senders: list[int] = []
    absorbers: dict[int, int] = {}

    def file(item: _Item) -> None:
        buckets[min(item.scope, key=lambda v: tree.position[v], default=-1)].append(item)

    for i in range(factors.size):
        scope = factors.scope(i)
        file(
            _Item(
                sorted(scope.tolist()),
                factors.log_table(i).reshape(sizes[scope]).transpose(scope.argsort()),
                i,
            )
        )
    for variable in tree.order[sizes[tree.order] > 1].tolist():
        unit = _Item([variable], np.zeros(sizes[variable]), -1)
        parts = _first_fit(buckets[variable] or [unit], settings.i_bound + 1)
        products, weight = [_product(part, variable, sizes) for part in parts], 1 / len(parts)
        moments = [np.logaddexp.reduce(table.reshape(-1, sizes[variable]) / weight) for _, table in products]
        target = weight * np.sum(moments, axis=0)
        for part, (others, table), own in zip(parts, products, moments, strict=True):
            shift = target - np.where(own > -np.inf, own, 0)
            absorbers |= {item.number: len(messages) for item in part}
            message = weight * np.logaddexp.reduce(table / weight + shift, axis=-1)
            messages.append(_Item(others, np.asarray(message), factors.size + len(messages)))
            senders.append(variable)
            file(messages[-1])
    tables = as_core.Tables.pack((item.scope, item.table) for item in messages)
    absorber = np.array([absorbers.get(i, -1) for i in range(factors.size + len(messages))])
    return as_core.Messages(
        tables,
        np.array(senders),
        as_core.deepest_variables(tables, tree.position),
        absorber[: factors.size],
        absorber[factors.size :],
        log_upper=float(sum(item.table for item in buckets[-1])),
        i_bound=settings.i_bound,
    )
