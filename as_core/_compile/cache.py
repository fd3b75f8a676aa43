"""The disk cache of compiled kernels.

Each compilation is one file, named by a digest of everything that went into it, so there is no index to fall
out of step. A file appears whole or not at all, and starts with a checksum. Whatever goes wrong with one, the
kernel is compiled again.
"""

import contextlib
import functools
import hashlib
import importlib
import itertools
import os
import pickle
import sys
import weakref
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from llvmlite import binding as llvm
from numba.core import config, serialize, sigutils
from numba.core.bytecode import FunctionIdentity
from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache
from numba.core.codegen import RuntimeLinker
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from .._basics.clock import compilation, loading
from .fingerprint import Reading, Survey, source_digest

FOLDER_BYTES = 64 << 20  # beyond this, the files that were used longest ago are deleted
SUFFIX = ".kernel"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_CODE_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT")

NO_CACHE = NullCache()
"""Marks a kernel with ``cache=False``."""

_folders: dict[str, Path] = {}  # for each source file
_first_readings: weakref.WeakKeyDictionary[Any, Reading] = weakref.WeakKeyDictionary()


def _number_symbols_apart() -> None:
    """Numba tells functions of one name apart by a counter, which starts at 1 in each process. Two closures
    that separate processes cached could so get one symbol, and a third process would run one for both."""
    FunctionIdentity._unique_ids = itertools.count(int.from_bytes(os.urandom(7)))


_number_symbols_apart()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_number_symbols_apart)


def _as_first_read(survey: Survey) -> bool:
    """Whether each function reads what it did when this process first met it.

    If not, a callee may be in memory with the old values compiled in, and the digest would not describe it.
    """
    for callee in survey.kernels:
        if callee.overloads:  # if this is our first sight of it, what it was compiled with is unknown
            _first_readings.setdefault(callee.py_func, Reading(b"unknown", []))
    pairs = [(now, _first_readings.setdefault(function, now)) for function, now in survey.functions.items()]
    return all(
        now.digest == first.digest and list(map(id, now.references)) == list(map(id, first.references))
        for now, first in pairs
    )


def _pack(result: Any) -> bytes | None:
    """None if the code holds addresses in this process, as it does where two compilations call each other."""
    module = result.library._get_module_for_linking()
    symbols = [*module.functions, *module.global_variables]
    mutual = any(symbol.name.startswith(RuntimeLinker.PREFIX) for symbol in symbols)
    if mutual or result.lifted or result.library.has_dynamic_globals:
        return None
    return serialize.dumps(([x.name for x in symbols if not x.is_declaration], result._reduce()))


def _unpack(payload: bytes, target_context: Any) -> Any:
    # Numba would first import all that it can compile, SciPy too, which takes half a second. Code that is
    # compiled already needs only the runtime, and the symbols that hashing registers.
    importlib.import_module("numba.cpython.hashing")
    rtsys.initialize(target_context)
    symbols, ((name, kind, (machine_code, bitcode)), *rest) = pickle.loads(payload)
    # Parsing the bitcode is half the cost of loading, and only a caller that is being compiled needs it.
    # So Numba gets an empty module for now, and is told the symbols that it would have found.
    codegen = target_context.codegen()
    codegen._engine._defined_symbols.update(symbols)
    codegen._rtlinker._defined.update(symbols)  # for a recursive caller
    library = name, kind, (machine_code, llvm.parse_assembly("").as_bitcode())
    result = CompileResult._rebuild(target_context, library, *rest)
    result.library._get_module_for_linking = functools.cache(lambda: llvm.parse_bitcode(bitcode))
    return result


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


def _write(path: Path, payload: bytes) -> None:
    partial = path.with_name(f"partial-{os.urandom(8).hex()}{SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(_checksum(path, payload) + payload)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _prune(folder: Path) -> None:
    files = [(path.stat(), path) for path in folder.glob(f"*{SUFFIX}")]
    total = 0
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
        total += status.st_size
        if total > FOLDER_BYTES:
            path.unlink(missing_ok=True)


class DiskCache(NullCache):
    """What a Numba dispatcher asks before it compiles a signature, and tells afterwards."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = weakref.ref(dispatcher)

    def _path(self, signature: Any) -> Path | None:
        """The file for this compilation, or None if it must not be cached."""
        dispatcher: Any = self._dispatcher()
        function, machine = dispatcher.py_func, dispatcher.targetctx.codegen().magic_tuple()
        tools = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        settings = tuple(repr(getattr(config, name)) for name in _CODE_SETTINGS)
        arguments, returned = sigutils.normalize_signature(signature)
        ours = source_digest(Path(__file__).parent)
        survey = Survey((dispatcher, tuple(arguments), returned, machine, tools, settings, ours))
        # Our file would hold a copy of each callee, even of one that Numba's own cache has let go stale.
        caches = [callee._cache for callee in survey.kernels]
        if not _as_first_read(survey) or any(c is NO_CACHE or isinstance(c, FunctionCache) for c in caches):
            return None
        if (source := function.__code__.co_filename) not in _folders:
            # Numba's choice: NUMBA_CACHE_DIR, __pycache__ or the user's cache, whichever first is writable.
            _folders[source] = Path(CompileResultCacheImpl(function).locator.get_cache_path())
        return _folders[source] / f"{function.__name__.strip('<>')[:40]}-{survey.digest[:32]}{SUFFIX}"

    def _load(self, signature: Any, target_context: Any) -> Any:
        if (path := self._path(signature)) is None:
            return None
        data = path.read_bytes()
        checksum, payload = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
        if checksum != _checksum(path, payload):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # marks it as used
        loaded = _unpack(payload, target_context)
        # A type that was defined in a script comes back as a copy, which no argument would match.
        return loaded if loaded.signature.args == tuple(sigutils.normalize_signature(signature)[0]) else None

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        pause = compilation if compilation.under_way else loading  # the clock must not be stopped twice
        with pause(), contextlib.suppress(Exception):
            if (loaded := self._load(signature, target_context)) is not None:
                return loaded
        with compilation():
            target_context.refresh()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with compilation(), contextlib.suppress(Exception):
            if (path := self._path(signature)) and (payload := _pack(result)):
                _write(path, payload)
                _prune(path.parent)
