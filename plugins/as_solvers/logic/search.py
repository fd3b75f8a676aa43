"""Unit propagation and clause learning."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import as_core
from as_core import Flags, Floats, Ints

from .formula import Formula

Int32s = NDArray[np.int32]

_wide: Any = np.int64  # keeps an index in one type, whichever array it is read from
NONE = -1
# A clause in the arena: its length, how often it has implied a literal, the next clause that watches its
# first literal, the next that watches its second, and its literals. A watch is ``2 * clause + side``, where
# the clause is its place in the arena and the side is 0 or 1.
LENGTH, USES, _NEXT, HEADER = 0, 1, 2, 4
# The cursors: the trail's length, how much of it is propagated, the arena's length, and the clauses visited.
TRAIL, DONE, ARENA, WORK = range(4)


class Search(NamedTuple):
    """A formula with watched literals, and a partial assignment."""

    partner_ptr: NDArray[np.uint32]
    partners: NDArray[np.uint32]
    """For each literal, the other literal of each clause of two."""
    arena: Int32s
    """The other clauses, end to end, and after them those that were learnt."""
    watches: Int32s
    """For each literal, the first of its watches."""
    true: Flags
    """For each literal."""
    trail: Int32s
    """The true literals, in the order in which they were set."""
    levels: Int32s
    """For each variable, the number of choices that had been made when it was set."""
    reasons: Int32s
    """For each variable, the clause that implied it, or −2 less the false literal of a clause of two."""
    seen: Flags
    phases: Flags
    """The value that each variable last had."""
    activity: Floats
    """Each variable's part in recent conflicts, and last what the next conflict adds."""
    cursors: Ints

    @classmethod
    def of(cls, formula: Formula, room: int = 0) -> Search:
        """With ``room`` words for learnt clauses. Unit clauses go on the trail, unpropagated."""
        n, lengths = formula.n_variables, formula.lengths
        search = cls(
            as_core.offsets(np.bincount(formula.pairs.ravel(), minlength=2 * n)).astype(np.uint32),
            np.empty(2 * np.count_nonzero(lengths == 2), np.uint32),
            np.zeros((lengths[lengths != 2] + HEADER).sum() + room + n + HEADER + 2, np.int32),
            np.full(2 * n, NONE, np.int32),
            np.zeros(2 * n, np.uint8),
            np.zeros(2 * n, np.int32),
            np.zeros(n, np.int32),
            np.zeros(n, np.int32),
            np.zeros(n, np.uint8),
            np.zeros(n, np.uint8),
            np.ones(n + 1),
            np.zeros(4, np.int64),
        )
        _load(search, formula.clause_ptr, formula.literals)
        return search


@as_core.kernel(inline="always")
def assign(s: Search, literal: int, level: int, reason: int) -> None:
    s.true[literal] = 1
    s.levels[literal >> 1] = level
    s.reasons[literal >> 1] = reason
    s.trail[s.cursors[TRAIL]] = literal
    s.cursors[TRAIL] += 1


@as_core.kernel(allocates=False)
def _attach(s: Search, length: int) -> int:
    """Keep the clause whose literals have been written at the end of the arena."""
    clause = s.cursors[ARENA]
    s.cursors[ARENA] += HEADER + length
    s.arena[clause + LENGTH], s.arena[clause + USES] = length, 0
    for side in range(2 if length > 1 else 0):
        literal = s.arena[clause + HEADER + side]
        s.arena[clause + _NEXT + side] = s.watches[literal]
        s.watches[literal] = 2 * clause + side
    return clause


@as_core.kernel
def _load(s: Search, clause_ptr: Ints, literals: Ints) -> None:
    ends = s.partner_ptr.copy()  # of each literal's partners so far
    for c in range(len(clause_ptr) - 1):
        begin, length = clause_ptr[c], clause_ptr[c + 1] - clause_ptr[c]
        if length == 1 and not s.true[literals[begin]]:
            assign(s, literals[begin], 0, NONE)
        elif length == 2:
            for side in range(2):
                literal = literals[begin + side]
                s.partners[ends[literal]] = literals[begin + 1 - side]
                ends[literal] += 1
        elif length > 2:
            for i in range(length):
                s.arena[s.cursors[ARENA] + HEADER + i] = literals[begin + i]
            _attach(s, length)


