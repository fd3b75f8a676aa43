"""Handing plugins to the driver: as function pointers if all are compiled, and otherwise as they are."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import attrs
import numba
import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher
from numba.core.errors import NumbaError

from .._errors import PluginError
from .._plugins import Level, Partitioner, Plugin, Resampler, ValueFunction
from .._stream import Stream
from .abstract import as_vector
from .driver import CORE, PARTITIONER, Rules, run_probes

_FLOATS, _INTS = (types.Array(kind, 1, "C", readonly=True) for kind in (types.float64, types.int64))
_CONTEXT = types.Array(types.int32, 2, "C", readonly=True)
_LEVEL = types.NamedTuple([_FLOATS, *[types.int64] * 3, *[_FLOATS] * 4, _CONTEXT, _INTS, _INTS], Level)
_RNG = types.NamedUniTuple(types.uint64[::1], 1, Stream)

# The driver's four plugin arguments.
SIGNATURES = (
    _FLOATS(_LEVEL, types.int64, _RNG),
    _INTS(_FLOATS, types.int64, _RNG),
    _INTS(_FLOATS, types.int64, _RNG, _LEVEL),
    types.Tuple([types.int64[::1], types.float64[::1]])(_FLOATS, types.int64, _RNG),
)
PARAMETERS = ("level, n_abs, rng", "mu, n_abs, rng", "mu, n_abs, rng, level", "q, n_abs, rng")


def _slot(plugin: Plugin) -> int:
    if isinstance(plugin, Partitioner):
        return 1 + plugin.level
    return 0 if isinstance(plugin, ValueFunction) else 3


def _first_lines(error: Exception) -> str:
    """The cause of a Numba error, without its traceback of compiler stages."""
    text = str(error)
    if "setitem(readonly" in text or "Cannot modify readonly" in text:
        return "it writes to a read-only input"
    lines = [line.strip() for line in text.splitlines() if line.strip() and "pipeline" not in line]
    return " ".join(lines[:2])


@functools.lru_cache(maxsize=256)
def _is_linkable(function: Any, slot: int, name: str) -> bool:
    """Check a plugin's function, and say whether the compiled driver can call it."""
    signature = SIGNATURES[slot]
    try:
        inspect.signature(getattr(function, "py_func", function)).bind(*signature.args)
    except TypeError as error:
        raise PluginError(f"{name} must be a function of ({PARAMETERS[slot]}): {error}") from None
    if not isinstance(function, Dispatcher):
        return False
    try:
        returned = function.get_compile_result(signature).signature.return_type
    except NumbaError:
        # It may only return another type, or have a signature of its own; Python can convert.
        try:
            if function._can_compile:
                function.compile(signature.args)
        except NumbaError as error:
            raise PluginError(f"{name} does not compile: {_first_lines(error)}") from error
        return False
    return function.typingctx.can_convert(returned, signature.return_type) is not None


def _plain(function: Callable[..., Any], slot: int) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        answer = function(*arguments)
        if slot == 3:
            indices, q = answer
            return as_vector(indices, np.int64, "the indices"), as_vector(q, np.float64, "the new q")
        return as_vector(answer, np.int64, "the cuts") if slot else as_vector(answer, np.float64, "μ")

    return call


@attrs.frozen
class Scheme:
    """An abstraction with its plugins found: a value function and a partitioner, or a resampler alone."""

    value: ValueFunction | None
    cutter: Partitioner | Resampler

    @property
    def plugins(self) -> tuple[Any, ...]:
        return (self.value, self.cutter) if self.value else (self.cutter,)

    @property
    def needs(self) -> frozenset[str]:
        return frozenset(name for plugin in self.plugins for name in getattr(plugin, "needs", ()))

    @property
    def compiled(self) -> bool:
        return all([_is_linkable(plugin.function, _slot(plugin), str(plugin)) for plugin in self.plugins])

    def rules(self, n_abs: int) -> Rules:
        if isinstance(self.cutter, Resampler):
            return Rules(n_abs, False, False, False, True)
        return Rules(n_abs, self.cutter.order == "descending", self.cutter.always, self.cutter.level, False)

    def run(self, arrays: tuple[Any, ...], n_abs: int, watch: Any, *rest: Any) -> int:
        """Call the driver on its first four arguments and its last four; blame a fault on its plugin."""
        compiled = self.compiled and watch is None
        functions: list[Any] = [None] * 4
        for plugin in self.plugins:
            slot = _slot(plugin)
            functions[slot] = plugin.function if compiled else _plain(plugin.function, slot)
        rules, driver = self.rules(n_abs), run_probes.py_func  # type: ignore[attr-defined]
        if compiled:
            functions = [function or _Unused() for function in functions]
            driver = _compiled_driver(tuple(map(numba.typeof, (*arrays, rules))))
        try:
            return driver(*arrays, rules, *functions, watch, *rest)
        except MemoryError:
            raise
        except Exception as error:
            calling = arrays[1].state[0]["calling"]
            if calling == CORE:
                raise
            culprit = self.cutter if calling == PARTITIONER else self.value
            cause = "it writes to a read-only input" if "read-only" in str(error) else error
            raise PluginError(f"{culprit} failed: {type(error).__name__}: {cause}") from error


class _Unused:
    """Fills a plugin argument of the driver that the abstraction never calls."""

    def __wrapper_address__(self) -> int:
        return -1


@functools.cache
def _compiled_driver(leading: tuple[Any, ...]) -> Any:
    """The signature is explicit, so one cached compilation serves every plugin."""
    pointers = map(types.FunctionType, SIGNATURES)
    rest = types.none, types.int64, types.int64, types.float64[::1], types.uint8[::1]
    return run_probes.compile((*leading, *pointers, *rest))  # type: ignore[attr-defined]
