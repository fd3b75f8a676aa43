"""The clock, which stands still during compilation."""

import logging
import time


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
