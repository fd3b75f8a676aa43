"""Watching one run, for the plots that the results file cannot give."""

import collections
from typing import Any

import as_core

from .methods import Method, Runner


def trace(runner: Runner, method: Method, seed: int = 1) -> list[as_core.Result]:
    """The answer a few times a second, and at the end."""
    results = []

    def keep(progress: as_core.Progress) -> None:
        if progress.result is not None:
            results.append(progress.result)

    last = runner.run(method, seed, progress=keep)
    return [*results, last]


def kept_by_depth(runner: Runner, method: Method, seed: int = 1) -> dict[int, float]:
    """The mean count of nodes that an abstraction step keeps, at each depth of the pseudo tree.

    A level with at most nAbs nodes has no such step, unless the partitioner asks for one.
    """
    if not method.shares_set_up:
        raise as_core.InputError(f"probe sizes are drawn for named abstractions, and not for {method.name}")
    sampler: Any = runner.prepared(method).solution.sampler
    steps: collections.Counter[int] = collections.Counter()
    kept: collections.Counter[int] = collections.Counter()

    def count(step: as_core.Observation) -> None:
        depth = int(sampler.tables.tree.depth[step.variable])
        steps[depth] += 1
        kept[depth] += len(step.representatives)

    runner.run(method, seed, observer=count)
    if not steps:
        raise as_core.InputError(f"{method.label} never abstracts on this model; lower n-abs or i-bound")
    return {depth: kept[depth] / steps[depth] for depth in steps}
