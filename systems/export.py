"""A build in the forms that other tools read. Only `flat` is free of answers."""

import gzip
import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec
import soundfile
from msgspec.structs import asdict

from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError
from rightvoice.util.files import PARTIAL_SUFFIX, atomic, write_bytes
from rightvoice.util.progress import progress_bar

INPUTS = ("mixture", "sample")
ANSWERS = ("target", "partner")
LHOTSE_FILES = ("recordings.jsonl.gz", "supervisions.jsonl.gz", "cuts.jsonl.gz")

Json = dict[str, object]


def export_flat(build: Build, items: Sequence[Item], out: Path) -> None:
    """`<id>_mixture.wav` and `<id>_sample.wav`, and nothing else."""
    _check_destination(build, out, {_file_name(item, stem) for item in build for stem in INPUTS})
    _copy(items, INPUTS, out)


def export_huggingface(build: Build, items: Sequence[Item], out: Path) -> None:
    """An audio folder with one split, `test`, and an audio column for each of the inputs and answers."""
    stems = INPUTS + _answers(build)
    _check_destination(build, out, {"test"})
    _check_destination(build, out / "test", {"metadata.jsonl", *(_file_name(i, stem) for i in build for stem in stems)})
    _copy(items, stems, out / "test")
    rows = [{f"{stem}_file_name": _file_name(item, stem) for stem in stems} | _labels(item) for item in items]
    if any(item.labels for item in items):
        rows = [row | {"labels": list(map(asdict, item.labels))} for row, item in zip(rows, items, strict=True)]
    write_bytes(out / "test" / "metadata.jsonl", msgspec.json.Encoder().encode_lines(rows))


def export_lhotse(build: Build, items: Sequence[Item], out: Path) -> None:
    """Manifests that point into the build. A cut is a mixture, with the other stems as custom recordings."""
    _check_destination(build, out, set(LHOTSE_FILES))
    recordings: list[Json] = []
    supervisions: list[Json] = []
    cuts: list[Json] = []
    for item in items:
        recording, turns = _recording(item, "mixture"), _supervisions(item)
        labels = {key: value for key, value in _labels(item).items() if key != "id"}
        custom = {stem: _recording(item, stem) for stem in ("sample", *_answers(build))} | labels
        # Without this, Lhotse would cut the sample to the mixture's span.
        custom["sample_unaligned"] = True
        span = {"id": item.id, "start": 0, "duration": recording["duration"], "channel": 0}
        cuts.append(span | {"supervisions": turns, "recording": recording, "custom": custom, "type": "MonoCut"})
        recordings.append(recording)
        supervisions += turns
    for name, rows in zip(LHOTSE_FILES, (recordings, supervisions, cuts), strict=True):
        write_bytes(out / name, gzip.compress(msgspec.json.Encoder().encode_lines(rows), mtime=0))


EXPORTERS = {"flat": export_flat, "lhotse": export_lhotse, "huggingface": export_huggingface}


def _answers(build: Build) -> tuple[str, ...]:
    """Real recordings may have a headset in their place, or only labels."""
    return tuple(filter(build[0].has, (*ANSWERS, "headset")))


def _file_name(item: Item, stem: str) -> str:
    return f"{item.id}_{stem}.wav"


def _check_destination(build: Build, out: Path, ours: set[str]) -> None:
    if out.resolve().is_relative_to(build.root.resolve()):
        raise RightVoiceError(out, "it is inside the build, beside the answers", "Name a folder elsewhere with --out")
    names = sorted(path.name for path in out.glob("*") if not path.name.endswith((PARTIAL_SUFFIX, ".DS_Store")))
    if other := next((name for name in names if name not in ours), None):
        raise RightVoiceError(out, f"it holds other files, such as {other}", "Name an empty or new folder with --out")


def _copy(items: Sequence[Item], stems: Sequence[str], out: Path) -> None:
    with progress_bar("export", len(items)) as bar:
        # By id, so that the files' times do not give away the build's order.
        for item in sorted(items, key=lambda item: item.id):
            for stem in stems:
                item.audio(stem)  # refuses one that is changed or cut short
                with atomic(out / _file_name(item, stem)) as scratch:
                    shutil.copyfile(item.path(stem), scratch)
            bar.update()


def _labels(item: Item) -> Json:
    return {
        "id": item.id,
        "kind": item.kind,
        "quick": item.quick,
        "target_absent": item.target_absent,
        "target_reader": item.target_reader,
        **{f"bucket_{name}": label for name, label in item.buckets.items()},
    }


def _recording(item: Item, stem: str) -> Json:
    try:
        info = soundfile.info(item.path(stem))
    except soundfile.SoundFileError:
        raise RightVoiceError(item.path(stem), "it is missing or is not audio", "Restore or replace it") from None
    return {
        "id": item.id if stem == "mixture" else f"{item.id}_{stem}",
        "sources": [{"type": "file", "channels": [0], "source": str(item.path(stem))}],
        "sampling_rate": info.samplerate,
        "num_samples": info.frames,
        "duration": info.frames / info.samplerate,
        "channel_ids": [0],
    }


def _supervisions(item: Item) -> list[Json]:
    """One for each phrase. There is no text: a transcript is of the whole utterance that the phrase was cut from."""
    if item.labels:
        return _labelled_supervisions(item)
    phrases = [(turn, phrase) for turn in item.turns for phrase in turn.phrases]
    return [
        {
            "id": f"{item.id}_{number:04}",
            "recording_id": item.id,
            "start": phrase.start_s,
            "duration": round(min(phrase.end_s, item.duration_s) - phrase.start_s, 6),
            "channel": 0,
            "speaker": turn.reader,
            "custom": {"role": turn.role, "backchannel": turn.backchannel, "utterance": phrase.utterance},
        }
        for number, (turn, phrase) in enumerate(sorted(phrases, key=lambda pair: pair[1].start_s))
    ]


def _labelled_supervisions(item: Item) -> list[Json]:
    """One for each word or segment of a real recording. Lhotse refuses one of no length, so that gets a millisecond."""
    return [
        {
            "id": f"{item.id}_{number:04}",
            "recording_id": item.id,
            "start": min(label.start_s, item.duration_s - 0.001),
            "duration": max(round(label.end_s - label.start_s, 6), 0.001),
            "channel": 0,
            "speaker": label.speaker,
            "text": label.text,
            "custom": {"role": label.role},
        }
        for number, label in enumerate(item.labels)
    ]
