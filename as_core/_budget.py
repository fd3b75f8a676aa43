"""A run's time, and shares of it."""

import math
from collections.abc import Callable

import attrs
import numpy as np

from ._clock import clock
from ._types import Flags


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
