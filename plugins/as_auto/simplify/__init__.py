"""Rewriting a model into a smaller one with the same Z."""

from ._rounds import Simplified, simplify

__all__ = ["Simplified", "simplify"]
