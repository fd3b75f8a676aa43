"""The paper: abstraction sampling as a solver, with its heuristic, value functions and partitioners.

They come in by the same hooks as a third party's. Start at ``partitioners``, each of which is one function.
Other packages import only the names below.
"""

lazy from .orders.search import search_orders as search_orders
lazy from .resamplers import threshold as threshold
