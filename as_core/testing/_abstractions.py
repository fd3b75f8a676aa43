"""Checks of the plugins that the sweep calls. They run inside the sweep, under its own guards."""

import functools
import itertools
import time
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from .._basics.arrays import Floats, Ints
from .._basics.tables import Tables
from .._compile.intrinsics import frozen
from .._compile.streams import stream
from .._model.model import Model
from .._model.pseudo_tree import PseudoTree
from .._plugins.budget import Budget
from .._plugins.kinds import (
    Abstraction,
    Heuristic,
    Lookahead,
    Partitioner,
    Plugin,
    Resampler,
    ValueFunction,
)
from .._plugins.settings import Settings
from .._plugins.signatures import Level
from .._plugins.solutions import Messages
from .._sweep.linking import plain_function
from .._sweep.sampler import PAPER_ABSTRACTION, abstraction_sampling, find_scheme
from ._bias import draw, find_bias, require_repeatable, require_unbiased
from ._cases import Case, spin_glass, tree_of
from ._report import Fault, on, require

PROBES, RESAMPLINGS = 500, 10_000  # in the first stage of a test of bias
TIMED_N_ABS, TIMED_SECONDS = 1024, 0.2


def _no_messages(model: Model, *_: Any) -> Messages:
    none = np.empty(0, np.int64)
    return Messages(Tables.pack([]), none, none, np.full(model.factors.size, -1), none)


def _one_state(mu: Floats, *_: Any) -> Ints:
    return np.array([len(mu)])


def _sampler(model: Model, tree: PseudoTree, settings: Settings, **changes: Any) -> Any:
    return abstraction_sampling(model, tree, attrs.evolve(settings, **changes), Budget()).sampler


