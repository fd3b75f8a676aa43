"""The clock, which stands still while kernels are compiled or loaded.

Either happens at a kernel's first call, in the midst of work that is timing itself or has a small share of
the time. Compiling counts against nothing. Loading counts against the run as a whole.
"""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator


class _Pause:
    """Seconds spent in this process on work that is done under Numba's global lock, so calls only nest."""

    def __init__(self) -> None:
        self._depth = 0
        self._state: tuple[float, float | None] = (0.0, None)  # finished seconds, start of the current spell

    def begin(self) -> None:
        self._depth += 1
        if self._depth == 1:
            self._state = (self._state[0], time.perf_counter())

    def end(self) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._state = (self.seconds(), None)

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        self.begin()
        try:
            yield
        finally:
            self.end()

    @property
    def under_way(self) -> bool:
        return self._depth > 0

    def seconds(self) -> float:
        finished, start = self._state
        return finished if start is None else finished + time.perf_counter() - start


class _Compilation(_Pause):
    functions = 0  # compiled so far

    def begin(self) -> None:
        if not self.under_way and self._state[0] == 0:
            logging.getLogger("as_core").info("compiling kernels; later runs will reuse them")
        super().begin()


compilation, loading = _Compilation(), _Pause()


def elapsed() -> float:
    """The seconds that count against a run's time, since an arbitrary moment."""
    return time.perf_counter() - compilation.seconds()


def clock() -> float:
    """Seconds since an arbitrary moment, not counting the compiling and loading of kernels."""
    return elapsed() - loading.seconds()


def stopwatch() -> Callable[[], float]:
    """A function that gives this thread's processor time from now on, as far as the clock has run."""
    began, busy = clock(), time.thread_time()
    return lambda: min(clock() - began, time.thread_time() - busy)
