"""One file of labels, in any format that is read: who spoke when, and perhaps what they said."""

from collections.abc import Callable, Iterator
from pathlib import Path

from rightvoice.errors import RightVoiceError
from rightvoice.formats.nist import read_rttm, read_stm
from rightvoice.formats.seglst import read_seglst
from rightvoice.formats.tables import FILE_HEADERS, TABLE_SUFFIXES, WORKBOOK_SUFFIXES, TableRow, has_columns, read_table
from rightvoice.formats.text import read_text
from rightvoice.formats.timed_text import Segment, as_labels, seconds

_UNITS = ("", "time", "s", "sec", "seconds", "time s", "time seconds")
SPEAKER = {"speaker": ("speaker id", "speaker name", "speaker label", "spk", "spk id", "talker", "participant")}
_RECORDINGS = ("recording id", "session", "session id", "call", "call id", "meeting", "meeting id", "conversation")
COLUMNS = {
    "recording": (*_RECORDINGS, "conversation id", "file", "file id", "audio file", "uri", *FILE_HEADERS),
    **{
        name: tuple(f"{word} {unit}" for word in words for unit in _UNITS)
        for name, words in (
            ("start", ("start", "begin", "onset", "from")),
            ("end", ("end", "stop", "to")),
            ("duration", ("duration", "dur")),
        )
    },
    **{f"{name} ms": (f"{name} time ms",) for name in ("start", "end", "duration")},
    "text": ("words", "word", "transcript", "transcription", "sentence", "utterance", "content"),
}


def read_label_table(path: Path) -> Iterator[Segment]:
    for row in read_table(path, SPEAKER, COLUMNS):
        start_s, end_s = _cell_s(row, "start"), _cell_s(row, "end")
        if start_s is not None and end_s is None and (duration_s := _cell_s(row, "duration")) is not None:
            end_s = start_s + duration_s
        if start_s is None or end_s is None:
            raise RightVoiceError(path, "it has no times", "Add the columns start and end, in seconds")
        for column in ("recording", "speaker"):
            if column in row and not row[column]:
                raise row.error(f"it names no {column}", "Fill in the cell")
        yield Segment(row["speaker"], start_s, end_s, row.cells.get("text"), row.where, row["recording"])


def _cell_s(row: TableRow, name: str) -> float | None:
    for column, per_second in ((name, 1), (f"{name} ms", 1000)):
        if column in row:
            return seconds(row[column], name, row.where, per_second=per_second)
    return None


READERS: dict[str, Callable[[Path], Iterator[Segment]]] = {
    ".rttm": read_rttm,
    ".stm": read_stm,
    **dict.fromkeys((".json", ".jsonl", ".seglst"), read_seglst),
    **dict.fromkeys((".txt", *TABLE_SUFFIXES, *WORKBOOK_SUFFIXES), read_label_table),
}


def holds_labels(path: Path) -> bool:
    """Whether a file that was found in a folder is meant as labels."""
    suffix = path.suffix.lower()
    if suffix in (".json", ".jsonl"):
        return '"session_id"' in read_text(path)
    timed = SPEAKER | {"start": (*COLUMNS["start"], "start ms", *COLUMNS["start ms"])}
    return suffix in READERS and (READERS[suffix] is not read_label_table or has_columns(path, timed))


def read_label_file(path: Path) -> Iterator[Segment]:
    """Where the format names no recording, the file's name is the recording's."""
    if path.suffix.lower() not in READERS:
        remedy = "End it in .rttm, .stm, .json for SegLST, .csv or .tsv"
        raise RightVoiceError(path, "its format is not clear from its name", remedy)
    for label in as_labels(READERS[path.suffix.lower()](path)):
        if not label.speaker:
            raise RightVoiceError(label.where, "it names no speaker", "Give each label its speaker")
        yield label._replace(recording=label.recording or path.stem)
