"""The heuristics: weighted mini-bucket and belief propagation on the same mini-buckets, which start at
``weighted``, and ``projection``, which has a folder of its own."""

import math

import as_core
lazy from as_core import Model, PseudoTree

lazy from .mini_buckets import Splitter
lazy from .sizing import peak_bytes


def _memory(model: Model, tree: PseudoTree, i_bound: int) -> int:
    buckets = Splitter(model, tree, as_core.Budget(memory=math.inf)).plain(i_bound, math.inf)
    return int(min(peak_bytes(buckets, iterate=True), 1e300))


@as_core.hookimpl
def as_heuristics() -> list[as_core.Heuristic]:
    module = "as_builtin.heuristics.weighted"
    return [
        as_core.Heuristic("wmb", f"{module}:wmb", _memory, options=("passes", "entries", "trials")),
        as_core.Heuristic("bp", f"{module}:bp", _memory, options=("passes", "entries", "trials", "alpha")),
        as_core.Heuristic("projection", "as_builtin.heuristics.projection:projection", options="entries"),
    ]
