"""Named tuples of arrays, which our kernels get by reference."""

import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest

from as_core import Stream, Tables, kernel, table_of
from as_core._compile.references import Reference


class Inner(NamedTuple):
    flag: bool
    left: np.ndarray
    right: np.ndarray


class Outer(NamedTuple):
    small: np.int8
    inner: Inner
    rng: Stream
    grid: np.ndarray
    scale: float


def ours(function):
    function.__module__ = "as_core.for_a_test"
    return kernel(function, cache=False)


def example():
    inner = Inner(True, np.arange(3.0), np.arange(4, dtype=np.int32))
    return Outer(np.int8(-3), inner, Stream(np.full(1, 7, np.uint64)), np.arange(6.0).reshape(2, 3), 0.5)


def test_every_field_arrives_also_in_a_callee_and_through_a_slice():
    def read_inner(inner):
        flag, left, right = inner[:]
        return flag, left[2], right[3]

    callee = ours(read_inner)

    def read(outer):
        outer.inner.left[0] = 9.0
        return outer.small, callee(outer.inner), outer.rng.state[0], outer.grid[1, 2], outer.scale

    compiled, outer = ours(read), example()
    for _ in range(2):
        assert compiled(outer) == (-3, (True, 2.0, 3), 7, 5.0, 0.5) and outer.inner.left[0] == 9
    ((kind,),) = compiled.signatures
    assert isinstance(kind, Reference)


def test_a_call_leaves_the_counts_of_references_as_they_were_even_if_it_raises():
    def first(outer, fails):
        if fails:
            raise ValueError("as asked")
        return outer.inner.left[1:]

    compiled, outer = ours(first), example()
    compiled(outer, False)
    before = sys.getrefcount(outer.inner.left)
    compiled(outer, False)
    with pytest.raises(ValueError, match="as asked"):
        compiled(outer, True)
    assert sys.getrefcount(outer.inner.left) == before


def test_a_view_that_is_returned_outlives_the_tuple():
    tables = Tables.pack([([0], [1.0, 2.0]), ([1], [3.0, 4.0])])
    view = table_of(tables, 1)
    del tables
    assert view.tolist() == [3.0, 4.0] and view.base is not None


def test_a_third_partys_kernel_gets_the_tuple_itself():
    def unpack(tables):
        scope_ptr, _, _, _ = tables
        return table_of(tables, 0)[1] + scope_ptr[1]

    compiled = kernel(unpack, cache=False)
    assert compiled(Tables.pack([([0], [1.0, 2.0])])) == 3
    assert isinstance(compiled.signatures[0][0], numba.types.NamedTuple)
