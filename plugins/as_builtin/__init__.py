"""The paper's heuristic, value functions and partitioners, and the file formats."""

from .heuristics import as_heuristics
from .readers import as_readers

__all__ = ["as_heuristics", "as_readers"]
