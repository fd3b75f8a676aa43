"""Checks of a heuristic. Small models are enumerated, so none of them is statistical."""

import functools
import itertools
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from .._model.model import Model
from .._model.pseudo_tree import PseudoTree
from .._plugins.budget import Budget
from .._plugins.kinds import Heuristic
from .._plugins.settings import Settings
from .._plugins.solutions import Messages, Solution
from .._sweep.messages import checked_messages
from .._sweep.sampler import PAPER_HEURISTIC, abstraction_sampling
from ._bias import draw
from ._cases import Case, at_most, same_log, spin_glass, spread, tree_of
from ._report import on, require

I_BOUNDS = (0, 2, None)
MOST_STATES = 1 << 17


def leaving_intact(case: Case, call: Callable[[Model], Any]) -> Any:
    """Call a plugin on a copy of a model. Kernels need writable arrays, so the core cannot guard these."""
    model = case.model.conditioned()
    answer = call(model)
    before, after = ((m.domain_sizes, *m.factors) for m in (case.model, model))
    require(all(map(np.array_equal, before, after, strict=True)), "it writes to the model")
    return answer


def require_bounds(solution: Solution, case: Case) -> None:
    truth = f"ln Z is {case.log_z:.8g}"
    require(
        at_most(solution.log_lower, case.log_z), f"its lower bound is {solution.log_lower:.8g}, but {truth}"
    )
    require(
        at_most(case.log_z, solution.log_upper), f"its upper bound is {solution.log_upper:.8g}, but {truth}"
    )


def _require_no_false_zero(messages: Messages, case: Case) -> None:
    for i in range(messages.tables.size):
        zero = spread(messages.tables, i, case.model.domain_sizes) == -np.inf
        require(
            not (zero & (case.log_joint > -np.inf)).any(),
            f"a false zero: message {i}, from variable {messages.sender[i]}, is -inf above a solution",
        )


class _Run(NamedTuple):
    name: str
    case: Case
    settings: Settings
    messages: Messages

    def solution(self, n_abs: int) -> Any:
        given = Heuristic(self.settings.heuristic.name, lambda *_: self.messages)
        settings = attrs.evolve(self.settings, heuristic=given, n_abs=n_abs)
        return abstraction_sampling(self.case.model, self.case.tree, settings, Budget())


@attrs.frozen
class HeuristicTrial:
    plugin: Heuristic
    cases: Sequence[Case]
    base: Settings

    def _messages(self, case: Case, settings: Settings) -> Messages:
        function = self.plugin.function
        messages = leaving_intact(case, lambda model: function(model, case.tree, settings, Budget()))
        tables = checked_messages(case.model, case.tree, messages).tables
        return attrs.evolve(messages, tables=tables)

    @functools.cached_property
    def runs(self) -> list[_Run]:
        runs = []
        for case, i_bound in itertools.product(self.cases, I_BOUNDS):
            settings = attrs.evolve(self.base, heuristic=self.plugin, i_bound=i_bound)
            with on(name := f"{case.name}, at i_bound {i_bound}"):
                runs.append(_Run(name, case, settings, self._messages(case, settings)))
        return runs

    def contract(self) -> str:
        for run in self.runs:
            with on(run.name):
                _require_no_false_zero(run.messages, run.case)
                require_bounds(Solution(log_upper=run.messages.log_upper), run.case)
                if sampler := run.solution(1).sampler:
                    capped = at_most(draw(sampler, 0, 200).log_values.max(), sampler.log_cap)
                    require(capped, "it claims to be monotone, but a probe exceeds its value at the root")
        return "its messages are well formed and have no false zero, and its bounds hold"

    def reproducible(self) -> str:
        for run in self.runs:
            with on(run.name):
                again = self._messages(run.case, run.settings).tables
                require(
                    all(map(np.array_equal, run.messages.tables, again, strict=True)),
                    "one seed gives different messages",
                )
        return "a seed fixes its messages"

    def unbiased(self) -> str:
        for run in self.runs:
            if (assignments := run.case.log_joint.size) <= MOST_STATES:
                with on(run.name):
                    solution, truth = run.solution(assignments), run.case.log_z
                    found = (
                        draw(solution.sampler, 0, 1).log_values[0]
                        if solution.log_z is None
                        else solution.log_z
                    )
                    require(same_log(found, truth), f"a full search gives ln Z = {found}, not {truth}")
        return "a probe that keeps every node gives Z"

    def speed(self) -> str:
        model = spin_glass(12, 1.0).conditioned()
        tree = tree_of(model)
        mine, theirs = (self._profile(model, tree, each) for each in (self.plugin, PAPER_HEURISTIC))
        return f"on a 12×12 grid, {mine}; {PAPER_HEURISTIC}: {theirs}"

    def _profile(self, model: Model, tree: PseudoTree, heuristic: Heuristic | str) -> str:
        settings = attrs.evolve(self.base, heuristic=heuristic, i_bound=4, n_abs=64)
        abstraction_sampling(model, tree, settings, Budget())  # loads its kernels
        began = time.process_time()
        solution = abstraction_sampling(model, tree, settings, Budget())
        seconds = time.process_time() - began
        logs = draw(solution.sampler, 0, 50).log_values if solution.sampler else np.zeros(1)
        scatter = np.std(logs) if np.isfinite(logs).all() else np.inf
        return f"{1000 * seconds:.3g} ms of set-up and a spread of {scatter:.2g} in ln Z"
