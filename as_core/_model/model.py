"""A discrete graphical model with its evidence."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._basics.arrays import Floats, Ints
from .._basics.converters import converter
from .._basics.errors import InputError
from .._basics.tables import Tables
from .builders import factor_tables, ising_tables
from .evidence import SPINS, Observations, check_evidence, extended, find_scopes
from .validation import check_factors, check_labels, integers, numeric
lazy from .conditioning import condition  # Numba is slow to import, and bad input never needs it


def _sizes(sizes: ArrayLike) -> Ints:
    return integers(sizes, "the domain sizes")


def _tables(tables: Tables) -> Tables:
    indices = (integers(array, name) for array, name in zip(tables[:3], Tables._fields, strict=False))
    return Tables._make([*indices, np.ascontiguousarray(tables.log_values, np.float64)])


def _evidence(evidence: Mapping[int, int]) -> Mapping[int, int]:
    variables, values = (integers(list(part), "evidence").tolist() for part in (evidence, evidence.values()))
    return frozendict(zip(variables, values, strict=True))


def _names(names: Iterable[Any] | None) -> tuple[str, ...] | None:
    return None if names is None else tuple(map(str, names))


def _states(states: Iterable[Iterable[Any]] | None) -> tuple[tuple[str, ...], ...] | None:
    return None if states is None else tuple(tuple(map(str, labels)) for labels in states)


def _copy(array: NDArray[Any], writable: bool) -> NDArray[Any]:
    array = array.copy()
    array.flags.writeable = writable
    return array


def _assemble(
    arrays: Sequence[NDArray[Any]], writable: bool, evidence: dict[int, int], *labels: Any
) -> Model:
    """A model from parts that are known to be valid, so they are not checked again."""
    sizes, *tables = [x if x.flags.writeable == writable else _copy(x, writable) for x in arrays]
    model, values = object.__new__(Model), (sizes, Tables(*tables), frozendict(evidence), *labels)
    for name, value in zip(Model.__match_args__, values, strict=True):
        object.__setattr__(model, name, value)
    return model


def with_numbered_evidence(model: Model, evidence: Observations) -> Model:
    """As :meth:`Model.with_evidence`, but a number is a position whatever the names are."""
    arrays = (model.domain_sizes, *model.factors)
    unnamed = _assemble(arrays, False, dict(model.evidence), None, None)
    return _assemble(arrays, False, extended(unnamed, evidence), model.names, model.states)


class Factor(NamedTuple):
    """One of :meth:`Model.list_factors`."""

    scope: tuple[int | str, ...]
    """The names of its variables, or their numbers if the model has no names."""
    table: Floats
    """With an axis for each of them."""


@attrs.frozen(eq=False, repr=False)
class Model:
    """Z is the sum, over the assignments that agree with the evidence, of the product of the factors.

    A model is validated. One from :func:`load`, a ``from_`` method or :meth:`with_evidence` is
    immutable down to its arrays. The bare constructor, which is for plugins, adopts the arrays as they are.
    """

    domain_sizes: Ints = attrs.field(converter=_sizes)
    factors: Tables = attrs.field(converter=_tables)
    evidence: Mapping[int, int] = attrs.field(factory=dict, converter=_evidence)
    """The value of each observed variable, both numbered from 0."""
    names: tuple[str, ...] | None = attrs.field(default=None, converter=_names)
    states: tuple[tuple[str, ...], ...] | None = attrs.field(default=None, converter=_states)
    """The names of each variable's values."""

    def __attrs_post_init__(self) -> None:
        check_factors(self.domain_sizes, self.factors)
        check_evidence(self)
        if self.names is not None:
            check_labels(self.names, self.n_variables, "variable names")
        if self.states is not None:
            check_labels(range(len(self.states)), self.n_variables, "lists of states")
            for name, labels, size in zip(
                self.names or range(self.n_variables), self.states, self.domain_sizes, strict=True
            ):
                check_labels(labels, size, f"states of variable {name}")

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle keeps neither a read-only mapping nor, under every protocol, an array's access."""
        arrays = (self.domain_sizes, *self.factors)
        return _assemble, (
            arrays,
            self.domain_sizes.flags.writeable,
            dict(self.evidence),
            self.names,
            self.states,
        )

    def __repr__(self) -> str:
        observed = len(self.evidence)
        return f"<Model: {self.n_variables} variables, {self.factors.size} factors, {observed} observed>"

    @staticmethod
    def unchecked(domain_sizes: Ints, factors: Tables) -> Model:
        """For plugins: a model without evidence, from arrays that are valid by the way they were made."""
        return _assemble((domain_sizes, *factors), True, {}, None, None)

    @classmethod
    def from_factors(
        cls,
        domain_sizes: Sequence[int] | Ints,
        factors: Iterable[tuple[Sequence[int] | Ints, ArrayLike]],
        *,
        log: bool = False,
        evidence: Observations | None = None,
        names: Iterable[Any] | None = None,
        states: Iterable[Iterable[Any]] | None = None,
    ) -> Model:
        """Build a model from ``(scope, table)`` pairs.

        A table has one axis for each variable of its scope, or is flat with the last variable fastest.
        With ``log=True`` its entries are natural logs, and −inf is a zero.
        """
        sizes = _sizes(domain_sizes)
        model = cls(sizes.copy(), factor_tables(sizes, factors, log), {}, names, states)
        return model.with_evidence({} if evidence is None else evidence)

    @classmethod
    def from_ising(cls, h: Any, J: Any, beta: float = 1.0, offset: float = 0.0) -> Model:
        """Z = Σ exp(−β·E(s)) over spins of ±1, where E(s) = offset + Σᵢ hᵢsᵢ + Σᵢⱼ Jᵢⱼsᵢsⱼ.

        A negative coupling is ferromagnetic. Every entry of ``J`` counts, so a symmetric matrix counts each
        pair twice. ``J`` is a dense matrix, a SciPy sparse one or a mapping from pairs; ``h`` is a vector
        or, to name the spins, a mapping. Value 0 of a variable is the spin −1, and value 1 is +1.
        """
        n, names, tables = ising_tables(h, J, beta, offset)
        return cls(np.full(n, 2), tables, {}, names, [SPINS] * n).with_evidence({})

    @classmethod
    def from_pgmpy(cls, model: Any) -> Model:
        """A discrete Bayesian network, Markov network or factor graph of pgmpy, with its names."""
        return converter("from_pgmpy")(model)

    @classmethod
    def from_pyagrum(cls, model: Any) -> Model:
        """A ``BayesNet`` or ``MarkovRandomField`` of pyAgrum, with its names, in the order of its ids."""
        return converter("from_pyagrum")(model)

    @property
    def n_variables(self) -> int:
        return len(self.domain_sizes)

    def with_evidence(self, evidence: Observations) -> Model:
        """This model with more evidence: a mapping from variable to state, or ``"NAME=STATE"`` strings.

        Each is given by its name or by its number from 0. Where a variable's states are numbers, booleans or
        intervals, a number means only the state that equals it. Contradicting earlier evidence is an error.
        """
        arrays = (self.domain_sizes, *self.factors)
        return _assemble(arrays, False, extended(self, evidence), self.names, self.states)

    def list_factors(self, *, log: bool = False) -> list[Factor]:
        """Each factor as a ``(scope, table)`` pair, whatever the evidence. With ``log``, in natural logs."""
        names: Sequence[int | str] = self.names or range(self.n_variables)
        listed = []
        for i in range(self.factors.size):
            scope = self.factors.scope(i)
            logs = self.factors.log_table(i).reshape(self.domain_sizes[scope])
            listed.append(Factor(tuple(names[v] for v in scope), logs.copy() if log else np.exp(logs)))
        return listed

    def with_factors(self, factors: Iterable[tuple[Any, ArrayLike]], *, log: bool = False) -> Model:
        """This model with more factors after its own. They are as in :meth:`from_factors`, but a scope may
        name its variables."""
        pairs = list(factors)
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
            raise InputError("each factor must be a pair of a scope and a table")
        scopes = find_scopes(self, [scope for scope, _ in pairs], "the scope")
        added = factor_tables(self.domain_sizes, zip(scopes, [table for _, table in pairs], strict=True), log)
        check_factors(self.domain_sizes, added)
        arrays = (self.domain_sizes, *self.factors.joined(added))
        return _assemble(arrays, False, dict(self.evidence), self.names, self.states)

    def with_likelihood(self, likelihoods: Mapping[Any, ArrayLike]) -> Model:
        """This model with uncertain evidence: for each variable, the likelihood of what was seen under each
        of its states. Each becomes a factor as it is, without being normalised."""
        if not hasattr(likelihoods, "items"):
            raise InputError("likelihoods must be a mapping from a variable to a number for each state")
        pairs = []
        for name, weights in likelihoods.items():
            ((variable,),) = find_scopes(self, [[name]], "variable")
            table, size = numeric(weights, f"the likelihood of {name}"), self.domain_sizes[variable]
            if table.shape != (size,) or not (np.isfinite(table) & (table >= 0)).all():
                raise InputError(
                    f"the likelihood of {name} must be {size} finite numbers, one a state, none negative"
                )
            pairs.append(([name], table))
        return self.with_factors(pairs)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a ``.uai`` file with the same Z, or an ``.LG`` file of logs. ``.gz`` and the like may follow.

        Each observation becomes a table of zeros and a one. The format has no names.
        """
        converter("save")(self, path)

    def conditioned(self) -> Model:
        """The same Z with no evidence, in fresh writable arrays, which is the form that kernels take.

        Variables keep their numbers; an observed one gets a domain of size 1, and no variable of size 1
        stays in a scope.
        """
        return Model.unchecked(*condition(self.domain_sizes, self.factors, self.evidence))
