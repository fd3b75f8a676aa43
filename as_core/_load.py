"""From a file to a model."""

import gzip
import os
import re
from collections.abc import Sequence
from pathlib import Path

import attrs
import numpy as np

from ._errors import InputError
from ._model import Model
from ._registry import registry
from ._types import Ints


def _text(path: str | os.PathLike[str]) -> str:
    data = Path(path).read_bytes()
    return (gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data).decode("utf-8-sig")


def _integers(path: str | os.PathLike[str]) -> list[int]:
    return [int(token) for token in re.sub(r"#.*|format.*|/\*.*\*/", "", _text(path)).split()]


def load(path: str | os.PathLike[str], evidence: str | os.PathLike[str] | None = None) -> Model:
    """Read a model, and its evidence if a file is named."""
    model = registry().find("reader", "uai").function(_text(path))
    numbers = [] if evidence is None else _integers(evidence)
    pairs = numbers[2 - len(numbers) % 2 :]
    return attrs.evolve(model, evidence=dict(zip(pairs[::2], pairs[1::2], strict=True)))


def load_order(source: str | os.PathLike[str] | Sequence[int] | Ints, model: Model) -> Ints:
    """An elimination order of the model's variables, from a file or a sequence."""
    order = _integers(source)[-model.n_variables :] if isinstance(source, str | os.PathLike) else source
    if sorted(order) != list(range(model.n_variables)):
        raise InputError("the order must list each variable once")
    return np.array(order, np.int64)
