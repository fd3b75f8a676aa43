"""One run of annealed sequential Monte Carlo, from one start to the soft weights, and its schedule."""

import math
from typing import NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

import as_core
from as_core import Flags, Floats

from ..particles import resample
from .population import Moves, Population

KNOTS = 33
_MAX_STAGES = 1000
_MAX_SCANS = 10_000  # in a stage, whose temperatures are held in an array
_SCANS_PER_LENGTH = 25  # that each particle should get, before there are more particles
STAGE_SECONDS = 50 * as_core.COSTS.python_step
"""What resampling and calling the kernel add to a stage."""


class Shape(NamedTuple):
    """Each particle is scanned ``scans`` times in a stage. They are resampled between stages."""

    particles: int
    stages: int
    scans: int


class Run(NamedTuple):
    values: NDArray[np.int32]
    """The last particles."""
    log_ratios: Floats
    """For any function g, Σ exp(log_ratios)·g(values) is an unbiased estimate of g's sum over assignments."""
    log_soft: Floats
    """Their soft log weights."""
    spreads: Floats
    """For each stage, the standard deviation of the particles' log gains."""
    scan_seconds: float

    @property
    def log_z(self) -> float:
        """The log estimate of the soft weights' total."""
        return float(np.logaddexp.reduce(self.log_ratios + self.log_soft))


@attrs.frozen(eq=False)
class Route:
    moves: Moves
    log_start: Floats
    """The log probability of every value at β = 0."""
    knots: Floats
    """Values of β from 0 to 1. Each gap between them gets an equal share of the scans."""
    scan_seconds: float
    """The counted work of one scan of one particle, with its share of the moves of blocks."""
    length: float = 0.0
    """The sum of a pilot's spreads, which says how often to resample."""
    border: float = -math.inf
    """Its *territory* is the assignments whose log probability under the start is at least this."""
    handicap: float = 0.0
    """The nats by which its claim to an assignment is lowered, against other routes' claims."""

    def with_moves(self, moves: Moves) -> Route:
        seconds = self.scan_seconds * moves.work_factor / self.moves.work_factor
        return attrs.evolve(self, moves=moves, scan_seconds=seconds)

    def particles(self, wanted: float, memory: float) -> int:
        """A population that fits in these bytes. It is a power of two, and so fills the lanes of blocks."""
        return 1 << (max(1, int(min(wanted, self.moves.particles_within(memory)))).bit_length() - 1)

    def shape(self, seconds: float, memory: float) -> Shape:
        """A run of about this much counted work. Long annealing pays more than many particles, except that
        blocks move many as fast as a few."""
        scans = seconds / self.scan_seconds
        wanted = math.sqrt(scans) / (3 if self.moves.blocks else 6)
        particles = self.particles(min(wanted, scans / _SCANS_PER_LENGTH / (1 + self.length)), memory)
        # Resample whenever the weights have spread by a half, within a tenth of the time.
        most = min(2 * self.length, _MAX_STAGES, scans / particles / 3, seconds / STAGE_SECONDS / 10)
        stages = max(1, math.ceil(most)) if particles > 1 else 1
        stages = max(stages, int(scans / particles / _MAX_SCANS))
        return Shape(particles, stages, max(1, round(scans / particles / stages)))

    def run(self, shape: Shape, generator: np.random.Generator, stop: Flags) -> Run:
        """It is meaningless if the stop flag was raised."""
        particles, stages, scans = shape
        population = Population(self.moves, particles, self.log_start, generator, stop)
        period, log_gains = population.period(self.scan_seconds), np.zeros(particles)
        grid, spreads, log_z = np.linspace(0, stages, len(self.knots)), np.zeros(stages), 0.0
        for stage in range(stages):
            if stop[0]:
                break
            if stage:
                weights = np.exp(log_gains - log_gains.max())
                log_z += log_gains.max() + math.log(weights.sum() / particles)
                population.select(resample(weights, generator))
            betas = np.interp(stage + np.arange(scans + 1) / scans, grid, self.knots)
            log_gains = population.advance(betas, period)
            spreads[stage] = log_gains.std()
        values, log_soft = population.read()
        steps = self.moves.work_factor * population.steps / (particles * (stages * scans + 1))
        seconds = steps * as_core.COSTS.kernel_step
        return Run(values, log_z + log_gains - log_soft - math.log(particles), log_soft, spreads, seconds)

    def respaced(self, pilot: Run) -> Route:
        """With knots at which the pilot's weights would have spread equally in each gap.

        The spread over several scans reflects both the variance of the log weight and how slowly it mixes.
        """
        spreads = np.convolve(np.pad(pilot.spreads, 1, "edge"), [0.25, 0.5, 0.25], "valid")
        distance = np.concatenate([[0], (spreads + 0.1 * spreads.mean() + 1e-12).cumsum()])
        places = np.interp(np.linspace(0, distance[-1], KNOTS), distance, np.linspace(0, 1, len(distance)))
        knots = np.interp(places, np.linspace(0, 1, KNOTS), self.knots)
        knots[-1] = 1
        return attrs.evolve(self, knots=knots, scan_seconds=pilot.scan_seconds, length=float(distance[-1]))


def first_route(moves: Moves, log_start: Floats, scan_seconds: float) -> Route:
    """Knots that are even until a typical variable feels the others, and geometric from there."""
    knots = np.expm1(np.linspace(0, math.log1p(moves.land.spans.mean() / 4 + 1e-9), KNOTS))
    return Route(moves, log_start, knots / knots[-1], scan_seconds)
