"""Passing kernels to a kernel as function pointers, so that one compilation of it serves them all.

Callers describe types by example values, and so need none of Numba's.
"""

import contextlib
import copy
from collections.abc import Callable
from typing import Any

import numba
from numba import types
from numba._dispatcher import compute_fingerprint
from numba.core.dispatcher import Dispatcher

_entry_points: dict[Any, Callable[..., Any]] = {}


class DoesNotCompile(Exception):
    """Numba refused a function. The message is the cause, in a line."""


def is_kernel(function: Any) -> bool:
    """Whether Numba compiles this function."""
    return isinstance(function, Dispatcher)


class Prototype:
    """The type of a function whose arguments and result have the types of these examples."""

    def __init__(self, *arguments: Any, returns: Any) -> None:
        self.signature = numba.typeof(returns)(*map(numba.typeof, arguments))
        self.pointer_type = types.FunctionType(self.signature)

    def followed_by(self, *arguments: Any) -> Prototype:
        """The same, with further arguments like these."""
        longer = copy.copy(self)
        longer.signature = self.signature.return_type(*self.signature.args, *map(numba.typeof, arguments))
        longer.pointer_type = types.FunctionType(longer.signature)
        return longer

    def fits(self, function: Any) -> bool:
        """Whether a pointer of this type can stand for the function, which is compiled to find out.

        Python can still call a plain function, or a kernel with another result or a signature of its own.
        """
        if not is_kernel(function):
            return False
        try:
            returned = function.get_compile_result(self.signature).signature.return_type
        except Exception:
            try:
                if function._can_compile:
                    function.compile(self.signature.args)
            except Exception as error:
                raise DoesNotCompile(self._cause(error, function)) from error
            return False
        return function.typingctx.can_convert(returned, self.signature.return_type) is not None

    def _cause(self, error: Exception, function: Any) -> str:
        """Numba has many messages for a write to a read-only array, so try again with writable ones."""
        with contextlib.suppress(Exception):
            numba.njit(function.py_func).compile(tuple(map(_writable, self.signature.args)))
            return "it writes to a read-only input"
        lines = [line.strip() for line in str(error).splitlines() if line.strip() and "pipeline" not in line]
        return " ".join(lines[:2])


def _writable(kind: Any) -> Any:
    if isinstance(kind, types.BaseNamedTuple):
        return types.BaseTuple.from_types([_writable(field) for field in kind], kind.instance_class)
    return kind.copy(readonly=False) if isinstance(kind, types.Array) else kind


def compiled_for(function: Any, *examples: Any) -> Callable[..., Any]:
    """Compile a kernel for arguments like these. A :class:`Prototype` stands for any kernel that fits."""
    # Numba's digest of some values' types takes a hundredth of the time that finding those types does.
    pointers = tuple(x.pointer_type if isinstance(x, Prototype) else None for x in examples)
    digest = compute_fingerprint(tuple(None if isinstance(x, Prototype) else x for x in examples))
    if (key := (function, pointers, digest)) not in _entry_points:
        kinds = (pointer or numba.typeof(x) for pointer, x in zip(pointers, examples, strict=True))
        _entry_points[key] = function.compile(tuple(kinds))
    return _entry_points[key]
