"""Writing a model as UAI, or as LG, which has natural logs as entries."""

import os
import tempfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import numpy as np
from xopen import xopen

from as_core import Floats, InputError, Model, Reader, write_atomically

from .numbers import WIDE

_AT_ONCE = 1 << 16
_FLOAT_LOGS = 700.0
"""Up to this magnitude, the exponential of a log is a float with all its digits."""
_DECIMAL_LOGS = 1e15
"""Up to this one, its decimal exponent is short enough to be read back."""


def _magnitudes(logs: Floats) -> Floats:
    return np.where(logs > -np.inf, np.abs(logs), 0.0)


def _numerals(logs: Floats, as_logs: bool) -> list[str]:
    if as_logs:
        return list(map(repr, logs.tolist()))
    numerals = list(map(repr, np.exp(np.minimum(logs, _FLOAT_LOGS)).tolist()))
    for k in np.flatnonzero(_magnitudes(logs) > _FLOAT_LOGS):
        numerals[k] = f"{WIDE.exp(Decimal(logs[k])):.16e}"
    return numerals


def _pieces(model: Model, as_logs: bool) -> Iterator[str]:
    sizes, factors = model.domain_sizes, model.factors
    yield f"MARKOV\n{len(sizes)}\n{' '.join(map(str, sizes.tolist()))}\n"
    yield f"{factors.size + len(model.evidence)}\n"
    for i in range(factors.size):
        scope = factors.scope(i).tolist()
        yield " ".join(map(str, [len(scope), *scope])) + "\n"
    yield from (f"1 {variable}\n" for variable in model.evidence)
    starts = factors.table_ptr
    for start in range(0, starts[-1], _AT_ONCE):
        numerals = _numerals(factors.log_values[start : start + _AT_ONCE], as_logs)
        for i in range(*np.searchsorted(starts, [start, start + len(numerals)])):
            numerals[starts[i] - start] = f"\n{starts[i + 1] - starts[i]}\n {numerals[starts[i] - start]}"
        yield " ".join(numerals) + " "
    for variable, value in model.evidence.items():
        indicator = np.where(np.arange(sizes[variable]) == value, 0.0, -np.inf)
        yield f"\n{sizes[variable]}\n {' '.join(_numerals(indicator, as_logs))}"
    yield "\n"


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """See :meth:`as_core.Model.save`."""
    name = os.fspath(path)
    plain = Reader.plain_name(name)
    if not plain.lower().endswith((".uai", ".lg")):
        raise InputError(f"model file {name}: a model is saved as .uai or .LG, so the name must end in one")
    as_logs = plain.lower().endswith(".lg")
    if not as_logs and _magnitudes(model.factors.log_values).max(initial=0) > _DECIMAL_LOGS:
        raise InputError(
            f"model file {name}: UAI cannot hold a log beyond ±{_DECIMAL_LOGS:g}; save it as .LG"
        )
    try:
        with tempfile.TemporaryDirectory() as folder:
            draft = Path(folder, Path(name).name)  # whose name chooses the compression
            with xopen(draft, "wt", threads=0, newline="\n") as stream:
                stream.writelines(_pieces(model, as_logs))
            with draft.open("rb") as written:
                write_atomically(name, written)
    except OSError as error:
        raise InputError(f"model file {name}: cannot be written: {error.strerror}") from None
