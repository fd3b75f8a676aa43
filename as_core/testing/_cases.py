"""Small, awkward models, whose Z is known by enumeration."""

import functools
import itertools
import math
from typing import Any

import attrs
import numpy as np

from .._basics.arrays import Floats, Ints
from .._basics.errors import InputError
from .._basics.tables import Tables
from .._model.model import Model
from .._model.orders import min_fill
from .._model.pseudo_tree import PseudoTree

MOST_ASSIGNMENTS = 1 << 22
HUGE = math.log(1e300)


def spread(tables: Tables, i: int, sizes: Ints) -> Floats:
    """Table ``i`` with an axis for each variable that has several values, ready to broadcast."""
    free = np.flatnonzero(sizes > 1).tolist()
    grid = dict(zip(free, np.indices(tuple(sizes[free]), sparse=True), strict=True))
    scope = tables.scope(i)
    return tables.log_table(i).reshape(sizes[scope])[tuple(grid.get(v, 0) for v in scope)]


def same_log(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-7)


def at_most(a: float, b: float) -> bool:
    return a <= b or same_log(a, b)


@attrs.frozen(eq=False)
class Case:
    name: str
    model: Model
    tree: PseudoTree
    log_joint: Floats
    log_z: float
    gentle: bool
    """Whether its weights are so even that a mean of probes settles, as a test of bias requires."""

    @classmethod
    def of(cls, name: str, model: Model, gentle: bool = True) -> Case:
        model = model.conditioned()
        sizes = model.domain_sizes
        if math.prod(sizes.tolist()) > MOST_ASSIGNMENTS:
            raise InputError(
                f"{name} is too large to enumerate: it has over {MOST_ASSIGNMENTS:,} assignments"
            )
        joint = np.zeros(sizes[sizes > 1])
        for i in range(model.factors.size):
            joint += spread(model.factors, i, sizes)
        return cls(name, model, tree_of(model), joint, float(np.logaddexp.reduce(joint.ravel())), gentle)


def tree_of(model: Model) -> PseudoTree:
    return PseudoTree.from_order(model, min_fill(model, 0))


def spin_glass(side: int, strength: float, wrap: bool = False) -> Model:
    rng, sites = np.random.default_rng(side), np.arange(side * side).reshape(side, side)
    end = side if wrap else side - 1
    pairs = [
        pair
        for rows in (sites, sites.T)
        for pair in zip(rows[:end].flat, np.roll(rows, -1, 0)[:end].flat, strict=True)
    ]
    couplings = {pair: rng.uniform(-strength, strength) for pair in pairs}
    return Model.from_ising(rng.uniform(-strength, strength, side * side), couplings)


def _tangle(seed: int, scale: float, zeros: float = 0.0) -> Model:
    """Two dense clusters that share a variable, so that the pseudo tree branches; domains differ."""
    rng, sizes = np.random.default_rng(seed), np.array([3, 2, 3, 2, 2, 4, 2, 3, 2])
    pairs = [
        pair for group in ((0, 1, 2, 3, 4), (4, 5, 6, 7, 8)) for pair in itertools.combinations(group, 2)
    ]
    factors = []
    for scope in map(list, [*pairs, (2, 0, 1), (8, 5, 6)]):
        table = rng.uniform(-scale, scale, sizes[scope])
        table.flat[1:] = np.where(rng.random(table.size - 1) < zeros, -np.inf, table.flat[1:])
        factors.append((scope, table))
    return Model.from_factors(sizes, factors, log=True)


def _formula(n: int, clauses: int) -> Model:
    rng = np.random.default_rng(n)
    factors = [(rng.choice(n, 3, replace=False), np.arange(8) != rng.integers(8)) for _ in range(clauses)]
    return Model.from_factors([2] * n, [(scope, table.astype(float)) for scope, table in factors])


def _diagnosis(causes: int, findings: int) -> Model:
    """A two-layer noisy-OR network whose findings are all observed to be positive."""
    rng = np.random.default_rng(causes)
    factors: list[Any] = [([v], [1 - p, p]) for v, p in enumerate(rng.uniform(0.2, 0.5, causes))]
    for finding in range(causes, causes + findings):
        off = functools.reduce(np.multiply.outer, ([1, x] for x in rng.uniform(0.3, 0.8, 5)), np.array(0.9))
        factors.append(([*rng.choice(causes, 5, replace=False), finding], np.stack([off, 1 - off], -1)))
    evidence = dict.fromkeys(range(causes, causes + findings), 1)
    return Model.from_factors([2] * (causes + findings), factors, evidence=evidence)


def _clique(n: int, table: Any, *others: Any) -> Model:
    return Model.from_factors(
        [2] * n, [*((pair, table) for pair in itertools.combinations(range(n), 2)), *others]
    )


@functools.cache
def standard_cases() -> tuple[Case, ...]:
    """The gentle ones come first."""
    gentle = {
        "a model with zeros": _tangle(0, 0.5, zeros=0.08),
        "a grid": spin_glass(4, 0.5),
        "a torus": spin_glass(4, 0.3, wrap=True),
        "a formula": _formula(10, 12),
        "a noisy-OR network": _diagnosis(8, 4),
    }
    awkward = {
        "a model of ties": _clique(6, np.ones(4)),
        "a model with one solution": _clique(5, np.eye(2), ([0], [0, 2]), ([4], [0, 3])),
        "a model with no solution": _clique(5, 1 - np.eye(2)),
        "a model with a range of 1e300": _tangle(1, HUGE),
        "a model with zeros and a range of 1e300": _tangle(2, HUGE, zeros=0.2),
        "a model with evidence": _tangle(3, 2.0).with_evidence({2: 1, 7: 0}),
        "a model of loose variables": Model.from_factors([3, 1, 2], [([], [2.0]), ([2], [1, 4])]),
    }
    return tuple(Case.of(name, model, name in gentle) for name, model in (gentle | awkward).items())
