"""Moves that redraw whole blocks, for where single variables freeze (Hamze and de Freitas, 2004)."""

import math

import attrs
import numpy as np

import as_core
from as_core import Flags, Floats, Ints

from ..modes import Landscape
from .couplings import LANES
from .partitions import Partition, partition
from .redraw import Room, redraw
from .wide import Int32s

_MAX_LANES = 32
_MAX_PLANS, _MIN_PLANS = 32, 3


def _lanes(particles: int) -> int:
    return min(_MAX_LANES, LANES * math.ceil(particles / LANES))


@attrs.frozen(eq=False)
class Blocks:
    """Partitions of the variables. A move takes one at random, and redraws each of its blocks."""

    land: Landscape
    plans: tuple[Partition, ...]
    bucket_rows: int
    message_rows: int
    lane_steps: float
    """The kernel steps of a move, for each lane."""
    shared_steps: float
    """Those that the lanes share."""

    @classmethod
    def of(cls, land: Landscape, plans: list[Partition]) -> Blocks:
        messages = np.array([_message_rows(land, plan) for plan in plans])
        buckets = messages * land.sizes
        entries, n = buckets.sum(axis=1).mean(), len(land.sizes)
        wide = land.tables.arities[land.owners] > 2
        gathered = land.sizes[land.tables.scope_vars].sum() / 2
        gathered += buckets.mean(axis=0)[land.tables.scope_vars[wide]].sum() / 5
        return cls(
            land,
            tuple(plans),
            int(buckets.max()),
            int(messages.sum(axis=1).max()),
            float(0.35 * entries + 0.4 * gathered + 3 * n),
            float(4 * entries + 18 * len(land.members) + 40 * n),
        )

    def steps(self, particles: int) -> float:
        lanes = _lanes(particles)
        return math.ceil(particles / lanes) * (self.shared_steps + lanes * self.lane_steps)

    @property
    def room_bytes(self) -> float:
        return 8 * _MAX_LANES * (self.message_rows + self.bucket_rows + len(self.land.sizes))

    def room(self, particles: int) -> Room:
        land, n, lanes = self.land, len(self.land.sizes), _lanes(particles)
        return Room(
            np.empty(self.bucket_rows * lanes, np.int32),
            np.empty(self.bucket_rows),
            np.empty(land.sizes.max() * lanes, np.int32),
            np.empty(self.message_rows * lanes, np.int32),
            np.empty(self.message_rows * lanes, np.int32),
            np.zeros(n, np.int64),
            np.zeros(n, np.int64),
            np.empty(self.bucket_rows, np.int64),
            np.zeros(lanes, np.int32),
            np.ones(lanes, np.int32),
        )

    def move(
        self, values: Int32s, log_start: Floats, beta: float, room: Room, rng: as_core.Stream, stop: Flags
    ) -> None:
        """Redraw every row of ``values`` in place."""
        land, n, lanes = self.land, len(self.land.sizes), len(room.places)
        # Leaves a factor of two between the largest log odds of any variable and the largest int32.
        unit = float(beta * land.spans.max() - log_start.min() + 1) * 2.0**-30
        unary = (beta * land.unary + (1 - beta) * log_start) / unit
        for first in range(0, len(values), lanes):
            rows, columns = values[first : first + lanes], np.zeros((n, lanes), np.int32)
            columns[:, : len(rows)] = rows.T
            plan = self.plans[rng.integers(len(self.plans))]
            redraw(land, plan, room, columns, unary, beta / unit, unit, rng, stop)
            rows[:] = columns.T[: len(rows)]


def _message_rows(land: Landscape, plan: Partition) -> Ints:
    used = np.arange(plan.contexts.shape[1]) < plan.widths[:, None]
    return np.where(used, land.sizes[plan.contexts], 1).prod(axis=1)


def plan_blocks(
    land: Landscape, limit: int, generator: np.random.Generator, seconds: float, memory: float, stop: Flags
) -> Blocks | None:
    """Blocks with buckets of up to ``limit`` entries, unless planning or using them needs more than this."""
    plans: list[Partition] = []
    plan_bytes = 8 * len(land.sizes) * (limit.bit_length() + 10)
    allowance = seconds / _MIN_PLANS
    while len(plans) < _MAX_PLANS and (len(plans) + 4) * plan_bytes < memory / 2:
        plan, spent = partition(land, limit, generator, min(seconds, allowance), stop)
        if plan is None:
            break
        plans.append(plan)
        seconds -= spent
    blocks = Blocks.of(land, plans) if len(plans) >= _MIN_PLANS else None
    return blocks if blocks and blocks.room_bytes < memory / 2 else None
