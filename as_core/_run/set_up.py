"""Set-up: from a model and settings to a solution that is exact or ready to be sampled."""

import math
import secrets
from collections.abc import Mapping
from typing import Any, Unpack

import attrs

from .._basics.clock import clock
from .._basics.costs import COSTS
from .._basics.errors import InputError, OverBudget, suggest
from .._basics.machine import cores
from .._compile.ahead import helpers
from .._model import extremes
from .._model.model import Model
from .._model.pseudo_tree import PseudoTree
from .._plugins.budget import Budget
from .._plugins.kinds import Query
from .._plugins.registry import registry
from .._plugins.settings import Settings
from .._plugins.settings_dict import SettingsDict
from .._plugins.solutions import Solution
from .._sweep.sampler import AbstractionSampler, find_scheme
from .._sweep.subproblems import Context
from .baseline import baseline
from .drawing import draw_probes, one_blas_thread
from .guard import Certain, call_solver
from .loading import load_order, order_plugin
from .migration import migrated

AUTOMATIC, PUBLISHED = "auto", "sampling"  # the solvers that a run starts from, without and with ``paper``
LEAST_SECONDS = 0.3  # of set-up, however late it begins
PENALTY_STEP = 1e3
# Settings that only say how to draw, and those that need a new sweep but not a new heuristic.
DRAWING = {"time", "probes", "tolerance", "confidence", "seed", "workers"}
ABSTRACTION = {"abstraction", "value", "partitioner"}
SWEEP = ABSTRACTION | {"n_abs", "merge", "lookahead"}


@attrs.frozen(eq=False, repr=False)
class Prepared:
    """A model whose set-up is done. :func:`estimate` takes it in place of the model. It can be pickled."""

    model: Model
    settings: Settings
    query: Query
    solution: Solution
    known: Certain
    """What the probes are held against."""
    log_constant: float = 0.0
    """Huge table entries that were taken out of the model. The solution and the bounds leave them out."""

    def __repr__(self) -> str:
        return f"<Prepared: {self.model!r}, by the solver {self.solution.solver!r}>"

    def _sweeper(self) -> AbstractionSampler:
        if not isinstance(sampler := self.solution.sampler, AbstractionSampler):
            raise InputError(
                f"this model is prepared by {self.solution.solver!r} and has no probes to sweep;"
                ' prepare it with solver="sampling" and an i_bound below its width'
            )
        return sampler

    @property
    def tree(self) -> PseudoTree:
        """The pseudo tree of the model that is swept, which may have been simplified.

        On the OR tree, a probe visits its variables depth first, and each lies below the one before.
        """
        return self._sweeper().tables.tree

    def subproblem(self, variable: int, context: Context) -> Model:
        """The model below a node. Its ln Z is the true value of what ``level.log_h`` guesses.

        ``context`` is the node's column of ``level.context``, or a mapping from variable to value. Values are
        numbered as in the model that is swept, from which simplifying may have taken impossible ones.
        """
        return self._sweeper().subproblem(variable, context)


def complete(base: Settings | None, given: Mapping[str, Any]) -> Settings:
    """``base`` with the user's keywords, a seed and a count of workers. Every name in it is checked."""
    known = attrs.fields_dict(Settings)
    for key in given.keys() - known:
        raise InputError(f"unknown setting {key!r}; {suggest(key, known)}")
    chosen = attrs.asdict(base, recurse=False) if base else {}
    for together in ABSTRACTION, {"time", "probes"}:  # one of these that is given replaces them all
        chosen |= dict.fromkeys(together if given.keys() & together else ())
    chosen |= migrated(given)
    if chosen.get("seed") is None:
        chosen["seed"] = secrets.randbits(31)
    for key, default in ("setup_seed", chosen["seed"]), ("workers", cores()):
        if chosen.get(key) is None:
            chosen[key] = default
    settings, plugins = Settings(**chosen), registry()
    named: list[Any] = []
    if settings.names_abstraction or settings.lookahead is not None:
        (scheme := find_scheme(settings)).compiled  # noqa: B018 - checks their functions
        named += scheme.plugins
    if settings.heuristic:
        named.append(plugins.find("heuristic", settings.heuristic))
    solver = plugins.find("solver", settings.solver or AUTOMATIC)
    plugins.check_options(settings.options, [*named, solver])
    if settings.paper and ((settings.solver is not None and solver.name != PUBLISHED) or settings.merge):
        raise InputError("paper runs the published algorithm alone: it takes no solver and no merging")
    if settings.sampling_only and not solver.sweeps and solver.name != AUTOMATIC:
        raise InputError(
            f"{solver} contradicts no-exact, an abstraction, a look-ahead or n-abs, which ask for sampling"
        )
    return settings


def _look_seconds(model: Model) -> float:
    """About what it takes to set the baseline up and draw a probe."""
    return (len(model.factors.scope_vars) + model.n_variables) * COSTS.sorted_item / 2