@as_core.kernel(allocates=False)
def propagate(s: Search, level: int) -> tuple[int, int]:
    """A false literal and the reason that implies it, or two ``NONE`` if there is no conflict."""
    arena, true, at = s.arena, s.true, np.uint64  # an unsigned index spares the test for a negative one
    while s.cursors[DONE] < s.cursors[TRAIL]:
        false = _wide(s.trail[s.cursors[DONE]]) ^ 1
        s.cursors[DONE] += 1
        s.cursors[WORK] += 1
        if true[at(false)]:
            return false ^ 1, NONE
        for k in range(s.partner_ptr[at(false)], s.partner_ptr[at(false + 1)]):
            partner = _wide(s.partners[k])
            if not true[at(partner)]:
                if true[at(partner ^ 1)]:
                    return partner, -2 - false
                assign(s, partner, level, -2 - false)
        watch, previous = _wide(s.watches[at(false)]), _wide(NONE)
        while watch != NONE:
            s.cursors[WORK] += 1
            clause, side = watch >> 1, watch & 1
            link, first = clause + _NEXT + side, clause + HEADER
            following, other = _wide(arena[at(link)]), _wide(arena[at(first + 1 - side)])
            if not true[at(other)]:
                i, end = first + 2, first + arena[at(clause + LENGTH)]
                while i < end and true[at(arena[at(i)] ^ 1)]:
                    i += 1
                if i < end:
                    new = arena[at(i)]
                    arena[at(first + side)], arena[at(i)] = new, false
                    arena[at(link)], s.watches[at(new)] = s.watches[at(new)], watch
                    if previous == NONE:
                        s.watches[at(false)] = following
                    else:
                        arena[at(previous)] = following
                    watch = following
                    continue
                arena[at(clause + USES)] += 1
                if true[at(other ^ 1)]:
                    return other, clause
                assign(s, other, level, clause)
            watch, previous = following, link
    return NONE, NONE


@as_core.kernel(allocates=False)
def backtrack(s: Search, level: int) -> None:
    while s.cursors[TRAIL] > 0 and s.levels[s.trail[s.cursors[TRAIL] - 1] >> 1] > level:
        s.cursors[TRAIL] -= 1
        literal = s.trail[s.cursors[TRAIL]]
        s.true[literal], s.phases[literal >> 1] = 0, literal & 1
    s.cursors[DONE] = min(s.cursors[DONE], s.cursors[TRAIL])


@as_core.kernel(inline="always")
def _reason_length(s: Search, reason: int) -> int:
    return s.arena[reason + LENGTH] if reason >= 0 else 1 - (reason == NONE)


@as_core.kernel(inline="always")
def _reason_literal(s: Search, reason: int, i: int) -> int:
    return s.arena[reason + HEADER + i] if reason >= 0 else -2 - reason


@as_core.kernel(allocates=False)
def learn(s: Search, literal: int, reason: int, level: int) -> int:
    """Learn the clause of the first unique implication point, jump back and assert it; return the level."""
    first = s.cursors[ARENA] + HEADER
    length, pending, place = 1, 0, s.cursors[TRAIL]
    extra = 1  # the conflict's own literal counts with those of its reason
    while extra or pending:
        for i in range(-extra, _reason_length(s, reason)):
            cause = literal if i < 0 else _reason_literal(s, reason, i)
            v = cause >> 1
            if not s.seen[v] and not s.true[cause] and s.levels[v] > 0:
                s.seen[v] = 1
                s.activity[v] += s.activity[-1]
                if s.levels[v] == level:
                    pending += 1
                else:
                    s.arena[first + length] = cause
                    length += 1
        place -= 1
        while not s.seen[s.trail[place] >> 1]:
            place -= 1
        s.seen[s.trail[place] >> 1] = 0
        reason, pending, extra = s.reasons[s.trail[place] >> 1], pending - 1, 0
    s.arena[first] = s.trail[place] ^ 1
    kept, target = 1, 0
    for i in range(first + 1, first + length):  # a literal that the others imply is dropped
        literal = s.arena[i]
        reason = s.reasons[literal >> 1]
        needed = reason == NONE
        for j in range(_reason_length(s, reason)):
            v = _reason_literal(s, reason, j) >> 1
            needed |= not s.seen[v] and s.levels[v] > 0
        if needed:
            s.arena[i], s.arena[first + kept] = s.arena[first + kept], literal
            if s.levels[literal >> 1] > target:
                target = s.levels[literal >> 1]
                s.arena[first + kept], s.arena[first + 1] = s.arena[first + 1], literal
            kept += 1
    for i in range(first + 1, first + length):
        s.seen[s.arena[i] >> 1] = 0
    backtrack(s, target)
    assign(s, s.arena[first], target, _attach(s, kept))
    return target


@as_core.kernel(inline="always")
def exhausted(s: Search, work: int, stop: Flags) -> bool:
    """Whether to give up: on request, after this much work, or with no room for another clause."""
    full = s.cursors[ARENA] + HEADER + len(s.seen) > len(s.arena)
    return (stop[0] != 0) | full | (s.cursors[WORK] > work)


@as_core.kernel(allocates=False, from_python=False, forceinline=True)
def next_unset(s: Search, v: int, end: int) -> int:
    """The first variable from ``v`` on that has no value, or ``end``."""
    while v < end and s.true[2 * v] | s.true[2 * v + 1]:
        v += 1
    return v


@as_core.kernel(allocates=False, from_python=False, forceinline=True)
def read_solution(s: Search, log_weights: Floats, values: Flags) -> float:
    """Write the value of every variable, all of which are set, and return their literals' log weight."""
    total = 0.0
    for v in range(len(values)):
        values[v] = s.true[2 * v + 1]
        total += log_weights[np.uint64(2 * v + s.true[2 * v + 1])]
    return total
