"""Write wide models whose Z is known by a formula or a published count to FOLDER, with a manifest.

The race was developed with the suite `seen` in view, and without the suite `unseen`. The values of every
variable are shuffled, so that no constant assignment is special.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
from scipy import sparse, spatial, special
from scipy.sparse import linalg

import as_core

Factors = list[tuple[Any, Any]]  # scopes with log tables
Made = tuple[list[int], Factors, float]  # domain sizes, factors and ln Z
SPINS = np.array([-1, 1])


def allowed(table: Any) -> Any:
    return np.where(table, 0.0, -np.inf)


def spin_product(arity: int) -> Any:
    return np.prod(SPINS[np.indices((2,) * arity)], axis=0)


def all_different(choices: Sequence[Sequence[set[Any]]], count: int) -> Made:
    """Each variable chooses a set, and no two chosen sets meet."""
    factors: Factors = []
    for (u, first), (v, second) in itertools.combinations(enumerate(choices), 2):
        apart = np.array([[a.isdisjoint(b) for b in second] for a in first])
        factors += [] if apart.all() else [((u, v), allowed(apart))]
    return [len(sets) for sets in choices], factors, math.log(count)


def matchings(left: Iterable[Any], neighbours: Callable[[Any], Iterable[Any]], count: int) -> Made:
    return all_different([[{partner} for partner in neighbours(site)] for site in left], count)


def hopfield(rng: Any, n: int = 200, beta: float = 1.6) -> Made:
    """Three stored patterns. Z is a sum over the magnetisations of four classes of spins."""
    classes = np.array([[1, a, b] for a in SPINS for b in SPINS])
    member = rng.integers(4, size=n)
    couplings = beta / n * classes[member] @ classes[member].T
    factors: Factors = [
        (pair, couplings[pair] * spin_product(2)) for pair in itertools.combinations(range(n), 2)
    ]
    sizes = np.bincount(member)
    ups = np.ix_(*(np.arange(size + 1) for size in sizes))
    logs = sum(np.log(special.comb(size, up)) for size, up in zip(sizes, ups, strict=True))
    for pattern in classes.T:
        overlap = sum(sign * (2 * up - size) for sign, up, size in zip(pattern, ups, sizes, strict=True))
        logs = logs + beta / (2 * n) * (overlap**2 - n)
    return [2] * n, factors, special.logsumexp(logs)


def monotone_functions(rng: Any) -> Made:
    """The ninth Dedekind number (OEIS A000372)."""
    edges = [(v, v | 1 << bit) for v in range(512) for bit in range(9) if not v >> bit & 1]
    factors: Factors = [(edge, allowed([[1, 1], [0, 1]])) for edge in edges]
    return [2] * 512, factors, math.log(286386577668298411128469151667598498812366)


def sudoku(rng: Any) -> Made:
    """OEIS A107739."""
    cells = [[("row", r), ("column", c), (r // 3, c // 3)] for r in range(9) for c in range(9)]
    choices = [[{(unit, digit) for unit in units} for digit in range(9)] for units in cells]
    return all_different(choices, 6670903752021072936960)


def plane_partitions(rng: Any, side: int = 16) -> Made:
    """Stacks of cubes in a box, by MacMahon's formula."""
    falling = allowed(np.tri(side + 1))
    edges = [(v, v + 1) for v in range(side**2) if (v + 1) % side] + [
        (v, v + side) for v in range(side**2 - side)
    ]
    log_z = sum(math.log((i + j + side + 1) / (i + j + 1)) for i in range(side) for j in range(side))
    return [side + 1] * side**2, [(edge, falling) for edge in edges], log_z


def parities(rng: Any, n: int = 500, count: int = 300) -> Made:
    """Random parity checks of three bits, which halve Z once for each that is independent."""
    scopes, basis = [rng.choice(n, 3, replace=False) for _ in range(count)], list[int]()
    for scope in scopes:
        row = sum(1 << int(v) for v in scope)
        for other in basis:
            row = min(row, row ^ other)
        basis += [row] if row else []
    return (
        [2] * n,
        [(scope, allowed(spin_product(3) < 0)) for scope in scopes],
        (n - len(basis)) * math.log(2),
    )


def planar_ising(rng: Any, n: int, mean: float, deviation: float) -> Made:
    """Spins on a random triangulation, by the Kac-Ward determinant."""
    points = rng.random((n, 2))
    triangles = np.sort(spatial.Delaunay(points).simplices)
    edges = np.unique(np.vstack([triangles[:, pair] for pair in ([0, 1], [0, 2], [1, 2])]), axis=0)
    couplings = rng.normal(mean, deviation, len(edges))
    (tails, heads), arcs = np.vstack([edges, edges[:, ::-1]]).T, np.arange(2 * len(edges))
    ends, starts = (sparse.csr_array((np.ones(len(arcs)), (arcs, sites))) for sites in (heads, tails))
    before, after = (ends @ starts.T).nonzero()
    before, after = (arc[tails[before] != heads[after]] for arc in (before, after))
    directions = (points[heads] - points[tails]) @ [1, 1j]
    steps = np.tanh(np.tile(couplings, 2))[before] * np.sqrt(
        np.exp(1j * np.angle(directions[after] / directions[before]))
    )
    matrix = sparse.eye_array(len(arcs), format="csc") - sparse.csc_array((steps, (before, after)))
    log_z = (
        n * math.log(2)
        + np.log(np.cosh(couplings)).sum()
        + np.log(abs(linalg.splu(matrix).U.diagonal())).sum() / 2
    )
    return [2] * n, [(edge, j * spin_product(2)) for edge, j in zip(edges, couplings, strict=True)], log_z


