"""One file of labels, in any format that is read: who spoke when, and perhaps what they said."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rightvoice.errors import RightVoiceError
from rightvoice.formats.asr_json import asr_reader, read_asr_json
from rightvoice.formats.captions import is_audacity, read_audacity, read_subtitles
from rightvoice.formats.nist import read_rttm, read_stm
from rightvoice.formats.seglst import SEGLST_FORM, read_seglst
from rightvoice.formats.tables import FILE_HEADERS, TABLE_SUFFIXES, WORKBOOK_SUFFIXES, TableRow, has_columns, read_table
from rightvoice.formats.text import NotText, read_json_values, read_text
from rightvoice.formats.textgrid import read_textgrid
from rightvoice.formats.timed_text import UNSCORED, Segment, as_labels, seconds

FORMATS = (
    "Give CSV or TSV, RTTM, STM, SegLST, WebVTT, SRT, a Praat TextGrid, Audacity labels, or the JSON of WhisperX, "
    "Deepgram, AssemblyAI or AWS Transcribe"
)
_UNITS = ("", "time", "s", "sec", "seconds", "time s", "time seconds")
SPEAKER = {"speaker": ("speaker id", "speaker name", "speaker label", "spk", "spk id", "talker", "participant")}
CHANNEL = {"channel": ("channel id", "channel index", "channel label")}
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
    **CHANNEL,
}
_START = {"start": (*COLUMNS["start"], "start ms", *COLUMNS["start ms"])}


@dataclass(frozen=True)
class LabelFile:
    """Each label names its recording. Its speaker is empty only if the file names none at all."""

    labels: list[Segment]
    unused_columns: tuple[str, ...] = ()


def read_label_file(path: Path) -> LabelFile:
    """Where the format names no recording, the file's name is the recording's."""
    suffix = path.suffix.lower()
    if suffix not in LABEL_SUFFIXES:
        raise RightVoiceError(path, "its format is not one that is read", FORMATS)
    if suffix in READERS:
        found = LabelFile(list(READERS[suffix](path)))
    else:
        found = LabelFile(list(read_audacity(path))) if suffix == ".txt" and is_audacity(path) else _read_table(path)
    labels = list(
        _by_channel([each._replace(recording=each.recording or path.stem) for each in as_labels(found.labels)])
    )
    if any(label.speaker not in ("", UNSCORED) for label in labels):
        # A diarizer leaves some speech to nobody.
        labels = [label._replace(speaker=label.speaker or UNSCORED) for label in labels]
    return replace(found, labels=labels)


def _by_channel(labels: Sequence[Segment]) -> Iterator[Segment]:
    """Tools number the speakers of each channel afresh, so one name on two channels is two people.

    Not so if the channels have the same labels, as the microphones of an array do.
    """
    times: dict[tuple[str, str], dict[str, set[tuple[float, float]]]] = defaultdict(lambda: defaultdict(set))
    for label in labels:
        times[label.recording, label.speaker][label.channel].add((label.start_s, label.end_s))
    split = {key for key, by_channel in times.items() if len(set(map(frozenset, by_channel.values()))) > 1}
    for label in labels:
        if (label.recording, label.speaker) in split and label.speaker != UNSCORED:
            channel = f"channel {label.channel}"
            label = label._replace(speaker=f"{label.speaker} on {channel}" if label.speaker else channel)
        yield label


def preference(path: Path) -> int | None:
    """For a file found in a folder: `None` if it is not meant as labels. Of files with one stem, the lowest counts.

    Tools write one transcript in several formats, and subtitles hold the least of it.
    """
    suffix = path.suffix.lower()
    try:
        if suffix in (".json", ".jsonl"):
            return 0 if _is_labels_json(path) else None
        if suffix in READERS:
            return {".vtt": 1, ".srt": 2, ".aud": 3}.get(suffix, 0)
        if suffix == ".txt" and is_audacity(path):
            return 3
    except NotText:
        return None if suffix == ".txt" else 0
    if suffix not in (".txt", *TABLE_SUFFIXES):
        return None
    return 0 if has_columns(path, SPEAKER | _START) else 4 if _has_times(path) else None


def _is_labels_json(path: Path) -> bool:
    """A file that was cut short is no longer JSON, and must not be passed over for that."""
    try:
        values = read_json_values(path)
    except RightVoiceError:
        return True
    return bool(values) and (asr_reader(values[0]) is not None or '"session_id"' in read_text(path))


def _has_times(path: Path) -> bool:
    """A table of calls has a start too, but it is a date."""
    try:
        row = next(read_table(path, _START), None)
        return row is not None and seconds(row["start"], "start", "", per_second=1000) >= 0
    except RightVoiceError:
        return False


def _read_table(path: Path) -> LabelFile:
    by_channel = not has_columns(path, SPEAKER) and has_columns(path, CHANNEL)
    if not (by_channel or has_columns(path, SPEAKER) or has_columns(path, _START)) and path.suffix.lower() == ".txt":
        raise RightVoiceError(path, "its format is not one that is read", FORMATS)
    labels, unused = [], tuple[str, ...]()
    for row in read_table(path, CHANNEL if by_channel else SPEAKER, COLUMNS):
        start_s, end_s = _cell_s(row, "start"), _cell_s(row, "end")
        if start_s is not None and end_s is None and (duration_s := _cell_s(row, "duration")) is not None:
            end_s = start_s + duration_s
        if start_s is None or end_s is None:
            raise RightVoiceError(path, "it has no times", "Add the columns start and end, in seconds")
        for column in ("recording", "channel" if by_channel else "speaker"):
            if column in row and not row[column]:
                raise row.error(f"it names no {column}", "Fill in the cell")
        speaker, unused = f"channel {row['channel']}" if by_channel else row["speaker"], row.unused
        text = row.cells.get("text")
        labels.append(Segment(speaker, start_s, end_s, text, row.where, row["recording"], row["channel"]))
    return LabelFile(labels, unused)


def _cell_s(row: TableRow, name: str) -> float | None:
    for column, per_second in ((name, 1), (f"{name} ms", 1000)):
        if column in row:
            return seconds(row[column], name, row.where, per_second=per_second)
    return None


def _read_json(path: Path) -> Iterator[Segment]:
    first, *more = read_json_values(path) or [None]
    if isinstance(first, dict) and (reader := asr_reader(first)):
        if more:
            remedy = "Save each recording's in a file that is named as its audio is"
            raise RightVoiceError(path, f"it holds {len(more) + 1} of a recogniser's responses", remedy)
        yield from read_asr_json(reader, first, str(path))
        return
    if '"session_id"' not in read_text(path):
        raise RightVoiceError(path, "it is JSON, but not of a kind that is read", FORMATS)
    for segment in read_seglst(path):
        if not segment.speaker:
            raise RightVoiceError(segment.where, "it has no speaker", SEGLST_FORM)
        yield segment


READERS: dict[str, Callable[[Path], Iterator[Segment]]] = {
    ".rttm": read_rttm,
    ".stm": read_stm,
    **dict.fromkeys((".json", ".jsonl", ".seglst"), _read_json),
    **dict.fromkeys((".vtt", ".srt"), read_subtitles),
    ".textgrid": read_textgrid,
    ".aud": read_audacity,
}
LABEL_SUFFIXES = (*READERS, ".txt", *TABLE_SUFFIXES, *WORKBOOK_SUFFIXES)
