"""What Numba lacks: raw pointers, read-only views and vector instructions. The IR is portable."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

from .kernel import kernel

LANES = 8  # 32-bit integers in one vector register
INDEX_BLOCK = 16  # nodes that ``index_block`` and ``first_disorder`` handle at a time
I32, I64 = ir.IntType(32), ir.IntType(64)


@intrinsic
def raw(_: Any, array: Any) -> Any:
    """A pointer to a contiguous array's data. Indexing it skips the test for a negative index."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return types.CPointer(array.dtype)(array), build


@intrinsic
def bits_of(_: Any, x: Any) -> Any:
    """The bits of a float64, as an int64."""
    return types.int64(types.float64), lambda context, builder, signature, args: builder.bitcast(args[0], I64)


@intrinsic
def bit_length(_: Any, x: Any) -> Any:
    """As Python's ``int.bit_length``."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(I64(64), builder.ctlz(args[0], ir.IntType(1)(0)))

    return types.int64(types.uint64), build


def frozen(array: Any, shape: tuple[int, ...]) -> Any:
    """The start of a flat array, as a read-only array of this shape, in plain or compiled code."""
    view = array[: np.prod(shape)].reshape(shape)
    view.flags.writeable = False
    return view


@type_callable(frozen)
def _type_frozen(_: Any) -> Any:
    return lambda array, shape: types.Array(array.dtype, len(shape), "C", readonly=True)


@lower_builtin(frozen, types.Array, types.BaseTuple)
def _lower_frozen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The view borrows its memory, so no reference is counted."""
    source = context.make_array(signature.args[0])(context, builder, args[0])
    view = context.make_array(signature.return_type)(context, builder)
    shape, strides = cgutils.unpack_tuple(builder, args[1]), [source.itemsize]
    for size in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    context.populate_array(
        view, data=source.data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return view._getvalue()


def _vector_at(builder: Any, pointer: Any, index: Any, element: Any, lanes: int = LANES) -> Any:
    return builder.bitcast(builder.gep(pointer, [index]), ir.VectorType(element, lanes).as_pointer())


def _shuffled(builder: Any, a: Any, b: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes)))


def _spread(builder: Any, x: Any, lanes: int) -> Any:
    """A vector with ``x`` in every lane."""
    first = builder.insert_element(ir.VectorType(x.type, lanes)(ir.Undefined), x, I32(0))
    return _shuffled(builder, first, first, [0] * lanes)


