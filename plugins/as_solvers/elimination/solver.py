"""Deciding whether elimination is affordable, and putting its two stages together."""

import math

import attrs
import numpy as np

import as_core
from as_builtin import search_orders
from as_core import (
    COSTS,
    Budget,
    Floats,
    Ints,
    Model,
    OverBudget,
    PseudoTree,
    Query,
    Settings,
    Solution,
    Tables,
)

from .running import Runner
from .schedule import Schedule
from .small_buckets import SmallBuckets, hand_down, largest_below, send_messages

SMALL_BUCKET = 1 << 15  # entries
ORDER_SHARE = 1 / 3
LONGEST_SEARCH = 0.45  # of the time until the solver would be stopped
# It starts what is predicted to take up to so many times the time left; and without a deadline, so many
# seconds.
RACED, NAMED = (0.75, 10.0), (1.5, 600.0)
TRACED = ("samples", "best")
"""The queries whose assignments are traced back through the small buckets' messages."""
_BEST_ENTRY = COSTS.vector_product / 16  # regrouping can spare most of the buckets' entries
_PLANNING_STEPS, _PLANNING_BYTES = 3, 2000  # for each table of a schedule


def solve(model: Model, settings: Settings, budget: Budget, query: Query = "z") -> Solution | None:
    """The exact answer, or None if that is beyond the time, the memory or the i-bound."""
    if isinstance(query, as_core.Joints):
        model = _with_ones(model, query, budget)
        budget = budget.holding(model.factors.nbytes)
    named = settings.solver not in (None, "auto") or "auto.solver" in settings.options
    # The samplers need the time of a search that leads nowhere.
    longest = (1.0 if named else LONGEST_SEARCH) * budget.until_limit()
    (daring, untimed), workers = NAMED if named else RACED, settings.workers or 1
    reach = (daring * budget.left() * workers if budget.timed else untimed) / _BEST_ENTRY
    with budget.lasting(longest).enforced() as limited:
        share = limited.lasting(ORDER_SHARE * budget.left())
        ordered = search_orders(model, settings, share, math.log1p(reach))
    if ordered is None or (settings.i_bound is not None and ordered.tree.width > settings.i_bound):
        return None
    seconds = daring * budget.work_left() if budget.timed else untimed
    solution = eliminate(model, ordered.tree, budget.holding(ordered.tree.nbytes), query, seconds, workers)
    return solution and attrs.evolve(solution, notes=(ordered.note, *solution.notes)).amended(ordered.options)


def _with_ones(model: Model, joints: as_core.Joints, budget: Budget) -> Model:
    """The model with a table of ones for each joint, after its own. A table's posterior is its scope's."""
    table_ptr = as_core.table_offsets(model.domain_sizes, joints.scope_ptr, joints.scope_vars)
    budget.require("elimination", size=2 * model.factors.nbytes + 24 * table_ptr[-1])
    ones = Tables(joints.scope_ptr, joints.scope_vars, table_ptr, np.zeros(table_ptr[-1]))
    return Model(model.domain_sizes, model.factors.joined(ones)).conditioned()


