"""The things that plugins provide."""

import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args

import attrs

from .._basics.errors import PluginError
from .signatures import (
    HeuristicFn,
    LevelPartitionFn,
    LevelResampleFn,
    LookaheadFn,
    OrderFn,
    PartitionFn,
    ResampleFn,
    SolverFn,
    ValueFn,
)

if TYPE_CHECKING:
    from .._model.model import Model
    from .._model.pseudo_tree import PseudoTree
    from .settings import Settings

NEEDS = ("log_w", "log_g", "log_h", "log_r", "context")
Query = Literal["z", "marginals", "samples", "best"]


def _strings(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


@attrs.frozen
class Plugin:
    """A named function. ``fn`` may be a ``"module:name"`` string, which is imported on first use."""

    kind: ClassVar[str]
    name: str
    fn: Callable[..., Any] | str | None
    options: tuple[str, ...] = attrs.field(default=(), converter=_strings, kw_only=True)
    """The keys that it reads from ``--option NAME.KEY=VALUE``."""

    @property
    def function(self) -> Any:
        if not isinstance(self.fn, str):
            return self.fn
        try:
            return pkgutil.resolve_name(self.fn)
        except Exception as error:
            raise PluginError(f"{self} cannot be loaded: {type(error).__name__}: {error}") from error

    def __str__(self) -> str:
        return f"{self.kind} {self.name!r}"


def _needs(names: Iterable[str]) -> tuple[str, ...]:
    names = _strings(names)
    for name in names:
        if name not in NEEDS:
            raise PluginError(f"needs may name {', '.join(NEEDS)}, not {name!r}")
    return names


def _arrays(given: Any) -> tuple[Any, ...]:
    arrays = tuple(given) if isinstance(given, tuple | list) else (given,)
    for array in arrays:
        if (
            not getattr(array, "ndim", 0)
            or getattr(getattr(array, "dtype", None), "kind", "?") not in "biufc"
        ):
            raise PluginError(
                f"arrays must list NumPy arrays of numbers, with an axis or more, not {array!r:.60}"
            )
    return arrays


def _identities(arrays: tuple[Any, ...]) -> tuple[int, ...]:
    return tuple(map(id, arrays))


@attrs.frozen
class SweepPlugin(Plugin):
    """A plugin that is called at the levels of a probe."""

    arrays: tuple[Any, ...] = attrs.field(
        default=(), converter=_arrays, eq=_identities, repr=False, kw_only=True
    )
    """NumPy arrays, such as learned weights, that ``fn`` takes read-only after its other arguments. Between
    runs they may be changed or replaced: only another dtype or count of axes compiles a kernel again."""


@attrs.frozen
class Lookahead(SweepPlugin):
    """A heuristic that is a function: log ψ, by which q is multiplied while a level is abstracted.

    The best ψ is a node's true value over its heuristic value. ``needs`` names the fields of :class:`Level`
    that it reads.
    """

    kind = "look-ahead"
    fn: LookaheadFn | Callable[..., Any] | str
    needs: tuple[str, ...] = attrs.field(default=(), converter=_needs)


@attrs.frozen
class ValueFunction(SweepPlugin):
    """μ(n), by which nodes are sorted. ``needs`` names the fields of :class:`Level` that it reads."""

    kind = "value function"
    fn: ValueFn | Callable[..., Any] | str
    needs: tuple[str, ...] = attrs.field(default=(), converter=_needs)


@attrs.frozen
class Partitioner(SweepPlugin):
    """Ψ, which cuts the sorted μ into abstract states."""

    kind = "partitioner"
    fn: PartitionFn | LevelPartitionFn | Callable[..., Any] | str
    order: Literal["ascending", "descending"] = attrs.field(
        default="descending", validator=attrs.validators.in_(("ascending", "descending"))
    )
    level: bool = False
    """Whether ``fn`` takes the :class:`Level` as a fourth argument."""
    needs: tuple[str, ...] = attrs.field(default=(), converter=_needs)
    always: bool = False
    """Whether it is called on levels of ``n_abs`` nodes or fewer too."""


@attrs.frozen
class Abstraction(Plugin):
    """A name for a value function with a partitioner, each given by name or as an object."""

    kind = "abstraction"
    fn: None = attrs.field(default=None, init=False)
    value: ValueFunction | str
    partitioner: Partitioner | str


@attrs.frozen
class Resampler(SweepPlugin):
    """An abstraction that chooses and reweights the nodes itself. It must keep each node's expected q."""

    kind = "resampler"
    fn: ResampleFn | LevelResampleFn | Callable[..., Any] | str
    keeps_total: bool = False
    """Whether the new q always sum to the old total, which allows a tighter upper bound."""
    level: bool = False
    """Whether ``fn`` takes the :class:`Level` as a fourth argument."""
    needs: tuple[str, ...] = attrs.field(default=(), converter=_needs)


@attrs.frozen
class Order(Plugin):
    """A way to make an elimination order."""

    kind = "order"
    fn: OrderFn | str
    options: tuple[str, ...] = attrs.field(default=(), init=False)


@attrs.frozen
class Heuristic(Plugin):
    """A source of :class:`Messages`."""

    kind = "heuristic"
    fn: HeuristicFn | str
    memory: Callable[[Model, PseudoTree, int], int] | None = None
    """The peak bytes that it and the core's ratio tables need at an iB, for ``aoas info``."""


@attrs.frozen
class Solver(Plugin):
    """A way to Z. The automatic default offers each model to every solver that is installed."""

    kind = "solver"
    fn: SolverFn | str
    exact: bool = False
    """Whether a ``log_z`` that it returns is Z itself. Otherwise that is an approximation, which the default
    never uses."""
    sampled: bool = attrs.field(
        default=attrs.Factory(lambda self: not self.exact, takes_self=True), kw_only=True
    )
    """Whether it may return a sampler. Those that cannot are tried first."""
    gives: tuple[str, ...] = attrs.field(
        default=("z",),
        converter=_strings,
        validator=attrs.validators.deep_iterable(attrs.validators.in_(get_args(Query))),
        kw_only=True,
    )
    """The questions that it can answer: ``"z"``, ``"marginals"``, ``"samples"`` and the ``"best"``
    assignment."""
    general: bool = attrs.field(default=False, kw_only=True)
    """Whether it takes any model, and so is offered only the simplified one. Simplifying can hide the
    structure that another solver looks for, or bring it out, so that is offered both."""
    gambles: bool = attrs.field(default=True, kw_only=True)
    """Whether an exact solver may use all its time and still have no answer. If so, it gets a long try only
    where the samplers do poorly. One that declines at once what it cannot finish gets that first."""
    sweeps: bool = attrs.field(default=False, kw_only=True)
    """Whether its sampler is an :class:`AbstractionSampler`, which obeys ``abstraction`` and ``n_abs``."""
    raced: bool = attrs.field(default=True, kw_only=True)
    """Whether the default offers it models. If not, it runs only when it is named."""
    variants: Callable[[Model, Settings], Sequence[Sequence[Mapping[str, Any]]]] | None = attrs.field(
        default=None, kw_only=True
    )
    """Its ways to be set up for a model, as lists of changes to the settings. Each of the first list enters
    the race, in turn. Each of a later list is tried on top of the best so far, if that leads."""


@attrs.frozen
class Reader(Plugin):
    """A file format. ``read(text)`` returns a :class:`Model`, or raises :class:`InputError` with the cause.

    Those of its ``options`` that the user sets come as keywords.
    """

    kind = "reader"
    compressed_suffixes = (".gz", ".xz", ".bz2", ".zst")
    fn: Callable[..., Any] | str = attrs.field(init=False)
    suffixes: tuple[str, ...] = attrs.field(converter=_strings)
    read: Callable[..., Any] | str
    signature: str | None = None
    """A regular expression that identifies the format near the start of a file with an unknown suffix."""
    holds: Literal["model", "evidence", "order"] = attrs.field(
        default="model", validator=attrs.validators.in_(("model", "evidence", "order"))
    )
    """What ``read`` returns: a model, a mapping from variable to value, or a sequence of variables."""
    binary: bool = attrs.field(default=False, kw_only=True)
    """Whether ``read`` takes bytes in place of text, for a format that declares its own encoding."""
    budgeted: bool = attrs.field(default=False, kw_only=True)
    """Whether ``read`` takes the keyword ``budget``, and calls :meth:`Budget.require` before it allocates."""

    def __attrs_post_init__(self) -> None:
        object.__setattr__(self, "fn", self.read)

    @classmethod
    def plain_name(cls, name: str) -> str:
        """A file's name without the suffix of its compression, if it has one."""
        return name.rpartition(".")[0] if name.lower().endswith(cls.compressed_suffixes) else name


@attrs.frozen
class Command(Plugin):
    """A subcommand of ``aoas``. Give ``fn``, a click command, as a string, so that it loads only to run."""

    kind = "command"
    help: str = ""
    flags: tuple[str, ...] = attrs.field(default=(), converter=_strings, kw_only=True)
    """Another program's flags, in lower case. A command line that has one comes here, in place of ``pr``."""
