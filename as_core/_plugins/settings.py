"""What the user asked for. ``None`` means: choose it automatically."""

import math
import numbers
import re
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from .._basics.errors import InputError
from .._basics.machine import memory_limit

AGREEING_BOUNDS = 0.001  # in log10 Z; a run with no time, count or tolerance ends at bounds this close
DEFAULT_SECONDS = 10.0
DEFAULT_MEMORY = 4 << 30
MAX_N_ABS = 1 << 24
_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])i?)?b?\s*", re.IGNORECASE)


def parse_memory(size: int | float | str) -> int:
    """Bytes, from a number or a size such as ``4G`` or ``512 MB``."""
    match = _SIZE.fullmatch(str(size))
    if not match or float(match[1]) < (1e-9 if match[2] else 10_000):  # a bare 4 is a slip, not 4 bytes
        raise InputError(f"memory must be a size such as 4G or 512M, not {size!r}")
    return int(float(match[1]) * 1024 ** " kmgt".index((match[2] or " ").lower()))


def _check(accept: Callable[[Any], bool], wanted: str) -> Any:
    def validate(_: Any, field: Any, value: Any) -> None:
        if not (value is None and field.default is None) and not accept(value):
            raise InputError(f"{field.name.replace('_', '-')} must be {wanted}, not {value!r}")

    return validate


def _whole(low: int, high: int) -> Any:
    check = _check(lambda x: type(x) is int and low <= x <= high, f"a whole number from {low} to {high:,}")
    return attrs.field(
        default=None, converter=lambda x: int(x) if isinstance(x, numbers.Integral) else x, validator=check
    )


_positive = _check(lambda x: isinstance(x, numbers.Real) and 0 < float(x) < math.inf, "a positive number")
_flag = _check(lambda x: isinstance(x, bool), "true or false")


@attrs.frozen(kw_only=True)
class Settings:
    """The keywords of :func:`estimate`, which mirror the options of ``aoas pr``.

    A plugin is given by name, as its object, or as a bare function. None leaves a choice to the solver.

    :param abstraction: a value function with a partitioner, or a resampler.
    :param value: the value function, in place of an abstraction.
    :param partitioner: the partitioner, likewise.
    :param n_abs: the most abstract states at one level.
    :param heuristic: the source of the messages, such as ``"wmb"``.
    :param lookahead: a function that corrects the heuristic while a level is abstracted.
    :param i_bound: a mini-bucket holds up to ``i_bound + 1`` variables. It caps exact elimination too.
    :param tree: ``"ao"`` for the AND/OR tree, or ``"or"``.
    :param order: an elimination order, first eliminated first; the path of a file that holds one; or a plugin
        that makes one. A solver turns any of these into an array with :func:`load_order`.
    :param solver: the one solver to use.
    :param paper: run the published algorithm and nothing more.
    :param no_exact: leave the work to abstraction sampling.
    :param time: seconds for set-up and sampling: 10 unless ``probes`` is given.
    :param probes: stop after this many probes.
    :param tolerance: stop once log10 Z is this precise, at the stated confidence.
    :param confidence: of the bounds and the tolerance.
    :param memory: the most that the process may hold: 4G, or a container's limit if that is lower.
    :param seed: a fresh one unless given.
    :param setup_seed: for the order and the pilots, if it differs from ``seed``, as for a prepared model.
    :param workers: threads: one for each core that the process may use, unless given.
    :param options: plugins' own options, as ``{"PLUGIN.KEY": value}``.
    :param merge: whether nodes with equal futures are merged.
    """

    abstraction: Any = None
    value: Any = None
    partitioner: Any = None
    n_abs: int | None = _whole(1, MAX_N_ABS)
    heuristic: Any = None
    lookahead: Any = None
    i_bound: int | None = _whole(0, 10**6)
    tree: str | None = attrs.field(default=None, validator=_check(lambda x: x in ("ao", "or"), "ao or or"))
    order: Any = attrs.field(default=None, eq=False)
    solver: Any = None
    paper: bool = attrs.field(default=False, validator=_flag)
    no_exact: bool = attrs.field(default=False, validator=_flag)
    time: float | None = attrs.field(default=None, validator=_positive)
    probes: int | None = _whole(1, 10**12)
    tolerance: float | None = attrs.field(default=None, validator=_positive)
    confidence: float = attrs.field(
        default=0.95, validator=_check(lambda x: isinstance(x, float) and 0 < x < 1, "between 0 and 1")
    )
    memory: int = attrs.field(
        factory=lambda: int(min(DEFAULT_MEMORY, memory_limit())), converter=parse_memory
    )
    seed: int | None = _whole(0, 2**63 - 1)
    setup_seed: int | None = _whole(0, 2**63 - 1)
    workers: int | None = _whole(1, 4096)
    options: Mapping[str, Any] = attrs.field(
        factory=dict, validator=_check(lambda x: isinstance(x, Mapping), "a mapping of PLUGIN.KEY to value")
    )
    merge: bool | None = attrs.field(default=None, validator=_flag)

    @property
    def names_abstraction(self) -> bool:
        """Whether an abstraction, a value function or a partitioner is given."""
        return any(part is not None for part in (self.abstraction, self.value, self.partitioner))

    def is_settled_by(self, log_lower: float, log_upper: float) -> bool:
        """Whether certain bounds on ln Z are close enough to end the run."""
        unlimited = not (self.time or self.probes)
        return log_upper - log_lower <= math.log(10) * (
            self.tolerance or (AGREEING_BOUNDS if unlimited else -math.inf)
        )

    @property
    def sampling_only(self) -> bool:
        """Whether the user has left the work to abstraction sampling, outright or by naming a part of it."""
        names_part = self.names_abstraction or self.n_abs is not None or self.lookahead is not None
        return self.paper or self.no_exact or names_part

    def pilot_seed(self, index: int) -> int:
        """A seed for pilots, whose probes are then independent of the run's."""
        return ((self.seed or 0) + (index + 1) * 0x9E3779B97F4A7C15) % 2**63

    def option[T](self, key: str, default: T, kind: Callable[[Any], Any] | None = None) -> T:
        """The option ``PLUGIN.KEY``, converted to ``kind`` or else to the type of its default."""
        if key not in self.options:
            return default
        value, convert = self.options[key], kind or type(default)
        try:
            if convert is bool:
                return {"true": True, "1": True, "false": False, "0": False}[str(value).lower()]  # type: ignore[return-value]
            return convert(value)  # type: ignore[call-arg]
        except KeyError, TypeError, ValueError:
            raise InputError(f"option {key} must be of type {convert.__name__}, not {value!r}") from None

    def count(self, key: str, least: int = 1) -> int | None:
        """The option ``PLUGIN.KEY`` as a whole number of at least ``least``, or None if it is not given."""
        value: int | None = self.option(key, None, int)
        if value is not None and value < least:
            raise InputError(f"option {key} must be at least {least}, not {value}")
        return value
