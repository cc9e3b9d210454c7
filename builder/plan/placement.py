"""Where each source stands: a position in a simulated room, or one of a measured room's RIRs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from rightvoice.builder.material.rirs import least_drr_db
from rightvoice.builder.material.room_bank import RoomBank
from rightvoice.builder.plan.selection import capture_shares
from rightvoice.builder.recipe import Range, Recipe, draw_uniform
from rightvoice.dataset.captures import Capture
from rightvoice.dataset.manifest import Point, Rir, SimulatedRir

SIZE_M = ((3.5, 9.0), (3.0, 7.0), (2.4, 3.4))
ELSEWHERE_M = (1.2, 4.0)
# From a device's loudspeaker to its own microphone.
ECHO_M = (0.03, 0.1)
WALL_M = 0.3
APART_M = 0.5
# Simulated rooms have about this much less direct sound against reverberation than a diffuse field would give.
DIFFUSE_ERROR_DB = 2.5


@dataclass(frozen=True)
class Placement:
    """`background` has `None` for a layer that a measured room has no position left for: it is added as recorded."""

    talkers: Sequence[Rir]
    bystanders: Sequence[Rir]
    background: Sequence[Rir | None]


def place(
    rng: np.random.Generator,
    capture: Capture,
    talkers: int,
    bystanders: int,
    layers: int,
    bank: RoomBank,
    recipe: Recipe,
) -> Placement:
    """On a call each talker has a room of their own; the bystanders and the background are in the first."""
    here = 1 if capture.call else talkers
    measured = rng.random() < _measured_chance(talkers, bystanders, bank, recipe)
    stagings = bank.stagings(capture, here, bystanders) if measured else []
    seats: list[Rir]
    others: list[Rir | None]
    if stagings:
        room, ways = stagings[rng.integers(len(stagings))]
        files = ways[rng.integers(len(ways))]
        spare = [room.files[each] for each in rng.permutation(len(room.files)) if room.files[each] not in files]
        seats = [bank.rir(room, file) for file in files]
        others = [*(bank.rir(room, file) for file in spare), *[None] * layers]
        far_ends = [each for each in bank.stagings(capture, 1, 0) if each[0].place != room.place]
        if talkers > here and far_ends:
            far_room, far_ways = far_ends[rng.integers(len(far_ends))]
            seats.append(bank.rir(far_room, far_ways[0][0]))
    else:
        sources = _simulated(
            rng, [*(capture.target_m, capture.partner_m)[:here], *[ELSEWHERE_M] * (bystanders + layers)], recipe
        )
        seats, others = [*sources[:here]], [*sources[here:]]
    if len(seats) < talkers:
        seats += _simulated(rng, [capture.partner_m], recipe)
    return Placement(seats, list(filter(None, others[:bystanders])), others[bystanders : bystanders + layers])


def place_behind(rng: np.random.Generator, sources: int, recipe: Recipe) -> list[SimulatedRir]:
    """Positions across one simulated room from the microphone, where a bystander or a noise may be."""
    return _simulated(rng, [ELSEWHERE_M] * sources, recipe)


def place_echo(rng: np.random.Generator, caller: Rir, recipe: Recipe) -> SimulatedRir:
    """The device's own loudspeaker, in the caller's room. No measured room has such a position, so it is simulated."""
    room = caller if isinstance(caller, SimulatedRir) else _simulated(rng, [ECHO_M], recipe)[0]
    source_m = _position(rng, room.size_m, room.microphone_m, ECHO_M, [])
    return replace(room, source_m=source_m, seed=int(rng.integers(2**31)), least_drr_db=None)


def _measured_chance(talkers: int, bystanders: int, bank: RoomBank, recipe: Recipe) -> float:
    """For an item that the measured rooms can stage: such items make up for those that they cannot."""
    staged = sum(
        share
        for capture, share in capture_shares(recipe).items()
        if bank.stagings(capture, 1 if capture.call else talkers, bystanders)
    )
    return recipe.shares.measured_room / staged if staged else 0.0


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
    ratios_db = [least_drr_db(limits) for limits in distances_m]
    for limits, drr_db in zip(distances_m, ratios_db, strict=True):
        near_enough = limits if drr_db is None else _reaching(drr_db, limits, size, rt60_s)
        positions.append(_position(rng, size, microphone, near_enough, positions))
    return [
        SimulatedRir(size, rt60_s, microphone, position, int(rng.integers(2**31)), drr_db)
        for position, drr_db in zip(positions, ratios_db, strict=True)
    ]


def _reaching(drr_db: float, limits: Range, size: Point, rt60_s: float) -> Range:
    """The distances that should give this ratio. It is 0 dB at the critical distance, and 6 dB more at half of it."""
    critical_m = 0.057 * math.sqrt(math.prod(size) / rt60_s)
    farthest_m = critical_m * 10 ** (-(drr_db + DIFFUSE_ERROR_DB) / 20)
    return limits[0], min(max(farthest_m, limits[0]), limits[1])


def _position(rng: np.random.Generator, size: Point, microphone: Point, limits: Range, taken: Sequence[Point]) -> Point:
    """The smallest room has space for six sources at these distances, so the search ends."""
    while True:
        distance, azimuth, rise = rng.uniform(*limits), rng.uniform(0, 2 * math.pi), rng.uniform(-0.1, 0.4)
        direction = (math.cos(azimuth) * math.cos(rise), math.sin(azimuth) * math.cos(rise), math.sin(rise))
        x, y, z = (
            round(float(origin + distance * step), 3) for origin, step in zip(microphone, direction, strict=True)
        )
        inside = all(WALL_M <= value <= side - WALL_M for value, side in zip((x, y, z), size, strict=True))
        if inside and all(math.dist((x, y, z), other) >= APART_M for other in taken):
            return x, y, z
