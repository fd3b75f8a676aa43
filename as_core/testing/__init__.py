"""Checks of a plugin against its contract, for ``aoas check-plugin`` and for a plugin's own tests."""

from ._kit import assert_conforms, check_plugin
from ._report import Check, Report

__all__ = ["Check", "Report", "assert_conforms", "check_plugin"]
