"""One file of labels: RTTM, STM, SegLST, or a table. Each gives `(recording, label)` pairs."""

import html
import json
import math
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from rightvoice.data_sources.own.rttm import LONGEST_RECORDING_S, read_turns
from rightvoice.data_sources.own.tables import FILE_HEADERS, TABLE_SUFFIXES, WORKBOOK_SUFFIXES
from rightvoice.data_sources.recordings.records import Spoken
from rightvoice.errors import RightVoiceError
from rightvoice.util.tables import TableRow, has_columns, read_table
from rightvoice.util.text import read_lines, read_text

Labelled = Iterator[tuple[str, Spoken]]

# The speaker of a stretch that must not be scored.
UNSCORED = ""
LABEL_SUFFIXES = (".rttm", ".stm", ".json", ".jsonl", ".seglst", ".txt", *TABLE_SUFFIXES)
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
_STM_FORM = "Write it as: recording channel speaker start end text, with times in seconds"
_SEGLST_FORM = "Write a list of objects with session_id, speaker, start_time, end_time and, if there is text, words"
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:\.\d*)?)")
_MARK = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}")
_NOT_TEXT = re.compile(r"\x1b\[[\d;]*m|\0")
_NO_VOICE = re.compile(
    r"\W*(noise|music|baby|dog|click|typing|sil|silence|static|beep|ring(ing)?|dtmf|no.?speech|pause|sp)\W*", re.I
)


def holds_labels(path: Path) -> bool:
    """Whether a file that was found in a folder is meant as labels."""
    suffix = path.suffix.lower()
    if suffix in (".json", ".jsonl"):
        return '"session_id"' in read_text(path)
    timed = SPEAKER | {"start": (*COLUMNS["start"], "start ms", *COLUMNS["start ms"])}
    return suffix in (".rttm", ".stm", ".seglst") or (suffix in LABEL_SUFFIXES and has_columns(path, timed))


def read_label_file(path: Path) -> Labelled:
    suffix = path.suffix.lower()
    if suffix == ".rttm":
        return (
            (name, Spoken(turn.speaker, round(turn.start_s, 3), round(turn.end_s, 3), None, where))
            for where, name, turn in read_turns(path)
        )
    if suffix not in (*LABEL_SUFFIXES, *WORKBOOK_SUFFIXES):
        remedy = "End it in .rttm, .stm, .json for SegLST, .csv or .tsv"
        raise RightVoiceError(path, "its format is not clear from its name", remedy)
    return (
        _stm(path) if suffix == ".stm" else _seglst(path) if suffix in (".json", ".jsonl", ".seglst") else _table(path)
    )


def spoken(where: str, speaker: str, start_s: float, end_s: float, text: str | None) -> Spoken | None:
    """Marks are taken out of the text. `None` for a label that only marks a noise; `[laugh]` is still a voice.

    >>> spoken("", "A", 0, 1, "so [cough] yes").text, spoken("", "A", 0, 1, "[noise]")
    ('so yes', None)
    """
    if end_s < start_s:
        cause = f"it ends at {end_s:g} s, before it starts at {start_s:g} s"
        raise RightVoiceError(where, cause, "Give its start and its end, from the start of the recording")
    if text is not None:
        text = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), _NOT_TEXT.sub("", text))
        text = unicodedata.normalize("NFC", text)
        marks, text = _MARK.findall(text), " ".join(_MARK.sub(" ", text).split())
        if marks and not text and all(map(_NO_VOICE.fullmatch, marks)):
            return None
    return Spoken(speaker, round(start_s, 3), round(end_s, 3), text, where)


