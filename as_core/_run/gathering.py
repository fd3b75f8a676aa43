"""Samplers that wrap a solver's, and boil the assignments of its probes down on the worker that draws them.

What they gather is the ``extra`` of their :class:`Probes`. All values are those of the solver's model.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import attrs
import numpy as np

from .._basics.arrays import Flags, Floats, Ints
from .._basics.errors import PluginError
from .._basics.tables import Tables, offsets, ranges
from .._compile.kernel import kernel
from .._compile.streams import generator
from .._plugins.solutions import Keep, Probes
from .._sweep.sampler import AbstractionSampler
from .._sweep.workspace import Wanted
from .shifts import Shifts

VALUES_AT_ONCE = 1 << 18  # of a block of assignments
LEAST_TRACED = 64  # assignments from each probe of abstraction sampling, for its joints


@attrs.define(eq=False)
class Mean:
    """A weighted mean of arrays."""

    log_weight: float = -math.inf
    values: Any = 0.0

    def add(self, log_weight: float, values: Floats) -> None:
        if log_weight > -math.inf:
            self.log_weight = float(np.logaddexp(self.log_weight, log_weight))
            self.values = self.values + math.exp(log_weight - self.log_weight) * (values - self.values)


@kernel(allocates=False)
def _count(scopes: Tables, sizes: Ints, rows: Ints, weights: Floats, out: Floats) -> None:
    """Add each row's weight to the entry that it selects in each table of ``out``."""
    for p in range(len(rows)):
        for i in range(len(scopes.scope_ptr) - 1):
            entry = 0
            for k in range(scopes.scope_ptr[i], scopes.scope_ptr[i + 1]):
                v = scopes.scope_vars[k]
                entry = entry * sizes[v] + rows[p, v]
            out[scopes.table_ptr[i] + entry] += weights[p]


@attrs.frozen(eq=False)
class _Gatherer:
    sampler: Any
    sizes: Ints
    shifts: Shifts | None = attrs.field(default=None, kw_only=True)
    """If given, each assignment that the sampler keeps shares its weight with its shifts."""

    @property
    def size(self) -> int:
        return int(self.sampler.size)

    def resized(self, size: int) -> Self:
        return attrs.evolve(self, sampler=self.sampler.resized(size))

    def _probe(self, seed: int, index: int, stop: Flags, take: Keep) -> Probes:
        """One probe, or none after a stop. Its live assignments are checked, and go to ``take`` in blocks."""
        log_total, step = -math.inf, 1 + VALUES_AT_ONCE // len(self.sizes)

        def keep(values: Any, log_weights: Floats) -> None:
            nonlocal log_total
            if np.shape(values) != (len(log_weights), len(self.sizes)):
                raise PluginError("keep needs a row for each weight, with a value for each variable")
            live = np.flatnonzero(log_weights > -math.inf)
            for start in range(0, len(live), step):
                if stop[0]:
                    return
                block = live[start : start + step]
                rows = np.ascontiguousarray(values[block], np.int64)
                if ((rows < 0) | (rows >= self.sizes)).any():
                    raise PluginError("keep was given a value outside its variable's domain")
                log_total = np.logaddexp.reduce(log_weights[block], initial=log_total)
                weighted = rows, log_weights[block]
                for moved in self.shifts.spread(*weighted) if self.shifts else [weighted]:
                    take(*moved)

        probes: Probes = self.sampler.draw(seed, index, 1, stop, keep=keep)
        if stop[0] or not len(probes.log_values):
            return Probes(np.empty(0))
        if not math.isclose(log_total, probes.log_values[0], rel_tol=1e-9, abs_tol=1e-6):
            raise PluginError("the weights that keep was given do not sum to the probe's value")
        return probes


def _in_pieces(piece: Callable[[int], Probes], first: int, count: int, stop: Flags, extra: Any) -> Probes:
    """A batch, given the function that draws one or more probes from an index on."""
    pieces, done = [], 0
    while done < count and not stop[0] and len((probes := piece(first + done)).log_values):
        pieces.append(probes._replace(extra=None))
        done += len(probes.log_values)
    return Probes(
        np.concatenate([np.empty(0), *(probes.log_values for probes in pieces)]),
        sum(probes.nodes for probes in pieces),
        max((probes.log_best for probes in pieces), default=-math.inf),
        exact=bool(pieces) and all(probes.exact for probes in pieces),
        extra=extra,
    )


