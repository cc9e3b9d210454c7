"""What every source hands the builder. Records are sorted by id or file, whatever order the folder lists them in."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

PLACE_MARK = "//"
_REVERBDB_MICROPHONE = re.compile(r"(?P<place>(?:.*/)?)MicID\d+/\d+")


@dataclass(frozen=True)
class Utterance:
    """`file` is relative to the source's root, with forward slashes. Ids are unique in a source."""

    id: str
    reader: str
    chapter: str
    file: str
    transcript: str | None


@dataclass(frozen=True)
class Reader:
    """`subset` is `dev`, `test` or `train` where the corpus says so, otherwise `all`."""

    id: str
    sex: Literal["female", "male"] | None
    subset: str


@dataclass(frozen=True)
class Speech:
    """`left_out` maps what the loader dropped to the reason."""

    name: str
    root: Path
    readers: tuple[Reader, ...]
    utterances: tuple[Utterance, ...]
    left_out: dict[str, str]
    synthetic: bool = False


@dataclass(frozen=True)
class Segment:
    """One speaker's touching words. `backchannel` is `None` where the source has no dialogue acts."""

    speaker: str
    start_s: float
    end_s: float
    backchannel: bool | None = None


@dataclass(frozen=True)
class Meeting:
    """Segments are in order of start, and one speaker's never touch."""

    id: str
    segments: tuple[Segment, ...]


@dataclass(frozen=True)
class Timelines:
    name: str
    meetings: tuple[Meeting, ...]


@dataclass(frozen=True)
class Room:
    """RIRs from different source positions to one microphone, a file each. The first channel is used."""

    id: str
    files: tuple[str, ...]

    @property
    def place(self) -> str:
        """The physical room, which several microphones may share."""
        return place_of(self.id)


def place_of(room_id: str) -> str:
    """A room's physical room. It is read from the id, because that is all a stored build keeps of a room.

    >>> [place_of(room) for room in ("VUT_FIT_L207/MicID01/05", "hall//left", "hotel/lobby")]
    ['VUT_FIT_L207', 'hall', 'hotel/lobby']
    """
    if microphone := _REVERBDB_MICROPHONE.fullmatch(room_id):
        return microphone["place"].removesuffix("/") or "ReverbDB room"
    return room_id.partition(PLACE_MARK)[0]


@dataclass(frozen=True)
class Rooms:
    name: str
    root: Path
    rooms: tuple[Room, ...]


@dataclass(frozen=True)
class NoiseClip:
    """A clip that holds no voice and may be used."""

    file: str
    kind: Literal["noise", "music"]
    label: str
    duration_s: float
    uploader: str
    licence: str
    url: str


@dataclass(frozen=True)
class Noise:
    """`left_out` maps what the loader dropped to the reason."""

    name: str
    root: Path
    clips: tuple[NoiseClip, ...]
    left_out: dict[str, str]


@dataclass(frozen=True)
class Sources:
    """`rooms` or `noise` is `None` for a build that uses none."""

    speech: Speech
    timelines: Timelines
    rooms: Rooms | None
    noise: Noise | None