@intrinsic
def _add_block(_: Any, out: Any, start: Any, blocks: Any, k: Any, sign: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target, source = (
            context.make_array(signature.args[i])(context, builder, args[i]).data for i in (0, 2)
        )
        target = _vector_at(builder, target, args[1], I32)
        source = _vector_at(builder, source, builder.mul(args[3], I64(LANES)), I32)
        change = builder.mul(builder.load(source, align=4), _spread(builder, args[4], LANES))
        builder.store(builder.add(builder.load(target, align=4), change), target, align=4)

    return types.void(out, types.int64, blocks, types.int64, types.int32), build


@kernel(allocates=False, as_argument=False, forceinline=True)
def add_block(out: Any, start: int, blocks: Any, k: int, sign: Any) -> None:
    """``out[start:start + 8] += sign * blocks[k]`` on int32 arrays, in one vector instruction."""
    _add_block(out, start, blocks, k, sign)


@intrinsic
def index_block(_: Any, out: Any, at: Any, base: Any, words: Any, pitch: Any, fields: Any, count: Any) -> Any:
    """``out[i] = base + Σ (words[word * pitch + i] >> shift & mask) * stride`` for a block of nodes from
    ``at``, over ``count`` rows (word, shift, mask, stride) of ``fields``."""
    lanes = INDEX_BLOCK

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        out, at, base, words, pitch, fields, count = args

        def spread(x: Any) -> Any:
            return _spread(builder, x, lanes)

        total = cgutils.alloca_once_value(builder, spread(base))
        low = spread(I64(0xFFFFFFFF))  # 32-bit operands make the product one instruction
        with cgutils.for_range(builder, count) as loop:
            row = builder.gep(fields, [builder.mul(loop.index, I64(4))])
            word, shift, mask, stride = (builder.load(builder.gep(row, [I64(j)])) for j in range(4))
            source = _vector_at(builder, words, builder.add(builder.mul(word, pitch), at), I64, lanes)
            value = builder.lshr(builder.load(source, align=8), spread(shift))
            value = builder.and_(value, builder.and_(spread(mask), low))
            term = builder.mul(value, builder.and_(spread(stride), low))
            builder.store(builder.add(builder.load(total), term), total)
        builder.store(builder.load(total), _vector_at(builder, out, at, I64, lanes), align=8)
        return context.get_dummy_value()

    return types.none(out, types.int64, types.int64, words, types.int64, fields, types.int64), build


@intrinsic
def first_disorder(_: Any, values: Any, at: Any, sign: Any) -> Any:
    """The least k below ``INDEX_BLOCK`` for which ``sign * values[at + k - 1] > sign * values[at + k]``, or
    else ``INDEX_BLOCK``."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def signed(start: Any) -> Any:
            block = _vector_at(builder, args[0], start, ir.DoubleType(), INDEX_BLOCK)
            return builder.fmul(builder.load(block, align=8), _spread(builder, args[2], INDEX_BLOCK))

        falls = builder.fcmp_ordered(">", signed(builder.sub(args[1], I64(1))), signed(args[1]))
        mask = builder.bitcast(falls, ir.IntType(INDEX_BLOCK))
        return builder.zext(builder.cttz(mask, ir.IntType(1)(0)), I64)

    return types.int64(values, types.int64, types.float64), build


def _ordered(builder: Any, a: Any, b: Any) -> tuple[Any, Any]:
    less = builder.icmp_unsigned("<", a, b)
    return builder.select(less, a, b), builder.select(less, b, a)


def _on_rows(count: int, change: Callable[[Any, list[Any]], None]) -> Any:
    """An intrinsic ``(keys, low, high, gap)`` that changes ``count`` rows of eight uint32 in registers:
    row ``j`` is ``low + j * gap`` in the first half and ``high + j * gap`` in the second."""

    @intrinsic
    def run(_: Any, keys: Any, low: Any, high: Any, gap: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            keys, low, high, gap = args
            starts = [
                builder.add(low if 2 * j < count else high, builder.mul(gap, I64(j))) for j in range(count)
            ]
            places = [_vector_at(builder, keys, builder.mul(start, I64(LANES)), I32) for start in starts]
            rows = [builder.load(place, align=4) for place in places]
            change(builder, rows)
            for row, place in zip(rows, places, strict=True):
                builder.store(row, place, align=4)
            return context.get_dummy_value()

        return types.none(keys, types.int64, types.int64, types.int64), build

    return run


def row_stages(*partners: int) -> Any:
    """Stages of a sorting network on eight rows: in each, row ``j`` meets row ``j ^ partner``."""

    def change(builder: Any, rows: list[Any]) -> None:
        for partner in partners:
            for j in range(8):
                if j < j ^ partner:
                    rows[j], rows[j ^ partner] = _ordered(builder, rows[j], rows[j ^ partner])

    return _on_rows(8, change)


def lane_stages(width: int) -> Any:
    """The stages that cross lanes when ``width`` sorted columns merge, on a row and its mirror image."""

    def change(builder: Any, rows: list[Any]) -> None:
        def swapped(row: Any, partner: int) -> Any:
            return _shuffled(builder, row, row, [lane ^ partner for lane in range(LANES)])

        def blend(low: Any, high: Any, bit: int) -> Any:
            return _shuffled(builder, low, high, [lane + LANES * bool(lane & bit) for lane in range(LANES)])

        low, high = _ordered(builder, rows[0], swapped(rows[1], width - 1))
        rows[:] = blend(low, high, width // 2), swapped(blend(high, low, width // 2), width - 1)
        for bit in (2, 1):
            if bit < width // 2:
                rows[:] = [blend(*_ordered(builder, row, swapped(row, bit)), bit) for row in rows]

    return _on_rows(2, change)
