"""A digest of some code and of everything that it reads, which is the same in every process.

Numba compiles the globals that a kernel reads into its machine code, so a file's text does not say whether
compiled code is still right. A survey starts from a value and follows its references: from a function to its
bytecode, defaults, closure and globals, and from those on. It stops at libraries, whose version counts.
"""

import contextlib
import functools
import hashlib
import importlib
import importlib.util
import site
import sys
import types
import weakref
from collections.abc import Callable, Collection, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core.dispatcher import Dispatcher
from numba.core.typing.templates import builtin_registry
from numba.extending import _Intrinsic

from .bytecode import finish_lazy_imports, global_paths, imports, names_in

_SCALARS = (type(None), bool, int, float, complex, str, bytes)
_WRAPPERS = (staticmethod, classmethod, type(functools.cache(len)))
_ABSENT = "no such name"


class Reading(NamedTuple):
    """What one object holds: a digest of its plain values, and the objects that it refers to."""

    digest: bytes
    references: list[Any]


class Survey:
    """Reads every object that ``root`` leads to. ``is_library`` is asked about the names of packages."""

    def __init__(self, root: Any, is_library: Callable[[str], bool] = lambda package: False) -> None:
        self._is_library_package = is_library
        self._objects: list[Any] = []
        self._numbers: dict[int, int] = {}  # by id; ``_objects`` keeps each alive
        self._names: set[str] = set()  # all that the code may ask an object for
        self.functions: dict[Any, Reading] = {}
        followed: set[str] = set()
        whole, done = hashlib.sha256(), 0
        self._number((root,))
        while done < len(self._objects):
            value = self._objects[done]
            reading = self._read(value)
            if isinstance(value, types.FunctionType):
                self.functions[value] = reading
            whole.update(reading.digest + repr([self._number(x) for x in reading.references]).encode())
            done += 1
            if done == len(self._objects):
                more = {label: x for label, x in self._indirect() if label not in followed}
                followed.update(more)
                if more:
                    self._number(tuple(more.items()))
        self.digest = whole.hexdigest()
        self.kernels: list[Any] = [x for x in self._objects if isinstance(x, Dispatcher)]

    def _is_library(self, module: str | None) -> bool:
        package = package_of(module)
        return _is_always_library(package) or self._is_library_package(package)

    def _number(self, value: Any) -> int:
        if id(value) not in self._numbers:
            self._numbers[id(value)] = len(self._objects)
            self._objects.append(value)
        return self._numbers[id(value)]

    def _indirect(self) -> Iterator[tuple[str, Any]]:
        """What the code may reach unseen: attributes of modules that it holds, and Numba's overloads."""
        for module in [x for x in self._objects if isinstance(x, types.ModuleType)]:
            for name in sorted(self._names):
                yield f"{module.__name__}.{name}", _attribute(module, name)
        for template in _overloads(len(builtin_registry.functions), len(builtin_registry.attributes)):
            overload = template._overload_func
            reached = id(template.key) in self._numbers or getattr(template, "_attr", None) in self._names
            if reached and not self._is_library(overload.__module__):
                code = overload.__code__
                yield f"{overload.__module__}:{code.co_qualname}:{code.co_firstlineno}", overload

    def _read(self, value: Any) -> Reading:
        digest, references = hashlib.sha256(), []

        def add(x: Any) -> None:
            if type(x) in _SCALARS:
                digest.update(f"{x!a},".encode())
            elif isinstance(x, tuple):
                digest.update(b"(")
                for item in x if type(x) is tuple else (type(x), *x):
                    add(item)
                digest.update(b")")
            elif type(x) is np.ndarray and not x.dtype.hasobject:
                add((str(x.dtype), x.shape, x.strides, hashlib.sha256(x.tobytes()).digest()))
            elif (described := self._by_value(x)) is not None:
                add(described)
            else:
                digest.update(b"*")
                references.append(x)

        add(self._contents(value))
        return Reading(digest.digest(), references)

    def _by_value(self, x: Any) -> tuple[Any, ...] | None:
        """A description of something whose identity does not matter, or None for anything else."""
        if isinstance(x, types.CodeType):  # without its file and line numbers
            shape = x.co_argcount, x.co_posonlyargcount, x.co_kwonlyargcount, x.co_flags
            return "code", shape, x.co_code, x.co_exceptiontable, x.co_consts, x.co_names, x.co_varnames
        if isinstance(x, numba.types.Type):
            return type(x).__name__, x.value if isinstance(x, numba.types.Omitted) else x.key
        if isinstance(x, ir.Type):
            return "LLVM type", str(x)
        if isinstance(x, frozenset):
            return "frozenset", *sorted(x, key=repr)
        if isinstance(x, types.ModuleType):
            module, name = x.__name__, ""
        elif isinstance(x, types.FunctionType):
            module, name = x.__globals__.get("__name__", ""), x.__qualname__
        elif isinstance(x, type):
            module, name = x.__module__, x.__qualname__
        else:
            return None
        if not self._is_library(module):
            return None
        package = sys.modules.get(package_of(module))
        version = str(getattr(package, "__dict__", {}).get("__version__"))
        return "library", module, name, version, vars(x).get("__wrapped__")

    def _contents(self, x: Any) -> Any:
        """All that an object holds."""
        if isinstance(x, tuple):
            return x
        if isinstance(x, types.FunctionType):
            return self._function(x)
        if isinstance(x, types.ModuleType):
            return x.__name__
        if isinstance(x, Dispatcher):
            return "kernel", x.py_func, tuple(sorted(x.targetoptions.items())), tuple(x.locals.items())
        if isinstance(x, type):
            # Python keeps its own notes on a class under names with two underscores.
            members = [(k, v) for k, v in vars(x).items() if not k.startswith("__") or callable(v)]
            return x.__module__, x.__qualname__, x.__bases__, tuple(members)
        if isinstance(x, set):
            return frozenset(x)
        if isinstance(x, dict | frozendict | types.MappingProxyType):
            return type(x), tuple(x.items())
        if isinstance(x, _Intrinsic):
            return x._defn
        if isinstance(x, _WRAPPERS):
            return type(x), x.__wrapped__
        if isinstance(x, property | functools.cached_property):
            return x.fget if isinstance(x, property) else x.func
        if isinstance(x, weakref.ref):
            return x()
        try:  # what pickle would store
            parts = x.__reduce_ex__(4)
        except Exception:  # a lock, a ufunc or an open file
            return type(x), getattr(x, "__name__", None)
        return (
            parts
            if isinstance(parts, str)
            else tuple(tuple(p) if isinstance(p, Iterator) else p for p in parts)
        )

    def _function(self, function: types.FunctionType) -> tuple[Any, ...]:
        code, read = function.__code__, []
        self._names |= names_in(code)
        finish_lazy_imports(function)
        for name, *attributes in global_paths(code):
            value = function.__globals__.get(name, _ABSENT)
            for attribute in attributes:
                if isinstance(value, types.ModuleType) and not self._is_library(value.__name__):
                    value = _attribute(value, attribute)
            read.append(value)
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # the cell is empty
                read.append(cell.cell_contents)
        for name in imports(code):
            with contextlib.suppress(Exception):  # it is no module, or the function itself will fail on it
                name = importlib.util.resolve_name(name, function.__globals__.get("__package__"))
                if not self._is_library(name):
                    read += [importlib.import_module(name), sys.modules[name.partition(".")[0]]]
        defaults = function.__defaults__, tuple((function.__kwdefaults__ or {}).items())
        return function.__module__, function.__qualname__, code, defaults, tuple(read)


