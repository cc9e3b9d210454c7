"""Lhotse's manifests: supervisions with their recordings, or cuts. They are plain JSON, so Lhotse is not needed."""

import gzip
import math
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from rightvoice.data_sources.recordings.records import AudioTrack, LabelledRecording, LeftOut, Recordings, outside
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.formats.timed_text import Segment, as_labels

T = TypeVar("T")
_NAME_ONE = "Name a file of cuts, or of supervisions with the recordings beside it"
_NOTSOFAR_MEETING = re.compile(r"MTG_\d+")
_LATE_S = 0.25
_MISFIT_S = 0.1
_SAVE_AUDIO = "Save the audio as plain files first, as with Lhotse's CutSet.save_audios"


class _AudioSource(Struct):
    type: str
    channels: list[int]
    source: str


class _LhotseRecording(Struct):
    id: str
    sources: list[_AudioSource]
    duration: float = math.inf
    transforms: list[dict[str, Any]] | None = None


class _AlignedWord(Struct):
    symbol: str
    start: float
    duration: float


class _Supervision(Struct):
    id: str
    recording_id: str
    start: float
    duration: float
    channel: int | list[int] = 0
    speaker: str | int | None = None
    text: str | None = None
    alignment: dict[str, list[_AlignedWord | list[Any]]] | None = None


class _LhotseCut(Struct):
    id: str
    start: float = 0.0
    duration: float = 0.0
    channel: int | list[int] = 0
    supervisions: list[_Supervision] = []
    recording: _LhotseRecording | None = None


def load(path: Path) -> Recordings:
    if path.is_dir():
        raise RightVoiceError(path, "it is a folder", _NAME_ONE)
    supervisions: dict[str, list[_Supervision]] = defaultdict(list)
    cuts: dict[str, list[_LhotseCut]] = defaultdict(list)
    if "supervisions" in path.name:
        beside = path.with_name("recordings".join(path.name.rsplit("supervisions", 1)))
        audio = {each.id: each for each in _read(beside, _LhotseRecording)}
        for each in _read(path, _Supervision):
            supervisions[each.recording_id].append(each)
    else:
        audio = {}
        for cut in _read(path, _LhotseCut):
            if cut.recording is None:
                raise RightVoiceError(f"{path}, cut {cut.id}", "it is not a span of one recording", _SAVE_AUDIO)
            audio[cut.recording.id] = cut.recording
            cuts[cut.recording.id].append(cut)
            shifted = (msgspec.structs.replace(each, start=each.start + cut.start) for each in cut.supervisions)
            supervisions[cut.recording.id] += shifted
    if lost := sorted(set(supervisions) - set(audio)):
        raise RightVoiceError(path, f"no recording is called {name_some(lost, 4)}", "Prepare the manifests again")
    recordings = tuple(
        _recording(path, audio[name], own, cuts[name]) for name, own in sorted(supervisions.items()) if own
    )
    left_out = tuple(LeftOut(name, "", "it has no supervisions") for name in audio if not supervisions[name])
    return Recordings(f"Lhotse manifest {path.name}", recordings, left_out=left_out)


def _read(path: Path, kind: type[T]) -> list[T]:
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        rows = (
            msgspec.json.decode(data) if data.lstrip().startswith(b"[") else msgspec.json.Decoder().decode_lines(data)
        )
        return [msgspec.convert(row, kind) for row in rows]
    except FileNotFoundError:
        raise RightVoiceError(path, "the file is missing", _NAME_ONE) from None
    except (msgspec.DecodeError, gzip.BadGzipFile, zlib.error, EOFError, UnicodeError, RecursionError) as error:
        raise RightVoiceError(path, f"it is not a Lhotse manifest ({error})", "Save it as .jsonl.gz") from None