def eliminate(
    model: Model,
    tree: PseudoTree,
    budget: Budget,
    query: Query = "z",
    seconds: float = math.inf,
    workers: int = 1,
) -> Solution | None:
    """Exact ln Z of a model without evidence, with what the query needs. The scopes of a
    :class:`as_core.Joints` must be those of the model's last factors.

    None if it is predicted to take more than ``seconds``, or does not fit the budget.
    """
    with np.errstate(over="ignore"):
        entries = np.exp(tree.log_entries)
    if entries.sum() * _BEST_ENTRY > seconds * (workers if budget.timed else 1):
        return None
    budget = budget.holding(24 * int(tree.widths.sum()) + 100 * model.n_variables + 32 * model.factors.size)
    small, size = _small_variables(model, tree, entries, budget, query)
    passes = 3 if query == "marginals" else 1
    seconds -= passes * (
        entries[small > 0].sum() * COSTS.summed_entry + model.factors.size * COSTS.python_step
    )
    if seconds < 0 or not budget.affords(size=size):
        return None
    buckets, large = SmallBuckets.of(model, tree, small, model.domain_sizes), np.flatnonzero(small == 0)
    count = int(np.diff(buckets.ptr)[large].sum())
    budget = budget.holding(size + count * _PLANNING_BYTES + 3 * model.factors.nbytes * (count > 0))
    if count * _PLANNING_STEPS * COSTS.contraction > seconds or budget.memory < 0:
        return None
    note = f"Bucket elimination gives the exact answer at width {tree.width}"
    try:
        schedule = (
            Schedule(buckets.tables(large), model.domain_sizes, tree, query, workers, budget)
            if count
            else None
        )
        if schedule and not schedule.fit(seconds):
            return None
        budget.announce("eliminating")
        send_messages(buckets, query == "best", budget.stop)
        rest = buckets.tables(large) if schedule else Tables.pack([])
        log_rest, beliefs, decided = 0.0, rest.log_values, dict[int, int]()
        if schedule and query == "best":
            log_rest, decided = Runner(rest, model.domain_sizes, schedule, budget).heaviest()
        elif schedule:
            log_rest, beliefs = Runner(rest, model.domain_sizes, schedule, budget).sums()
        log_z = log_rest + math.fsum(buckets.tables(np.array([model.n_variables])).log_values)
        solution = Solution(log_z=log_z)
        if query == "marginals" and log_z > -math.inf:
            n_joints = len(query.scope_ptr) - 1 if isinstance(query, as_core.Joints) else 0
            marginals, joints = _marginals(
                buckets, large, rest._replace(log_values=beliefs), n_joints, budget
            )
            solution = Solution(log_z=log_z, marginals=marginals, joints=joints if n_joints else None)
        if query in TRACED:
            # A table with one entry that is not zero holds each variable that is decided to its value.
            held = Tables.pack(
                ([v], np.where(np.arange(model.domain_sizes[v]) == x, 0, -np.inf)) for v, x in decided.items()
            )
            solution = Solution(
                log_z=log_z,
                conditionals=model.factors.joined(held).joined(buckets.messages),
                order=tree.order[::-1].copy(),
            )
        budget.require("elimination")
    except OverBudget:
        return None
    if schedule and schedule.conditioned:
        note += f", in {schedule.repeats:,} parts so as to fit the memory"
    return solution.noting(f"{note}.")


def _small_variables(
    model: Model, tree: PseudoTree, entries: Floats, budget: Budget, query: Query
) -> tuple[as_core.Flags, float]:
    """Which variables the compiled loop takes, and the bytes that it needs.

    It keeps its messages, so it takes fewer if memory is short. For samples it takes all.
    """
    largest = largest_below(tree.order, tree.parent, entries.copy())
    alone = np.bincount(model.factors.scope_vars, minlength=model.n_variables) == 0
    most = math.inf if query == "samples" else SMALL_BUCKET
    while True:
        small = (largest <= most) | alone
        messages = (entries / model.domain_sizes)[small].sum()
        size = 8 * (messages * (1 if query == "z" else 2) + entries[small].max(initial=0))
        if query == "samples" or size <= budget.memory / 2 or most < 1:
            return small.astype(np.uint8), size + 2 * model.factors.nbytes * (query in TRACED)
        most /= 2


def _marginals(
    buckets: SmallBuckets, large: Ints, rest: Tables, n_joints: int, budget: Budget
) -> tuple[Floats, Floats]:
    """The posteriors of every variable and of the last ``n_joints`` factors, given that of each table that
    the small buckets left."""
    first_joint = buckets.factors.size - n_joints
    joints = buckets.factors.select(first_joint + np.arange(n_joints))
    joints.log_values[:] = 1.0  # which is right for a scope without variables
    sizes, (factors, messages) = buckets.sizes, buckets.left(large)
    starts, beliefs = (
        as_core.offsets(sizes),
        buckets.messages._replace(log_values=np.ones_like(buckets.messages.log_values)),
    )
    marginals, unknown = np.ones(starts[-1]), set(large.tolist())
    for i in range(rest.size):
        scope, belief = rest.scope(i), rest.log_table(i)
        if i >= len(factors):
            beliefs.log_table(messages[i - len(factors)])[:] = belief
        elif factors[i] >= first_joint:
            joints.log_table(factors[i] - first_joint)[:] = belief
        for v in unknown.intersection(scope.tolist()):
            as_core.sum_onto(marginals[starts[v] : starts[v + 1]], np.array([v]), belief, scope, sizes)
            unknown.remove(v)
    hand_down(buckets, beliefs, marginals, starts, joints, budget.stop)
    return marginals, joints.log_values