@functools.lru_cache(maxsize=1)
def _overloads(functions: int, attributes: int) -> list[Any]:
    """Among Numba's first so many templates, those of overloads that are not its own. They only grow."""
    templates = *builtin_registry.functions[:functions], *builtin_registry.attributes[:attributes]
    overloads = [template for template in templates if hasattr(template, "_overload_func")]
    return [x for x in overloads if not _is_always_library(package_of(x._overload_func.__module__))]


def package_of(module: str | None) -> str:
    return str(module).partition(".")[0]


@functools.cache
def _is_always_library(package: str) -> bool:
    """NumPy, Numba and the standard library, but not a user's file that takes a standard module's name."""
    if package not in sys.stdlib_module_names:
        return package in ("numpy", "numba", "llvmlite")
    file = getattr(sys.modules.get(package), "__file__", None)
    return file is None or Path(file).is_relative_to(Path(site.__file__).parents[1])


def _attribute(module: types.ModuleType, name: str) -> Any:
    """Names such as ``__file__`` are left out, since they differ between installations."""
    with contextlib.suppress(AttributeError, ImportError):
        return _ABSENT if name.startswith("__") else getattr(module, name)
    return _ABSENT


@functools.cache
def source_digest(folder: Path) -> str:
    """A digest of the Python files in a folder and below it."""
    files = sorted(folder.rglob("*.py"))
    return hashlib.sha256(b"".join(hashlib.sha256(file.read_bytes()).digest() for file in files)).hexdigest()


@functools.cache
def own_packages() -> tuple[str, ...]:
    """The packages that are installed with the core: itself and the built-in plugins."""
    points = metadata.distribution("abstraction-sampling").entry_points
    return tuple(sorted({point.module.partition(".")[0] for point in points}))


def _folder(package: str) -> Path | None:
    with contextlib.suppress(ImportError, ValueError):
        if (spec := importlib.util.find_spec(package)) is not None:
            return Path(next(iter(spec.submodule_search_locations or [spec.origin or ""])))
    return None


def fingerprint(value: Any, packages: Collection[str] = ()) -> str:
    """A digest that changes when a function, or any code or value that it leads to, does.

    ``value`` is a function, or any object that holds some. The core and the built-in plugins always count, by
    their source. Other installed packages count by their version alone, unless named in ``packages``.
    """
    installed = [*site.getsitepackages(), site.getusersitepackages()]

    @functools.cache
    def is_library(package: str) -> bool:
        if package in own_packages():
            return True
        folder = None if package in packages else _folder(package)
        return folder is not None and any(map(folder.is_relative_to, installed))

    ours = tuple(source_digest(folder) for folder in map(_folder, own_packages()) if folder)
    return Survey((value, ours), is_library).digest
