"""Looking at the functions that plugins give."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """Its signature, even if the annotations name what is imported only for a type checker."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)
