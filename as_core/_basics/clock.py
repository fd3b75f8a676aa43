"""The clock, which stands still during compilation."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator


class _Compilation:
    """Seconds spent compiling in this process. Numba compiles under a global lock, so calls only nest."""

    def __init__(self) -> None:
        self.functions = 0  # compiled so far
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


compilation = _Compilation()


def clock() -> float:
    """Seconds since an arbitrary moment, not counting compilation."""
    return time.perf_counter() - compilation.seconds()


def stopwatch() -> Callable[[], float]:
    """A function that gives this thread's processor time from now on, not counting compilation."""
    began, busy = clock(), time.thread_time()
    return lambda: min(clock() - began, time.thread_time() - busy)
