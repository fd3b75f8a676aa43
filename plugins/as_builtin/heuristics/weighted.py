"""Weighted mini-bucket, and belief propagation on the same mini-buckets."""

import math
from collections.abc import Callable

import attrs
import numpy as np

import as_core
from as_core import Budget, InputError, Messages, Model, PseudoTree, Settings, Tables

from .mini_buckets import MiniBuckets, zero_tables
from .passes import State, backward, forward
from .sizing import choose, peak_bytes, waves_of
from .straying import Strays, stray, surprises_at

_UNTIMED_PASSES = 10
_MOST_PASSES = 80
# A pass is quiet if it moves the root's value by less than this share of all the moves so far. One such ends
# the bound. Belief propagation's value is still for a moment whenever it turns, so that takes several.
_QUIET, _BP_QUIET, _BP_QUIET_PASSES = 1e-3, 2e-4, 3
_WEIGHT_STEP = 1.5
_LEAST_SHARE = 0.2  # of an even share; passes grow unstable as a weight nears zero
_LEAST_STEP = 0.05
# Belief propagation lengthens its step while the root's value creeps steadily down, as it does where news has
# far to travel. At any other change it goes back to a step that is stable.
_BP_STEP, _BP_LONGER, _BP_LONGEST = 0.7, 1.35, 1.35
# Around short loops, belief propagation can grow sure of itself without limit, and hide a heavy region from
# every probe. Its messages then fall short of their buckets by more than so many nats, in so many draws.
_MOST_SURPRISE, _DRAWS = 4.0, 32
# After these passes, if they fall short by this much and so many passes still fit, it starts again with a
# lower α.
_RUNAWAY_SURPRISE = 10.0
_CHECKED_PASSES, _LEAST_FRESH_PASSES, _ALPHA, _LOWER_ALPHA = (5, 10, 20), 4, 0.9, 0.5
_SETTLING_PASSES = 16  # with time for fewer, it starts at the lower α, whose early passes overshoot less


def wmb(model: Model, tree: PseudoTree, settings: Settings, budget: Budget) -> Messages:
    """Messages whose root value is an upper bound on Z, which passes after the first only tighten."""
    passes = settings.count("wmb.passes") or (1 if settings.paper else None)
    buckets, i_bound, options = choose(model, tree, settings, budget, "wmb", passes)
    run = _Passes(buckets, model.factors, tree, budget, i_bound)
    run.iterate(0.0, passes)
    options["wmb.passes"] = run.count
    # It is monotone by Hölder's inequality.
    return attrs.evolve(run.messages(), monotone=True, i_bound=i_bound, options=options)


def bp(model: Model, tree: PseudoTree, settings: Settings, budget: Budget) -> Messages:
    """Messages that estimate and do not bound. Each of a bucket's r mini-buckets has weight
    (1 + (r − 1)α) / r, and the belief of the variables that they share has weight −(r − 1)α."""
    alpha, passes = settings.option("bp.alpha", _ALPHA), settings.count("bp.passes")
    if not 0 <= alpha <= 1:
        raise InputError(f"option bp.alpha must be from 0 to 1, not {alpha}")
    buckets, i_bound, options = choose(model, tree, settings, budget, "bp", passes)
    budget.require(
        "the heuristic", size=peak_bytes(buckets, iterate=passes != 1) + 8 * _DRAWS * len(tree.order)
    )

    def strays(messages: Messages) -> Strays:
        return stray(model, tree, messages, _DRAWS, as_core.stream(settings.pilot_seed(0), 0), budget.stop)

    def should_start_again(run: _Passes) -> bool:
        return (
            may_lower
            and run.count in _CHECKED_PASSES
            and budget.left() > _LEAST_FRESH_PASSES * run.seconds
            and bool(strays(run.messages()).surprises.max(initial=0) > _RUNAWAY_SURPRISE)
        )

    run = _Passes(buckets, model.factors, tree, budget, i_bound)
    may_lower = "bp.alpha" not in settings.options
    # The first pass is a bound, and hides no region. The last one's draws stay in the mode that it chose.
    elsewhere = strays(run.messages()).draws if buckets.split else None
    if may_lower and not passes and budget.left() < _SETTLING_PASSES * 2 * run.seconds:
        alpha, may_lower = _LOWER_ALPHA, False
    if not run.iterate(alpha, passes, give_up=should_start_again):
        del run  # or two sets of tables would be held at once
        run, alpha = _Passes(buckets, model.factors, tree, budget, i_bound), _LOWER_ALPHA
        run.iterate(alpha, passes)
    messages = run.messages()
    doubtful = elsewhere is not None and (
        surprises_at(model, tree, messages, elsewhere, budget.stop).max(initial=0) > _MOST_SURPRISE
        or strays(messages).surprises.max(initial=0) > _MOST_SURPRISE
    )
    return attrs.evolve(
        messages,
        monotone=alpha == 0,
        i_bound=i_bound,
        options={**options, "bp.passes": run.count, "bp.alpha": alpha},
        doubtful=bool(doubtful),
    )


type _Test = Callable[[_Passes], bool]


