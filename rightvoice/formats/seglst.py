"""MeetEval's SegLST: a JSON list of segments, or a segment on each line."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from rightvoice.errors import RightVoiceError
from rightvoice.formats.text import read_json_values
from rightvoice.formats.timed_text import Segment, seconds
from rightvoice.util.files import write_json

SEGLST_FORM = "Write a list of objects with session_id, speaker, start_time, end_time and words"


def read_seglst(path: Path) -> Iterator[Segment]:
    entries = (entry for value in read_json_values(path) for entry in (value if isinstance(value, list) else [value]))
    for number, entry in enumerate(entries, 1):
        where = f"{path}, segment {number}"
        if not isinstance(entry, dict) or not (recording := _name(entry.get("session_id"))):
            raise RightVoiceError(where, "it has no session_id", SEGLST_FORM)
        if not isinstance(words := entry.get("words"), str | None):
            raise RightVoiceError(where, "its words are not a string", "Join them with spaces")
        start_s, end_s = (seconds(entry.get(f"{edge}_time"), edge, where, signed=True) for edge in ("start", "end"))
        yield Segment(_name(entry.get("speaker")), start_s, end_s, words, where, recording)


def write_seglst(path: Path, segments: Iterable[Segment]) -> None:
    keys = ("session_id", "speaker", "start_time", "end_time", "words")
    rows = ((each.recording, each.speaker, each.start_s, each.end_s, each.text or "") for each in segments)
    write_json(path, [dict(zip(keys, row, strict=True)) for row in rows])


def _name(value: object) -> str:
    return str(value).strip() if type(value) in (str, int) else ""
