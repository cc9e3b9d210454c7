"""Where each source stands: a position in a simulated room, or one of a measured room's RIRs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rightvoice.builder.material.room_bank import RoomBank
from rightvoice.builder.recipe import Range, Recipe, draw_uniform
from rightvoice.dataset.captures import Capture
from rightvoice.dataset.manifest import MeasuredRir, Point, Rir, SimulatedRir

SIZE_M = ((3.5, 9.0), (3.0, 7.0), (2.4, 3.4))
ELSEWHERE_M = (1.2, 4.0)
WALL_M = 0.3
APART_M = 0.5


@dataclass(frozen=True)
class Placement:
    """`background` has `None` for a layer that a measured room has no position left for: it is added as recorded."""

    talkers: Sequence[Rir]
    bystander: Rir | None
    background: Sequence[Rir | None]


def place(
    rng: np.random.Generator,
    capture: Capture,
    talkers: int,
    bystander: bool,
    layers: int,
    bank: RoomBank,
    recipe: Recipe,
) -> Placement:
    """On a call each talker has a room of their own; the bystander and the background are in the first."""
    here = 1 if capture.call else talkers
    stagings = bank.stagings(capture, here, bystander) if rng.random() < recipe.shares.measured_room else []
    seats: list[Rir]
    others: list[Rir | None]
    if stagings:
        room, ways = stagings[rng.integers(len(stagings))]
        files = ways[rng.integers(len(ways))]
        spare = [room.files[each] for each in rng.permutation(len(room.files)) if room.files[each] not in files]
        seats = [MeasuredRir(room.id, file) for file in files]
        others = [*(MeasuredRir(room.id, file) for file in spare), *[None] * layers]
        far_ends = [each for each in bank.stagings(capture, 1, False) if each[0] is not room]
        if talkers > here and far_ends:
            far_room, far_ways = far_ends[rng.integers(len(far_ends))]
            seats.append(MeasuredRir(far_room.id, far_ways[0][0]))
    else:
        sources = _simulated(
            rng, [*(capture.target_m, capture.partner_m)[:here], *[ELSEWHERE_M] * (bystander + layers)], recipe
        )
        seats, others = [*sources[:here]], [*sources[here:]]
    if len(seats) < talkers:
        seats += _simulated(rng, [capture.partner_m], recipe)
    return Placement(seats, others[0] if bystander else None, others[bystander : bystander + layers])


def _simulated(rng: np.random.Generator, distances_m: Sequence[Range], recipe: Recipe) -> list[SimulatedRir]:
    length, width, height = (draw_uniform(rng, limits) for limits in SIZE_M)
    size = (length, width, height)
    rt60_s = draw_uniform(rng, recipe.ranges.rt60_s)
    microphone = (
        draw_uniform(rng, (0.6, length - 0.6)),
        draw_uniform(rng, (0.6, width - 0.6)),
        draw_uniform(rng, (0.8, 1.5)),
    )
    positions: list[Point] = []
    for limits in distances_m:
        positions.append(_position(rng, size, microphone, limits, positions))
    return [SimulatedRir(size, rt60_s, microphone, each, int(rng.integers(2**31))) for each in positions]


def _position(rng: np.random.Generator, size: Point, microphone: Point, limits: Range, taken: Sequence[Point]) -> Point:
    """The smallest room has space for five sources at these distances, so the search ends."""
    while True:
        distance, azimuth, rise = rng.uniform(*limits), rng.uniform(0, 2 * math.pi), rng.uniform(-0.1, 0.4)
        direction = (math.cos(azimuth) * math.cos(rise), math.sin(azimuth) * math.cos(rise), math.sin(rise))
        x, y, z = (
            round(float(origin + distance * step), 3) for origin, step in zip(microphone, direction, strict=True)
        )
        inside = all(WALL_M <= value <= side - WALL_M for value, side in zip((x, y, z), size, strict=True))
        if inside and all(math.dist((x, y, z), other) >= APART_M for other in taken):
            return x, y, z
