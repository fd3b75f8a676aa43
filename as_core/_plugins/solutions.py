"""What heuristics and solvers hand to the core."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

import attrs

from .._basics.arrays import Flags, Floats, Ints
from .._basics.tables import Tables

_IDENTICAL = 1e-7  # nats, between probes


@attrs.frozen(eq=False)
class Messages:
    """A heuristic, as log messages that travel up the pseudo tree.

    A message goes from its ``sender`` to an ancestor, its ``receiver`` (−1 is above the root), and its
    scope holds only the receiver and the receiver's ancestors. The heuristic value of a subtree is the
    product of the messages that leave it, with the factors inside it left out. An entry may be −inf
    only where no solution lies below.

    A message *absorbs* some of its sender's bucket: the factors whose deepest variable is the sender,
    and the messages that the sender receives. The core makes one table for each message, the product
    of what it absorbed over the message itself, so absorbing together what shares a scope keeps those
    tables small. Whatever is not absorbed becomes a table of its own.
    """

    tables: Tables
    sender: Ints
    receiver: Ints
    factor_absorber: Ints
    """For each factor of the model, the message that absorbed it, or −1."""
    message_absorber: Ints
    """For each message, the message that absorbed it, or −1."""
    log_upper: float = math.inf
    """A certain upper bound on ln Z, if the heuristic has one."""
    i_bound: int | None = None
    """The iB that was used, if the heuristic has one."""
    options: Mapping[str, Any] = attrs.field(factory=dict)
    """The ``PLUGIN.KEY`` options that would rebuild these messages without a clock."""
    monotone: bool = False
    """Whether it is certain that no OR node's children, with their costs, sum to more than its own value.
    No probe can then exceed the root's value, which allows a tighter upper bound."""
    doubtful: bool = False
    """Whether it can fall so far short that every probe misses a heavy region. They then earn no error
    bar."""


class Probes(NamedTuple):
    """Consecutive probes of a :class:`Sampler`."""

    log_values: Floats
    """The natural log of each unbiased estimate of Z; −inf for a probe that died."""
    nodes: int = 0
    """The nodes that they generated."""
    log_best: float = -math.inf
    """A certain lower bound on ln Z that they came across, such as the weight of one assignment."""
    reach: float = 1.0
    """The mean share of its way that a probe went before it ended or died."""
    exact: bool = False
    """Whether they left nothing to chance, so that each is ln Z."""
    extra: Any = None
    """Whatever else the sampler gathered, such as marginals."""


Keep = Callable[[Any, Floats], None]
"""``keep(values, log_weights)`` takes an integer array of shape (assignments, variables), and a log weight
for each row. It holds on to neither."""


class Joints(str):
    """The query ``"marginals"``, to which it is equal, when the posteriors of some scopes are wanted too.

    The scopes are laid out as in :class:`Tables`. An exact solver answers in :attr:`Solution.joints`.
    """

    scope_ptr: Ints
    scope_vars: Ints

    @classmethod
    def of(cls, scope_ptr: Ints, scope_vars: Ints) -> Joints:
        query = cls("marginals")
        query.scope_ptr, query.scope_vars = scope_ptr, scope_vars
        return query


@runtime_checkable
class Sampler(Protocol):
    """A source of independent, unbiased estimates of Z. It is immutable, and can be pickled.

    If no probe can exceed some value, it may give that value's log as an attribute ``log_cap``.

    For marginals, joints and samples, its ``draw`` also takes the keyword ``keep``, a :data:`Keep`. The core
    then draws one probe at a time, and the sampler calls ``keep`` with that probe's weighted assignments, in
    as many blocks as it likes. The weights must sum to the probe's value, and for any function g, Σ weight·g
    must be an unbiased estimate of the sum of g times the model's weight over all assignments.
    """

    @property
    def size(self) -> int:
        """The effort in one probe (nAbs, a population, …); its time is about proportional."""

    def resized(self, size: int) -> Sampler:
        """The same sampler at another size, or at the nearest that it and the memory allow."""

    def draw(self, seed: int, first: int, count: int, stop: Flags) -> Probes:
        """Probes ``first`` to ``first + count - 1``. Probe ``i`` depends on ``(seed, i)`` alone.

        Several threads call this at once. When ``stop[0]`` turns to 1, it drops the probe in flight
        within a few hundredths of a second and returns those that it has finished.
        """


@attrs.frozen(eq=False, kw_only=True)
class Solution:
    """What a solver returns: ``log_z`` if it has the answer, and otherwise a ``sampler``."""

    log_z: float | None = None
    """Z itself if the solver is declared ``exact``, and otherwise an approximation."""
    sampler: Sampler | None = None
    log_lower: float = -math.inf
    """A certain lower bound on ln Z."""
    log_upper: float = math.inf
    """A certain upper bound on ln Z."""
    marginals: Floats | None = None
    """If they were asked for and are known exactly: every variable's, end to end."""
    joints: Floats | None = None
    """Likewise the posterior of each scope of a :class:`Joints`, flat and end to end."""
    conditionals: Tables | None = None
    """For exact samples: tables such that each variable, given those before it in ``order``, is distributed
    as the product of the tables in which it comes last. For the query ``"best"``, the value with the
    greatest product is taken, and ``log_z`` and the bounds are those of the greatest weight, not of Z."""
    order: Ints | None = None
    """The order in which ``conditionals`` draws the variables."""
    doubtful: bool = False
    """Whether the probes may agree with each other and still be wrong, so that they earn no error bar."""
    log_pilots: Floats | None = None
    """Earlier probes of the sampler at another size. If the final ones disagree, they earn no error bar."""
    log_rival: float = -math.inf
    """What other samplers' probes show ln Z to be at least. A mean below it earns no error bar."""
    kept: Flags | None = None
    """If the solver worked on a model with fewer values: for each value, end to end, whether it was kept."""
    table_bytes: int = 0
    """The memory that the sampler holds between probes. If it is not given, the core adds up its arrays."""
    reserve: Solution | None = None
    """What takes over if the sampler fails."""
    solver: str = ""
    """The name of the solver that made it. The core fills in this and the next two."""
    approximate: bool = False
    """Whether ``log_z`` is not exact."""
    third_parties: tuple[str, ...] = ()
    """The plugins that took part and are not built in."""
    settings: Mapping[str, Any] = attrs.field(factory=dict)
    """What was chosen, as keywords of :class:`Settings` that would choose it again without a clock."""
    notes: tuple[str, ...] = ()
    """What was done and why, in a short sentence each."""

    def is_untested_by(self, log_probes: Floats) -> bool:
        """Whether a sweep's probes agree only because each node that was kept by chance came to nothing.

        They then say nothing of the nodes that were dropped, unless the upper bound is so close that a heavy
        one would have been kept in some probe.
        """
        if "n_abs" not in self.settings or self.sampler is None or len(log_probes) < 2:
            return False
        low, high = float(log_probes.min()), float(log_probes.max())
        return high - low < _IDENTICAL and self.log_upper - high > math.log(
            self.sampler.size * len(log_probes)
        )

    def amended(self, options: Mapping[str, Any] | None = None, **settings: Any) -> Solution:
        """With these options and settings added to what was chosen."""
        merged = {**self.settings.get("options", {}), **(options or {})}
        return attrs.evolve(self, settings={**self.settings, **settings, "options": merged})

    def noting(self, *notes: str) -> Solution:
        return attrs.evolve(self, notes=(*self.notes, *notes))