def _solve(model: Model, settings: Settings, budget: Budget, query: Query) -> tuple[Solution, Certain]:
    """The solver's solution. If it is stopped or overruns, or the default finds none, the baseline's."""
    solver = registry().find("solver", PUBLISHED if settings.paper else AUTOMATIC)
    known = Certain.of(model) if settings.paper else Certain()  # the race takes its own look
    for_baseline = 2 * _look_seconds(model)  # its bounds, and its probe
    with budget.lasting(max(budget.left(), LEAST_SECONDS) - for_baseline).enforced() as limited:
        try:
            solution = call_solver(solver, model, settings, limited, known, query)
        except OverBudget as error:
            left_to_us = settings.solver in (None, AUTOMATIC) and not settings.sampling_only
            if query == "best" or not (left_to_us or limited.stop[0]):
                raise
            note = f"Plain importance sampling stands in, since {error}."
            solution = baseline(model, settings, budget).noting(note).amended({"auto.solver": "baseline"})
            known = Certain.of(model)
    assert solution is not None  # neither solver declines
    if not settings.paper:
        known = known.with_solution(solution)
        solution = attrs.evolve(solution, log_lower=known.lower, log_upper=known.upper)
    return solution, known


def _solve_with_penalties(
    model: Model, settings: Settings, budget: Budget, query: Query
) -> tuple[Solution, Certain]:
    """Take the huge penalties as zeros. If what is left does not outweigh them by far, put the least back.

    So no entry that is left is huge beside ln Z, and those that are gone could not move its last digit.
    """
    threshold = extremes.HUGE
    while True:
        harder, least = extremes.with_penalties_as_zeros(model, threshold)
        if least == math.inf:
            return _solve(model, settings, budget, query)
        solution, known = _solve(harder, settings, budget.share(0.5), query)
        log_z = known.lower if solution.log_z is None else solution.log_z
        if log_z == -math.inf and solution.log_z is None and solution.sampler:
            pilots = draw_probes(solution.sampler, settings.pilot_seed(0), budget.share(0.1), count=8)
            log_z = pilots.log_mean
        if log_z > Certain.of(model).upper - least / 2:
            return solution, known
        threshold = PENALTY_STEP * least


def set_up(model: Model, settings: Settings, budget: Budget, query: Query = "z") -> Prepared:
    if not isinstance(model, Model):
        raise InputError(f"expected a Model, not a {type(model).__name__}; as_core.load reads a file")
    helpers.allow(settings.workers or 1, budget.memory)
    orderer = order_plugin(settings.order)  # a solver calls it, on the model that is left by then
    order = None if settings.order is None else orderer or load_order(settings.order, model)
    chosen = settings
    if order is not None or settings.seed != settings.setup_seed:
        chosen = attrs.evolve(settings, order=order, seed=settings.setup_seed)
    # The model, its copy without the evidence, and the lists that the baseline makes.
    held = 2 * model.factors.nbytes + 16 * model.factors.size + 64 * model.n_variables
    unstoppable = Budget(max(budget.deadline, clock()) + LEAST_SECONDS, memory=budget.memory)
    unstoppable.require("this model", 2 * _look_seconds(model), held)
    free, log_constant = model.conditioned(), 0.0
    if not (tame := extremes.is_tame(free)):
        held += 3 * model.factors.nbytes
        unstoppable.require("this model", size=held)
        free, log_constant = extremes.without_huge_maxima(free)
    budget = budget.holding(held)
    solution, known = (_solve if tame else _solve_with_penalties)(free, chosen, budget, query)
    if orderer:
        parties = (*solution.third_parties, *registry().third_parties(orderer))
        solution = attrs.evolve(solution, third_parties=parties)
    return Prepared(model, settings, query, solution, known, log_constant)


def adapt(prepared: Prepared, settings: Settings, budget: Budget, query: Query) -> Prepared:
    """The prepared model under other settings, with only as much of the set-up redone as they call for."""
    old, solution = prepared.settings, prepared.solution
    fields = [field.name for field in attrs.fields(Settings)]
    changed = {key for key in fields if not _same(getattr(old, key), getattr(settings, key))} - DRAWING
    if query != prepared.query or not changed <= SWEEP:
        return set_up(prepared.model, settings, budget, query)
    if not changed or (old.sampling_only and solution.log_z is not None):
        return attrs.evolve(prepared, settings=settings)
    sampler: Any = solution.sampler
    if not hasattr(sampler, "reconfigured"):
        return set_up(prepared.model, settings, budget, query)
    changed |= ABSTRACTION if changed & ABSTRACTION else set()
    changes = {key: getattr(settings, key) for key in changed}
    before = registry().third_parties(*sampler.scheme.plugins)
    sampler = sampler.reconfigured(**{"n_abs": sampler.size, "workers": settings.workers, **changes})
    parties = (
        *(p for p in solution.third_parties if p not in before),
        *registry().third_parties(*sampler.scheme.plugins),
    )
    solution = attrs.evolve(solution, sampler=sampler, log_pilots=None, reserve=None, third_parties=parties)
    return attrs.evolve(prepared, settings=settings, solution=solution.amended(**changes))


def _same(a: Any, b: Any) -> bool:
    return a is b or (a == b) is True


def prepare(model: Model, *, query: Query = "z", **settings: Unpack[SettingsDict]) -> Prepared:
    """Do the set-up once, for several calls of :func:`estimate`. The keywords are those of :class:`Settings`.

    With ``time``, the set-up suits a run of that length. Without it, set-up is bounded by counts. Without
    ``seed``, each run draws a fresh one. With the ``query`` ``"marginals"`` or ``"samples"``, it is for
    :func:`marginals` or :func:`sample`.
    """
    chosen = complete(None, settings)
    budget = Budget.of(clock() + (chosen.time or math.inf), chosen.memory, workers=chosen.workers or 1)
    with one_blas_thread():
        prepared = set_up(model, chosen, budget, query)
    return attrs.evolve(prepared, settings=attrs.evolve(chosen, seed=settings.get("seed")))