def aztec_diamond(rng: Any, order: int = 30) -> Made:
    """Its domino tilings (Elkies, Kuperberg, Larsen and Propp, 1992)."""
    span = range(-order, order)
    cells = {(x, y) for x in span for y in span if abs(x + 0.5) + abs(y + 0.5) <= order}

    def beside(cell: tuple[int, int]) -> list[tuple[int, int]]:
        x, y = cell
        return sorted(cells & {(x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)})

    return matchings(sorted(cell for cell in cells if sum(cell) % 2), beside, 2 ** math.comb(order + 1, 2))


def cube_matchings(rng: Any) -> Made:
    """The perfect matchings of the 7-cube (OEIS A005271)."""
    even = [v for v in range(128) if v.bit_count() % 2 == 0]
    return matchings(even, lambda v: [v ^ 1 << bit for bit in range(7)], 391689748492473664721077609089)


def langford_pairings(rng: Any, n: int = 24) -> Made:
    """OEIS A014552, with mirror images."""
    choices = [[{place, place + k + 1} for place in range(2 * n - k - 1)] for k in range(1, n + 1)]
    return all_different(choices, 2 * 46845158056515936)


def bipartite_colourings(rng: Any, side: int = 30, colours: int = 5) -> Made:
    """Of a complete bipartite graph: one side uses some colours, and the other any of the rest."""
    count = sum(
        math.perm(colours, used) * int(special.stirling2(side, used, exact=True)) * (colours - used) ** side
        for used in range(1, colours)
    )
    unequal = allowed(1 - np.eye(colours))
    return (
        [colours] * 2 * side,
        [((u, side + v), unequal) for u in range(side) for v in range(side)],
        math.log(count),
    )


def regular_tournaments(rng: Any, n: int = 13) -> Made:
    """OEIS A007079."""
    games, factors = list(itertools.combinations(range(n), 2)), Factors()
    for player in range(n):
        scope = [i for i, game in enumerate(games) if player in game]
        wins = sum(
            axis == games[i].index(player) for i, axis in zip(scope, np.indices((2,) * (n - 1)), strict=True)
        )
        factors.append((scope, allowed(wins == n // 2)))
    return [2] * len(games), factors, math.log(9307700611292160)


def triangular_plaquettes(rng: Any, side: int = 32) -> Made:
    """Newman and Moore's model. On a torus whose side is a power of two, its plaquettes are independent."""
    sites, couplings = np.arange(side**2).reshape(side, side), rng.normal(0, 1, side**2)
    scopes = zip(sites.flat, np.roll(sites, 1, 0).flat, np.roll(sites, 1, 1).flat, strict=True)
    factors: Factors = [(scope, j * spin_product(3)) for scope, j in zip(scopes, couplings, strict=True)]
    return [2] * side**2, factors, np.log(2 * np.cosh(couplings)).sum()


def random_field_magnet(rng: Any, n: int = 250, beta: float = 2.0) -> Made:
    """Every spin pulls on every other. Z is a sum over the number that point up."""
    fields, logs = rng.normal(0, 0.9, n), np.zeros(1)
    for field in fields:
        logs = np.logaddexp(np.append(logs - field, -np.inf), np.append(-np.inf, logs + field))
    factors: Factors = [(pair, beta / n * spin_product(2)) for pair in itertools.combinations(range(n), 2)]
    factors += [((v,), field * SPINS) for v, field in enumerate(fields)]
    return [2] * n, factors, special.logsumexp(logs + beta / (2 * n) * ((2 * np.arange(n + 1) - n) ** 2 - n))


SUITES: dict[str, dict[str, Callable[[Any], Made]]] = {
    "seen": {
        "hopfield": hopfield,
        "monotone_functions": monotone_functions,
        "sudoku": sudoku,
        "plane_partitions": plane_partitions,
        "parities": parities,
        "planar_glass": lambda rng: planar_ising(rng, 4000, 0, 1),
    },
    "unseen": {
        "aztec_diamond": aztec_diamond,
        "cube_matchings": cube_matchings,
        "langford_pairings": langford_pairings,
        "bipartite_colourings": bipartite_colourings,
        "regular_tournaments": regular_tournaments,
        "triangular_plaquettes": triangular_plaquettes,
        "random_field_magnet": random_field_magnet,
        "planar_magnet": lambda rng: planar_ising(rng, 6000, 0.27, 0.1),
    },
}


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    lines = ["model,suite,family,log10_z,reference_kind"]
    for suite, families in SUITES.items():
        for name, make in families.items():
            rng = np.random.default_rng(0)
            sizes, factors, log_z = make(rng)
            shuffles = [rng.permutation(size) for size in sizes]
            shuffled = [(scope, table[np.ix_(*(shuffles[v] for v in scope))]) for scope, table in factors]
            as_core.Model.from_factors(sizes, shuffled, log=True).save(folder / f"{name}.uai")
            lines.append(f"{name}.uai,{suite},{name},{log_z / math.log(10):.8f},exact")
    (folder / "manifest.csv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
