"""The measured rooms that a build can use, and the capture branches that each can stage."""

from dataclasses import dataclass, field
from itertools import permutations

from rightvoice.builder.material.copies import without_copies
from rightvoice.builder.material.rirs import NEAR_DRR_DB, RirFacts, describe_rir, least_drr_db
from rightvoice.builder.material.survey import survey
from rightvoice.data_sources.records import Room, Rooms
from rightvoice.dataset.captures import FAR_M, Capture
from rightvoice.dataset.manifest import MeasuredRir
from rightvoice.util.files import digest
from rightvoice.util.jobs import Workers

# Measured RIRs rarely come with distances, so "nearer" is this much more direct sound against reverberation.
NEARER_DB = 3.0

# A room, with the ways to seat the talkers in it.
Staging = tuple[Room, list[tuple[str, ...]]]


@dataclass(frozen=True)
class RoomBank:
    rooms: tuple[Room, ...]
    facts: dict[str, RirFacts]
    left_out: dict[str, str]
    digest: str
    _stagings: dict[tuple[Capture, int, int], list[Staging]] = field(default_factory=dict)

    def rir(self, room: Room, file: str) -> MeasuredRir:
        return MeasuredRir(room.id, file, self.facts[file].length_s)

    def stagings(self, capture: Capture, talkers: int, bystanders: int) -> list[Staging]:
        key = (capture, talkers, bystanders)
        if key not in self._stagings:
            roomy = [room for room in self.rooms if len(room.files) >= talkers + bystanders]
            seatings = [
                (room, [way for way in self._seatings(room, capture, talkers) if self._suits(way, capture)])
                for room in roomy
            ]
            self._stagings[key] = [(room, ways) for room, ways in seatings if ways]
        return self._stagings[key]

    def _suits(self, files: tuple[str, ...], capture: Capture) -> bool:
        """Whether each near seat has the ratio that it must reach, and no far seat has."""
        for file, distance_m in zip(files, (capture.target_m, capture.partner_m), strict=False):
            drr_db, least_db = self.facts[file].direct_to_reverberant_db, least_drr_db(distance_m)
            if least_db is not None and drr_db < least_db:
                return False
            if distance_m[0] >= FAR_M[0] and drr_db >= NEAR_DRR_DB:
                return False
        return True

    def _seatings(self, room: Room, capture: Capture, talkers: int) -> list[tuple[str, ...]]:
        direct_db = {file: self.facts[file].direct_to_reverberant_db for file in room.files}
        if talkers == 1:
            seats: list[tuple[str, ...]] = [(file,) for file in sorted(room.files, key=lambda file: -direct_db[file])]
            return seats[:1] if capture.call or capture.nearer > 0 else seats[-1:] if capture.nearer < 0 else seats

        def nearer(lead_db: float) -> int:
            return 0 if abs(lead_db) < NEARER_DB else 1 if lead_db > 0 else -1

        return [(a, b) for a, b in permutations(room.files, 2) if nearer(direct_db[a] - direct_db[b]) == capture.nearer]


def make_room_bank(rooms: Rooms | None, workers: Workers) -> RoomBank:
    if rooms is None:
        return RoomBank((), {}, {}, digest([]))
    files = sorted(file for room in rooms.rooms for file in room.files)
    findings = without_copies(survey(rooms.root, files, describe_rir, RirFacts, workers, "Checking rooms"))
    facts = {file: finding.facts for file, finding in findings.items() if finding.facts}
    usable = [Room(room.id, tuple(sorted(file for file in room.files if file in facts))) for room in rooms.rooms]
    kept = tuple(sorted((room for room in usable if room.files), key=lambda room: room.id))
    return RoomBank(
        rooms=kept,
        facts=facts,
        left_out={file: finding.problem for file, finding in findings.items() if finding.problem},
        digest=digest(kept, [findings[file].sample_hash for file in facts]),
    )
