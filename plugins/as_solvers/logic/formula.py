"""Hard constraints with unary weights, as weighted CNF.

Literal ``2v + b`` says that variable v is b. So ``literal >> 1`` is its variable, ``literal & 1`` its value,
and ``literal ^ 1`` its negation.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import as_core
from as_core import Floats, Ints


def first_booleans(sizes: Ints) -> Ints:
    """Where each variable's Booleans start. It has one for two values, and beyond that one for each."""
    return as_core.offsets(np.where(sizes > 2, sizes, sizes - 1))


class Origin(NamedTuple):
    """The way back from a formula's solutions to assignments of the model that was encoded."""

    sizes: Ints
    booleans: Ints
    """For each variable of the formula, its number among the model's Booleans."""
    chances: Floats
    """For each Boolean that the formula has set or summed out, its probability of being 1."""

    def assignments(self, solutions: NDArray[np.bool_], generator: np.random.Generator) -> Ints:
        true = generator.random((len(solutions), len(self.chances))) < self.chances
        true[:, self.booleans] = solutions
        first, free = first_booleans(self.sizes), self.sizes > 1
        counts = np.diff(first)
        meanings = as_core.ranges((counts == 1).astype(np.int64), counts)  # the value that each stands for
        values = np.zeros((len(solutions), len(self.sizes)), np.int64)
        values[:, free] = np.add.reduceat(true * meanings, first[:-1][free], axis=1)
        return values


class Formula(NamedTuple):
    """Z is ``exp(log_constant)`` times the sum, over the solutions, of their literals' weights."""

    log_constant: float
    log_weights: Floats
    """For each literal. None is positive, so that no sum of them loses precision by cancelling."""
    clause_ptr: Ints
    literals: Ints
    origin: Origin

    @property
    def n_variables(self) -> int:
        return len(self.log_weights) // 2

    @property
    def log_odds(self) -> Floats:
        return self.log_weights[1::2] - self.log_weights[::2]

    @property
    def lengths(self) -> Ints:
        return np.diff(self.clause_ptr)

    @property
    def owners(self) -> Ints:
        """The clause of each entry of ``literals``."""
        return np.arange(len(self.clause_ptr) - 1).repeat(self.lengths)

    @property
    def pairs(self) -> Ints:
        """The clauses of two literals, a row each."""
        return self.literals[self.clause_ptr[:-1][self.lengths == 2, None] + np.arange(2)]

    def extended(self, lengths: Ints, literals: Ints) -> Formula:
        """With more clauses, of these lengths, whose literals lie end to end."""
        clause_ptr = np.append(self.clause_ptr, self.clause_ptr[-1] + lengths.cumsum())
        return self._replace(clause_ptr=clause_ptr, literals=np.append(self.literals, literals))

    def undecided(self, true: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The entries of ``literals`` that are neither false nor in a satisfied clause."""
        return (np.bincount(self.owners, true[self.literals]) == 0)[self.owners] & ~true[self.literals ^ 1]

    def given(self, true: NDArray[np.bool_]) -> Formula:
        """With the ``true`` literals set, which must falsify no clause, and the variables that are then in no
        clause summed out. The others keep their order."""
        left, pairs = self.undecided(true), self.log_weights.reshape(-1, 2)
        literals = self.literals[left]
        used = np.bincount(literals >> 1, minlength=self.n_variables) > 0
        free = ~(used | true[::2] | true[1::2])
        log_settled = self.log_weights[true].sum() + np.logaddexp(pairs[free, 0], pairs[free, 1]).sum()
        lengths = np.bincount(self.owners[left])
        chances, odds = self.origin.chances.copy(), self.log_odds
        chances[self.origin.booleans] = np.where(free, np.exp(odds - np.logaddexp(0, odds)), true[1::2])
        rest = Formula(
            float(self.log_constant + log_settled),
            self.log_weights,
            as_core.offsets(lengths[lengths > 0]),
            literals,
            self.origin._replace(chances=chances),
        )
        return rest.renumbered(np.flatnonzero(used))

    def renumbered(self, order: Ints) -> Formula:
        """With these variables, in this order. They must include all that are in a clause."""
        kept = (2 * order[:, None] + np.arange(2)).ravel()
        places = np.zeros(len(self.log_weights), np.int64)
        places[kept] = np.arange(len(kept))
        origin = self.origin._replace(booleans=self.origin.booleans[order])
        return self._replace(
            log_weights=self.log_weights[kept], literals=places[self.literals], origin=origin
        )
