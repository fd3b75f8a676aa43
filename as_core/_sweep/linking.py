"""Handing plugins to the driver: as function pointers if all are compiled, and otherwise as they are."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np

from .._basics.errors import InputError, PluginError
from .._basics.functions import signature_of
from .._compile.intrinsics import frozen
from .._compile.passengers import adapter, stream_with
from .._compile.pointers import DoesNotCompile, Prototype, compiled_for, is_kernel
from .._compile.streams import Stream
from .._plugins.kinds import (
    NEEDS,
    Lookahead,
    Partitioner,
    Plugin,
    Resampler,
    SweepPlugin,
    ValueFunction,
)
from .._plugins.settings import Settings
from .._plugins.signatures import Level
from .abstract import as_vector
from .driver import CORE, LOOKAHEAD, PARTITIONER, VALUE, Rules, run_probes
from .plan import WHOLE_CONTEXT

_FLOATS, _INTS = frozen(np.empty(1), (1,)), frozen(np.empty(1, np.int64), (1,))
_CONTEXT = frozen(np.empty(1, np.int32), (1, 1))
_LEVEL = Level(_FLOATS, 0, 0, 0, _FLOATS, _FLOATS, _FLOATS, _FLOATS, _CONTEXT, _INTS, _INTS)
_RNG = Stream(np.empty(1, np.uint64))
_SURVIVORS = (np.empty(1, np.int64), np.empty(1))

# The roles that a plugin can have, in the order of the driver's arguments, with the parameters of each.
VALUES, CUTS, CUTS_WITH_LEVEL, RESAMPLES, RESAMPLES_WITH_LEVEL, LOOKS_AHEAD = range(6)
PARAMETERS = (
    ("level", "n_abs", "rng"),
    ("mu", "n_abs", "rng"),
    ("mu", "n_abs", "rng", "level"),
    ("q", "n_abs", "rng"),
    ("q", "n_abs", "rng", "level"),
    ("level", "rng"),
)
PROTOTYPES = (
    Prototype(_LEVEL, 0, _RNG, returns=_FLOATS),
    Prototype(_FLOATS, 0, _RNG, returns=_INTS),
    Prototype(_FLOATS, 0, _RNG, _LEVEL, returns=_INTS),
    Prototype(_FLOATS, 0, _RNG, returns=_SURVIVORS),
    Prototype(_FLOATS, 0, _RNG, _LEVEL, returns=_SURVIVORS),
    Prototype(_LEVEL, _RNG, returns=_FLOATS),
)
_LAST_ARGUMENTS = (None, 0, 0, np.empty(1), np.empty(1, np.uint8))  # examples of those from ``watch`` on


def _role(plugin: Plugin) -> int:
    if isinstance(plugin, Partitioner):
        return CUTS_WITH_LEVEL if plugin.level else CUTS
    if isinstance(plugin, Resampler):
        return RESAMPLES_WITH_LEVEL if plugin.level else RESAMPLES
    return VALUES if isinstance(plugin, ValueFunction) else LOOKS_AHEAD


def _read_only_arrays(plugin: SweepPlugin) -> list[Any]:
    """The plugin's own arrays as they are now, contiguous and in the machine's byte order."""
    views = [np.require(array, array.dtype.newbyteorder("="), ["C", "A"]).view() for array in plugin.arrays]
    for view in views:
        view.flags.writeable = False
    return views


@functools.lru_cache(maxsize=256)
def _linked(function: Any, role: int, name: str, array_types: tuple[tuple[Any, int], ...]) -> Any:
    """Check a plugin's function. Return the kernel for the compiled driver to call, or None if it has none.

    ``array_types`` has the dtype and the count of axes of each of the plugin's own arrays.
    """
    arrays = [frozen(np.empty(1, dtype), (1,) * axes) for dtype, axes in array_types]
    parameters = [*PARAMETERS[role], *(f"array{i + 1}" for i in range(len(arrays)))]
    try:
        signature_of(getattr(function, "py_func", function)).bind(*parameters)
    except TypeError as error:
        raise PluginError(f"{name} must be a function of ({', '.join(parameters)}): {error}") from None
    try:
        if not (is_kernel(function) and PROTOTYPES[role].followed_by(*arrays).fits(function)):
            return None
        linked = adapter(function, len(PARAMETERS[role]), role, arrays) if arrays else function
        return linked if PROTOTYPES[role].fits(linked) else None
    except DoesNotCompile as error:
        raise PluginError(f"{name} does not compile: {error}") from error.__cause__


class _GuardedLevel(Level):
    """A level that explains a field which was not asked for, where a kernel would find it empty."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        value, need = super().__getattribute__(name), "context" if name.startswith("context") else name
        if need in NEEDS and not value.size:
            raise LookupError(f"level.{name} is filled only for a plugin that declares needs={need!r}")
        return value


def _own_copy(argument: Any) -> Any:
    """The driver passes views of arrays that the next level overwrites, and plain Python may keep them."""
    if isinstance(argument, Level):
        return _GuardedLevel(*map(_own_copy, argument))
    if isinstance(argument, np.ndarray):
        argument = argument.copy()
        argument.flags.writeable = False
    return argument


