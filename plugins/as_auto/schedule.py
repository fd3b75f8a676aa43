"""How much time each round of the race offers, and which solvers are expected to do well."""

from typing import NamedTuple

import numpy as np

from as_core import COSTS, Model, Solver


class Round(NamedTuple):
    set_up: float
    pilot: float
    """The shares of the time left that an entrant gets."""
    least: float = 0.0
    """The seconds that a set-up gets even in a short run. A shorter one says little of what it can do."""
    last_chance: bool = False
    """Whether it is only for solvers that are not in the field, until one is promising."""


FIRST, SECOND, FINAL = Round(0.02, 0.01), Round(0.055, 0.025), Round(0.22, 0.03)
LONG_FINAL = Round(0.5, 0.03)  # for a leader that would otherwise end poor or in doubt
LAST_CHANCE = Round(0.6, 0.1, last_chance=True)
RESTART = Round(0.04, 0.01)
SPECIALISTS_FIRST = Round(0.08, 0.025)  # for a solver that is not general, and seldom accepts a model
FAVOURITES_FIRST = FIRST._replace(least=0.4)  # in a short run, it may get no other set-up
MOST_RAISED = 0.36  # of the time left: no offer is raised beyond it
# No set-up is offered less than so many steps of sorting for each variable and each place in a scope, and so
# many passes over the tables.
LEAST_STEPS, LEAST_PASSES = 40, 3
PILOT_PER_LEAST = 0.2
SPARSE_BITS = 12


class Schedule(NamedTuple):
    least_seconds: float
    """Below this, no set-up gets through the model."""
    sparse: bool
    """Whether a mini-bucket can hold most of a typical variable's neighbours."""

    @classmethod
    def of(cls, model: Model) -> Schedule:
        factors, arities = model.factors, np.diff(model.factors.scope_ptr)
        items = len(factors.scope_vars) + model.n_variables
        # The bits of each variable's neighbours, of which each counts once for every factor that they share.
        bits, owners = (
            np.log2(model.domain_sizes)[factors.scope_vars],
            np.arange(factors.size).repeat(arities),
        )
        around = np.bincount(factors.scope_vars, np.bincount(owners, bits)[owners] - bits)
        sparse = np.count_nonzero(around > SPARSE_BITS) <= np.count_nonzero(around) / 2
        least = (
            LEAST_STEPS * items * COSTS.sorted_item
            + LEAST_PASSES * len(factors.log_values) * COSTS.matched_entry
        )
        return cls(least, bool(sparse))

    def favours(self, solver: Solver) -> bool:
        """Abstraction sampling is the favourite on a sparse model, and the others are on a dense one."""
        return solver.sweeps == self.sparse

    def offer(self, round_: Round, left: float) -> float:
        """The seconds for a set-up, out of those that are left."""
        return max(round_.set_up * left, min(max(self.least_seconds, round_.least), MOST_RAISED * left))

    def pilot(self, round_: Round, left: float) -> float:
        return max(round_.pilot * left, PILOT_PER_LEAST * min(round_.least, MOST_RAISED * left))
