"""Work that Numba need not do while it compiles a kernel.

Numba makes a *library* of each function: it adds the wrappers, links in a copy of each callee, optimises the
whole, and emits machine code. It so optimises a callee's code three times, and twice more in each caller.
Here new code is only tidied, and is optimised once, in the library whose machine code runs.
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
        """Put variables in registers. Simplifying branches this early would make some loops twice as slow."""
        module.data_layout = self._codegen._data_layout
        if module.name not in _WRAPPER_MODULES:
            passes = llvm.create_new_module_pass_manager()
            passes.add_sroa_pass()
            passes.add_refprune_pass()
            passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        if not self._only_linked:
            passes, builder = self._codegen._module_pass_manager()
            passes.run(self._final_module, builder)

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
    """For use under Numba's lock. The garbage collector would scan Numba's objects in vain, so it waits, and
    then finds them in its oldest generation."""
    usual, collecting = codegen._library_class, gc.isenabled()
    codegen._library_class = _Library
    gc.disable()
    try:
        yield
    finally:
        codegen._library_class = usual
        if collecting:
            if not gc.get_freeze_count():  # or else this would thaw what the user has frozen
                gc.freeze()
                gc.unfreeze()
            gc.enable()
