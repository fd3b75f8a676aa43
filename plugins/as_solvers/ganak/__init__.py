"""The exact Z of hard constraints with unary weights, by the model counter Ganak.

Ganak splits a formula into independent parts as it searches, and remembers their counts, so it finishes
on many formulas that are far too wide for elimination. Nothing predicts how long it takes. It comes from
pyganak, in an environment of its own. Start at ``solver.py``; ``process.py`` is the script that it runs.
"""

from .solver import solve

__all__ = ["solve"]
