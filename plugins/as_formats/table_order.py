"""Files from pyAgrum and pgmpy, whose tables do not run in the order of their scopes.

Another order is another listing of the same scopes, so no entry moves.
"""

import itertools
import re
from array import array
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import as_core
from as_core import InputError, Ints, Tables

_COMMENTED_LINE = re.compile(r"^[^\S\n]*(\d[^#\n]{0,999})#", re.MULTILINE)
_LISTED_SCOPE = re.compile(r"#\s*\{([0-9,\s]*)\}")
_PYAGRUM_COMMENT = re.compile(r"(?i)#\s*(nbr\s+(nodes|factors)|\{[0-9,\s]+\})")
_ROUNDING = 0.1


class Writer(NamedTuple):
    """A program that writes tables in an order of its own."""

    mark: Callable[[], str | None]
    """What shows that it wrote this file, if anything does."""
    reading: Callable[[], Tables]
    """The tables as it meant them."""


def mirrored(factors: Tables, kept: int) -> Tables:
    """The tables with each scope reversed, but for ``kept`` variables at its end."""
    lengths, places = factors.arities, np.arange(len(factors.scope_vars))
    starts, ends = (
        np.repeat(factors.scope_ptr[:-1], lengths),
        np.repeat(factors.scope_ptr[1:], lengths) - kept,
    )
    return factors._replace(
        scope_vars=factors.scope_vars[np.where(places < ends, starts + ends - 1 - places, places)]
    )


def _differ(sizes: Ints, one: Tables, other: Tables) -> bool:
    """Whether two orders of the same scopes give the same entries different meanings."""
    moved = np.flatnonzero(one.scope_vars != other.scope_vars)
    for i in np.unique(np.searchsorted(one.scope_ptr, moved, "right") - 1):
        scopes = [scope[sizes[scope] > 1] for scope in (one.scope(i), other.scope(i))]
        a, b = (one.log_table(i).reshape(sizes[scope]).transpose(np.argsort(scope)) for scope in scopes)
        if not np.array_equal(a, b):
            return True
    return False


def settle(
    format: str, order: str | None, sizes: Ints, factors: Tables, writers: Mapping[str, Writer]
) -> Tables:
    """The tables in the order that the user named. With none named, a file that bears a writer's mark is
    refused if that writer's order gives it another meaning."""
    option = f"{format}.table_order"
    if order is not None:
        readings = {"spec": lambda: factors} | {
            name.lower(): writer.reading for name, writer in writers.items()
        }
        if str(order).lower() not in readings:
            raise InputError(f"{option} must be one of {', '.join(readings)}, not {order!r}")
        return readings[order.lower()]()
    for name, writer in writers.items():
        if (mark := writer.mark()) and _differ(sizes, factors, writer.reading()):
            raise InputError(
                f"{mark}, and {name} writes tables in an order that is off the specification; "
                f"set the option {option}={name.lower()} if {name} wrote it, or else {option}=spec"
            )
    return factors


def _names_children(text: str, factors: Tables) -> str | None:
    if "#" not in text:
        return None
    commented = (line[1].split() for line in _COMMENTED_LINE.finditer(text))
    scopes = (factors.scope(i).tolist() for i in range(factors.size))
    # Each search of the commented lines goes on from where the last one stopped.
    marked = all(list(map(str, [len(scope), *scope])) in commented for scope in scopes)
    return "it has a comment after every scope" if marked else None


def _as_listed(text: str, factors: Tables) -> Tables:
    """pyAgrum shuffles a Markov network's scopes. The comment before each table lists it fastest first."""
    scope_vars = array("q")
    for i, listed in itertools.zip_longest(range(factors.size), _LISTED_SCOPE.finditer(text)):
        scope = [int(v) for v in re.findall(r"[0-9]{1,18}", listed[1])] if listed else None
        if i is None or scope is None or sorted(scope) != sorted(factors.scope(i).tolist()):
            raise InputError(
                "the order of pyAgrum's tables is lost without a comment such as '# {0, 1}' before each; "
                "if pyAgrum did not write this file, set the option uai.table_order=spec"
            )
        scope_vars.extend(reversed(scope))
    return factors._replace(scope_vars=np.asarray(scope_vars))


def _child_is_slowest(sizes: Ints, factors: Tables) -> str | None:
    """Whether the rows sum to 1, up to rounding, with the child slowest and not with the child fastest."""
    conditional = np.flatnonzero(factors.arities > 1)
    children = sizes[factors.scope_vars[factors.scope_ptr[conditional + 1] - 1]]
    radix = as_core.LIMITS.domain_size + 1
    shapes = np.diff(factors.table_ptr)[conditional] * radix + children
    off_slowest = off_fastest = 0.0
    for shape in np.unique(shapes):
        length, child = divmod(shape, radix)
        logs = sliding_window_view(factors.log_values, length)[
            factors.table_ptr[conditional[shapes == shape]]
        ]
        tables = np.exp(np.minimum(logs, 1.0))
        off_slowest = max(off_slowest, np.abs(tables.reshape(len(tables), child, -1).sum(1) - 1).max())
        if off_slowest > _ROUNDING:
            return None
        off_fastest = max(off_fastest, np.abs(tables.reshape(-1, child).sum(1) - 1).max())
    return "its rows sum to 1 only with the child slowest" if off_fastest > 4 * off_slowest + 1e-12 else None


def _has_pyagrum_comments(text: str) -> bool:
    return "#" in text and _PYAGRUM_COMMENT.search(text) is not None


def uai_bytes(text: str, kind: str, numbers: int) -> int:
    """The most that settling the order takes for a file with this many numbers: three copies of them."""
    return 24 * numbers if kind == "BAYES" or _has_pyagrum_comments(text) else 0


def uai_writers(text: str, kind: str, sizes: Ints, factors: Tables) -> dict[str, Writer]:
    if kind == "BAYES":
        return {
            "pyAgrum": Writer(lambda: _names_children(text, factors), lambda: mirrored(factors, 1)),
            "pgmpy": Writer(lambda: _child_is_slowest(sizes, factors), lambda: mirrored(factors, 0)),
        }
    marked = _has_pyagrum_comments(text)
    return {
        "pyAgrum": Writer(
            lambda: "it has pyAgrum's comments" if marked else None, lambda: _as_listed(text, factors)
        ),
        "pgmpy": Writer(lambda: None, lambda: factors),
    }
