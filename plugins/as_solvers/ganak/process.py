"""A script that counts one formula with Ganak, which cannot be interrupted in any other way than by a kill.

It reads a line of JSON (the bytes that it may take, the number of variables, and the lengths of the last
two arrays), and then three raw arrays: each variable's log weights for false and true, the larger being 0;
where each clause starts; and the literals, as in DIMACS. It writes ln of the weighted count. It ends as
soon as its input closes, so it does not outlive its parent, however that dies. Its status is 3 if it has no
pyganak. It runs on the Python that has pyganak, so it keeps to the language of 3.13.
"""

import array
import contextlib
import itertools
import json
import math
import os
import resource
import sys
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

try:
    import pyganak
except ImportError:
    sys.exit(3)

_LOG_RANGE = 700.0
"""A double keeps its full precision from exp(−700) to exp(700), and a little beyond."""


class _Problem(NamedTuple):
    log_weights: Sequence[float]
    clause_ptr: Sequence[int]
    literals: Sequence[int]


def _loaded(counter: Any, problem: _Problem) -> Any:
    counter.new_vars(len(problem.log_weights) // 2)
    for begin, end in itertools.pairwise(problem.clause_ptr):
        counter.add_clause(problem.literals[begin:end])
    return counter


def _scaled_count(problem: _Problem, log_scale: float) -> float:
    """The weighted count over ``exp(log_scale)``. The scale is the weight of extra variables, held true."""
    counter, n = _loaded(pyganak.WeightedCounter(), problem), len(problem.log_weights) // 2
    extras = math.ceil(abs(log_scale) / _LOG_RANGE)
    for variable in range(n + 1, n + extras + 1):
        counter.add_clause([variable])
        counter.set_lit_weight(-variable, 1.0)
        counter.set_lit_weight(variable, math.exp(-log_scale / extras))
    for v in range(n):
        counter.set_lit_weight(-(v + 1), math.exp(problem.log_weights[2 * v]))
        counter.set_lit_weight(v + 1, math.exp(problem.log_weights[2 * v + 1]))
    return counter.count()


def _log_weighted_count(problem: _Problem) -> float:
    """Ganak computes with exponents of any size, but returns a double. A result of 0 or infinity thus tells
    on which side of the scale the count lies, and the search goes on there, in steps that double."""
    log_weights = problem.log_weights
    lighter = [min(pair) for pair in zip(log_weights[::2], log_weights[1::2], strict=True)]
    # Unless the count is 0, its log lies between the lightest assignment's and that of them all.
    low, high = sum(lighter), sum(math.log1p(math.exp(weight)) for weight in lighter)
    # In most encodings, the variables with weights are free and determine the others.
    log_scale = sum(math.log1p(math.exp(weight)) for weight in lighter if weight < 0)
    step = 2 * _LOG_RANGE
    while low <= high:
        if high - low <= 2 * _LOG_RANGE:
            log_scale = (low + high) / 2
        else:
            log_scale = min(max(log_scale, low + _LOG_RANGE), high - _LOG_RANGE)
        count = _scaled_count(problem, log_scale)
        if count == math.inf:
            low = log_scale + _LOG_RANGE
            log_scale = min(log_scale + step, (low + high) / 2)
        elif count < sys.float_info.min:
            high = log_scale - _LOG_RANGE - 1  # the least full-precision double is about exp(−708)
            log_scale = max(log_scale - step, (low + high) / 2)
        else:
            return math.log(count) + log_scale
        step *= 2
    return -math.inf


def _log_count(problem: _Problem) -> float:
    if any(problem.log_weights):
        return _log_weighted_count(problem)
    count = _loaded(pyganak.Counter(), problem).count()
    return math.log(count) if count else -math.inf


def _read(code: str, length: int) -> Sequence[Any]:
    values = array.array(code)
    values.fromfile(sys.stdin.buffer, length)
    return values


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    memory, variables, starts, literals = json.loads(sys.stdin.buffer.readline())
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError, OSError):  # a lower limit is already set, or the system has none
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    problem = _Problem(_read("d", 2 * variables), _read("q", starts), _read("i", literals))
    threading.Thread(target=_end_with_parent, daemon=True).start()
    answer = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Ganak prints, and must not spoil the answer
    os.write(answer, repr(_log_count(problem)).encode())
    os._exit(0)


if __name__ == "__main__":
    main()
