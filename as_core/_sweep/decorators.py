"""How the sweep's kernels are compiled.

None of them makes an array, so none counts references to its arguments, which are tuples of dozens of arrays.
A call costs much of what a small level does, so whatever runs at every level is inlined.
"""

from .._compile.kernel import compact_kernel

called_by_driver = compact_kernel(allocates=False, as_argument=False, forceinline=True)
"""Inlined in the compiled driver, and callable by the driver when that runs as Python."""

inlined = compact_kernel(allocates=False, from_python=False, forceinline=True)
"""Only kernels call it, and each gets a copy."""

out_of_line = compact_kernel(allocates=False, from_python=False)
"""Only kernels call it. It is seldom needed or has much to do, so one copy serves, and compiles sooner."""
