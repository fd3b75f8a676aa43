"""The memory that an object's arrays take."""

import inspect
from typing import Any

import attrs
import numpy as np


def array_bytes(root: Any, beside: Any) -> int:
    """Of the arrays in an object's attributes, tuples and lists, however deep, but not in ``beside``.

    Each counts once, and a view counts as the array that it keeps alive.
    """
    total, seen, waiting = 0, {id(beside)}, [root]
    while waiting:
        if id(item := waiting.pop()) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, np.ndarray) and isinstance(item.base, np.ndarray):
            waiting.append(item.base)
        elif isinstance(item, np.ndarray):
            total += item.nbytes
        elif isinstance(item, tuple | list):
            waiting += item
        elif attrs.has(type(item)):
            waiting += attrs.astuple(item, recurse=False)
        elif not callable(item) and not inspect.ismodule(item):
            waiting += getattr(item, "__dict__", {}).values()
    return total
