"""Abstraction sampling as a :class:`Sampler`, and the set-up that leads to one."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import attrs
import numpy as np

from .._basics.arrays import Flags, Ints
from .._basics.errors import InputError, OverBudget, PluginError, blaming
from .._model.model import Model
from .._model.pseudo_tree import PseudoTree
from .._plugins.budget import Budget
from .._plugins.kinds import Abstraction, Query, Resampler
from .._plugins.registry import registry
from .._plugins.settings import MAX_N_ABS, Settings
from .._plugins.solutions import Keep, Messages, Probes, Solution
from .linking import Scheme
from .observing import Observation, watcher
from .plan import Plan, make_plan, walk_of
from .ratios import Ratios, ratio_tables
from .subproblems import Context, subproblem
from .workspace import Wanted, allocate, bytes_per_state

PAPER_ABSTRACTION, PAPER_HEURISTIC, PAPER_N_ABS = "equalDistQB4", "wmb", 1024
KEPT = 64
MAX_CHILDREN = 1 << 27  # at one level; a sort key must keep some bits for μ


def find_scheme(settings: Settings) -> Scheme:
    """The abstraction and the look-ahead that the settings name. A missing half is that of equalDistQB4."""
    plugins, named = registry(), settings.abstraction
    if named is not None and (settings.value is not None or settings.partitioner is not None):
        raise InputError("give an abstraction, or a value function and a partitioner, but not both")
    found = plugins.find("abstraction", PAPER_ABSTRACTION if named is None else named)
    lookahead = None if settings.lookahead is None else plugins.find("look-ahead", settings.lookahead)
    if not isinstance(found, Abstraction):
        return Scheme(None, found, lookahead, settings.options)
    return Scheme(
        plugins.find("value function", found.value if settings.value is None else settings.value),
        plugins.find(
            "partitioner", found.partitioner if settings.partitioner is None else settings.partitioner
        ),
        lookahead,
        settings.options,
    )


class _Tables(NamedTuple):
    model: Model
    tree: PseudoTree
    messages: Messages
    ratios: Ratios


@attrs.frozen(eq=False)
class AbstractionSampler:
    """The sweep over one model with one heuristic. Its ``size`` is nAbs."""

    tables: _Tables
    settings: Settings
    scheme: Scheme
    plan: Plan
    size: int
    room: float
    """The bytes for its tables and for every worker's arrays."""
    recording: bool
    """Whether it visits every variable, exact subtrees too, as marginals and samples need."""
    wanted: Wanted = attrs.field(factory=Wanted)
    observer: Callable[[Observation], None] | None = None
    every_level: bool = False
    """Whether the observer is also shown the levels that need no abstraction."""

    @classmethod
    def build(
        cls, tables: _Tables, settings: Settings, room: float, recording: bool, plan: Plan | None = None
    ) -> AbstractionSampler:
        scheme = find_scheme(settings)
        scheme.compiled  # noqa: B018 - a faulty plugin is refused now, even if the model turns out exact
        plan = plan or make_plan(
            *tables,
            needs=scheme.needs,
            chain=settings.tree == "or",
            merge=bool(settings.merge),
            skip_exact=not recording,
        )
        sampler = cls(tables, settings, scheme, plan, settings.n_abs or PAPER_N_ABS, room, recording)
        if len(plan.levels) and sampler.size > (most := sampler.largest_size):
            if settings.n_abs:
                raise OverBudget(f"n-abs {sampler.size:,} needs more than the memory; {most:,} would fit")
            return sampler.resized(most)
        return sampler

    def reconfigured(self, **changes: Any) -> AbstractionSampler:
        """The same heuristic under other :class:`Settings`: another abstraction, nAbs or merging."""
        old, new = self.settings, attrs.evolve(self.settings, **changes)
        same_plan = (self.scheme.needs, old.merge, old.tree) == (find_scheme(new).needs, new.merge, new.tree)
        return self.build(self.tables, new, self.room, self.recording, self.plan if same_plan else None)

    @property
    def variables(self) -> Ints:
        """Those that a probe visits, in turn."""
        return self.plan.levels["variable"]

    @property
    def table_bytes(self) -> int:
        """What it holds beside the model."""
        plan = sum(part.nbytes for part in self.plan if isinstance(part, np.ndarray))
        return plan + self.tables.messages.tables.nbytes

    @property
    def largest_size(self) -> int:
        """The largest nAbs for which every worker's arrays fit beside the tables."""
        each = bytes_per_state(self.plan, self.recording) * (self.settings.workers or 1)
        fitting = int((self.room - self.table_bytes) / each)
        return max(1, min(MAX_N_ABS, MAX_CHILDREN // int(self.plan.levels["size"].max()), fitting))

    @property
    def log_cap(self) -> float:
        """No probe exceeds this."""
        cutter = self.scheme.cutter
        # Under a look-ahead, an abstraction keeps the total of qψ, and that of q can grow.
        keeps_total = not self.scheme.lookahead and (not isinstance(cutter, Resampler) or cutter.keeps_total)
        return self.plan.log_root if keeps_total and self.tables.messages.monotone else math.inf

    def resized(self, size: int) -> AbstractionSampler:
        return attrs.evolve(self, size=max(1, min(int(size), self.largest_size)))

    def draw(self, seed: int, first: int, count: int, stop: Flags, keep: Keep | None = None) -> Probes:
        """``keep`` is given a few assignments that are drawn by weight. The set-up must be for a
        posterior."""
        if keep:
            probes = attrs.evolve(self, wanted=Wanted(samples=KEPT)).draw(seed, first, count, stop)
            if (log_total := np.logaddexp.reduce(probes.log_values, initial=-math.inf)) > -math.inf:
                keep(self.assignments(probes), np.full(KEPT, log_total - math.log(KEPT)))
            return probes._replace(extra=None)
        work, shown, record = allocate(self.plan, self.size, self.wanted, count)
        out, watch = (
            np.empty(count),
            self.observer and watcher(self.plan, work, self.observer, self.every_level),
        )
        done = self.scheme.run((self.plan, work, shown, record), self.size, watch, seed, first, out, stop)
        state = work.state[0]
        reach = state["finished_levels"] / (len(self.plan.levels) * max(done, 1))
        extra = (record.marginals, record.samples, record.keys) if record else None
        exact = bool(done and not state["abstractions"])
        return Probes(out[:done], int(state["finished_nodes"]), reach=float(reach), exact=exact, extra=extra)

    def assignments(self, probes: Probes) -> Any:
        """Those that were wanted of these probes, a row each, with a column for every variable."""
        rows = np.zeros((len(probes.extra[1]), self.tables.model.n_variables), np.int32)
        rows[:, self.variables] = probes.extra[1]
        return rows

    def subproblem(self, variable: int, context: Context) -> Model:
        """As :meth:`Prepared.subproblem`."""
        model, tree, _, ratios = self.tables
        walk = walk_of(model, tree, ratios, self.settings.tree == "or", skip_exact=False)
        return subproblem(model, tree, walk, variable, context)


def _planning_bytes(tree: PseudoTree, ratios: Ratios, scheme: Scheme) -> float:
    """At its peak. A level has a mask as long as a node's context, and a row for each variable of a table."""
    fields = len(ratios.scope_vars) + ("context" in scheme.needs) * int(tree.widths.sum())
    return len(tree.order) * (200 + tree.width / 2) + 128 * fields + ratios.values.nbytes


def abstraction_sampling(
    model: Model, tree: PseudoTree, settings: Settings, budget: Budget, query: Query = "z"
) -> Solution:
    """Set the sweep up on a model without evidence. What the settings leave open is as in the paper.

    The heuristic gets the whole budget. If it turns out exact, so is the solution.
    """
    heuristic, recording = registry().find("heuristic", settings.heuristic or PAPER_HEURISTIC), query != "z"
    with blaming(heuristic):
        messages = heuristic.function(model, tree, settings, budget)
    try:
        ratios = ratio_tables(
            model, tree, messages, budget, skip_exact=settings.tree != "or" and not recording
        )
    except PluginError as error:
        raise PluginError(f"{heuristic} failed: {error}") from error
    scheme = find_scheme(settings)
    budget.holding(messages.tables.nbytes).require(
        "planning the sweep", size=_planning_bytes(tree, ratios, scheme)
    )
    sampler = AbstractionSampler.build(
        _Tables(model, tree, messages, ratios), settings, budget.memory, recording
    )
    chosen = {"heuristic": settings.heuristic or heuristic.name, "i_bound": messages.i_bound}
    if not settings.names_abstraction:
        chosen["abstraction"] = PAPER_ABSTRACTION
    chosen |= {"tree": settings.tree or "ao", "options": dict(messages.options)}
    solution = Solution(
        settings=chosen,
        table_bytes=sampler.table_bytes,
        doubtful=messages.doubtful,
        third_parties=registry().third_parties(heuristic, *scheme.plugins),
    )
    if ratios.log_root == -math.inf or messages.log_upper == -math.inf:
        return attrs.evolve(solution, log_z=-math.inf).noting("The heuristic proves that Z = 0.")
    if ratios.exact[model.domain_sizes > 1].all():
        drawable = sampler.resized(1) if len(sampler.plan.levels) else None
        solution = attrs.evolve(solution, log_z=ratios.log_root, sampler=drawable)
        return solution.noting(f"The heuristic is exact at this order's width, {tree.width}.")
    return attrs.evolve(solution, sampler=sampler, log_upper=messages.log_upper).amended(n_abs=sampler.size)
