"""Drawing probes on several workers, until a count is reached or a deadline passes."""

import contextlib
import functools
import itertools
import math
import threading
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import Any

import attrs
import numpy as np
from threadpoolctl import ThreadpoolController

from .._basics.arrays import Floats
from .._basics.clock import clock, stopwatch
from .._basics.errors import PluginError, blaming
from .._plugins.budget import Budget
from .._plugins.solutions import Probes, Sampler
from .bounds import log_mean

BATCH_SECONDS = 0.05
TICK_SECONDS = 0.2
OVERRUN_SHARE, OVERRUN_SECONDS = 0.05, 0.15  # how long after the deadline a worker's first probe may end


@functools.cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """A context in which NumPy's BLAS has one thread, since more would take the workers' cores.

    The controller's own ``limit`` first describes every library, which a small model would notice.
    """
    usual = [(library, library.get_num_threads()) for library in _blas_libraries()]
    try:
        for library, _ in usual:
            library.set_num_threads(1)
        yield
    finally:
        for library, threads in usual:
            library.set_num_threads(threads)


@attrs.frozen(eq=False)
class Drawn:
    """The probes of a run."""

    log_probes: Floats
    """In the order of their indices."""
    consecutive: int
    """How many of them come before the first that a deadline cut off."""
    log_mean: float
    nodes: int
    log_best: float
    reach: float
    seconds: float
    busy_seconds: float
    """The processor time of the workers' finished batches, which other load on the machine hardly moves."""
    exact: bool
    """Whether the sampler says that the probes left nothing to chance."""


@attrs.define
class _Ledger:
    """Hands out indices and collects the probes. Each worker's are kept apart."""

    limit: float
    next_index: int = 0
    busy_seconds: float = 0.0
    batches: list[tuple[int, int, Probes]] = attrs.field(factory=list)  # first index, worker, probes
    lock: threading.Lock = attrs.field(factory=threading.Lock)

    def claim(self, count: int, workers: int) -> tuple[int, int]:
        with self.lock:
            first, left = self.next_index, self.limit - self.next_index
            count = int(min(count, left, max(1.0, left / workers)))
            self.next_index += count
            return first, count

    def drawn(self, seconds: float) -> Drawn:
        batches = sorted(self.batches[:], key=lambda batch: batch[0])
        values = np.concatenate([np.empty(0), *(probes.log_values for _, _, probes in batches)])
        counts = [len(probes.log_values) for _, _, probes in batches]
        starts = zip(itertools.accumulate(counts, initial=0), batches, strict=False)
        consecutive = next((start for start, (first, _, _) in starts if first != start), len(values))
        if len(values) == self.limit:
            mean = log_mean(values)
        else:
            # Quick probes are over-represented among those that meet a deadline, but each worker's mean is
            # unbiased if its first probe always counts (Glynn and Heidelberger, 1990).
            owner = np.repeat([worker for _, worker, _ in batches], counts)
            mean = log_mean(np.array([log_mean(values[owner == worker]) for worker in set(owner.tolist())]))
        return Drawn(
            values,
            consecutive,
            mean,
            sum(probes.nodes for _, _, probes in batches),
            max((probes.log_best for _, _, probes in batches), default=-math.inf),
            sum(batch[2].reach * count for batch, count in zip(batches, counts, strict=True))
            / max(len(values), 1),
            seconds,
            self.busy_seconds,
            len(values) > 0 and all(probes.exact for _, _, probes in batches if len(probes.log_values)),
        )


def draw_probes(
    sampler: Sampler,
    seed: int,
    budget: Budget,
    *,
    count: int | None = None,
    workers: int = 1,
    insist: bool = True,
    source: object = "the sampler",
    tick: Callable[[Callable[[], Drawn]], None] | None = None,
    collect: Callable[[int, Probes], None] | None = None,
) -> Drawn:
    """Draw probes 0, 1, … until there are ``count`` or the budget ends.

    At the deadline a worker drops the probe in flight unless it is its first, which keeps the mean unbiased.
    That one may overrun a little, unless ``insist`` is False. An error names ``source``. ``tick`` is called a
    few times a second with a function that returns the probes so far, and ``collect`` with each batch and its
    first index, in turn.
    """
    began, ledger = clock(), _Ledger(count or math.inf)
    workers = min(workers, count or workers)
    stops = [np.zeros(1, np.uint8) for _ in range(workers)]
    started = [not insist] * workers
    overdue = budget.lasting((1 + OVERRUN_SHARE) * budget.left() + OVERRUN_SECONDS)

    def work(worker: int) -> None:
        size = 1
        while not stops[worker][0]:
            first, size = ledger.claim(size, workers)
            if size == 0:
                return
            before, busy = clock(), stopwatch()
            with blaming(source):
                probes = sampler.draw(seed, first, size, stops[worker])
                done = len(probes.log_values)
                if not (probes.log_values < math.inf).all():
                    raise PluginError(f"{source} drew a probe that is NaN or infinite")
                if done > size or (done < size and not stops[worker][0] and budget.left()):
                    raise PluginError(f"{source} drew {done} probes when it was asked for {size}")
            with ledger.lock:
                if collect and done:
                    collect(first, probes)
                ledger.busy_seconds += busy() * (done > 0)
                ledger.batches.append((first, worker, probes._replace(extra=None)))
            started[worker] = True
            if budget.left() == 0:
                return
            aim = max(BATCH_SECONDS, min((clock() - began) / 20, 1.0))
            size = max(1, int(size * min(16.0, aim / max(clock() - before, 1e-9))))

    with futures.ThreadPoolExecutor(workers) as pool:
        try:
            running, last_tick = [pool.submit(work, worker) for worker in range(workers)], began
            while True:
                wait = min(BATCH_SECONDS, max(budget.left(), 0.002))
                ended, pending = futures.wait(running, wait, futures.FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                if not pending:
                    return ledger.drawn(clock() - began)
                for worker in range(workers):
                    stops[worker][0] = (budget if started[worker] else overdue).left() == 0
                if tick and (before := clock()) > last_tick + TICK_SECONDS and budget.left() > TICK_SECONDS:
                    tick(lambda: ledger.drawn(clock() - began))
                    last_tick = clock() + 50 * (clock() - before)  # summing many probes takes a while
        finally:
            for stop in stops:
                stop[0] = 1
