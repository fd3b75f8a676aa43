"""A sampler for hard constraints with unary weights, where almost every assignment has weight zero.

A *descent* draws the variables one by one, and after each sets those that the clauses then force (unit
propagation). Its importance weight is an unbiased estimate of Z. A pilot first learns clauses, so that
descents seldom end in a conflict, and a proposal, so that their weights are even. A probe resamples a
population of descents on the way down.

Start at ``solver.py``. ``encoding.py`` turns the model into the clauses of ``formula.py``, and ``search.py``
and ``learner.py`` propagate and learn them. ``training.py`` is the pilot, which improves the ``proposal.py``
by its ``descents.py``, and ``sampler.py`` draws the probes.
"""

from .solver import solve

__all__ = ["solve"]
