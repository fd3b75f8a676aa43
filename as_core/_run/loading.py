"""From a file to a model, its evidence or an order, through the readers that plugins provide."""

import contextlib
import logging
import math
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._basics.arrays import Ints
from .._basics.errors import InputError, PluginError, blaming, suggest
from .._model.evidence import Observations
from .._model.model import Model, with_numbered_evidence
from .._model.validation import first, integers
from .._plugins.budget import Budget
from .._plugins.kinds import Order, Reader
from .._plugins.registry import registry
from .._plugins.signatures import OrderFn
from .text import STANDARD_INPUT, decoded, read_bytes

FilePath = str | os.PathLike[str]

# For what a file holds: the reader of a file that no reader claims, and the type that a reader returns.
_CONTENTS: dict[str, tuple[str, Any]] = {
    "model": ("uai", Model),
    "evidence": ("evidence", Mapping),
    "order": ("order", Sequence | np.ndarray),
}
_SIGNATURE_WINDOW = 1 << 20
UNLIMITED = Budget(memory=math.inf)


def _name(path: FilePath, holds: str) -> str:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "\0" in str(path):
        raise InputError(f"the {holds} file must be a path, not {path!r:.60}")
    return os.fsdecode(path)


@contextlib.contextmanager
def _naming_file(path: str, holds: str) -> Iterator[None]:
    """Put the file's name before the cause of an input error."""
    try:
        yield
    except InputError as error:
        source = f"{holds} on standard input" if path == STANDARD_INPUT else f"{holds} file {path}"
        raise type(error)(f"{source}: {error}") from error.__cause__


def _readers(holds: str) -> list[Reader]:
    return [reader for reader in registry().all("reader") if reader.holds == holds]


def _choose(path: str, data: bytes, holds: str) -> Reader:
    """The reader with the file's suffix, or else the one whose signature is in the text."""
    name, readers = Reader.plain_name(path).lower(), _readers(holds)
    for reader in readers:
        if name.endswith(tuple("." + suffix.lower().lstrip(".") for suffix in reader.suffixes)):
            return reader
    start = re.sub(r"\r\n?", "\n", data[:_SIGNATURE_WINDOW].decode("utf-8-sig", "replace"))
    for reader in readers:
        if reader.signature and re.search(reader.signature, start):
            return reader
    return registry().find("reader", _CONTENTS[holds][0])


def _read(
    path: str,
    holds: str,
    options: Mapping[str, Any],
    reader: Reader | None = None,
    budget: Budget = UNLIMITED,
) -> Any:
    data = read_bytes(path, budget)
    reader = reader or _choose(path, data, holds)
    source = data if reader.binary else decoded(data, budget)
    del data  # The reader needs the room.
    if holds != "evidence" and (not source or source.isspace()):
        raise InputError("it is empty")
    keywords = {key: options[name] for key in reader.options if (name := f"{reader.name}.{key}") in options}
    if reader.budgeted:
        keywords["budget"] = budget.holding(sys.getsizeof(source))
    with blaming(reader):
        content = reader.function(source, **keywords)
    if not isinstance(content, _CONTENTS[holds][1]):
        raise PluginError(f"{reader} returned a {type(content).__name__}, not the {holds}")
    return content


def _mention_evidence_beside(path: str) -> None:
    plain, packed = Reader.plain_name(path), ("", *Reader.compressed_suffixes)
    stems = plain, os.path.splitext(plain)[0]
    suffixes = [case for reader in _readers("evidence") for s in reader.suffixes for case in (s, s.upper())]
    for candidate in (stem + suffix + end for stem in stems for suffix in suffixes for end in packed):
        if os.path.isfile(candidate):
            logging.getLogger("as_core").warning(
                "%s lies beside the model but is not used; name it as the evidence to apply it", candidate
            )
            return


