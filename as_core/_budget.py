"""The clock, which stands still during compilation, and a run's share of it."""

import logging
import math
import time
from collections.abc import Callable

import attrs
import numpy as np

from ._types import Flags


class _Compilation:
    """Seconds spent compiling in this process. Numba compiles under a global lock, so calls only nest."""

    def __init__(self) -> None:
        self._depth = 0
        self._state: tuple[float, float | None] = (0.0, None)  # finished seconds, start of the current spell

    def begin(self) -> None:
        self._depth += 1
        if self._depth == 1:
            if self._state[0] == 0:
                logging.getLogger("as_core").info("compiling kernels; later runs will reuse them")
            self._state = (self._state[0], time.perf_counter())

    def end(self) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._state = (self.seconds(), None)

    def seconds(self) -> float:
        finished, start = self._state
        return finished if start is None else finished + time.perf_counter() - start


compilation = _Compilation()


def clock() -> float:
    """Seconds since an arbitrary moment, not counting compilation."""
    return time.perf_counter() - compilation.seconds()


@attrs.frozen
class Budget:
    """How long a piece of work may take.

    Without a deadline, :meth:`left` is infinite, and work must be bounded by counts so that it is
    reproducible. ``stop[0]`` turns to 1 when the user interrupts; long kernels look at it.
    """

    deadline: float = math.inf
    stop: Flags = attrs.field(factory=lambda: np.zeros(1, np.uint8), eq=False)
    announce: Callable[[str], None] = lambda stage: None
    """Takes the name of the stage that is starting, for the progress line."""

    @property
    def timed(self) -> bool:
        return self.deadline < math.inf

    def left(self) -> float:
        """Seconds left: zero once the deadline has passed or the user has interrupted."""
        return 0.0 if self.stop[0] else max(0.0, self.deadline - clock())

    def share(self, fraction: float) -> "Budget":
        """A budget that ends after this fraction of the time left."""
        return attrs.evolve(self, deadline=clock() + fraction * self.left())
