"""Work that Numba need not do while it compiles a kernel. A kernel's body is optimised as it always is.

Numba makes a *library* of each function: it adds the wrappers, links in a copy of each callee, optimises the
whole, and emits machine code.
"""

import contextlib
import functools
import gc
from collections.abc import Iterator
from typing import Any

from llvmlite import binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Flags

from .fingerprint import own_packages

_WRAPPER_MODULES = ("wrapper", "cfunc_wrapper")  # the entries from Python, and through a pointer
_ENVIRONMENT = "_ZN08NumbaEnv"  # starts the name of a variable that Numba sets after compiling a function
_DEFAULT_FLAGS = Flags().values()

# Numba compares flags at every step of typing, and reads them one property at a time. This is the same dict.
Flags.values = lambda flags: _DEFAULT_FLAGS | flags._values


@functools.cache
def _inner_symbols() -> tuple[str, ...]:
    """How the symbols of Numba's functions and of ours start, but not those of our wrappers."""
    return "_ZN5numba", "cfunc._ZN5numba", *(f"_ZN{len(name)}{name}" for name in own_packages())


class _Library(JITCodeLibrary):
    _only_linked = False

    def _optimize_functions(self, module: Any) -> None:
        """A first pass over new code. Wrappers do without it."""
        module.data_layout = self._codegen._data_layout
        if module.name not in _WRAPPER_MODULES:
            for function in module.functions:
                if not function.is_declaration:
                    passes, builder = self._codegen._function_pass_manager()
                    passes.run(function, builder)

    def finalize(self) -> None:
        exported = [
            function.name
            for function in self._final_module.functions
            if not function.is_declaration and function.linkage == llvm.Linkage.external
        ]
        self._only_linked = all(name.startswith(_inner_symbols()) for name in exported)
        super().finalize()

    def _finalize_final_module(self) -> None:
        """A function with no wrapper runs only as its callers' copy, so just its variables are emitted."""
        if self._only_linked:
            self._finalize_dynamic_globals()
            self._finalized = True
            names = [x.name for x in self._get_module_for_linking().global_variables]
            variables = [
                f'@"{name}" = common global ptr null' for name in names if name.startswith(_ENVIRONMENT)
            ]
            self._final_module = llvm.parse_assembly("\n".join(variables))
        super()._finalize_final_module()


@contextlib.contextmanager
def shortcuts(codegen: Any) -> Iterator[None]:
    """For use under Numba's lock. The garbage collector waits too: it would scan Numba's objects in vain."""
    usual, collecting = codegen._library_class, gc.isenabled()
    codegen._library_class = _Library
    gc.disable()
    try:
        yield
    finally:
        codegen._library_class = usual
        if collecting:
            gc.enable()
