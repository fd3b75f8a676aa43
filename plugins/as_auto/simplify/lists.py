"""The factors that each variable is in."""

from typing import NamedTuple

import as_core
from as_core import Ints, Model


class Incidence(NamedTuple):
    """Variable ``v`` is in the factors ``factors[ptr[v]:ptr[v + 1]]``."""

    ptr: Ints
    factors: Ints


def incidence(model: Model, chosen: Ints) -> Incidence:
    """Where each variable occurs among the ``chosen`` factors, in their order."""
    arities = model.factors.arities[chosen]
    variables = model.factors.scope_vars[as_core.ranges(model.factors.scope_ptr[chosen], arities)]
    ptr, slots = as_core.buckets(variables, model.n_variables)
    return Incidence(ptr, chosen.repeat(arities)[slots])
