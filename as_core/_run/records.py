"""Records as people have them, turned into rows of values."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._basics.arrays import Ints
from .._basics.errors import InputError
from .._model.evidence import find_scopes, find_value
from .._model.model import Model

UNOBSERVED = -1
BLANKS = {"", "?", "*", "-", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"}
"""What a cell says, in any case, if its variable is unobserved; unless that is the name of a state."""
_WHOLE = re.compile(r"(\d+)\.0*")  # a column with gaps holds its integers as floats


class Column(NamedTuple):
    name: Any
    texts: Sequence[str]
    """Each different cell."""
    codes: Ints
    """For each record, its cell's place in ``texts``."""

    @classmethod
    def of(cls, name: Any, cells: Sequence[str]) -> Column:
        places = {text: k for k, text in enumerate(set(cells))}
        return cls(name, list(places), np.fromiter(map(places.__getitem__, cells), np.int64, len(cells)))


def columns_of(records: Any) -> tuple[int, Iterator[Column]]:
    """How many records there are in a DataFrame or in some mappings, and their columns."""
    if hasattr(records, "iloc") and hasattr(records, "columns"):
        # The code of a missing cell is −1, which selects the blank at the end.
        coded = ((name, *series.factorize()) for name, series in records.items())
        return len(records), (Column(name, [*map(str, cells), ""], codes) for name, codes, cells in coded)
    rows = list(records) if isinstance(records, Iterable) else [records]
    if not all(isinstance(row, Mapping) for row in rows):
        raise InputError("records must be a DataFrame, or a list of mappings from variable to state")
    names = dict.fromkeys(name for row in rows for name in row)
    return len(rows), (
        Column.of(name, ["" if (cell := row.get(name)) is None else str(cell) for row in rows])
        for name in names
    )


def _value(model: Model, variable: int, text: str) -> int:
    states = model.states[variable] if model.states else ()
    text = text if text in states else text.strip()
    if text not in states:
        if text.lower() in BLANKS and text.lower() not in map(str.lower, states):
            return UNOBSERVED
        text = text.title() if text.lower() in ("true", "false") else text
        text = whole[1] if (whole := _WHOLE.fullmatch(text)) else text
    return find_value(model, variable, text)


def rows_of(
    model: Model, count: int, columns: Iterable[Column], ignore: Iterable[Any]
) -> tuple[NDArray[np.int32], dict[int, str]]:
    """A row of values for each record, with the model's own evidence; and what is wrong with the bad ones."""
    rows = np.full((model.n_variables, count), UNOBSERVED, np.int32)
    errors: dict[int, str] = {}
    rows[list(model.evidence)] = np.array(list(model.evidence.values()), np.int32)[:, None]
    ignored = {ignore} if isinstance(ignore, str) else set(ignore)
    wanted = [column for column in columns if column.name not in ignored]
    try:
        scopes = find_scopes(model, [[column.name] for column in wanted], "variable")
    except InputError as error:
        raise InputError(f"a column must be a variable, or be named with ignore: {error}") from None
    for (name, texts, codes), (variable,) in zip(wanted, scopes, strict=True):
        values = np.full(len(texts), UNOBSERVED, np.int32)
        causes: dict[int, str] = {}
        for k, text in enumerate(texts):
            try:
                values[k] = _value(model, variable, text)
            except InputError as error:
                causes[k] = f"variable {name}: {error}"
        for r in np.flatnonzero(np.isin(codes, list(causes))).tolist() if causes else ():
            errors.setdefault(r, causes[codes[r]])
        new, old = values[codes], rows[variable]
        for r in np.flatnonzero((new >= 0) & (old >= 0) & (new != old)).tolist():
            errors.setdefault(r, f"variable {name} is observed in two states, numbers {old[r]} and {new[r]}")
        np.maximum(old, new, out=old)
    return rows.T, errors
