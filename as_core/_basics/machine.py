"""The cores and the memory that this process may use, within a container's limits, and sharing work out."""

import contextlib
import functools
import math
import operator
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from pathlib import Path

CONTROL_GROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _limits(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for each control group around this process that sets them."""
    lines = MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            for folder in (CONTROL_GROUPS / controllers / part for part in (group, *group.parents)):
                with contextlib.suppress(OSError, ValueError):  # no such file, or the word "max"
                    yield [int(word) for name in names for word in (folder / name).read_text().split()]


@functools.cache
def _cpu_quota() -> float:
    # Version 2 of control groups names no controller; version 1 writes -1 for no limit.
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min((math.ceil(quota / period) for quota, period in quotas if quota > 0), default=math.inf)


def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(min(allowed, _cpu_quota()))


@functools.cache
def memory_limit() -> float:
    """In bytes; infinite if no control group sets one."""
    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return min((limit for (limit,) in limits), default=math.inf)


def on_workers(work: Callable[[Iterator[int]], None], tasks: Iterable[int], workers: int) -> None:
    """Call ``work`` on so many threads, of which this is one, each with the tasks that it gets to first.

    It uses no more threads than there are tasks. Once one of the calls ends, the others get no more tasks. If
    any raises an error, so does this.
    """
    waiting, workers = iter(tasks), min(workers, operator.length_hint(tasks, workers))
    if workers <= 1:
        return work(waiting)
    ended = threading.Event()

    def claims() -> Iterator[int]:
        while not ended.is_set() and (task := next(waiting, None)) is not None:
            yield task

    def worker() -> None:
        try:
            work(claims())
        finally:
            ended.set()

    with futures.ThreadPoolExecutor(workers - 1) as pool:
        others = [pool.submit(worker) for _ in range(workers - 1)]
        worker()
    for other in others:
        other.result()
