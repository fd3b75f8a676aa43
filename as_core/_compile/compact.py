"""Kernels whose loops are hardly unrolled.

For some processors LLVM unrolls every loop eight times or more, which makes a kernel with many loops slow to
compile. Tuning for a generic processor stops that, and still uses all of this processor's instructions.
"""

from collections.abc import Callable
from typing import Any

from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

from .kernel import kernel


class _GenericLower(Lower):
    def pre_lower(self) -> None:
        super().pre_lower()
        set.add(self.function.attributes, '"tune-cpu"="generic"')  # llvmlite's own ``add`` does not know it


@register_pass(mutates_CFG=True, analysis_only=False)
class _GenericLowering(NativeLowering):
    _name, lowering_class = "generic_lowering", _GenericLower


class _CompactCompiler(Compiler):
    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_GenericLowering if p is NativeLowering else p, text) for p, text in pipeline.passes
        ]
        return [pipeline]


def compact_kernel[F: Callable[..., Any]](**options: Any) -> Callable[[F], F]:
    """As ``kernel``, for a function that does not have ``plain_from_python``."""

    def decorate(function: Any) -> Any:
        compiled = kernel(**options)(function)
        compiled._compiler.pipeline_class = _CompactCompiler
        return compiled

    return decorate
