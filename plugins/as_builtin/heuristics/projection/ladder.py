"""Ever wider passes, each of which is fitted where the one before it puts its weight."""

import math

import attrs
import numpy as np

import as_core
from as_core import COSTS, Budget, Ints, Messages, Model, PseudoTree, Settings, Waves

from ..straying import Strays, stray
from .grouping import Limits
from .passes import make_pass
from .reference import Reference
from .store import room_for

FIRST_BOUND, STEP = 4, 2
"""The i-bounds of the passes are 4, 6, 8, …, and then the one that is wanted."""
LEAST_DRAWS, MOST_DRAWS, DRAWN_VALUES = 32, 1024, 1 << 24
MOST_SURPRISE = 2.0
"""Messages that fall short by more nats than this can hide a heavy region from every probe."""
_UNTIMED_SECONDS = 1.0  # as predicted from counts, not as measured
_VARIABLE_BYTES = 2000  # mostly the reference's trials
_ENTRY_SECONDS = 1.5 * COSTS.matched_entry  # of a bucket's tables: the fit, and the core's ratio tables
_MESSAGE_SECONDS = 4 * COSTS.python_step  # whatever its size, here and in the core


def projection(model: Model, tree: PseudoTree, settings: Settings, budget: Budget) -> Messages:
    """Left to choose, it limits entries as well as variables, as the option ``projection.entries`` does."""
    wanted, entries = settings.i_bound, settings.count("projection.entries")
    sizes, generator = model.domain_sizes, as_core.generator(settings.pilot_seed(0), 0)
    rng, values_a_draw = as_core.stream(settings.pilot_seed(0), 1), len(sizes) + int(sizes.max(initial=1))

    def strays(messages: Messages, count: int) -> Strays:
        count = max(LEAST_DRAWS, min(count, MOST_DRAWS, DRAWN_VALUES // values_a_draw))
        budget.require("the heuristic", size=messages.tables.nbytes + 8 * values_a_draw * count)
        return stray(model, tree, messages, count, rng, budget.stop)

    budget.require("the heuristic", size=_VARIABLE_BYTES * len(sizes))
    draws, shares = np.empty((len(sizes), 0), np.int32), 1 / sizes.repeat(sizes)
    bound, room = FIRST_BOUND if wanted is None else min(FIRST_BOUND, wanted), room_for(model.factors, 2)
    while True:
        most = (entries or math.inf) if bound == wanted else 2 ** (bound + 1)
        reference = Reference.around(draws, shares, sizes, generator)
        limits, waves = Limits(bound + 1, float(most)), _waves(tree, bound, room, budget)
        messages = make_pass(model, tree, limits, reference, waves, room, budget)
        divided = (np.diff(messages.sender) == 0).any()
        step = _affordable_step(model, messages, budget) if wanted is None else min(STEP, wanted - bound)
        if not divided or step == 0 or bound % STEP:
            break
        bound += step
        draws, shares, _ = strays(messages, 2 ** (bound - 2))  # larger tables need more draws
        room = room_for(messages.tables, 2**step + 1)
        del messages
    surprise = strays(messages, LEAST_DRAWS).surprises.max(initial=0)
    budget.require("the heuristic")
    return attrs.evolve(
        messages,
        i_bound=bound if wanted is None else wanted,
        options={"projection.entries": int(most)} if most < math.inf else {},
        doubtful=bool(surprise > MOST_SURPRISE),
    )


def _waves(tree: PseudoTree, bound: int, room: Ints, budget: Budget) -> Waves:
    """Each worker takes room of its own, so a pass that may come near the memory is left to one."""
    groups = np.maximum(1, tree.widths / max(bound, 1))
    entries = groups * np.exp(np.minimum(tree.log_entries, min(bound + 1, 60) * math.log(2)))
    workers = budget.workers if budget.affords(size=64 * room[2]) else 1
    return Waves.of(tree, entries * COSTS.matched_entry, workers)


def _affordable_step(model: Model, last: Messages, budget: Budget) -> int:
    """By how much the next pass may raise the i-bound. Each step of one about doubles the entries.

    It counts on one worker, since joining the parts' messages can cost much of what the others save.
    """
    sent = np.diff(last.tables.table_ptr)
    entries = (sent * model.domain_sizes[last.sender]).sum()
    seconds = (budget.work_left() if budget.timed else _UNTIMED_SECONDS) - len(sent) * _MESSAGE_SECONDS
    growth = min(
        seconds / (entries * _ENTRY_SECONDS + 1e-9), budget.memory / (16 * (sent.sum() + entries) + 1)
    )
    return min(STEP, int(math.log2(max(growth, 1))))
