"""Where each source stands: a position in a simulated room, or one of a measured room's responses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np

from rightvoice.builder.material.rirs import ResponseFacts, describe_response
from rightvoice.builder.material.survey import survey
from rightvoice.builder.recipe import Range, Recipe, draw_uniform
from rightvoice.data_sources.records import Room, Rooms
from rightvoice.dataset.manifest import Capture, MeasuredResponse, Point, Response, SimulatedResponse
from rightvoice.util.files import digest
from rightvoice.util.jobs import Workers

SIZE_M = ((3.5, 9.0), (3.0, 7.0), (2.4, 3.4))
HANDSET_M, NEAR_M, TABLE_M, FAR_M, ELSEWHERE_M = (0.05, 0.15), (0.15, 0.6), (0.7, 1.6), (1.5, 3.5), (1.2, 4.0)
DISTANCES_M: dict[Capture, tuple[Range, Range]] = {
    "target_near": (NEAR_M, FAR_M),
    "target_far": (FAR_M, NEAR_M),
    "table": (TABLE_M, TABLE_M),
    "call": (HANDSET_M, HANDSET_M),
}
WALL_M = 0.3
APART_M = 0.5
# Measured responses rarely come with distances, so "nearer" is this much more direct sound against reverberation.
NEARER_DB = 3.0


@dataclass(frozen=True)
class Placement:
    """`background` has `None` for a layer that a measured room has no position left for: it is added as recorded."""

    talkers: Sequence[Response]
    bystander: Response | None
    background: Sequence[Response | None]


@dataclass(frozen=True)
class RoomBank:
    rooms: tuple[Room, ...]
    facts: dict[str, ResponseFacts]
    left_out: dict[str, str]
    digest: str
    _options: dict[tuple[Capture, int, bool], list[tuple[Room, list[tuple[str, ...]]]]] = field(default_factory=dict)

    def options(self, capture: Capture, talkers: int, bystander: bool) -> list[tuple[Room, list[tuple[str, ...]]]]:
        """The rooms that can stage this, each with the ways to seat its talkers."""
        key = (capture, talkers, bystander)
        if key not in self._options:
            roomy = [room for room in self.rooms if len(room.files) >= talkers + bystander]
            seatings = [(room, self._seatings(room, capture, talkers)) for room in roomy]
            self._options[key] = [(room, ways) for room, ways in seatings if ways]
        return self._options[key]

    def _seatings(self, room: Room, capture: Capture, talkers: int) -> list[tuple[str, ...]]:
        direct_db = {file: self.facts[file].direct_to_reverberant_db for file in room.files}
        if talkers == 1:
            nearest_first = sorted(room.files, key=lambda file: -direct_db[file])
            ways = {"target_far": nearest_first[-1:], "table": nearest_first}.get(capture, nearest_first[:1])
            return [(file,) for file in ways]

        def staged(lead_db: float) -> Capture:
            return "table" if abs(lead_db) < NEARER_DB else "target_near" if lead_db > 0 else "target_far"

        return [(a, b) for a, b in permutations(room.files, 2) if staged(direct_db[a] - direct_db[b]) == capture]


def make_room_bank(rooms: Rooms | None, workers: Workers) -> RoomBank:
    if rooms is None:
        return RoomBank((), {}, {}, digest([]))
    files = sorted(file for room in rooms.rooms for file in room.files)
    findings = survey(rooms.root, files, describe_response, ResponseFacts, workers, "Checking rooms")
    facts = {file: finding.facts for file, finding in findings.items() if finding.facts}
    usable = [Room(room.id, tuple(sorted(file for file in room.files if file in facts))) for room in rooms.rooms]
    kept = tuple(sorted((room for room in usable if room.files), key=lambda room: room.id))
    return RoomBank(
        rooms=kept,
        facts=facts,
        left_out={file: finding.problem for file, finding in findings.items() if finding.problem},
        digest=digest(kept, [findings[file].sample_hash for file in facts]),
    )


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
    here = 1 if capture == "call" else talkers
    options = bank.options(capture, here, bystander) if rng.random() < recipe.shares.measured_room else []
    seats: list[Response]
    others: list[Response | None]
    if options:
        room, ways = options[rng.integers(len(options))]
        files = ways[rng.integers(len(ways))]
        spare = [room.files[each] for each in rng.permutation(len(room.files)) if room.files[each] not in files]
        seats = [MeasuredResponse(room.id, file) for file in files]
        others = [*(MeasuredResponse(room.id, file) for file in spare), *[None] * layers]
        far_ends = [each for each in bank.options("call", 1, False) if each[0] is not room]
        if talkers > here and far_ends:
            far_room, far_ways = far_ends[rng.integers(len(far_ends))]
            seats.append(MeasuredResponse(far_room.id, far_ways[0][0]))
    else:
        sources = _simulated(rng, [*DISTANCES_M[capture][:here], *[ELSEWHERE_M] * (bystander + layers)], recipe)
        seats, others = [*sources[:here]], [*sources[here:]]
    if len(seats) < talkers:
        seats += _simulated(rng, [HANDSET_M], recipe)
    return Placement(seats, others[0] if bystander else None, others[bystander : bystander + layers])


def _simulated(rng: np.random.Generator, distances_m: Sequence[Range], recipe: Recipe) -> list[SimulatedResponse]:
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
    return [SimulatedResponse(size, rt60_s, microphone, each, int(rng.integers(2**31))) for each in positions]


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
