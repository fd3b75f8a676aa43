"""Running a job from the command line: the progress line, the cluster, and Ctrl-C."""

import contextlib
import importlib.util
import logging
import math
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from typing import Any

import attrs
import click
lazy from distributed import Client
lazy from tqdm import tqdm

from .._basics.clock import clock, compilation, elapsed
from .._basics.errors import InputError
from .._plugins.registry import registry
from .options import keywords, split_source
lazy from .._model.model import Model
lazy from .._plugins.settings import Settings
lazy from .._run.estimate import Progress, Run
lazy from .._run.result import Result
lazy from .._run.set_up import complete
lazy from .output import check_writable, write_atomically

PATIENCE_SECONDS = 0.8  # after a signal, for the run to stop by itself
LEAST_READING_SECONDS = 1.0  # so that a slow start never refuses a small file
NO_SOLUTION = 3


@contextlib.contextmanager
def cluster(address: str | None) -> Iterator[Any]:
    """A Dask client for ``--scheduler``, or None without one."""
    if address is None:
        yield None
        return
    if importlib.util.find_spec("distributed") is None:
        raise InputError('--scheduler needs Dask: pip install ".[dask]" in a clone')

    # These print tracebacks of what the run reports itself.
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client


class _Watcher:
    """Keeps the latest progress, and shows it as a live line if stderr is a terminal."""

    def __init__(self, on_result: Callable[[Result], None] | None) -> None:
        self.stage, self.on_result = "reading", on_result
        self.result: Result | None = None
        self.line: Any = None

    def __call__(self, progress: Progress) -> None:
        self.stage, self.result = progress.stage, progress.result or self.result
        if progress.result and self.on_result:
            self.on_result(progress.result)

    def show(self, seconds_left: float) -> None:
        if not sys.stderr.isatty():
            return
        parts = [self.stage, *([f"{seconds_left:.0f} s left"] if seconds_left < math.inf else [])]
        if compilation.under_way:
            parts.append(f"compiling, {compilation.functions} functions done")
        if (result := self.result) and result.log10_z is not None:
            parts.append(
                f"log10 Z ≈ {result.log10_z:.4f}, within {result.log10_lower:.3f} to {result.log10_upper:.3f}"
            )
        if self.line is None:
            self.line = tqdm(bar_format="{desc}", leave=False, dynamic_ncols=True)
        self.line.set_description_str(" | ".join(parts))

    def filter(self, record: logging.LogRecord) -> bool:
        """Clear the line before a message is logged."""
        if self.line is not None:
            self.line.clear()
        return True

    def close(self) -> None:
        if self.line is not None:
            self.line.close()


def run_job[T](
    given: dict[str, Any],
    job: Callable[[Run, Model, Any], T],
    *,
    on_result: Callable[[Result], None] | None = None,
    last_resort: Callable[[Result], int] | None = None,
    **fixed: Any,
) -> T:
    """Read the model and call ``job(run, model, executor)``.

    The job runs in a thread, because Python handles signals only in the main one, and only between kernels.
    A signal asks it to stop. If it does not, ``last_resort`` prints the latest result and the process ends.
    """
    began, compiled = elapsed(), compilation.seconds()
    read, address = split_source(given), given.pop("scheduler")
    settings, watcher, interrupted = keywords(given) | fixed, _Watcher(on_result), threading.Event()

    run = Run(complete(Settings(), settings), watcher, began, compiled)

    read_in, reading_limit = threading.Event(), max(run.budget.deadline, clock() + LEAST_READING_SECONDS)

    def work(outcome: futures.Future[T]) -> None:
        try:
            model = read(settings["options"], attrs.evolve(run.budget, limit=math.inf, deadline=math.inf))
            read_in.set()
            with cluster(address) as executor:
                outcome.set_result(job(run, model, executor))
        except BaseException as error:
            outcome.set_exception(error)

    def interrupt(*_: Any) -> None:
        run.budget.stop[0] = 1
        interrupted.set()

    logger, outcome = logging.getLogger("as_core"), futures.Future[T]()
    logger.addFilter(watcher)
    previous = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        threading.Thread(target=work, args=[outcome], daemon=True).start()
        while not interrupted.is_set() and not futures.wait([outcome], 0.1).done:
            watcher.show(run.budget.left())
            if not read_in.is_set() and clock() > reading_limit:
                watcher.close()
                click.echo(
                    f"aoas: error: reading the model needs more than {elapsed() - began:.2g} s; raise --time",
                    err=True,
                )
                os._exit(2)
        finished = futures.wait([outcome], PATIENCE_SECONDS).done
    finally:
        watcher.close()
        logger.removeFilter(watcher)
        for number, handler in previous.items():
            signal.signal(number, handler)
    if not finished:
        code = 130
        if watcher.result and last_resort:
            code = last_resort(watcher.result)
        else:
            click.echo("aoas: interrupted before there was an answer", err=True)
        os._exit(code)
    answer = outcome.result()
    for problem in registry().problems:
        logger.warning(problem)
    return answer


def save(path: str, text: str | Iterable[str]) -> bool:
    """Write an output file, or say why it could not be written."""
    try:
        write_atomically(path, text)
    except OSError as error:
        click.echo(f"aoas: error: cannot write {path}: {error.strerror or error}", err=True)
        return False
    return True


def check_output(path: str | None, given: dict[str, Any]) -> None:
    """Refuse, before the run, an output that cannot be written or that is one of the inputs."""
    if path is not None:
        check_writable(path)
        for source in filter(None, (given[key] for key in ("model", "evidence", "order", "settings"))):
            if os.path.isfile(path) and os.path.exists(source) and os.path.samefile(path, source):
                raise InputError(f"--out {path} would overwrite an input")
