"""The distribution under which a fit is to be good: draws from the last pass, and a product around them."""

from typing import NamedTuple

import numpy as np

from as_core import Floats, Ints, kernel, offsets

from ..straying import Rows, find_places

DRAWN_SHARE = 0.9  # of the weight; the product has the rest, so that no entry goes unweighted
UNIFORM_SHARE = 0.4  # of each variable's distribution in the product, so that no value is written off
TRIALS = 48


def _with_images(
    draws: Rows, shares: Floats, sizes: Ints, generator: np.random.Generator
) -> tuple[Rows, Floats]:
    """Every second draw becomes an image of the one before it, with all its values shifted alike.

    Many models have modes that are such images of each other. A fit to one would underrate the others, and
    each pass would deepen that until no probe reached them.
    """
    shifts = generator.integers(1, sizes.max(initial=2), draws.shape[1] // 2, np.int32)
    draws[:, 1::2] = (draws[:, :-1:2] + shifts) % sizes[:, None].astype(np.int32)
    others = np.maximum(sizes - 1, 1).repeat(sizes)
    return draws, np.where(sizes.repeat(sizes) > 1, (shares + (1 - shares) / others) / 2, 1.0)


class Reference(NamedTuple):
    value_ptr: Ints
    chances: Floats
    """The product: the probability of every value."""
    draws: Rows
    trials: Rows
    """A few draws from the product, at which the influence of a neighbour is measured."""

    @classmethod
    def around(cls, draws: Rows, shares: Floats, sizes: Ints, generator: np.random.Generator) -> Reference:
        """``shares`` has the share of the draws that take each value."""
        value_ptr = offsets(sizes)
        draws, shares = _with_images(draws, shares, sizes, generator)
        chances = (1 - UNIFORM_SHARE) * shares + UNIFORM_SHARE / sizes.repeat(sizes)
        shape = len(sizes), TRIALS
        trials = (generator.random(shape, np.float32) * sizes[:, None]).astype(np.int32)
        if draws.shape[1]:
            drawn = np.take_along_axis(draws, generator.integers(draws.shape[1], size=shape), axis=1)
            trials = np.where(generator.random(shape, np.float32) < UNIFORM_SHARE, trials, drawn)
        return cls(value_ptr, chances, draws, trials)


@kernel(from_python=False)
def weigh_entries(weights: Floats, scope: Ints, reference: Reference, sizes: Ints) -> None:
    """The reference's probability of each entry of a table over ``scope``. None is zero."""
    count = reference.draws.shape[1]
    weights[0], filled = 1 - DRAWN_SHARE, 1
    for k in range(len(scope) - 1, -1, -1):
        for x in range(sizes[scope[k]] - 1, -1, -1):
            chance, out = reference.chances[reference.value_ptr[scope[k]] + x], weights[x * filled :]
            for j in range(filled):
                out[j] = chance * weights[j]
        filled *= sizes[scope[k]]
    places = np.empty(count, np.int64)
    find_places(places, scope, -1, reference.draws, sizes)
    for place in places:
        weights[place] += DRAWN_SHARE / count
