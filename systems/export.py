"""A build in the forms that other tools read. Only `flat` is free of answers."""

import filecmp
import gzip
import shutil
from collections.abc import Container, Iterable, Sequence
from pathlib import Path

import msgspec
import soundfile
from msgspec.structs import asdict

from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError
from rightvoice.util.files import PARTIAL_SUFFIX
from rightvoice.util.overwrite import check_replaceable, replacing, write_ours
from rightvoice.util.progress import progress_bar

INPUTS = ("mixture", "sample")
ANSWERS = ("target", "partner")
LHOTSE_FILES = ("recordings.jsonl.gz", "supervisions.jsonl.gz", "cuts.jsonl.gz")
_ANOTHER_FOLDER = "Name an empty or new folder with --out"

Json = dict[str, object]
_json_lines = msgspec.json.Encoder().encode_lines


def export_flat(build: Build, items: Sequence[Item], out: Path) -> None:
    """`<id>_mixture.wav` and `<id>_sample.wav`, and nothing else."""
    _check_destination(build, out, _copies(build, INPUTS, out))
    _write(_copies(items, INPUTS, out), {})


def export_huggingface(build: Build, items: Sequence[Item], out: Path) -> None:
    """An audio folder with one split, `test`, and an audio column for each of the inputs and answers."""
    stems = INPUTS + _answers(build)
    split = out / "test"
    metadata = split / "metadata.jsonl"
    _check_destination(build, out, {split})
    _check_destination(build, split, {metadata, *_copies(build, stems, split)})
    rows = [{f"{stem}_file_name": _file_name(item, stem) for stem in stems} | _labels(item) for item in items]
    if any(item.labels for item in items):
        rows = [row | {"labels": list(map(asdict, item.labels))} for row, item in zip(rows, items, strict=True)]
    _write(_copies(items, stems, split), {metadata: _json_lines(rows)})


def export_lhotse(build: Build, items: Sequence[Item], out: Path) -> None:
    """Manifests that point into the build. A cut is a mixture, with the other stems as custom recordings."""
    paths = [out / name for name in LHOTSE_FILES]
    _check_destination(build, out, paths)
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
    manifests = (gzip.compress(_json_lines(rows), mtime=0) for rows in (recordings, supervisions, cuts))
    _write({}, dict(zip(paths, manifests, strict=True)))


EXPORTERS = {"flat": export_flat, "lhotse": export_lhotse, "huggingface": export_huggingface}


def _answers(build: Build) -> tuple[str, ...]:
    """Real recordings may have a headset in their place, or only labels."""
    return tuple(filter(build[0].has, (*ANSWERS, "headset")))


def _file_name(item: Item, stem: str) -> str:
    return f"{item.id}_{stem}.wav"


def _copies(items: Iterable[Item], stems: Sequence[str], out: Path) -> dict[Path, tuple[Item, str]]:
    return {out / _file_name(item, stem): (item, stem) for item in items for stem in stems}


def _check_destination(build: Build, out: Path, expected: Container[Path]) -> None:
    """Nothing else may lie there: it could be an answer, and be uploaded with the inputs."""
    if out.resolve().is_relative_to(build.root.resolve()):
        raise RightVoiceError(out, "it is inside the build, beside the answers", "Name a folder elsewhere with --out")
    for path in sorted(out.glob("*")):
        if path not in expected and not path.name.endswith((PARTIAL_SUFFIX, ".DS_Store", ".rightvoice")):
            raise RightVoiceError(out, f"it holds other files, such as {path.name}", _ANOTHER_FOLDER)


def _write(copies: dict[Path, tuple[Item, str]], manifests: dict[Path, bytes]) -> None:
    """Copies of stems are known by their content, so that a folder to upload holds nothing else."""

    def is_same(path: Path) -> bool:
        if path in manifests:
            return path.read_bytes() == manifests[path]
        item, stem = copies[path]
        return item.path(stem).is_file() and filecmp.cmp(path, item.path(stem), shallow=False)

    check_replaceable([*copies, *manifests], is_same, _ANOTHER_FOLDER)
    with progress_bar("export", len(copies), "file") as bar:
        # By name, so that the files' times do not give away the build's order.
        for path, (item, stem) in sorted(copies.items()):
            item.audio(stem)  # refuses one that is changed or cut short
            with replacing(path, is_same, _ANOTHER_FOLDER, record=False) as scratch:
                shutil.copyfile(item.path(stem), scratch)
            bar.update()
    for path, data in manifests.items():
        write_ours(path, data, is_same, _ANOTHER_FOLDER)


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
