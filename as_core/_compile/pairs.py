"""Arithmetic on two neighbouring floats in one instruction, which Numba does not find by itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .intrinsics import _spread, _vector_at


@intrinsic
def multiply_pair(_: Any, out: Any, at: Any, table: Any, row: Any, factor: Any) -> Any:
    """``out[at : at + 2] = table[row : row + 2] * factor`` on raw pointers. A factor of None stands for what
    ``out`` holds there."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target, source = (_vector_at(builder, args[i], args[i + 1], ir.DoubleType(), 2) for i in (0, 2))
        pair = builder.load(target, align=8) if factor == types.none else _spread(builder, args[4], 2)
        builder.store(builder.fmul(builder.load(source, align=8), pair), target, align=8)
        return context.get_dummy_value()

    return types.none(out, types.int64, table, types.int64, factor), build
