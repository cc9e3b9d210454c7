"""Timed words in other tools' formats: NIST's CTM and MeetEval's SegLST. A recording's name is its item's id."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from rightvoice.audio import AUDIO_SUFFIXES
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.formats.nist import read_ctm, write_ctm
from rightvoice.formats.seglst import read_seglst, write_seglst
from rightvoice.formats.text import read_text
from rightvoice.formats.timed_text import Segment
from rightvoice.recogniser.base import MOST_REVERSED_S, PAST_THE_END_S, Word
from rightvoice.recogniser.text import without_marks
from rightvoice.util.overwrite import check_replaceable, replacing
from rightvoice.util.progress import notify

_NAME_ANOTHER = "Delete it, or name another file"
LARGEST_FILE_BYTES = 2**28
_LONG_SEGMENT_S = 5.0


def read_transcripts(path: Path, durations_s: Mapping[str, float]) -> dict[str, list[Word]]:
    """By item id, as they are written. A segment of several words is one `Word`, until it is normalised."""
    by_item: dict[str, list[Segment]] = {}
    unknown: dict[str, None] = {}
    for segment in _segments(path):
        if item_id := _item_id(segment.recording, durations_s):
            by_item.setdefault(item_id, []).append(segment)
        else:
            unknown[segment.recording] = None
    if unknown or not by_item:
        cause = f"it names recordings that are not in this build: {name_some(unknown)}"
        remedy = f"Name each recording by its item's id, such as {next(iter(durations_s))}"
        raise RightVoiceError(path, cause if unknown else "it names no recording", remedy)
    words = {item_id: _item_words(item_id, durations_s[item_id], own) for item_id, own in by_item.items()}
    _check_word_times(path, words)
    return words


def _item_words(item_id: str, duration_s: float, segments: Sequence[Segment]) -> list[Word]:
    """In order of time, without what is not a word."""
    words = []
    channel = next((segment.channel for segment in segments if segment.channel), "")
    for segment in segments:
        where, start_s, end_s = segment.where, segment.start_s, segment.end_s
        if segment.recording != segments[0].recording:
            cause = f"{segments[0].recording} and {segment.recording} both name {item_id}"
            raise RightVoiceError(where, cause, "Keep the one that is scored")
        if segment.channel not in ("", channel):
            raise RightVoiceError(where, f"{item_id} has words on two channels", "Keep the one that is scored")
        if segment.text is None:
            raise RightVoiceError(where, "it has no words", 'Give its text as "words", which may be empty')
        text = without_marks(segment.text)
        if not text.strip():
            continue
        if end_s < start_s - MOST_REVERSED_S:
            cause = f"it ends at {end_s:g} s, before it starts at {start_s:g} s"
            raise RightVoiceError(where, cause, "Give a start and a duration in CTM, a start and an end in SegLST")
        if start_s < -PAST_THE_END_S or end_s > duration_s + PAST_THE_END_S:
            cause = f"{start_s:g} to {end_s:g} s is not within the {duration_s:g} s of {item_id}"
            raise RightVoiceError(where, cause, "Give times in seconds from the start of the output")
        words.append(Word(text, start_s, max(start_s, end_s)))
    return sorted(words, key=lambda word: word.start_s)


def _check_word_times(path: Path, words: Mapping[str, Sequence[Word]]) -> None:
    """Words at the wrong time match nobody's, so a leak would pass for invented words."""
    counts = {item_id: sum(len(word.text.split()) for word in own) for item_id, own in words.items() if own}
    untimed = [item_id for item_id, count in counts.items() if _is_untimed(words[item_id], count)]
    # Among timed items, a few words at one instant are a recogniser's hallucination.
    if len(untimed) < len(counts):
        untimed = [item_id for item_id in untimed if words[item_id][0].start_s <= 0 and counts[item_id] > 2]
    if untimed:
        cause = f"it has no times for the words of {name_some(untimed)}"
        raise RightVoiceError(path, cause, "Turn on the recogniser's word timestamps, or leave out --transcripts")
    segments = (word for own in words.values() for word in own if len(word.text.split()) > 1)
    if long := sum(word.end_s - word.start_s > _LONG_SEGMENT_S for word in segments):
        notify(
            f"{path}: words in segments of over {_LONG_SEGMENT_S:g} s ({long} of them) get guessed times, so too few "
            "will match and leaks will be undercounted. Give a segment for each word"
        )


def _is_untimed(words: Sequence[Word], count: int) -> bool:
    start_s, end_s = words[0].start_s, words[0].end_s
    if any((word.start_s, word.end_s) != (start_s, end_s) for word in words):
        return False
    return len(words) > 1 or end_s <= 0 or (start_s == end_s and count > 1)


def write_transcripts(path: Path, words: Mapping[str, Sequence[Word]]) -> None:
    """A word to a line or a segment. An item with no words is named too, so that it is not taken for missing."""
    segments = [
        Segment("target", word.start_s, word.end_s, word.text, recording=item_id)
        for item_id, own in words.items()
        for word in own or [Word("", 0.0, 0.0)]
    ]
    write = write_ctm if transcript_format(path) == "ctm" else write_seglst
    with replacing(path, remedy=_NAME_ANOTHER) as scratch:
        write(scratch, segments)


def check_export(path: Path) -> None:
    """Before hours of scoring, not after."""
    transcript_format(path)
    check_replaceable([path], remedy=_NAME_ANOTHER)


def transcript_format(path: Path) -> str:
    formats = {".ctm": "ctm", ".json": "seglst", ".seglst": "seglst"}
    if path.suffix.lower() not in formats:
        raise RightVoiceError(path, "its format is not clear from its name", "End it in .ctm, or .json for SegLST")
    return formats[path.suffix.lower()]


def _segments(path: Path) -> Iterator[Segment]:
    if not path.is_file():
        raise RightVoiceError(path, "there is no such file", "Name a CTM or SegLST file with --transcripts")
    if path.stat().st_size > LARGEST_FILE_BYTES:
        raise RightVoiceError(path, f"it is over {LARGEST_FILE_BYTES // 2**20} MiB", "Keep only this build's words")
    is_json = path.suffix.lower() == ".json" or read_text(path).lstrip().startswith(("[", "{"))
    return read_seglst(path) if is_json else read_ctm(path)


def _item_id(recording: str, ids: Mapping[str, float]) -> str | None:
    """Tools often name a recording by its file, such as `out/<id>.wav` or the exported `<id>_mixture`."""
    if recording in ids:
        return recording
    name = recording.replace("\\", "/").rpartition("/")[2]
    stem = name.rpartition(".")[0] if name.lower().endswith(AUDIO_SUFFIXES) else name
    while stem and stem not in ids and not stem.endswith("_sample"):
        stem = stem.rpartition("_")[0]
    return stem if stem in ids else None
