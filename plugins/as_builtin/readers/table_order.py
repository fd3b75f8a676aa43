"""UAI files from pyAgrum and pgmpy, whose tables do not run in the order of their scopes."""

import re

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import as_core
from as_core import Ints, Tables

ORDERS = ("spec", "pyagrum", "pgmpy")

# These writers list a scope in reverse, but for so many variables at its end.
_UNREVERSED = {("pyagrum", "BAYES"): 1, ("pyagrum", "MARKOV"): 0, ("pgmpy", "BAYES"): 0}
_COMMENTED_LINE = re.compile(r"^[^\S\n]*(\d[^#\n]*)#", re.MULTILINE)
_ROUNDING = 0.1


def reordered(factors: Tables, kind: str, writer: str) -> Tables:
    """The tables with their scopes in the order that the writer meant, last variable fastest."""
    if (writer, kind) not in _UNREVERSED:
        return factors
    lengths, places = np.diff(factors.scope_ptr), np.arange(len(factors.scope_vars))
    starts = np.repeat(factors.scope_ptr[:-1], lengths)
    ends = np.repeat(factors.scope_ptr[1:], lengths) - _UNREVERSED[writer, kind]
    mirrored = np.where(places < ends, starts + ends - 1 - places, places)
    return factors._replace(scope_vars=factors.scope_vars[mirrored])


def _differ(sizes: Ints, one: Tables, other: Tables) -> bool:
    """Whether two orders of the same scopes give the same entries different meanings."""
    moved = np.flatnonzero(one.scope_vars != other.scope_vars)
    for i in np.unique(np.searchsorted(one.scope_ptr, moved, "right") - 1):
        scopes = [scope[sizes[scope] > 1] for scope in (one.scope(i), other.scope(i))]
        tables = [one.log_table(i).reshape(sizes[scope]).transpose(np.argsort(scope)) for scope in scopes]
        if not np.array_equal(*tables):
            return True
    return False


def _pyagrum_mark(text: str, kind: str, factors: Tables) -> bool:
    """It labels the counts of a Markov network, and names the child after each scope of a Bayesian one."""
    if "#" not in text:
        return False
    if kind == "MARKOV":
        return re.search(r"(?i)#\s*nbr\s+(nodes|factors)", text) is not None
    commented = {tuple(line.split()) for line in _COMMENTED_LINE.findall(text)}
    scopes = (factors.scope(i).tolist() for i in range(factors.size))
    return all(tuple(map(str, [len(scope), *scope])) in commented for scope in scopes)


def _pgmpy_mark(sizes: Ints, factors: Tables) -> bool:
    """Whether the rows sum to 1, up to rounding, with the child slowest and not with the child fastest."""
    conditional = np.flatnonzero(np.diff(factors.scope_ptr) > 1)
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
            return False
        off_fastest = max(off_fastest, np.abs(tables.reshape(-1, child).sum(1) - 1).max())
    return off_fastest > 4 * off_slowest + 1e-12


def check_spec_order(text: str, kind: str, sizes: Ints, factors: Tables) -> None:
    """Refuse a file that bears a writer's mark, if that writer's order gives it another meaning."""
    marks = [
        ("pyAgrum", "it has the comments that pyAgrum writes", _pyagrum_mark(text, kind, factors)),
        (
            "pgmpy",
            "its rows sum to 1 only with the child slowest",
            kind == "BAYES" and _pgmpy_mark(sizes, factors),
        ),
    ]
    for writer, mark, found in marks:
        if found and _differ(sizes, factors, reordered(factors, kind, writer.lower())):
            raise as_core.InputError(
                f"{mark}, and {writer} writes tables in an order that is off the UAI specification; "
                f"set the option uai.table_order={writer.lower()} if {writer} wrote it, or else uai.table_order=spec"
            )
