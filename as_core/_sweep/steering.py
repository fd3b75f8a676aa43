"""A look-ahead's part in a level: multiply q by ψ before the abstraction, and divide it out afterwards.

An abstraction keeps the expectation of whatever q it is given. Each node's expected qψ is therefore kept, and
so is its expected q, for any positive ψ.
"""

import numpy as np

from .._basics.arrays import Floats, Ints
from .._compile.algebra import vector_exp
from .._compile.intrinsics import bits_of, raw
from .._compile.kernel import kernel
from .decorators import inlined
from .expand import LOG_FLOOR

_MAGNITUDE, _INFINITY = (1 << 63) - 1, 0x7FF << 52  # a float's bits without its sign, and those of +inf


@inlined
def _largest(log_psi: Floats) -> float:
    """Integer comparisons vectorise where those of floats do not, and a float's bits sort as it does once the
    magnitude of a negative one is flipped. Only NaN and ±inf have a magnitude of ``_INFINITY`` or more."""
    logs, top, magnitude = raw(log_psi), ~_INFINITY, 0
    for j in range(len(log_psi)):
        bits = bits_of(logs[j])
        top, magnitude = max(top, bits ^ _MAGNITUDE if bits < 0 else bits), max(magnitude, bits & _MAGNITUDE)
    if magnitude >= _INFINITY:
        raise ValueError("each log ψ must be finite")
    return np.int64(top ^ _MAGNITUDE if top < 0 else top).view(np.float64)


@kernel(allocates=False, as_argument=False)
def steer(log_psi: Floats, m: int, live_q: Floats, psi: Floats) -> None:
    """Check a look-ahead's answer, and multiply it into q. The largest ψ is made 1, and none is 0."""
    if len(log_psi) != m:
        raise ValueError("it must return one log ψ for each node")
    logs, q, factors, top = raw(log_psi), raw(live_q), raw(psi), _largest(log_psi)
    for j in range(m):
        factors[j] = vector_exp(max(logs[j] - top, LOG_FLOOR))
    for j in range(m):
        q[j] *= factors[j]


@kernel(allocates=False, as_argument=False)
def unsteer(survivors_q: Floats, picks: Ints, count: int, psi: Floats, spare: Floats) -> None:
    """Divide each survivor's q by its ψ. Gathering them first lets the division vectorise."""
    q, picked, factors, gathered = raw(survivors_q), raw(picks), raw(psi), raw(spare)
    for j in range(count):
        gathered[j] = factors[picked[j]]
    for j in range(count):
        q[j] /= gathered[j]