@attrs.frozen(eq=False)
class Tallier(_Gatherer):
    """Gathers, for each group of probes, the :class:`Mean` of the posteriors of some scopes."""

    scopes: Tables
    """Each variable alone, and then the joints. Their entries are not read."""
    groups: int

    def draw(self, seed: int, first: int, count: int, stop: Flags) -> Probes:
        means: dict[int, Mean] = {}

        def piece(index: int) -> Probes:
            # Runs of consecutive probes go to the groups in turn. A run is about a hundredth as long as its
            # index, so that quick probes are drawn many at a time.
            length = 1 << max(0, index.bit_length() - 7)
            mean, most = Mean(), min(length - index % length, first + count - index)
            if isinstance(self.sampler, AbstractionSampler):
                probes = self._swept(seed, index, most, stop, mean)
            else:
                probes = self._probe(seed, index, stop, lambda *block: mean.add(*self._counted(*block)))
            if len(probes.log_values):
                means.setdefault(index // length % self.groups, Mean()).add(mean.log_weight, mean.values)
            return probes

        return _in_pieces(piece, first, count, stop, means)

    def _counted(self, rows: Ints, log_weights: Floats) -> tuple[float, Floats]:
        log_total, out = np.logaddexp.reduce(log_weights), np.zeros(self.scopes.table_ptr[-1])
        _count(self.scopes, self.sizes, rows, np.exp(log_weights - log_total), out)
        return log_total, out

    def _swept(self, seed: int, index: int, count: int, stop: Flags, mean: Mean) -> Probes:
        """A backward pass gives the marginals of a whole probe. Joints are counted in draws from it."""
        n, variables = len(self.sizes), self.sampler.variables
        traced = max(LEAST_TRACED, min(self.size, 8 * VALUES_AT_ONCE // n)) if self.scopes.size > n else 0
        sampler = attrs.evolve(self.sampler, wanted=Wanted(marginals=True, samples=traced))
        probes: Probes = sampler.draw(seed, index, 1 if traced else count, stop)
        log_total = np.logaddexp.reduce(probes.log_values, initial=-math.inf)
        if log_total > -math.inf:
            found = np.ones(self.scopes.table_ptr[-1])
            if traced:
                found = self._counted(sampler.assignments(probes).astype(np.int64), np.zeros(traced))[1]
            found[ranges(offsets(self.sizes)[variables], self.sizes[variables])] = probes.extra[0]
            mean.add(log_total, found)
        return probes._replace(exact=probes.exact and not traced)


class Picked(NamedTuple):
    """Rows of values, each with the key by which it won its place. The least key wins."""

    rows: Any
    keys: Floats


@attrs.frozen(eq=False)
class Picker(_Gatherer):
    """Gathers assignments that are drawn by weight: one from each probe, or else ``places`` from them all.

    For each place, every block of assignments draws an exponential variate over its weight as its key.
    """

    places: int | None
    own_seed: int

    def draw(self, seed: int, first: int, count: int, stop: Flags) -> Probes:
        total = self.places or count
        if isinstance(self.sampler, AbstractionSampler):
            wanted = Wanted(samples=self.places) if self.places else Wanted(one_each=True)
            probes = attrs.evolve(self.sampler, wanted=wanted).draw(seed, first, count, stop)
            return probes._replace(extra=Picked(self.sampler.assignments(probes), probes.extra[2]))
        picked = Picked(np.zeros((total, len(self.sizes)), np.int32), np.full(total, math.inf))

        def piece(index: int) -> Probes:
            mine = slice(None) if self.places else slice(index - first, index - first + 1)
            rng, keys, wins = generator(self.own_seed, index), picked.keys[mine].copy(), []

            def take(rows: Ints, log_weights: Floats) -> None:
                edges = np.exp(log_weights - log_weights.max()).cumsum()
                new = np.log(rng.exponential(size=len(keys)) / edges[-1]) - log_weights.max()
                won, points = np.flatnonzero(new < keys), rng.random(len(keys)) * edges[-1]
                keys[won] = new[won]
                chosen, copies = np.unique(np.searchsorted(edges[:-1], points[won]), return_inverse=True)
                wins.append((won, rows[chosen].astype(np.int32), copies))

            probes = self._probe(seed, index, stop, take)
            if len(probes.log_values):  # a probe that was cut off wins nothing
                picked.keys[mine] = keys
                for won, rows, copies in wins:
                    picked.rows[mine][won] = rows[copies]
            return probes

        return _in_pieces(piece, first, count, stop, picked)
