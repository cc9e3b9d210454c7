"""Timelines from RTTM files, as any diarization corpus or system writes them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from rightvoice.data_sources.folders import printable
from rightvoice.data_sources.records import Meeting, TalkSpurt, Timelines, make_meeting
from rightvoice.formats.nist import read_rttm
from rightvoice.formats.timed_text import UNSCORED
from rightvoice.util.progress import notify


def load(root: Path, files: Sequence[str]) -> Timelines | None:
    """`None` if the folder has no RTTM file."""
    files = [file for file in files if file.lower().endswith(".rttm")]
    if not files:
        return None
    turns: dict[str, dict[str, list[TalkSpurt]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        for turn in read_rttm(root / file):
            if turn.speaker != UNSCORED:
                turns[turn.recording][file].append(TalkSpurt(turn.speaker, turn.start_s, turn.end_s))
    meetings = [meeting for recording in turns for meeting in _meetings(recording, turns[recording])]
    if len(meetings) > len(turns):
        notify(f"{root}: some recordings are annotated differently in several files; each file counts as a meeting.")
    meetings.sort(key=lambda meeting: meeting.id)
    return Timelines("RTTM files", tuple(meeting for meeting in meetings if meeting.segments))


def _meetings(recording: str, by_file: dict[str, list[TalkSpurt]]) -> list[Meeting]:
    """Files with different speakers make one meeting. Laying two accounts of one speaker together would invent one."""
    distinct: dict[tuple[TalkSpurt, ...], str] = {}
    for file, turns in by_file.items():
        distinct.setdefault(make_meeting(recording, turns).segments, file)
    if len(distinct) == 1:
        return [Meeting(recording, *distinct)]
    speakers = [speaker for segments in distinct for speaker in {segment.speaker for segment in segments}]
    if len(speakers) > len(set(speakers)):
        return [Meeting(f"{recording} ({printable(file)})", segments) for segments, file in distinct.items()]
    return [make_meeting(recording, (segment for segments in distinct for segment in segments))]
