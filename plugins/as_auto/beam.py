"""A certain lower bound on Z: the total weight of the assignments that a beam search finds."""

import math

import numpy as np

import as_core
from as_core import Budget, Floats, Ints, Stream

from .race import Contender, amended


@as_core.kernel
def heaviest(q: Floats, n_abs: int, rng: Stream) -> tuple[Ints, Floats]:
    """Nearly ``n_abs`` nodes of the largest q, unchanged. The cut is found by bisecting the bits of q."""
    bits, low, high = q.view(np.int64), 0, 0x7FF << 52
    for _ in range(18):
        middle, above = low + (high - low) // 2, 0
        for j in range(len(q)):
            above += bits[j] >= middle
        low, high = (middle, high) if above > n_abs else (low, middle)
    spare = n_abs
    for j in range(len(q)):
        spare -= bits[j] >= high
    indices, kept_q, kept = np.empty(len(q), np.int64), np.empty(len(q)), 0
    for j in range(len(q)):
        indices[kept], kept_q[kept] = j, q[j]
        borderline = (bits[j] >= low) & (bits[j] < high) & (spare > 0)
        kept, spare = kept + ((bits[j] >= high) | borderline), spare - borderline
    return indices[:kept], kept_q[:kept]


def with_beam(contender: Contender, width: int, budget: Budget) -> Contender:
    """Run the contender's sweep once, keeping the heaviest nodes and reweighting none, for ``log_lower``."""
    sampler, lower = contender.sampler, -math.inf
    assert isinstance(sampler, as_core.AbstractionSampler)
    if width > 0:
        beam = sampler.reconfigured(
            abstraction=as_core.Resampler("beam", heaviest), value=None, partitioner=None
        )
        lower = as_core.draw_probes(beam.resized(width), 0, budget, count=1, insist=False).log_mean
    return amended(contender, {"auto.beam": width if lower > -math.inf else 0}, log_lower=lower)
