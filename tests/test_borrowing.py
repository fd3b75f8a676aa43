"""Kernels count no references to what they borrow from their arguments, and still count all others."""

import gc
import weakref
from typing import NamedTuple

import numpy as np
import pytest

from as_core import kernel


class Pair(NamedTuple):
    left: np.ndarray
    right: np.ndarray


@kernel(cache=False)
def fill(array, value):
    for i in range(len(array)):
        array[i] = value
    if value < 0:
        raise ValueError("negative")


@kernel(cache=False)
def only_views(pair, value):
    left, right = pair
    for row in range(len(left)):
        fill(left[row, 1:], value)
        fill(pair.right[row][:1], value)
    return left[0, 1] + right[0, 0]


@kernel(cache=False)
def view_or_copy(pair, copy):
    chosen = pair.left[1]
    if copy:
        chosen = pair.right[np.array([0])][0]
    alias = chosen[1:]
    scratch = np.empty(3)  # it would take the place of a copy that was freed too soon
    fill(scratch, 99.0)
    return alias, scratch


def pair():
    return Pair(np.arange(6.0).reshape(2, 3), np.arange(6.0, 12.0).reshape(2, 3))


def test_views_of_arguments_are_not_counted():
    assert only_views(pair(), 2.0) == 4
    (result,) = only_views.overloads.values()
    body = str(result.library.get_function(result.fndesc.mangled_name))
    assert "NRT_incref" not in body and "NRT_decref" not in body


@pytest.mark.parametrize("copy", [False, True])
def test_what_is_returned_outlives_the_arguments_and_no_longer(copy):
    arrays = Pair(*(array.copy() for array in pair()))
    left = weakref.ref(arrays.left)
    returned = view_or_copy(arrays, copy)[0]
    del arrays
    gc.collect()
    assert returned.tolist() == ([7, 8] if copy else [4, 5])
    assert (left() is None) == copy
    del returned
    assert left() is None


def test_an_error_leaks_no_argument():
    arrays = Pair(*(array.copy() for array in pair()))
    left = weakref.ref(arrays.left)
    with pytest.raises(ValueError, match="negative"):
        only_views(arrays, -1.0)
    del arrays
    gc.collect()
    assert left() is None
