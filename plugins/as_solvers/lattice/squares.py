"""Finding a lattice from its graph alone, by laying its squares side by side."""

import math
from collections import deque

import numpy as np

import as_core
from as_core import Ints

MAX_STRAYS = 256
"""The most variables that may lie on no square of the lattice."""
_STEPS_PER_EDGE, _BYTES_PER_EDGE = 12, 900  # in Python's loops, sets and dictionaries

type Graph = dict[int, set[int]]
type Cells = dict[int, complex]
"""A variable's row is the real part of its cell, and its column the imaginary part. So a step is 1, −1, 1j or
−1j, and multiplying it by 1j turns it through a right angle."""


def by_squares(edges: Ints, n: int, budget: as_core.Budget) -> Ints | None:
    """Each variable's row and column from the graph alone, if it is a lattice with few holes."""
    seconds = _STEPS_PER_EDGE * as_core.COSTS.python_step * len(edges)
    if not budget.affords(seconds, _BYTES_PER_EDGE * len(edges)):
        return None
    graph: Graph = {}
    for u, v in zip(*edges.T.tolist(), strict=True):
        if budget.stop[0]:
            return None
        graph.setdefault(u, set()).add(v)
        graph.setdefault(v, set()).add(u)
    crossed: set[tuple[int, int]] = set()
    for u, v in zip(*edges.T.tolist(), strict=True):
        cells, height, width = _tile(graph, u, v, crossed, budget)
        if budget.left() == 0:
            return None
        if 2 * len(cells) > len(graph):
            break
    else:
        return None
    if len(graph) - len(cells) > MAX_STRAYS or not _place_strays(graph, cells, height, width, budget):
        return None
    placed = np.array([(cell.real, cell.imag) for cell in cells.values()], np.int64)
    result = np.zeros((n, 2), np.int64)
    result[list(cells)] = placed - placed.min(0)
    return result


def _tile(
    graph: Graph, u: int, v: int, crossed: set[tuple[int, int]], budget: as_core.Budget
) -> tuple[Cells, int, int]:
    """Lay the graph's 4-cycles side by side in the plane, from the edge u → v on.

    ``crossed`` gathers the directed edges whose left side is done. A variable that turns up in two
    cells shows that the lattice wraps: the periods are returned too, with 0 for an open direction.
    """
    cells: Cells = {}
    height = width = 0
    queue = deque([(u, v, 0j, 1j, -1)])  # an edge, its tail's cell, its step, and what is right of its tail
    while queue:
        u, v, cell, step, behind = queue.popleft()
        if (u, v) in crossed:
            continue
        if budget.left() == 0:
            return {}, 0, 0
        crossed.add((u, v))
        squares = [(u, v, b, a) for a in graph[u] - {v, behind} for b in graph[a] & graph[v] if b != u]
        for square in squares[:1]:
            for k in range(4):
                tail, head = square[k], square[(k + 1) % 4]
                if shift := cell - cells.setdefault(tail, cell):
                    height, width = math.gcd(height, int(shift.real)), math.gcd(width, int(shift.imag))
                crossed.add((tail, head))
                cell += step
                queue.append((head, tail, cell, -step, square[(k + 2) % 4]))
                step *= 1j
    return {v: _wrap(cell, height, width) for v, cell in cells.items()}, height, width


def _wrap(cell: complex, height: int, width: int) -> complex:
    return complex(cell.real % height if height else cell.real, cell.imag % width if width else cell.imag)


def _place_strays(graph: Graph, cells: Cells, height: int, width: int, budget: as_core.Budget) -> bool:
    """Add the variables that lie on no square, the most constrained first; False if one has no room."""
    taken = set(cells.values())

    def room(v: int) -> list[complex]:
        beside = [
            {_wrap(cells[u] + step, height, width) for step in (1, -1, 1j, -1j)}
            for u in graph[v]
            if u in cells
        ]
        return list(set.intersection(*beside) - taken)

    strays = graph.keys() - cells.keys()
    while strays:
        choices = [(v, room(v)) for v in strays if any(u in cells for u in graph[v])]
        v, free = min(choices, key=lambda choice: (len(choice[1]), -len(graph[choice[0]])), default=(-1, []))
        if not free or budget.left() == 0:
            return False
        cells[v] = free[0]
        taken.add(free[0])
        strays.remove(v)
    return True