def _recording(
    path: Path, audio: _LhotseRecording, supervisions: Sequence[_Supervision], cuts: Sequence[_LhotseCut]
) -> LabelledRecording:
    """Speakers on channels of their own give stems. Of an array of microphones, the first is taken."""
    where = f"{path}, recording {audio.id}"
    if any(transform.get("name") != "Resample" for transform in audio.transforms or ()):
        raise RightVoiceError(where, "its audio is transformed as it is read", _SAVE_AUDIO)
    by_word = _is_aligned(path, [each for each in supervisions if _has_words(each)])
    # Cuts that overlap repeat their supervisions.
    labels = {label[:4]: label for each in supervisions for label in _labels(path, each, by_word)}
    channels: dict[str, set[int]] = defaultdict(set)
    for each in supervisions:
        channels[str(each.speaker)].update(_listed(each.channel))
    every = [channel for own in channels.values() for channel in own]
    if len(channels) > 1 and all(channels.values()) and len(every) == len(set(every)):
        tracks = tuple(_track(path, audio, min(own), speaker) for speaker, own in sorted(channels.items()))
    else:
        tracks = (_track(path, audio, min(_listed(cuts[0].channel) if cuts else every, default=0), None),)
    unscored = outside((cut.start, cut.start + cut.duration) for cut in cuts) if cuts else []
    # Where the audio was saved from the middle of a supervision, its text has words that are not heard.
    spans = ((each.start, each.start + each.duration) for each in supervisions if _has_words(each) and not by_word)
    partial = [(max(a, 0), b) for a, b in spans if a < -_LATE_S or b > audio.duration + _LATE_S]
    whole = (
        label
        for label in labels.values()
        if not any(a <= label.start_s + 0.001 < b and label.end_s <= b + 0.001 for a, b in partial)
    )
    meeting = _NOTSOFAR_MEETING.match(audio.id)
    # A saved cut has a recording of its own, and its supervisions may still name the one that it is from.
    conversation = meeting[0] if meeting else supervisions[0].recording_id
    return LabelledRecording(audio.id, tracks, tuple(whole), (*unscored, *partial), conversation=conversation)


def _is_aligned(path: Path, supervisions: Sequence[_Supervision]) -> bool:
    """Lhotse moves supervisions when it saves a cut's audio, but leaves their words on the old clock."""
    misfits_s = []
    for each in supervisions:
        words = (_timed(word, f"{path}, supervision {each.id}") for word in (each.alignment or {}).get("word", ()))
        if not (spans := [(start_s, start_s + duration_s) for text, start_s, duration_s in words if text]):
            return False
        misfits_s.append(max(each.start - min(spans)[0], max(spans)[1] - each.start - each.duration))
    return max(misfits_s, default=0) < 1 and sum(misfit_s > _MISFIT_S for misfit_s in misfits_s) <= len(misfits_s) / 10


def _has_words(supervision: _Supervision) -> bool:
    return any(label.text for label in as_labels([Segment("", 0, 0, supervision.text)]))


def _labels(path: Path, supervision: _Supervision, by_word: bool) -> Iterator[Segment]:
    """An alignment is timed from the start of the recording, also in a cut."""
    where = f"{path}, supervision {supervision.id}"
    if supervision.speaker is None:
        raise RightVoiceError(where, "it names no speaker", "Use manifests that say who speaks")
    words = (supervision.alignment or {}).get("word") if by_word else None
    timed = [_timed(word, where) for word in words or ()]
    for text, start_s, duration_s in timed or [(supervision.text, supervision.start, supervision.duration)]:
        # An aligner marks a pause with an empty word.
        if text or not timed:
            yield from as_labels(
                [Segment(str(supervision.speaker), max(start_s, 0), start_s + duration_s, text, where)]
            )


def _timed(word: _AlignedWord | list[Any], where: str) -> tuple[str | None, float, float]:
    """Lhotse has written a word both as an object and as a list."""
    if isinstance(word, _AlignedWord):
        return word.symbol, word.start, word.duration
    try:
        return msgspec.convert(word[:3], tuple[str, float, float])
    except msgspec.ValidationError as error:
        raise RightVoiceError(where, f"its alignment is damaged ({error})", "Prepare the manifests again") from None


def _track(path: Path, audio: _LhotseRecording, channel: int, speaker: str | None) -> AudioTrack:
    where = f"{path}, recording {audio.id}"
    source = next((source for source in audio.sources if channel in source.channels), None)
    if source is None:
        raise RightVoiceError(where, f"it has no channel {channel}", "Prepare the manifests again")
    if source.type != "file":
        raise RightVoiceError(where, f"its audio comes from a {source.type}, not a file", _SAVE_AUDIO)
    # Lhotse keeps a relative path as it was given, from wherever the recipe was run.
    places = (folder / source.source for folder in (Path(), *path.absolute().parents))
    file = next((place for place in places if place.is_file()), Path(source.source))
    return AudioTrack(file, speaker=speaker, channel=source.channels.index(channel))


def _listed(channel: int | list[int]) -> list[int]:
    return [channel] if isinstance(channel, int) else channel
