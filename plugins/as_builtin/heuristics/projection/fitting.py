"""The algebra between a side and the centre, which share some variables, the bucket's own among them.

A *row* of a table holds the entries that differ only in the bucket's variable, which is the fastest. A
*cell* is a row of a table over the shared variables. Zeros have no log to average, so a fit averages the
other entries, and adds the log of their share.
"""

from typing import Any

import numpy as np

from as_core import Floats, Ints, block_offsets, kernel

_TINY = 1e-300
_LEAST_CHANCE = 1e-9  # of a value in a cell, so that only a true zero makes a message zero

_step = kernel(from_python=False, fastmath={"contract"})


@_step
def find_cells(scope: Ints, shared: Ints, sizes: Ints) -> Any:
    """For each row of a table over ``scope``, where its cell starts in a table over ``shared``."""
    outer, inner = block_offsets(scope[:-1], shared, sizes)
    cells = np.empty(len(outer) * len(inner), np.uint64)
    for i in range(len(outer)):
        block = cells[i * len(inner) :]
        for j in range(len(inner)):
            block[j] = outer[i] + inner[j]
    return cells


@_step
def fit(shift: Floats, side: Floats, cells: Any, weights: Floats) -> None:
    """Set ``shift``, over the shared variables, to the weighted mean of the side's log odds in each cell."""
    size = np.uint64(len(side) // len(cells))
    totals, shares = np.zeros(len(shift)), np.zeros(len(shift))
    for i in range(len(shift)):
        shift[i] = 0.0
    zeros = 0
    for row in range(np.uint64(len(cells))):
        total, live = 0.0, 0
        for x in range(size):
            entry = side[row * size + x]
            total, live = total + (entry if entry > -np.inf else 0.0), live + (entry > -np.inf)
        zeros += int(np.int64(size)) - live
        each = 1 / max(live, 1)
        for x in range(size):
            if side[row * size + x] > -np.inf:
                shift[cells[row] + x] += weights[row] * (side[row * size + x] - total * each)
                totals[cells[row] + x] += weights[row]
                shares[cells[row] + x] += weights[row] * each
    for i in range(len(shift)):
        shift[i] /= max(totals[i], _TINY)
    for cell in range(0, len(shift) if zeros else 0, np.int64(size)):
        most = _TINY
        for x in range(cell, cell + np.int64(size)):
            most = max(most, shares[x])
        for x in range(cell, cell + np.int64(size)):
            shift[x] += np.log(shares[x] / most)


@_step
def remainder(message: Floats, side: Floats, shift: Floats, chances: Floats, cells: Any) -> None:
    """Set the side's message to what its fit leaves over, averaged over the bucket's variable.

    ``chances`` are the centre's, summed over each cell. They need not be normalised.
    """
    size = np.uint64(len(side) // len(cells))
    for row in range(np.uint64(len(cells))):
        scale = _TINY
        for x in range(size):
            scale += chances[cells[row] + x]
        total = live = possible = 0.0
        for x in range(size):
            chance, fitted = chances[cells[row] + x] + _LEAST_CHANCE * scale, shift[cells[row] + x]
            possible += chance if fitted > -np.inf else 0.0
            if side[row * size + x] > -np.inf:
                total, live = total + chance * (side[row * size + x] - fitted), live + chance
        message[row] = total / live if live > 0 else -np.inf
        if 0 < live < possible:
            message[row] += np.log(live / possible)
