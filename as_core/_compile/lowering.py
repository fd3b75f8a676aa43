"""Our changes to how Numba turns a typed function into LLVM's IR."""

from typing import Any

from numba.core import ir
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

from .borrowing import uncounted_variables
from .references import Reference, describe_argument


class _BorrowingLower(Lower):
    """Counts no references to what is borrowed."""

    def pre_lower(self) -> None:
        super().pre_lower()
        for kind, argument in zip(self.fndesc.argtypes, self.fnargs, strict=True):
            if isinstance(kind, Reference):
                describe_argument(self.context, kind, argument)
        models = self.context.data_model_manager
        self._plain, self._borrowed = uncounted_variables(self.func_ir, self.fndesc.typemap, models)

    def lower_inst(self, inst: Any) -> None:
        if isinstance(inst, ir.Del) and (inst.value in self._plain or inst.value in self._borrowed):
            return
        context, counting = self.context, self.context.enable_nrt
        if isinstance(inst, ir.Assign) and inst.target.name in self._borrowed:
            context.enable_nrt = False
        try:
            super().lower_inst(inst)
        finally:
            context.enable_nrt = counting


class _CompactLower(_BorrowingLower):
    """For some processors LLVM unrolls every loop eight times or more, which makes a kernel with many loops
    slow to compile. Tuning for a generic processor stops that, and still uses all of this one's
    instructions."""

    def pre_lower(self) -> None:
        super().pre_lower()
        set.add(self.function.attributes, '"tune-cpu"="generic"')  # llvmlite's own ``add`` does not know it


def _compiler_with(lower: type[Lower]) -> type[Compiler]:
    @register_pass(mutates_CFG=True, analysis_only=False)
    class Lowering(NativeLowering):
        _name, lowering_class = f"{__name__}.{lower.__name__}", lower

    class OurCompiler(Compiler):
        def define_pipelines(self) -> Any:
            (pipeline,) = super().define_pipelines()
            pipeline.passes = [(Lowering if p is NativeLowering else p, text) for p, text in pipeline.passes]
            return [pipeline]

    return OurCompiler


USUAL_COMPILER, COMPACT_COMPILER = _compiler_with(_BorrowingLower), _compiler_with(_CompactLower)
