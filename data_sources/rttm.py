"""Timelines from RTTM files, as any diarization corpus or system writes them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from rightvoice.data_sources.records import Segment, Timelines
from rightvoice.data_sources.segments import make_meeting
from rightvoice.tables import read_text


def load(root: Path, files: Sequence[str]) -> Timelines | None:
    """`None` if the folder has no RTTM file."""
    paths = [root / file for file in files if file.lower().endswith(".rttm")]
    if not paths:
        return None
    turns: dict[str, list[Segment]] = defaultdict(list)
    for path in paths:
        for recording, turn in _turns(path):
            turns[recording].append(turn)
    meetings = [make_meeting(recording, turns[recording]) for recording in sorted(turns)]
    return Timelines("RTTM files", tuple(meeting for meeting in meetings if meeting.segments))


def _turns(path: Path) -> Iterator[tuple[str, Segment]]:
    for line in read_text(path).split("\n"):
        fields = line.split()
        if fields and fields[0] == "SPEAKER":
            yield fields[1], Segment(fields[7], float(fields[3]), float(fields[3]) + float(fields[4]))
