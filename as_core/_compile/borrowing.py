"""Which variables of a kernel need no count of references.

Numba counts every name for an array, with an atomic instruction. On small tables that takes as long as the
arithmetic. But the caller holds a kernel's arguments until it returns. So a variable that only ever holds an
argument, a field of one or a view of one is *borrowed*, and nothing can free it.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from numba import types
from numba.core import ir

_BORROWABLE = (types.Array, types.BaseTuple, types.ArrayIterator)
_OWNED = None  # among the sources of a value: it may be the only reference


def _selects_a_view(index: Any) -> bool:
    """Whether an index, given as a type or as a constant, is made of integers and slices."""
    if isinstance(index, tuple | types.BaseTuple):
        return all(map(_selects_a_view, index))
    return isinstance(index, int | slice | types.Integer | types.SliceType)


def _sources(value: Any, typemap: Mapping[str, Any]) -> Iterator[str | None]:
    """The variables whose arrays the right side of an assignment shares."""
    match value:
        case ir.Arg():
            pass
        case ir.Var():
            yield value.name
        case ir.Expr(op="build_tuple"):
            yield from (item.name for item in value.items)
        case ir.Expr(op="getattr") if value.attr in getattr(typemap[value.value.name], "fields", ()):
            yield value.value.name
        case ir.Expr(op="static_getitem") if _selects_a_view(value.index):
            yield value.value.name
        case ir.Expr(op="getitem") if _selects_a_view(typemap[value.index.name]):
            yield value.value.name
        case ir.Expr(op="exhaust_iter") if isinstance(typemap[value.value.name], types.BaseTuple):
            yield value.value.name
        case ir.Expr(op="getiter"):
            yield value.value.name
        case _:
            yield _OWNED


def uncounted_variables(
    function: Any, typemap: Mapping[str, Any], data_models: Any
) -> tuple[set[str], set[str]]:
    """A typed function's variables that hold no reference, and those that borrow theirs."""
    if function.func_id.is_generator:  # it outlives the call
        return set(), set()
    sources: dict[str, set[str | None]] = {}
    for block in function.blocks.values():
        for assignment in block.find_insts(ir.Assign):
            sources.setdefault(assignment.target.name, set()).update(_sources(assignment.value, typemap))
    plain = {name for name in sources if not data_models[typemap[name]].contains_nrt_meminfo()}
    borrowed = {name for name in sources.keys() - plain if isinstance(typemap[name], _BORROWABLE)}
    while owners := {name for name in borrowed if sources[name] - plain - borrowed}:
        borrowed -= owners
    return plain, borrowed
