"""Passing named tuples of arrays to our kernels by reference.

Numba passes a tuple as all its parts, and an array has seven. The sweep's arguments would so be three hundred
numbers, which every call copies and every stage of the compiler has to follow. Here the entry from Python
lays such a tuple out once, on its stack, and the kernels get its address. They can read its fields by name
and pass it on, but not return it. To unpack it they take a slice first: ``a, b = pair[:]``.
"""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)


class Reference(types.Type):
    """The address of a named tuple of the type ``target``. A large tuple within it lies in place."""

    def __init__(self, target: Any) -> None:
        self.target, self.fields = target, target.fields
        super().__init__(f"&{target}")

    @property
    def key(self) -> Any:
        return self.target

    def type_of(self, field: str) -> Any:
        return by_reference(self.target[self.fields.index(field)])


def _arrays_in(kind: Any) -> int:
    return sum(map(_arrays_in, kind)) if isinstance(kind, types.BaseTuple) else isinstance(kind, types.Array)


def by_reference(kind: Any) -> Any:
    """The type as which a kernel gets an argument of this type from Python."""
    return Reference(kind) if isinstance(kind, types.BaseNamedTuple) and _arrays_in(kind) > 1 else kind


def by_value(kind: Any) -> Any:
    """The inverse of ``by_reference``."""
    return kind.target if isinstance(kind, Reference) else kind


@functools.cache
def _layout(context: Any, kind: Reference) -> tuple[list[int], int]:
    """The offset of each field and the size of them all, in 64-bit words."""
    offsets = [0]
    for field in map(kind.type_of, kind.fields):
        if isinstance(field, Reference):
            words = _layout(context, field)[1]
        else:
            words = -(-context.get_abi_sizeof(context.get_data_type(field)) // 8)
        offsets.append(offsets[-1] + words)
    return offsets[:-1], offsets[-1]


_WORD = ir.IntType(64)


def _address(context: Any, builder: Any, kind: Reference, start: Any, field: str) -> Any:
    """Of a field: a reference if it is a large tuple, and otherwise a pointer of its type."""
    address = builder.gep(start, [_WORD(_layout(context, kind)[0][kind.fields.index(field)])], inbounds=True)
    if isinstance(held := kind.type_of(field), Reference):
        return address
    return builder.bitcast(address, context.get_data_type(held).as_pointer())


def describe_argument(context: Any, kind: Reference, argument: Any) -> None:
    """Tell LLVM that the tuple never changes and can always be read, so that its fields stay in registers."""
    set.update(argument.attributes, ["noalias", "readonly", "captures(none)"])  # llvmlite's ``add`` lacks one
    argument.attributes.dereferenceable = 8 * _layout(context, kind)[1]
    argument.attributes.align = 8


@register_model(Reference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Reference) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, kind: Reference, field: str) -> Any:
        return kind.type_of(field) if field in kind.fields else None


@lower_getattr_generic(Reference)
def _read_field(context: Any, builder: Any, kind: Reference, start: Any, field: str) -> Any:
    held, address = kind.type_of(field), _address(context, builder, kind, start, field)
    if isinstance(held, Reference):
        return address
    return impl_ret_borrowed(context, builder, held, context.unpack_value(builder, held, address))


@infer
class _Slices(AbstractTemplate):
    key = "static_getitem"

    def generic(self, arguments: Any, _: Any) -> Any:
        kind, index = arguments
        if isinstance(kind, Reference) and isinstance(index, slice):
            return types.BaseTuple.from_types([*map(kind.type_of, kind.fields[index])])(*arguments)
        return None


@lower_builtin("static_getitem", Reference, types.Any)
def _read_slice(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, (start, index) = signature.args[0], args
    values = [_read_field(context, builder, kind, start, field) for field in kind.fields[index]]
    return context.make_tuple(builder, signature.return_type, values)


@unbox(Reference)
def _lay_out(kind: Reference, python_tuple: Any, c: Any) -> Any:
    """Its length needs no check, since the class of a named tuple is part of its type."""
    context, builder = c.context, c.builder
    failed, filled = cgutils.false_bit, []

    def fill(outer: Reference, source: Any, start: Any) -> None:
        nonlocal failed
        for i, field in enumerate(outer.fields):
            held, item = outer.type_of(field), c.pyapi.tuple_getitem(source, i)
            address = _address(context, builder, outer, start, field)
            if isinstance(held, Reference):
                fill(held, item, address)
            else:
                native = c.unbox(held, item)
                context.pack_value(builder, held, native.value, address)
                failed = builder.or_(failed, native.is_error)
                filled.append((held, address))

    def release() -> None:
        for held, address in filled if context.enable_nrt else ():
            context.nrt.decref(builder, held, context.unpack_value(builder, held, address))

    start = cgutils.alloca_once(builder, _WORD, size=_layout(context, kind)[1])
    fill(kind, python_tuple, start)
    return NativeValue(start, is_error=failed, cleanup=release)
