"""The signatures of plugins' functions, and the level that the sweep shows them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from .._basics.arrays import Floats, Ints
lazy from .._compile.streams import Stream
lazy from .._model.model import Model
lazy from .._model.pseudo_tree import PseudoTree
lazy from .budget import Budget
lazy from .settings import Settings
lazy from .solutions import Messages, Solution


class Level(NamedTuple):
    """The nodes of one variable, before abstraction. Arrays are read-only, with an entry a node.

    Logs are natural. The fields from ``log_w`` on must be named in the plugin's ``needs``. Otherwise they are
    empty in a kernel, and reading them in plain Python is an error.

    :param q: w·g·h·r, up to a positive factor. After a look-ahead has run, it is times ψ too.
    :param variable: the variable that the nodes assign.
    :param depth: its count of ancestors.
    :param seed: the run's seed, the same in every probe.
    :param log_w: the importance weight.
    :param log_g: the product of the factors on the node's path.
    :param log_h: the heuristic value of what lies below the node.
    :param log_r: the value of the branches off its path: estimated if finished, heuristic if not.
    :param context: shape (context variables, nodes): the node's own value first, then its nearest ancestors'.
    :param context_variables: the variable of each row of ``context``, and filled with it.
    :param context_sizes: the domain size of each of those.
    """

    q: Floats
    variable: int
    depth: int
    seed: int
    log_w: Floats
    log_g: Floats
    log_h: Floats
    log_r: Floats
    context: Ints
    context_variables: Ints
    context_sizes: Ints


class LookaheadFn(Protocol):
    def __call__(self, level: Level, rng: Stream, /) -> Floats:
        """A finite log ψ for each node."""


class ValueFn(Protocol):
    def __call__(self, level: Level, n_abs: int, rng: Stream, /) -> Floats:
        """A finite μ for each node."""


class PartitionFn(Protocol):
    def __call__(self, mu: Floats, n_abs: int, rng: Stream, /) -> Ints:
        """The exclusive end of each abstract state in the sorted ``mu``."""


class LevelPartitionFn(Protocol):
    def __call__(self, mu: Floats, n_abs: int, rng: Stream, level: Level, /) -> Ints:
        """As :class:`PartitionFn`, with the level's nodes in the order of ``mu``."""


class ResampleFn(Protocol):
    def __call__(self, q: Floats, n_abs: int, rng: Stream, /) -> tuple[Ints, Floats]:
        """The indices of at most ``n_abs`` nodes to keep, and the new q of each."""


class LevelResampleFn(Protocol):
    def __call__(self, q: Floats, n_abs: int, rng: Stream, level: Level, /) -> tuple[Ints, Floats]:
        """As :class:`ResampleFn`, with the level's nodes in the order of ``q``."""


class OrderFn(Protocol):
    def __call__(self, model: Model, seed: int, /) -> Sequence[int] | Ints:
        """Every variable of a model without evidence once, first eliminated first."""


class HeuristicFn(Protocol):
    def __call__(self, model: Model, tree: PseudoTree, settings: Settings, budget: Budget, /) -> Messages:
        """Messages for a model without evidence, at ``settings.i_bound`` or, if that is None, at the
        largest iB that fits the budget's time and memory."""


class SolverFn(Protocol):
    def __call__(self, model: Model, settings: Settings, budget: Budget, /) -> Solution | None:
        """A solution for a model without evidence, or None if it does not accept the model.

        A solver that ``gives`` more than Z also takes the keyword ``query``, which says what is wanted.
        """
