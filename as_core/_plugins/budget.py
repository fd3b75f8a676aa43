"""A run's time and memory, and shares of them."""

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable, Iterator

import attrs
import numpy as np

from .._basics.arrays import Flags
from .._basics.clock import clock, loading
from .._basics.errors import OverBudget

OVERHEAD = 300 << 20
"""The bytes that Python, NumPy and Numba take before there is a model."""
_POLL_SECONDS = 0.01


@attrs.frozen
class Budget:
    """How long a piece of work may take, and how much memory.

    Work is planned to end by the deadline. Without one, :meth:`left` is infinite, and work must be bounded by
    counts so that it is reproducible. ``stop[0]`` turns to 1 when the work must end at once, finished or not:
    the user has interrupted, or it has overrun. Every long loop looks at it.
    """

    deadline: float = math.inf
    stop: Flags = attrs.field(factory=lambda: np.zeros(1, np.uint8), eq=False)
    announce: Callable[[str], None] = lambda stage: None
    """Takes the name of the stage that is starting, for the progress line."""
    memory: float = 4 << 30
    """The bytes that are free: ``settings.memory``, less all that the run holds already."""
    limit: float = attrs.field(default=attrs.Factory(lambda self: self.deadline, takes_self=True))
    """When the work will be stopped. A share keeps the limit of the whole, so it may overrun its deadline."""
    pace: float = 1.0
    """The share of a core that the work has been getting, which is less on a busy machine."""
    workers: int = 1
    """The threads that are free: ``settings.workers``, or a share of them while other set-ups run too."""
    horizon: float = attrs.field(default=math.inf, repr=False)
    """The whole run's end, by a clock that goes on while kernels load. So loading takes nothing from a share
    of the time, but the run is no longer for it."""

    @classmethod
    def of(
        cls,
        deadline: float,
        memory: int,
        announce: Callable[[str], None] = lambda stage: None,
        workers: int = 1,
    ) -> Budget:
        """A whole run's. An eighth of the memory is always free, so that a small model runs under any."""
        free, horizon = max(memory - OVERHEAD, memory / 8), deadline + loading.seconds()
        return cls(deadline, announce=announce, memory=free, workers=workers, horizon=horizon)

    @property
    def timed(self) -> bool:
        return self.deadline < math.inf

    def left(self) -> float:
        """Seconds left: zero once the deadline has passed or the work must stop."""
        return 0.0 if self.stop[0] else self._until(self.deadline)

    def until_limit(self) -> float:
        """Seconds until the work will be stopped."""
        return self._until(self.limit)

    def _until(self, moment: float) -> float:
        if moment == math.inf:
            return math.inf
        return max(0.0, min(moment, self.horizon - loading.seconds()) - clock())

    def work_left(self) -> float:
        """The processor seconds that :meth:`left` should yield. Work that is counted beforehand is sized to
        this."""
        return self.pace * self.left()

    def share(self, fraction: float) -> Budget:
        """A budget that ends after this fraction of the time left."""
        return self.lasting(fraction * self.left())

    def lasting(self, seconds: float) -> Budget:
        """A budget that ends this many seconds from now, be that sooner or later than this one."""
        if not self.timed:
            return self
        end = clock() + seconds
        horizon = max(self.horizon, end + loading.seconds())
        return attrs.evolve(self, deadline=end, limit=max(end, self.limit), horizon=horizon)

    def holding(self, size: float) -> Budget:
        """What is left while this many more bytes are held."""
        return attrs.evolve(self, memory=self.memory - size)

    def affords(self, seconds: float = 0.0, size: float = 0.0) -> bool:
        """Whether there is room for work of this many seconds and bytes."""
        return not self.stop[0] and seconds <= self.work_left() and size <= self.memory

    def require(self, what: str, seconds: float = 0.0, size: float = 0.0) -> None:
        """Raise :class:`OverBudget`, which says what is lacking, if work cannot be done even by the limit."""
        if size > self.memory:
            raise OverBudget(f"{what} needs about {math.ceil((size - self.memory) / 2**20):,} MB more memory")
        left = self.pace * self.until_limit()
        if self.stop[0] or seconds > left:
            needed = f"about {seconds:.2g} s, and has {left:.2g} s" if seconds > left else "more time"
            raise OverBudget(f"{what} needs {needed}")

    @contextlib.contextmanager
    def enforced(self) -> Iterator[Budget]:
        """The same budget with a stop flag of its own, which also turns to 1 at the deadline."""
        if not self.timed:
            yield self
            return
        stop = np.full(1, self.left() == 0, np.uint8)
        _watch.add(self, stop)
        try:
            yield attrs.evolve(self, stop=stop, limit=self.deadline)
        finally:
            _watch.remove(stop)


class _Watch:
    """Turns each flag to 1 when its budget ends. Starting a thread takes as long as solving a small model, so
    one thread serves all the flags, and ends when it finds none."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.flags: dict[int, tuple[Budget, Flags]] = {}
        self.lock, self.running = threading.Lock(), False

    def add(self, budget: Budget, stop: Flags) -> None:
        with self.lock:
            if not self.running:
                threading.Thread(target=self._poll, daemon=True).start()
            self.flags[id(stop)], self.running = (budget, stop), True

    def remove(self, stop: Flags) -> None:
        with self.lock:
            self.flags.pop(id(stop), None)

    def _poll(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            with self.lock:
                for budget, stop in self.flags.values():
                    stop[0] |= budget.left() == 0
                if not self.flags:
                    self.running = False
                    return


_watch = _Watch()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_watch.reset)  # a child has no thread but its own
