"""What the queries of a posterior share: the way back to the user's values, and how far to trust probes."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from .._basics.arrays import Floats, Ints
from .._basics.errors import NoPosterior, PluginError
from .._basics.functions import signature_of
from .._basics.tables import offsets, ranges
from .._model.model import Model
from .._plugins.kinds import Query
from .._plugins.solutions import Sampler
from .bounds import log_mean
from .drawing import Drawn
from .estimate import Collect, Run
from .result import Result, error_bar
from .set_up import Prepared
from .shifts import Shifts

GROUPS = 32
"""Probes are pooled into at most this many independent groups, whose spread gives the error bars."""
RESAMPLING_STREAM = -2
"""The index for ``Settings.pilot_seed`` of the core's choices among a sampler's assignments."""


def labels(model: Model) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
    """The names of the variables and of their states; numbers where the model has none."""
    names = model.names or [str(v) for v in range(model.n_variables)]
    return names, model.states or [[str(x) for x in range(size)] for size in model.domain_sizes]


def describe_trust(effective: float, caution: str | None) -> str:
    if effective == math.inf:
        return "exact" if caution is None else f"approximate. {caution}"
    text = f"estimated, with an effective sample size of {effective:,.1f}"
    return text if caution is None else f"{text}. {caution}"


def effective_size(log_weights: Floats) -> float:
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.sum() ** 2 / (weights**2).sum())


@attrs.frozen
class Posterior:
    """A prepared model, with the way back from the values that its solver kept to the user's."""

    run: Run
    prepared: Prepared
    kept: Ints
    """For each value that the solver kept, its number among its variable's values in the user's model."""
    starts: Ints
    """Where each variable's start in ``kept``."""

    @classmethod
    def of(cls, run: Run, model: Model | Prepared, query: Query) -> Posterior:
        prepared = run.prepare(model, query)
        model, solution = prepared.model, prepared.solution
        if solution.log_z == -math.inf:
            raise NoPosterior("Z = 0: the evidence is impossible, so there is no posterior", proved=True)
        first, sizes, observed = offsets(model.domain_sizes), model.domain_sizes.copy(), list(model.evidence)
        lowest = first[:-1].copy()
        lowest[observed] += np.array(list(model.evidence.values()), np.int64)
        sizes[observed] = 1
        kept = ranges(lowest, sizes) if solution.kept is None else ranges(lowest, sizes)[solution.kept > 0]
        starts = np.searchsorted(kept, first)
        return cls(run, prepared, kept - first[:-1].repeat(np.diff(starts)), starts)

    @property
    def sizes(self) -> Ints:
        """The domain sizes of the solver's model."""
        return np.diff(self.starts)

    @property
    def shifts(self) -> Shifts:
        model = self.prepared.model
        return Shifts.of(model.factors, model.domain_sizes, self.kept, self.starts)

    @property
    def forced(self) -> bool:
        """Whether Z is known and every variable has one value left, so that nothing need be drawn."""
        return self.prepared.solution.log_z is not None and len(self.kept) == len(self.starts) - 1

    @property
    def sampler(self) -> Sampler:
        """The solver's, if it can show its assignments."""
        solution = self.prepared.solution
        sampler = solution.sampler
        if sampler is None or "keep" not in signature_of(sampler.draw).parameters:
            raise PluginError(
                f"solver {solution.solver!r} gave neither the exact answer to this query"
                " nor a sampler whose draw takes the keyword keep"
            )
        return sampler

    def restored(self, values: Ints) -> Ints:
        """The user's values for rows of the solver's, which are overwritten."""
        values += self.starts[:-1]
        return self.kept[values]

    def draw(self, sampler: Sampler, executor: Any, collect: Collect, run: Run | None = None) -> Drawn:
        drawn = (run or self.run).draw(self.prepared, sampler, executor, collect)
        if drawn.log_mean == -math.inf:
            raise NoPosterior("no probe found a solution; more time or memory would help", proved=False)
        return drawn

    def result(self, drawn: Drawn | None) -> Result:
        return self.run.result(self.prepared, drawn if self.prepared.solution.log_z is None else None)

    def caution(self, drawn: Drawn) -> str | None:
        """Why a posterior from these probes cannot be trusted, if so.

        Groups of them must pass the tests that earn Z its error bar. Many uneven probes make even groups.
        """
        groups = np.array_split(drawn.log_probes, min(GROUPS, len(drawn.log_probes)))
        pooled = attrs.evolve(drawn, log_probes=np.array([log_mean(group) for group in groups]))
        doubt = None if drawn.exact else error_bar(self.prepared.solution, pooled)[1]
        return doubt and "They cannot be trusted. " + doubt.replace("; the estimate may be low", "")