def load(
    path: FilePath,
    evidence: FilePath | Mapping[Any, Any] | None = None,
    *,
    format: str | Reader | None = None,
    observe: Observations | None = None,
    options: Mapping[str, Any] | None = None,
    budget: Budget | None = None,
) -> Model:
    """Read a model. Any file may be compressed, and the path ``"-"`` is standard input.

    :param evidence: an evidence file, or a mapping as for :meth:`Model.with_evidence`.
    :param format: a reader's name; by default the file's suffix decides, and failing that its text.
    :param observe: more evidence, as a mapping or ``"NAME=STATE"`` strings.
    :param options: readers' options, such as ``{"uai.table_order": "pgmpy"}``. Other plugins' are ignored.
    :param budget: reading stays within its memory and heeds its stop flag, or raises :class:`OverBudget`.
    :raises InputError: with the file's name and the cause.
    """
    path, options, budget = _name(path, "model"), options or {}, budget or UNLIMITED
    prefixes = tuple(f"{reader.name}." for reader in registry().all("reader"))
    registry().check_options({key: None for key in options if str(key).startswith(prefixes)})
    reader = None if format is None else registry().find("reader", format)
    if reader and reader.holds != "model":
        raise InputError(f"{reader} does not read models")
    if path == STANDARD_INPUT and evidence == STANDARD_INPUT:
        raise InputError("the model and the evidence cannot both come from standard input")
    with _naming_file(path, "model"):
        model = _read(path, "model", options, reader, budget)
        arrays = (model.domain_sizes, *model.factors)
        budget = budget.holding(sum(array.nbytes for array in arrays))
        # The model is made immutable by copying the arrays that are still writable.
        budget.require("reading it", size=sum(array.nbytes for array in arrays if array.flags.writeable))
        model = model.with_evidence({})
    if evidence is None:
        _mention_evidence_beside(path)
    elif isinstance(evidence, Mapping):
        model = model.with_evidence(evidence)
    else:
        with _naming_file(name := _name(evidence, "evidence"), "evidence"):
            # A file gives numbers, even where the model's names are numerals.
            model = with_numbered_evidence(model, _read(name, "evidence", options, budget=budget))
    return model if observe is None else model.with_evidence(observe)


def _permutation(variables: Any, n: int) -> Ints:
    order = integers(variables, "the order").copy()
    if len(order) != n:
        raise InputError(
            f"the order lists {len(order)} variables, but the model has {n}, observed ones included"
        )
    if (k := first((order < 0) | (order >= n))) is not None:
        raise InputError(
            f"the order lists the unknown variable {order[k]}; they are numbered from 0 to {n - 1}"
        )
    if (v := first(np.bincount(order) > 1)) is not None:
        raise InputError(f"the order lists variable {v} more than once")
    return order


def order_plugin(source: Any) -> Order | None:
    """The plugin that ``source`` is or names, if any. A file hides a plugin of the same name."""
    if isinstance(source, str):
        names = [plugin.name.lower() for plugin in registry().all("order")]
        if source.lower() not in names and re.fullmatch(r"\w[\w-]*", source) and not os.path.exists(source):
            raise InputError(
                f"order file {source}: there is no such file, and no such order; {suggest(source, names)}"
            )
        if source.lower() not in names or os.path.isfile(source):
            return None
    elif not (isinstance(source, Order) or callable(source)):
        return None
    return registry().find("order", source)


def load_order(
    source: FilePath | Sequence[int] | Ints | Order | OrderFn, model: Model, seed: int = 0
) -> Ints:
    """An elimination order: every variable once, first eliminated first.

    ``source`` is a sequence, a file, or an :class:`Order` plugin, which gets the model and ``seed``.
    """
    if plugin := order_plugin(source):
        with blaming(plugin):
            variables = plugin.function(model, seed)
        try:
            return _permutation(variables, model.n_variables)
        except InputError as error:
            raise PluginError(f"{plugin} failed: {error}") from None
    if not isinstance(source, str | os.PathLike):
        return _permutation(source, model.n_variables)
    with _naming_file(path := _name(source, "order"), "order"):
        return _permutation(_read(path, "order", {}), model.n_variables)