def seconds(value: object, what: str, where: str, per_second: int = 1) -> float:
    """
    >>> seconds("1:02.5", "start", ""), seconds("2,5 s", "start", "")
    (62.5, 2.5)
    """
    remedy = "Give seconds from the start of the recording, as 62.5 or 0:01:02.5"
    text = "" if value is None else str(value).strip().removeprefix("'")
    if not text:
        raise RightVoiceError(where, f"it has no {what} time", remedy)
    # In milliseconds, a comma parts the thousands.
    text = re.sub(r"\s*s(ec)?$", "", text).replace(",", "." if per_second == 1 else "")
    try:
        clock = _CLOCK.fullmatch(text)
        time_s = 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3]) if clock else float(text) / per_second
    except (ValueError, OverflowError):
        time_s = math.nan
    if not 0 <= time_s <= LONGEST_RECORDING_S:
        raise RightVoiceError(where, f"its {what} is {str(value)[:40]!r}", remedy)
    return time_s


def _stm(path: Path) -> Labelled:
    for number, line in enumerate(read_lines(path), 1):
        where, fields = f"{path}, line {number}", line.split(maxsplit=5)
        if not fields or fields[0].startswith((";", "#")):
            continue
        if len(fields) < 5:
            raise RightVoiceError(where, f"it has {len(fields)} fields, not 5 or more", _STM_FORM)
        recording, _, speaker, start, end, text = (*fields, "")[:6]
        text = re.sub(r"^<[^<>]*,[^<>]*>", "", text)  # the conditions, as <O,F0,male>
        text = re.sub(r"\{([^{}/]*)/[^{}]*\}", lambda choice: choice[1].replace("@", ""), text)
        text = re.sub(r"\((%\w+)\)|%\w+", "", text).replace("(", "").replace(")", "")
        if "ignore_time_segment_in_scoring" in text.lower() or speaker.lower() == "excluded_region":
            speaker, text = UNSCORED, ""
        if speaker.lower() != "inter_segment_gap" and (
            label := spoken(where, speaker, seconds(start, "start", where), seconds(end, "end", where), text)
        ):
            yield recording, label


def _seglst(path: Path) -> Labelled:
    text = read_text(path).strip()
    try:
        entries = (
            json.loads(text)
            if text.startswith("[")
            else [json.loads(line) for line in text.split("\n") if line.strip()]
        )
    except (ValueError, RecursionError) as error:
        raise RightVoiceError(path, f"it is not a JSON list ({error})", _SEGLST_FORM) from None
    for number, entry in enumerate(entries, 1):
        where = f"{path}, segment {number}"
        for key in ("session_id", "speaker"):
            if not isinstance(entry, dict) or type(entry.get(key)) not in (str, int) or entry[key] == "":
                raise RightVoiceError(where, f"it has no {key}", _SEGLST_FORM)
        if not isinstance(words := entry.get("words"), str | None):
            raise RightVoiceError(where, "its words are not text", _SEGLST_FORM)
        start_s, end_s = (seconds(entry.get(f"{edge}_time"), edge, where) for edge in ("start", "end"))
        if label := spoken(where, str(entry["speaker"]), start_s, end_s, words):
            yield str(entry["session_id"]), label


def _table(path: Path) -> Labelled:
    """With no column for the recording, the file's name is the recording's."""
    for row in read_table(path, SPEAKER, COLUMNS):
        where = f"{path}, line {row.line}"
        start_s, end_s = _cell_s(row, "start"), _cell_s(row, "end")
        if start_s is not None and end_s is None and (duration_s := _cell_s(row, "duration")) is not None:
            end_s = start_s + duration_s
        if start_s is None or end_s is None:
            raise RightVoiceError(path, "it has no times", "Add the columns start and end, in seconds")
        for column in ("recording", "speaker"):
            if column in row and not row[column]:
                raise row.error(f"it names no {column}", "Fill in the cell")
        if label := spoken(where, row["speaker"], start_s, end_s, row.cells.get("text")):
            yield row["recording"] or path.stem, label


def _cell_s(row: TableRow, name: str) -> float | None:
    for column, per_second in ((name, 1), (f"{name} ms", 1000)):
        if column in row:
            return seconds(row[column], name, f"{row.path}, line {row.line}", per_second)
    return None
