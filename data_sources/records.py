"""What every source hands the builder. Records are sorted by id or file, whatever order the folder lists them in."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Literal

from rightvoice.formats.tables import fold

PLACE_MARK = "//"
_REVERBDB_MICROPHONE = re.compile(r"(?P<place>(?:.*/)?)MicID\d+/\d+")

SEXES: dict[str, Literal["female", "male"]] = {
    **dict.fromkeys(("f", "female", "woman", "w", "femalefeminine"), "female"),
    **dict.fromkeys(("m", "male", "man", "malemasculine"), "male"),
}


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
class TalkSpurt:
    """One speaker's touching words. `backchannel` is `None` where the source has no dialogue acts."""

    speaker: str
    start_s: float
    end_s: float
    backchannel: bool | None = None


@dataclass(frozen=True)
class Meeting:
    """`segments` are in order of start, and one speaker's never touch."""

    id: str
    segments: tuple[TalkSpurt, ...]


def make_meeting(meeting_id: str, pieces: Iterable[TalkSpurt]) -> Meeting:
    """Join each speaker's touching pieces, to the millisecond. No pause is bridged.

    A spurt is a back-channel when all its pieces are.
    """
    timed = sorted(
        ((piece.speaker, round(piece.start_s, 3), round(piece.end_s, 3), piece.backchannel) for piece in pieces),
        key=itemgetter(0, 1),
    )
    joined: list[TalkSpurt] = []
    for speaker, start_s, end_s, backchannel in timed:
        if end_s <= start_s:
            continue
        if joined and joined[-1].speaker == speaker and start_s <= joined[-1].end_s:
            last = joined.pop()
            start_s, end_s, backchannel = last.start_s, max(last.end_s, end_s), last.backchannel and backchannel
        joined.append(TalkSpurt(speaker, start_s, end_s, backchannel))
    return Meeting(meeting_id, tuple(sorted(joined, key=attrgetter("start_s", "end_s", "speaker"))))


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


def read_sex(text: str) -> Literal["female", "male"] | None:
    return SEXES.get(fold(text))
