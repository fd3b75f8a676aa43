"""A discrete graphical model with its evidence."""

from collections.abc import Iterable, Mapping, Sequence

import attrs
import numpy as np
from numpy.typing import ArrayLike

from ._conditioning import condition
from ._tables import Tables
from ._types import Ints


@attrs.frozen(eq=False)
class Model:
    """Z is the sum, over the assignments that agree with the evidence, of the product of the factors."""

    domain_sizes: Ints
    factors: Tables
    evidence: Mapping[int, int] = attrs.field(factory=dict)
    names: tuple[str, ...] | None = None
    states: tuple[tuple[str, ...], ...] | None = None

    @classmethod
    def from_factors(
        cls,
        domain_sizes: Sequence[int],
        factors: Iterable[tuple[Sequence[int], ArrayLike]],
        *,
        log: bool = False,
        evidence: Mapping[int, int] | None = None,
    ) -> "Model":
        """Build a model from ``(scope, table)`` pairs; a table has one axis for each variable of its scope."""
        tables = Tables.pack(factors)
        if not log:
            with np.errstate(divide="ignore"):
                tables = tables._replace(log_values=np.log(tables.log_values))
        return cls(np.array(domain_sizes, np.int64), tables, dict(evidence or {}))

    @property
    def n_variables(self) -> int:
        return len(self.domain_sizes)

    def conditioned(self) -> "Model":
        """The same Z with no evidence. Variables keep their numbers; an observed one gets a domain of
        size 1, and no variable of size 1 stays in a scope."""
        return Model(*condition(self.domain_sizes, self.factors, self.evidence))
