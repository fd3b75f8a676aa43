"""How much time each round of the race offers, and which solvers are expected to do well."""

from typing import NamedTuple

import numpy as np

from as_core import COSTS, Model, Solver

MOST_RAISED = 0.36


class Share(NamedTuple):
    """Of the time left. In a short run it is raised to so many seconds, but not beyond a larger share."""

    usual: float
    least_seconds: float = 0.0
    most: float = MOST_RAISED

    def of(self, left: float, least_seconds: float = 0.0) -> float:
        return max(self.usual * left, min(max(self.least_seconds, least_seconds), self.most * left))


class Round(NamedTuple):
    """The time that an entrant gets."""

    set_up: Share
    pilot: Share
    last_chance: bool = False
    """Whether it is only for solvers that are not in the field, until one is promising."""


FIRST = Round(Share(0.02), Share(0.01))
SPECIALISTS_FIRST = Round(Share(0.08), Share(0.025))  # for a solver that is not general, and seldom accepts
# In a short run the favourite may get no other set-up, and a shorter one says little of what it can do.
FAVOURITES_FIRST = Round(Share(0.02, 0.4), Share(0.01, 0.08, most=0.07))
SECOND = Round(Share(0.055), Share(0.025))
# A restart must beat the leader's own set-up, so in a short run a few long ones do better than many.
RESTART = Round(Share(0.04, 0.3, most=0.18), Share(0.01, 0.04, most=0.03))
FINAL = Round(Share(0.22), Share(0.03))
LONG_FINAL = Round(Share(0.5), Share(0.03))  # for a leader that would otherwise end poor or in doubt
LAST_CHANCE = Round(Share(0.6), Share(0.1), last_chance=True)
CHALLENGE = Share(0.08)  # for a few wide probes
TIMING = Share(0.02, 0.05, most=0.15)  # for one wide probe of the winner, whose pilots may be mostly overhead

# No set-up is offered less than so many steps of sorting for each variable and each place in a scope, and so
# many passes over the tables.
LEAST_STEPS, LEAST_PASSES = 40, 3
SPARSE_BITS = 12


class Schedule(NamedTuple):
    least_seconds: float
    """Below this, no set-up gets through the model."""
    sparse: bool
    """Whether a mini-bucket can hold most of a typical variable's neighbours."""

    @classmethod
    def of(cls, model: Model) -> Schedule:
        factors, arities = model.factors, model.factors.arities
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
        return round_.set_up.of(left, self.least_seconds)
