"""The one guard on every solver and heuristic: what contradicts a certain bound is refused, by name."""

import math
from typing import Any

import attrs
import numpy as np

from .._basics.errors import PluginError, blaming
from .._basics.footprint import array_bytes
from .._basics.functions import signature_of
from .._model.model import Model
from .._plugins.budget import Budget
from .._plugins.kinds import Query, Solver
from .._plugins.registry import registry
from .._plugins.settings import Settings
from .._plugins.solutions import Sampler, Solution
from .baseline import BaselineSampler
from .bounds import LN10, probable_bounds
from .drawing import Drawn

ROUNDING = 1e-9  # relative, between two ways to the same ln Z


def _exceeds(low: float, high: float) -> bool:
    return low > high and not math.isclose(low, high, rel_tol=ROUNDING, abs_tol=10 * ROUNDING)


@attrs.frozen
class Certain:
    """Bounds on ln Z that hold for certain."""

    lower: float = -math.inf
    upper: float = math.inf

    @classmethod
    def of(cls, model: Model) -> Certain:
        """From one look at a model without evidence: an assignment's weight, and every table at its
        maximum."""
        lower = BaselineSampler.of(model).draw(0, 0, 1, Budget().stop).log_best
        return cls(lower, float(model.factors.maxima().sum() + np.log(model.domain_sizes).sum()))

    def narrowed(self, lower: float, upper: float, source: object) -> Certain:
        """With these bounds too. If they cannot all hold, it raises a :class:`PluginError` on ``source``."""
        if not (lower < math.inf and upper <= math.inf) or _exceeds(lower, upper):
            raise PluginError(f"{source} puts log10 Z between {lower / LN10:.10g} and {upper / LN10:.10g}")
        if _exceeds(lower, self.upper):
            raise self._contradiction(source, f"{lower / LN10:.10g} or above", "at most", self.upper)
        if _exceeds(self.lower, upper):
            raise self._contradiction(source, f"{upper / LN10:.10g} or below", "at least", self.lower)
        return Certain(max(self.lower, lower), min(self.upper, upper))

    def with_solution(self, solution: Solution) -> Certain:
        """With a solution's bounds, between which its ``log_z`` must lie."""
        source = ", with ".join([f"solver {solution.solver!r}", *solution.third_parties[:1]])
        known = self.narrowed(solution.log_lower, solution.log_upper, source)
        if solution.log_z is not None:
            known.narrowed(solution.log_z, solution.log_z, source)
        return known

    def with_probes(self, drawn: Drawn, source: object, risk: float = 1e-9) -> Certain:
        """With the heaviest assignment that the probes met. Unbiased probes are refused with at most this
        risk.

        Only probes that are too high convict a sampler: low ones are what a heavy tail gives.
        """
        if _exceeds(drawn.log_mean, self.upper):
            self.narrowed(probable_bounds(drawn.log_probes, math.inf, 1 - risk)[0], math.inf, source)
        return self.narrowed(drawn.log_best, math.inf, source)

    @staticmethod
    def _contradiction(source: object, claim: str, side: str, bound: float) -> PluginError:
        return PluginError(
            f"{source} contradicts a certain bound: it puts log10 Z at {claim},"
            f" but that is {side} {bound / LN10:.10g}"
        )


def _between_bounds(solution: Solution, solver: Solver, known: Certain) -> Solution:
    """Bounds alone make an approximation: their middle or the only one, held within what is certain."""
    if not (bounds := [bound for bound in (solution.log_lower, solution.log_upper) if math.isfinite(bound)]):
        return solution
    known = known.narrowed(solution.log_lower, solution.log_upper, solver)
    log_z = min(max(sum(bounds) / len(bounds), known.lower), known.upper)
    return attrs.evolve(solution, log_z=log_z, approximate=True).noting("It gives only bounds.")


def call_solver(
    solver: Solver, model: Model, settings: Settings, budget: Budget, known: Certain, query: Query = "z"
) -> Solution | None:
    """Run a :class:`Solver` on a model without evidence, and hold what it returns against what is known."""
    with blaming(solver):
        told = query != "z" and "query" in signature_of(solver.function).parameters
        keywords: dict[str, Any] = {"query": query} if told else {}
        solution = solver.function(model, settings, budget, **keywords)
        if solution is None:
            return None
        if isinstance(solution, Solution) and solution.log_z is None and solution.sampler is None:
            solution = _between_bounds(solution, solver, known)
        if not isinstance(solution, Solution) or (
            solution.log_z is None and not isinstance(solution.sampler, Sampler)
        ):
            raise PluginError(f"{solver} must return None, or a Solution with log_z or a sampler, or a bound")
        if not (solution.log_z or 0) < math.inf:
            raise PluginError(f"{solver} returned a log_z of {solution.log_z}")
        if solution.sampler is not None and not solution.table_bytes:
            solution = attrs.evolve(solution, table_bytes=array_bytes(solution.sampler, beside=model))
        if not solver.exact and solution.sampler is not None:
            solution = attrs.evolve(solution, log_z=None)
        solution = attrs.evolve(
            solution,
            solver=solution.solver or solver.name,
            approximate=solution.log_z is not None and (solution.approximate or not solver.exact),
            third_parties=(*registry().third_parties(solver), *solution.third_parties),
        )
        known.with_solution(solution)
    return solution
