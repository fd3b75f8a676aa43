"""The decorator that compiles a function with Numba."""

import contextlib
import functools
import inspect
from annotationlib import Format, get_annotations
from collections.abc import Callable, Iterator
from typing import Any, overload

from numba import types
from numba.core import config, event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable

from .._basics.clock import compilation
from .bytecode import finish_lazy_imports
from .cache import NO_CACHE, DiskCache
from .fingerprint import own_packages, package_of
from .lowering import COMPACT_COMPILER, USUAL_COMPILER
from .references import by_reference, by_value
from .shortcuts import shortcuts

# Without a value of its own, a kernel would take ``fastmath`` from whichever caller compiled it first, and
# its last digits would depend on that history.
_DEFAULTS = {"nopython": True, "nogil": True, "error_model": "numpy", "fastmath": False}


class _CompileTimer(event.Listener):
    def on_start(self, _: Any) -> None:
        compilation.begin()

    def on_end(self, _: Any) -> None:
        compilation.functions += 1
        compilation.end()


event.register("numba:compile", _CompileTimer())


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """``NUMBA_DISABLE_JIT`` also disables Numba's own versions of NumPy functions, which our kernels call."""
    with global_compiler_lock:
        disabled, config.DISABLE_JIT = config.DISABLE_JIT, 0
        try:
            yield
        finally:
            config.DISABLE_JIT = disabled


class _Kernel(CPUDispatcher):
    def compile(self, signature: Any) -> Any:
        finish_lazy_imports(self.py_func)  # Numba would try to compile the stand-ins
        with _jit_enabled(), shortcuts(self.targetctx.codegen()):
            return super().compile(signature)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Numba would compile a callee once more for each constant that it is passed."""
        return super().get_call_template([types.unliteral(kind) for kind in arguments], keywords)


class _OwnKernel(_Kernel):
    """A kernel of this distribution, which must not be recursive. It is compiled with only the wrapper that
    its caller needs: one for Python, another for a pointer, and none for a kernel."""

    def __init__(self, function: Any, local_types: Any, options: dict[str, Any], compiler: Any) -> None:
        super().__init__(function, local_types, options | {"no_cfunc_wrapper": True}, compiler)

    def compile(self, signature: Any) -> Any:
        """Only Python calls what is compiled here."""
        return super().compile(tuple(map(by_reference, signature)))

    def add_overload(self, result: Any) -> None:
        """A call finds it by the types that its arguments have in Python."""
        arguments = tuple(result.signature.args)
        self._insert([by_value(kind)._code for kind in arguments], result.entry_point, result.objectmode)
        self.overloads[arguments] = result

    def _variant(self, for_pointer: bool) -> Any:
        wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": not for_pointer}
        variant = _Kernel(
            self.py_func, self.locals, self.targetoptions | wrappers, self._compiler.pipeline_class
        )
        variant._cache = DiskCache(variant) if isinstance(self._cache, DiskCache) else NO_CACHE
        return variant

    @functools.cached_property
    def _for_kernels(self) -> Any:
        return self._variant(for_pointer=False)

    @functools.cached_property
    def _for_pointers(self) -> Any:
        return self._variant(for_pointer=True)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        return self._for_kernels.get_call_template(arguments, keywords)

    def get_overload(self, signature: Any) -> Any:
        return self._for_kernels.get_overload(signature)

    def get_compile_result(self, signature: Any) -> Any:
        return self._for_pointers.get_compile_result(signature)


@overload
def kernel[F: Callable[..., Any]](function: F, /) -> F: ...
@overload
def kernel[F: Callable[..., Any]](**options: Any) -> Callable[[F], F]: ...
def kernel(
    function: Any = None,
    /,
    *,
    cache: bool = True,
    allocates: bool | None = None,
    from_python: bool = True,
    as_argument: bool = True,
    plain_from_python: bool = False,
    **options: Any,
) -> Any:
    """Compile a function on first use: ``numba.njit`` that releases the GIL and keeps its result on disk.

    Division follows NumPy and does not raise. Other keywords are those of ``numba.njit``. With
    ``NUMBA_DISABLE_JIT=1``, the function stays plain Python unless it belongs to this distribution.

    :param cache: False compiles it, and every kernel that calls it, anew in each process.
    :param allocates: False spares a kernel that makes no array all counting of references.
    :param from_python: False if only kernels call it, which shortens compilation.
    :param as_argument: False if it is never passed to another kernel, as a plugin is; likewise.
    :param plain_from_python: True if only kernels are to call it compiled, and Python is to run it as it is.
    """
    if allocates is not None:
        options["_nrt"] = allocates
    if not from_python:
        options["no_cpython_wrapper"] = True
    if not (from_python and as_argument):
        options["no_cfunc_wrapper"] = True
    if function is None:
        return functools.partial(kernel, cache=cache, plain_from_python=plain_from_python, **options)
    if not inspect.isfunction(function):
        raise TypeError(f"kernel takes a plain function, not a {type(function).__name__}")
    # Numba evaluates the annotations, which may name what is imported only for a type checker.
    function.__annotations__ = get_annotations(function, format=Format.FORWARDREF)
    if plain_from_python:
        return register_jitable(**options)(function)
    ours = package_of(function.__module__) in own_packages()
    if config.DISABLE_JIT and not ours:
        return function
    local_types = options.pop("locals", {})
    compiled = (_OwnKernel if ours else _Kernel)(function, local_types, _DEFAULTS | options, USUAL_COMPILER)
    compiled._cache = DiskCache(compiled) if cache else NO_CACHE
    return compiled


def compact_kernel[F: Callable[..., Any]](**options: Any) -> Callable[[F], F]:
    """As :func:`kernel`, with loops that are hardly unrolled. It does not take ``plain_from_python``."""

    def decorate(function: Any) -> Any:
        compiled = kernel(**options)(function)
        compiled._compiler.pipeline_class = COMPACT_COMPILER
        return compiled

    return decorate