class _Passes:
    """``kept`` holds the messages to hand over after ``count`` passes, and ``log_upper`` the best bound."""

    def __init__(
        self, buckets: MiniBuckets, factors: Tables, tree: PseudoTree, budget: Budget, i_bound: int
    ) -> None:
        """Make the first pass, which goes forward only, with moment matching and even weights."""
        self.buckets, self.factors, self.tree, self.budget = buckets, factors, tree, budget
        self.waves = waves_of(buckets, tree, budget)
        counts, entry_ptr = np.diff(buckets.bucket_ptr), as_core.offsets(buckets.entries)
        self.even = 1 / np.repeat(counts, counts)
        self.state = State(
            messages=zero_tables(*buckets.message_scopes(), buckets.sizes),
            shifts=zero_tables(*buckets.shared_scopes(), buckets.sizes),
            log_marginals=np.empty(0),
            shares=self.even.copy(),
            entropies=np.zeros(len(self.even)),
            inexact=np.zeros(len(self.even), np.uint8),
            entry_ptr=entry_ptr,
            potentials=np.empty(np.diff(entry_ptr[buckets.bucket_ptr]).max(initial=0)),
            belief=np.empty(np.diff(entry_ptr).max(initial=0)),
        )
        self.kept = self.state.messages.log_values
        start = as_core.clock()
        self._pass(forward, 0.0, 1.0)
        self.count, self.log_upper, self.seconds = 1, self._log_root(), as_core.clock() - start
        budget.require(f"the heuristic at i-bound {i_bound}")

    def _pass(self, direction: Callable[..., None], *arguments: float) -> bool:
        """False if it was stopped on the way."""

        def job(part: int) -> None:
            state, stop = self.state, self.budget.stop
            if self.waves.workers > 1:
                state = state._replace(
                    potentials=np.empty_like(state.potentials), belief=np.empty_like(state.belief)
                )
            direction(self.buckets, self.factors, state, self.waves.parts[part], stop, *arguments)

        self.waves.run(job, downwards=direction is backward)
        return not self.budget.stop[0]

    def messages(self) -> Messages:
        tables = self.state.messages._replace(log_values=self.kept)
        of_factor, of_message = np.split(self.buckets.absorber, [self.factors.size])
        receiver = as_core.deepest_variables(tables, self.tree.position)
        return Messages(
            tables, self.buckets.sender, receiver, of_factor, of_message, log_upper=self.log_upper
        )

    def iterate(self, alpha: float, passes: int | None, give_up: _Test = lambda run: False) -> bool:
        """Go on to that many passes, or while there is time and they gain. False if it gave up."""
        if not self.buckets.split or passes == 1:
            return True
        state = self.state = self.state._replace(log_marginals=np.zeros_like(self.kept))
        changing = (state.messages.log_values, state.shifts.log_values, state.shares)
        saved = [array.copy() for array in changing]
        self.kept = saved[0]
        most = passes or (_MOST_PASSES if self.budget.timed else _UNTIMED_PASSES)
        # Many mini-buckets in a bucket move at once and overshoot together, so they take shorter steps.
        step = _BP_STEP if alpha else min(1.0, 0.1 + 3 * float(np.mean(self.even[self.even < 1])))
        first = previous = self.log_upper
        quiet_share, enough_quiet = (_BP_QUIET, _BP_QUIET_PASSES) if alpha else (_QUIET, 1)
        last_fall, quiet_passes = math.inf, 0
        while self.count < most and previous > -math.inf and (passes or step > _LEAST_STEP):
            start = as_core.clock()
            # The first pass went one way only; the core's ratio tables take about as long as a pass.
            if not passes and self.budget.left() < self.seconds * (2.0 if self.count > 1 else 2.5):
                break
            if not self._pass(backward, alpha if self.count > 1 else 0.0):
                break
            if not alpha:
                self._reweight(step)
            if not self._pass(forward, alpha, step):
                break
            self.count, self.seconds, log_root = self.count + 1, as_core.clock() - start, self._log_root()
            helped = alpha > 0 or log_root < self.log_upper
            for live, copy in zip(changing, saved, strict=True):
                np.copyto(*((copy, live) if helped else (live, copy)))
            if not helped:
                step /= 2
            elif not alpha:
                self.log_upper = log_root
            else:
                creeping, last_fall = 0 < previous - log_root < 1.5 * last_fall, abs(previous - log_root)
                step = min(step * _BP_LONGER, _BP_LONGEST) if creeping else _BP_STEP
            if give_up(self):
                return False
            quiet = abs(log_root - previous) <= quiet_share * abs(first - log_root) + 1e-6
            quiet_passes = quiet_passes + 1 if helped and quiet else 0
            if not passes and quiet_passes == enough_quiet:
                break
            previous = log_root if helped else previous
        return True

    def _reweight(self, step: float) -> None:
        """A step of exponentiated gradient: weight moves to the mini-buckets of low entropy."""
        shares, entropies, bucket = self.state.shares, self.state.entropies, self.buckets.sender
        slope = entropies - np.bincount(bucket, shares * entropies)[bucket]
        shares[:] = np.maximum(shares * np.exp(-step * _WEIGHT_STEP * slope), _LEAST_SHARE * self.even)
        shares /= np.bincount(bucket, shares)[bucket]

    def _log_root(self) -> float:
        constants = [t.log_values[t.table_ptr[:-1]] for t in (self.factors, self.state.messages)]
        return math.fsum(np.concatenate(constants)[self.buckets.absorber < 0])
