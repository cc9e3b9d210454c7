"""Timed words in other tools' formats: NIST's CTM and MeetEval's SegLST. A recording's name is its item's id."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rightvoice.audio import AUDIO_SUFFIXES
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.text import normalise_timed
from rightvoice.util.files import write_json, write_text
from rightvoice.util.text import read_text

LARGEST_FILE_BYTES = 2**28
_PAST_THE_END_S = 30.0  # recognisers that pad their input can time words inside the padding
_NO_WORDS = ";; no words: "
_NOT_A_WORD = re.compile(r"\x1b\[[\d;]*m|@|<[^<>]*>|\[[^\[\]]*\]")  # colour codes, CTM's null word, <unk>, [noise]
_CTM_LINE = "Write each line as: item channel start_s duration_s word"
_SEGMENT = 'Give a list of objects with "session_id", "start_time", "end_time" and "words"'


@dataclass(frozen=True)
class _TimedText:
    where: str
    recording: str
    channel: str
    word: Word


def read_transcripts(path: Path, durations_s: Mapping[str, float], language: str) -> dict[str, list[Word]]:
    """Normalised words by item id. A segment of several words shares its time among them, by their lengths."""
    text = _read_whole(path)
    is_json = path.suffix.lower() == ".json" or text.lstrip().startswith(("[", "{"))
    words: dict[str, list[Word]] = {}
    channels: dict[str, str] = {}
    unknown: dict[str, None] = {}
    for segment in _seglst(path, text) if is_json else _ctm(path, text):
        item_id = _item_id(segment.recording, durations_s)
        if item_id is None:
            unknown[segment.recording] = None
            continue
        word = segment.word
        if not -_PAST_THE_END_S <= word.start_s <= word.end_s <= durations_s[item_id] + _PAST_THE_END_S:
            cause = f"{word.start_s:g} to {word.end_s:g} s is not within the {durations_s[item_id]:g} s of {item_id}"
            raise RightVoiceError(segment.where, cause, "Give times in seconds from the start of the output")
        if segment.channel and channels.setdefault(item_id, segment.channel) != segment.channel:
            raise RightVoiceError(segment.where, f"{item_id} has words on two channels", "Keep the one that is scored")
        words.setdefault(item_id, []).append(Word(_NOT_A_WORD.sub(" ", word.text), word.start_s, word.end_s))
    if unknown or not words:
        cause = f"it names recordings that are not in this build: {name_some(unknown)}"
        remedy = f"Name each recording by its item's id, such as {next(iter(durations_s))}"
        raise RightVoiceError(path, cause if unknown else "it names no recording", remedy)
    return {item_id: normalise_timed(own, language) for item_id, own in words.items()}


def write_transcripts(path: Path, words: Mapping[str, Sequence[Word]]) -> None:
    """A word to a line or a segment. An item with no words is named too, so that it is not taken for missing."""
    if transcript_format(path) == "ctm":
        if spaced := [item_id for item_id in words if len(item_id.split()) != 1]:
            raise RightVoiceError(path, f"CTM cannot hold ids with spaces ({name_some(spaced)})", "Write .json instead")
        lines = [f"{_NO_WORDS}{item_id}\n" for item_id, own in words.items() if not own]
        lines += [
            f"{item_id} 1 {word.start_s:.3f} {word.end_s - word.start_s:.3f} {word.text}\n"
            for item_id, own in words.items()
            for word in own
        ]
        write_text(path, "".join(lines))
        return
    segments = [
        {
            "session_id": item_id,
            "speaker": "target",
            "start_time": word.start_s,
            "end_time": word.end_s,
            "words": word.text,
        }
        for item_id, own in words.items()
        for word in own or [Word("", 0.0, 0.0)]
    ]
    write_json(path, segments)


def transcript_format(path: Path) -> str:
    formats = {".ctm": "ctm", ".json": "seglst", ".seglst": "seglst"}
    if path.suffix.lower() not in formats:
        raise RightVoiceError(path, "its format is not clear from its name", "End it in .ctm, or .json for SegLST")
    return formats[path.suffix.lower()]


def _read_whole(path: Path) -> str:
    if not path.is_file():
        raise RightVoiceError(path, "there is no such file", "Name a CTM or SegLST file with --transcripts")
    if path.stat().st_size > LARGEST_FILE_BYTES:
        raise RightVoiceError(path, f"it is over {LARGEST_FILE_BYTES // 2**20} MiB", "Keep only this build's words")
    return read_text(path)


def _ctm(path: Path, text: str) -> Iterator[_TimedText]:
    for number, line in enumerate(text.splitlines(), 1):
        where, fields = f"{path}, line {number}", line.split()
        if line.strip().startswith(_NO_WORDS):
            yield _TimedText(where, fields[-1], "", Word("", 0.0, 0.0))
        elif fields and not fields[0].startswith((";;", "#")):
            if len(fields) < 5:
                raise RightVoiceError(where, f"it has {len(fields)} fields, not 5", _CTM_LINE)
            # The sixth field is a confidence. Text there would be a second word, or a file in another format.
            if len(fields) > 5 and not re.fullmatch(r"[-+\d.,eE]+|<?NA>?|nan|None|-?inf", fields[5]):
                raise RightVoiceError(where, f"{fields[5]!r} after the word is not a confidence", _CTM_LINE)
            start_s, duration_s = _seconds(where, fields[2]), _seconds(where, fields[3])
            yield _TimedText(where, fields[0], fields[1], Word(fields[4], start_s, start_s + duration_s))


def _seglst(path: Path, text: str) -> Iterator[_TimedText]:
    try:
        one_a_line = text.lstrip().startswith("{")
        rows = [json.loads(line) for line in text.split("\n") if line.strip()] if one_a_line else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise RightVoiceError(path, f"it is not SegLST ({error})", _SEGMENT) from None
    for number, row in enumerate(rows, 1):
        where = f"{path}, segment {number}"
        keys = ("session_id", "start_time", "end_time", "words")
        if lacking := [key for key in keys if not isinstance(row, dict) or row.get(key) is None]:
            raise RightVoiceError(where, f"it lacks {name_some(lacking)}", _SEGMENT)
        if not isinstance(row["words"], str):
            raise RightVoiceError(where, '"words" is not a string', "Join the words with spaces")
        word = Word(row["words"], _seconds(where, row["start_time"]), _seconds(where, row["end_time"]))
        yield _TimedText(where, str(row["session_id"]).strip(), "", word)


def _seconds(where: str, value: object) -> float:
    try:
        seconds = float(str(value))
    except ValueError:
        seconds = math.nan
    if not math.isfinite(seconds):
        raise RightVoiceError(where, f"{value!r} is not a time", "Write seconds with a decimal point, such as 1.25")
    return seconds


def _item_id(recording: str, ids: Mapping[str, float]) -> str | None:
    """Tools often name a recording by its file."""
    name = recording.replace("\\", "/").rpartition("/")[2]
    stem = name.rpartition(".")[0] if name.lower().endswith(AUDIO_SUFFIXES) else name
    return next((candidate for candidate in (recording, stem) if candidate in ids), None)
