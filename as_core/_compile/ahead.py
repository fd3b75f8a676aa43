"""Compiling on the other cores while a first run goes on.

``ahead.jsonl`` lists the kernels that typical runs call, with the types of their arguments. When this process
has to compile one of them, it starts helper processes, which work through the list and fill the disk cache.
The list starts with the largest and with what a run needs last, so they and the run seldom compile the same
kernel. Nothing waits for a helper: if it fails or the list is out of date, the first run only takes
longer.
``benchmarks/first_run.py --list`` writes the list, and a test says when to do so again.
"""

import atexit
import contextlib
import functools
import json
import os
import pkgutil
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import event

from .._basics.machine import cores

LIST = Path(__file__).with_suffix(".jsonl")
MOST_HELPERS = 3  # with more, the largest kernel alone would set the pace
HELPER_BYTES = 500 << 20
NICENESS = 10  # so that the run's own workers come first


def _described(kind: Any) -> Any:
    """A type of Numba's as JSON."""
    if isinstance(kind, types.Array):
        return ["array", _described(kind.dtype), kind.ndim, kind.layout, not kind.mutable]
    if isinstance(kind, types.BaseNamedTuple):
        return ["named", _name(kind.instance_class), *map(_described, kind)]
    if isinstance(kind, types.FunctionType):
        return ["pointer", *map(_described, (kind.signature.return_type, *kind.signature.args))]
    if isinstance(kind, types.BaseTuple):
        return ["tuple", *map(_described, kind)]
    if isinstance(kind, types.Record):
        return ["record", kind.aligned, *([name, _described(kind.typeof(name))] for name in kind.fields)]
    return str(kind)


def _kind(description: Any) -> Any:
    """The inverse of ``_described``."""
    match description:
        case ["array", element, ndim, layout, readonly]:
            return types.Array(_kind(element), ndim, layout, readonly)
        case ["named", name, *fields]:
            return types.BaseTuple.from_types([*map(_kind, fields)], pkgutil.resolve_name(name))
        case ["pointer", result, *arguments]:
            return types.FunctionType(_kind(result)(*map(_kind, arguments)))
        case ["tuple", *items]:
            return types.BaseTuple.from_types([*map(_kind, items)])
        case ["record", aligned, *fields]:
            return numba.from_dtype(np.dtype([*map(tuple, fields)], align=aligned))
    return getattr(types, description)


def _name(x: Any) -> str:
    return f"{x.__module__}:{x.__qualname__}"


def entry(kernel: Any, arguments: Any) -> str:
    """The list's line for a kernel and the types of its arguments."""
    return json.dumps([_name(kernel.py_func), *map(_described, arguments)], separators=(",", ":"))


def parsed(line: str) -> tuple[Any, tuple[Any, ...]]:
    """The inverse of ``entry``."""
    name, *arguments = json.loads(line)
    return pkgutil.resolve_name(name), tuple(map(_kind, arguments))


@functools.cache
def listed() -> list[str]:
    return LIST.read_text(encoding="utf-8").splitlines()


def serve(index: int, count: int) -> None:
    """The life of a helper. Its input closes when the process that started it ends, however that ends."""

    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    for line in listed()[index::count]:
        with contextlib.suppress(Exception):
            kernel, arguments = parsed(line)
            kernel.compile(arguments)


class _Helpers(event.Listener):
    """Starts the helpers, once in a process's life."""

    def __init__(self) -> None:
        self.allowed = 0
        self.processes: list[subprocess.Popen[bytes]] = []

    def allow(self, workers: int, memory: float) -> None:
        """Say what a run may use, itself included. Until then there are no helpers."""
        self.allowed = int(min(workers - 1, cores() - 1, MOST_HELPERS, memory / HELPER_BYTES - 1))

    def on_start(self, compiling: Any) -> None:
        # In a frozen application, ``sys.executable`` is the application.
        if self.allowed > 0 and not self.processes and not hasattr(sys, "frozen"):
            with contextlib.suppress(OSError):
                if entry(compiling.data["dispatcher"], compiling.data["args"]) in listed():
                    self.processes = [self._start(index) for index in range(self.allowed)]

    def on_end(self, _: Any) -> None:
        pass

    def _start(self, index: int) -> subprocess.Popen[bytes]:
        program = f"from {__name__} import serve; serve({index}, {self.allowed})"
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", program],  # -P: it imports from our path, and not from its folder
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        atexit.register(process.wait)
        atexit.register(process.kill)  # registered last, so called first
        return process


helpers = _Helpers()
event.register("numba:compile", helpers)
