"""BUT Speech@FIT ReverbDB. A room here is one microphone, with an RIR from each loudspeaker position.

<room>/<placing of the microphones>/<loudspeaker position>_<date>_<S or T>/<microphone>/RIR/<take>.wav
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from rightvoice.data_sources.corpus import Archive, Corpus, Part
from rightvoice.data_sources.records import Room, Rooms
from rightvoice.formats.text import read_text

RIR_FILE = re.compile(
    r"(?P<above>(?:.*/)??)(?P<room>(?:[^/]+/)?)(?P<placing>MicID\d+)/(?P<position>SpkID\d+)[^/]*/(?P<microphone>\d+)"
    r"/RIR/[^/]+\.wav"
)
RECORDING = re.compile(r"(.*/)?MicID\d+/SpkID\d+[^/]*/\d+/(?!RIR/).*(?<!\.txt)")
ARCHIVE = Archive(
    "BUT_ReverbDB_rel_19_06_RIR-Only.tgz",
    "https://merlin.fit.vutbr.cz/ReverbDB/BUT_ReverbDB_rel_19_06_RIR-Only.tgz",
    "sha256:d0d14cdd626b4b05401027c5a774b4f24369f4ea38f57480c6fc6e04e9f3f5b5",
    9_308_593_693,
)


def _is_needed(member: str) -> bool:
    """Nearly all of the archive is recordings of the empty rooms."""
    return not RECORDING.fullmatch(member)


CORPUS = Corpus("reverbdb", "BUT ReverbDB", "--rooms", RIR_FILE, (Part((ARCHIVE,), 0.015, streamed=True),), _is_needed)


def load(folder: Path, files: Sequence[str]) -> Rooms | None:
    """`None` if no file is placed as in ReverbDB. Of a position's takes and dates, the first is used."""
    matches = [match for file in files if (match := RIR_FILE.fullmatch(file))]
    if not matches:
        return None
    common = posixpath.commonpath([match["above"] for match in matches])
    root = folder / common
    positions: dict[str, dict[str, str]] = defaultdict(dict)
    for match in matches:
        start = len(common) + 1 if common else 0
        microphone = f"{match.string[start : match.end('placing')]}/{match['microphone']}"
        positions[microphone].setdefault(match["position"], match.string[start:])
    rooms = [Room(microphone, tuple(sorted(positions[microphone].values()))) for microphone in sorted(positions)]
    return Rooms(
        "BUT ReverbDB", root, tuple(room for room in rooms if len(room.files) > 1 and not _is_boxed(root, room))
    )


def _is_boxed(root: Path, room: Room) -> bool:
    """Some microphones lie in drawers, shelves or bins, where nobody would hold a conversation with one."""
    meta = (root / room.files[0]).parents[1] / "mic_meta.txt"
    boxed = rf"^\$EnvMic{int(meta.parent.name)}SpeakerVisibility[ \t].*boxed"
    return meta.is_file() and re.search(boxed, read_text(meta), re.MULTILINE) is not None