@functools.lru_cache(maxsize=256)
def _defaults(factory: Any, keys: tuple[str, ...], name: str) -> dict[str, Any]:
    parameters = signature_of(factory).parameters
    defaults = {key: parameter.default for key, parameter in parameters.items()}
    if defaults.keys() != set(keys) or not all(isinstance(x, int | float | str) for x in defaults.values()):
        raise PluginError(
            f"{name} declares options, so it must be a factory: a function of ({', '.join(keys)}),"
            " each with a number or a string as its default, that returns the plugin's function"
        )
    return defaults


@functools.lru_cache(maxsize=256)
def _made(factory: Any, name: str, /, **keywords: Any) -> Any:
    """Cached, so that a kernel which closes over the options is compiled or loaded only once."""
    try:
        return factory(**keywords)
    except Exception as error:
        if isinstance(error, ValueError):
            raise InputError(f"{name} refuses its options: {error}") from error
        raise PluginError(f"{name} failed: {type(error).__name__}: {error}") from error


def function_of(plugin: Plugin, options: Mapping[str, Any]) -> Any:
    """What the sweep calls. A plugin that declares options gives a factory, which takes them as keywords."""
    if not plugin.options:
        return plugin.function
    defaults, given = _defaults(plugin.function, plugin.options, str(plugin)), Settings(options=options)
    keywords = {key: given.option(f"{plugin.name}.{key}", default) for key, default in defaults.items()}
    return _made(plugin.function, str(plugin), **keywords)


def _kernel_of(plugin: SweepPlugin, options: Mapping[str, Any]) -> Any:
    array_types = tuple((array.dtype, array.ndim) for array in _read_only_arrays(plugin))
    return _linked(function_of(plugin, options), _role(plugin), str(plugin), array_types)


def plain_function(plugin: SweepPlugin, options: Mapping[str, Any]) -> Callable[..., Any]:
    """The plugin's function for Python to call, with its answer converted to arrays."""
    function, role, arrays = function_of(plugin, options), _role(plugin), _read_only_arrays(plugin)

    def call(*arguments: Any) -> Any:
        answer = function(*(arguments if is_kernel(function) else map(_own_copy, arguments)), *arrays)
        if role in (VALUES, LOOKS_AHEAD):
            return as_vector(answer, np.float64, "μ" if role == VALUES else "log ψ")
        if role in (RESAMPLES, RESAMPLES_WITH_LEVEL):
            indices, q = answer
            return as_vector(indices, np.int64, "the indices"), as_vector(q, np.float64, "the new q")
        return as_vector(answer, np.int64, "the cuts")

    return call


@attrs.frozen
class Scheme:
    """The plugins of a sweep: a value function and a partitioner, or a resampler; and any look-ahead."""

    value: ValueFunction | None
    cutter: Partitioner | Resampler
    lookahead: Lookahead | None
    options: Mapping[str, Any] = attrs.field(factory=dict, eq=False)

    @property
    def plugins(self) -> tuple[Any, ...]:
        return tuple(plugin for plugin in (self.value, self.cutter, self.lookahead) if plugin)

    @property
    def needs(self) -> frozenset[str]:
        named = frozenset(name for plugin in self.plugins for name in plugin.needs)
        return named | {WHOLE_CONTEXT} if self.lookahead and "context" in self.lookahead.needs else named

    @property
    def compiled(self) -> bool:
        """Whether the compiled driver can call every plugin. Asking checks each of them."""
        return all([_kernel_of(plugin, self.options) is not None for plugin in self.plugins])

    def rules(self, n_abs: int) -> Rules:
        if isinstance(cutter := self.cutter, Resampler):
            return Rules(n_abs, descending=False, always=False)
        return Rules(n_abs, cutter.order == "descending", cutter.always)

    def run(self, arrays: tuple[Any, ...], n_abs: int, watch: Any, *rest: Any) -> int:
        """Call the driver, and blame a fault on the plugin that was running.

        ``arrays`` are its arguments before ``rules``, and ``rest`` those after ``watch``.
        """
        compiled = self.compiled and watch is None
        functions: list[Any] = [None] * len(PROTOTYPES)
        passengers: list[Any] = [()] * len(PROTOTYPES)
        for plugin in self.plugins:
            functions[_role(plugin)] = (_kernel_of if compiled else plain_function)(plugin, self.options)
            passengers[_role(plugin)] = _read_only_arrays(plugin)
        plan, work, shown, record = arrays
        arrays = plan, work._replace(rng=stream_with(passengers)), shown, record
        rules, driver = self.rules(n_abs), run_probes.py_func  # type: ignore[attr-defined]
        if compiled:
            roles = (
                function and prototype for function, prototype in zip(functions, PROTOTYPES, strict=True)
            )
            driver = compiled_for(run_probes, *arrays, rules, *roles, *_LAST_ARGUMENTS)
        try:
            return driver(*arrays, rules, *functions, watch, *rest)
        except MemoryError:
            raise
        except Exception as error:
            calling = work.state[0]["calling"]
            if calling == CORE:
                raise
            culprit = {LOOKAHEAD: self.lookahead, VALUE: self.value, PARTITIONER: self.cutter}[calling]
            cause = "it writes to a read-only input" if "read-only" in str(error) else error
            raise PluginError(f"{culprit} failed: {type(error).__name__}: {cause}") from error
