"""The model that lies below a node. Its Z is the node's true value, which the heuristic only guesses."""

from collections.abc import Mapping, Sequence

import numpy as np

from .._basics.arrays import Ints
from .._basics.errors import InputError
from .._basics.tables import Tables
from .._model.model import Model
from .._model.pseudo_tree import PseudoTree, deepest_variables
from .._model.validation import integers
from .walk import Walk

Context = Sequence[int] | Ints | Mapping[int, int]


def subproblem(model: Model, tree: PseudoTree, walk: Walk, variable: int, context: Context) -> Model:
    """The factors that ``variable``'s descendants in the walk own, sliced at the context."""
    if not isinstance(variable, int | np.integer) or variable not in walk.everything:
        raise InputError(f"variable {variable!r} has no level: it is unknown, observed or simplified away")
    later = walk.everything[walk.everything.tolist().index(variable) + 1 :]
    below = np.zeros(model.n_variables + 1, bool)  # the last entry answers for a constant's owner, −1
    # A depth-first walk leaves a subtree at the first variable that is no deeper than its root.
    below[later] = np.logical_and.accumulate(walk.depth[later] > walk.depth[variable])
    factors = model.factors
    owned = np.flatnonzero(below[deepest_variables(factors, tree.position)])
    tables = Tables.pack([(factors.scope(i), factors.log_table(i)) for i in owned.tolist()])
    above = np.union1d(tables.scope_vars[~below[tables.scope_vars]], [variable])
    above = above[np.argsort(-walk.depth[above])]
    given = [context[v] for v in above.tolist() if v in context] if isinstance(context, Mapping) else context
    if len(values := integers(given, "the context")) != len(above):
        raise InputError(f"the context of variable {variable} needs a value for each of {above.tolist()}")
    sizes = np.where(below[:-1], model.domain_sizes, 1)
    sizes[above] = model.domain_sizes[above]
    return Model(sizes, tables, dict(zip(above, values, strict=True))).with_evidence({})
