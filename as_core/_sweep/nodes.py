"""Small readers of the workspace, and the code by which a live child is listed.

A child's code is one integer: the index of its parent in the frontier in the high 32 bits, and its value of
the level's variable in the low 32.
"""

import math
from typing import Any

from .._compile.intrinsics import raw
from .decorators import inlined
from .workspace import FRAME_COLUMNS, Workspace

VALUE_BITS = 32
VALUE_MASK = (1 << VALUE_BITS) - 1


@inlined
def child_code(parent: int, value: int) -> int:
    return parent << VALUE_BITS | value


@inlined
def parent_of(code: int) -> int:
    return code >> VALUE_BITS


@inlined
def slot_of(code: int, size: int) -> int:
    """Where a child lies in the arrays that have ``size`` slots for each parent."""
    return parent_of(code) * size + (code & VALUE_MASK)


@inlined
def frame(work: Workspace) -> int:
    """The frame that holds the frontier: ``work.frames[top, FRAME]``, without the test of the index."""
    return raw(work.frames)[FRAME_COLUMNS * work.state[0].top]


@inlined
def true_log(state: Any, q: float, trail: float) -> float:
    """The log of a node's w·g·h·r, from the parts in which it is kept."""
    return math.log(q) + state.log_scale + (trail if state.trailing else 0.0)