def _levels() -> Iterator[tuple[str, Floats, int]]:
    """Awkward values for the nodes of one level, each with an nAbs."""
    rng = np.random.default_rng(0)
    for n, n_abs in [(1, 1), (1, 4), (2, 1), (3, 2), (4, 4), (5, 4), (8, 3), (65, 64), (300, 2), (300, 37)]:
        shapes = {
            "distinct values": rng.random(n),
            "equal values": np.full(n, 0.1),
            "ties": rng.integers(1, 4, n) / 3,
            "some zeros": rng.random(n) * (np.arange(n) % 3 == 0),
            "only zeros": np.zeros(n),
            "one dominant value": np.where(np.arange(n) == n // 2, 1, 1e-20),
            "a range of 1e300": rng.permutation(np.geomspace(1e-300, 1, n)),
        }
        for shape, values in shapes.items():
            yield f"{n} node{'s' * (n > 1)} with {shape}, at n_abs {n_abs}", values, n_abs


def _sweep_level(q: Floats, settings: Settings, **changes: Any) -> None:
    """Run probes whose only abstracted level has this q: a root, over a leaf that no heuristic describes."""
    q = np.append(q, 0.0)  # a dead node, because the sweep passes over a variable with one value
    model = Model.from_factors([len(q), 2], [([0], q), ([0, 1], np.ones((len(q), 2)))]).conditioned()
    tree, blind = PseudoTree.from_order(model, np.array([1, 0])), Heuristic("none", _no_messages)
    if sampler := _sampler(model, tree, settings, heuristic=blind, **changes):
        draw(sampler, 0, 3)


def _cut(mu: Floats, n_abs: int, settings: Settings) -> None:
    def given(level: Level, *_: Any) -> Floats:
        return mu[: len(level.q)]

    _sweep_level(np.maximum(mu, 1e-9), settings, value=ValueFunction("given", given), n_abs=n_abs)


def _takes_labels(plugin: Partitioner, options: Any) -> bool:
    """A partitioner that is ``always`` called may refuse, by a ValueError, more distinct μ than states."""
    if not plugin.always or plugin.level:
        return False
    try:
        plain_function(plugin, options)(frozen(np.array([3.0, 2.0, 1.0]), (3,)), 2, stream(0, 0))
    except Exception as error:
        return isinstance(error, ValueError)
    return False


def _level_of(q: Floats, plugin: Resampler) -> Level:
    """The level that a sweep shows for this q, with the fields that the plugin needs."""
    seen: list[Level] = []

    def keep(level: Level, *_: Any) -> Floats:
        seen.append(Level(*level))
        return level.q

    _sweep_level(q, Settings(paper=True, n_abs=1), value=ValueFunction("keep", keep, plugin.needs))
    return seen[0]._replace(q=frozen(q, (len(q),)))


def _resample(plugin: Resampler, options: Any, q: Floats, n_abs: int, first: int, count: int) -> Floats:
    """Shape (count, nodes): the q of each node after each of some calls."""
    function, rng, shown = plain_function(plugin, options), stream(first, 0), frozen(q, (len(q),))
    level = [_level_of(q, plugin)] if plugin.level else []
    indices, new_q = zip(*(function(shown, n_abs, rng, *level) for _ in range(count)), strict=True)
    rows, calls = np.zeros((count, len(q))), np.repeat(np.arange(count), list(map(len, indices)))
    np.add.at(rows, (calls, np.concatenate(indices)), np.concatenate(new_q))
    require(
        not plugin.keeps_total or np.allclose(rows.sum(axis=1), q.sum(), rtol=1e-9, atol=0),
        "it declares keeps_total, but the new q do not sum to the old",
    )
    return rows


def _require_expected_q(plugin: Resampler, options: Any, q: Floats, n_abs: int) -> None:
    """Test each node, and the sums over the lightest and over the first nodes, where small biases add up."""
    n, rank = len(q), np.argsort(np.argsort(q))
    groups = {f"node {i}": np.arange(n) == i for i in range(n)} | {"all the nodes": rank < n}
    for k in range(2, n):
        groups |= {f"the {k} lightest nodes": rank < k, f"the first {k} nodes": np.arange(n) < k}
    members = np.array(list(groups.values()), float).T

    def sums(first: int, count: int) -> Floats:
        return _resample(plugin, options, q, n_abs, first, count) @ members

    if bias := find_bias(sums, q @ members, RESAMPLINGS, ceiling=q.sum()):
        group = list(groups)[bias.column]
        raise Fault(
            f"it is biased: over {bias.draws:,} calls,"
            f" the mean new q of {group} is {bias.ratio:.4g} times the old"
        )


def _nodes_per_second(sampler: Any) -> float:
    draw(sampler, 0, 1)
    nodes, began = 0, time.thread_time()
    while (seconds := time.thread_time() - began) < TIMED_SECONDS:
        nodes += draw(sampler, 0, 2).nodes
    return nodes / seconds


@attrs.frozen
class SweepTrial:
    """A plugin, with built-in partners that make it a whole abstraction."""

    plugin: Plugin
    cases: Sequence[Case]
    base: Settings

    @functools.cached_property
    def labels(self) -> bool:
        return isinstance(self.plugin, Partitioner) and _takes_labels(self.plugin, self.base.options)

    @property
    def settings(self) -> Settings:
        parts: dict[str, Any] = {"abstraction": self.plugin}
        if isinstance(self.plugin, Partitioner):
            parts = {"value": "relCB" if self.labels else "QB", "partitioner": self.plugin}
        elif isinstance(self.plugin, ValueFunction):
            parts = {"value": self.plugin, "partitioner": "simple"}
        elif isinstance(self.plugin, Lookahead):
            parts = {"lookahead": self.plugin}
        return attrs.evolve(self.base, paper=True, i_bound=1, n_abs=3, **parts)

    def _samplers(self, cases: Sequence[Case]) -> Iterator[tuple[Case, Any]]:
        for case in cases:
            if sampler := _sampler(case.model, case.tree, self.settings):
                yield case, sampler

    def contract(self) -> str:
        plugin, settings = self.plugin, self.settings
        manner = "compiled" if find_scheme(settings).compiled else "in Python"
        for name, values, n_abs in () if isinstance(plugin, Abstraction) else _levels():
            with on(name):
                if isinstance(plugin, Partitioner):
                    distinct = np.unique(values)[:n_abs]
                    _cut(np.minimum(values, distinct[-1]) if self.labels else values, n_abs, settings)
                elif isinstance(plugin, Resampler):
                    _sweep_level(values, settings, n_abs=n_abs)
                    if len(q := values[values > 0]) > n_abs:
                        _resample(plugin, settings.options, q, n_abs, 0, 3)
                else:
                    always = Partitioner("whole", _one_state, always=True)
                    _sweep_level(values, settings, partitioner=always, n_abs=n_abs)
        for (case, sampler), n_abs in itertools.product(self._samplers(self.cases), (1, 2, 5, 16)):
            with on(f"{case.name}, at n_abs {n_abs}"):
                draw(sampler.resized(n_abs), 0, 4)
        labels = "; it takes only labels" * self.labels
        return f"holds on ties, zeros, one node and a range of 1e300; it runs {manner}{labels}"

    def reproducible(self) -> str:
        for case, sampler in self._samplers(self.cases):
            with on(case.name):
                require_repeatable([sampler, sampler])
        return "a seed fixes every probe"

    def unbiased(self) -> str:
        if isinstance(self.plugin, Resampler):
            levels = [([1, 3], 1), ([2, 9, 1, 4, 3], 2), ([1, 1, 1, 1], 3), ([5, 30, 1, 8, 2, 12, 2], 4)]
            for q, n_abs in levels:
                with on(f"q = {q}, at n_abs {n_abs}"):
                    _require_expected_q(self.plugin, self.base.options, np.array(q, float), n_abs)
        for case, sampler in self._samplers([case for case in self.cases if case.gentle][:2]):
            with on(case.name):
                require_unbiased(sampler, case, PROBES)
        return "the mean of its probes agrees with Z by enumeration"

    def speed(self) -> str:
        model = spin_glass(12, 1.0).conditioned()
        sampler = _sampler(model, tree_of(model), self.settings, i_bound=4, n_abs=TIMED_N_ABS)
        rival = sampler.reconfigured(
            abstraction=PAPER_ABSTRACTION, value=None, partitioner=None, lookahead=None
        )
        mine, theirs = _nodes_per_second(sampler), _nodes_per_second(rival)
        return (
            f"{mine / 1e6:.3g} million nodes a second at n_abs {TIMED_N_ABS};"
            f" {PAPER_ABSTRACTION} makes {theirs / 1e6:.3g}"
        )
