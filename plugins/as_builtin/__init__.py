"""The paper's heuristic, value functions and partitioners, and the file formats."""

from .abstractions import as_abstractions, as_partitioners, as_value_functions
from .heuristics import as_heuristics
from .readers import as_readers

__all__ = ["as_abstractions", "as_heuristics", "as_partitioners", "as_readers", "as_value_functions"]
