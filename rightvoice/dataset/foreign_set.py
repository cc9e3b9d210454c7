"""A set made elsewhere: `manifest.jsonl` with a row per item, and `items/<id>/` with its WAVs.

No field of the manifest is assumed. Durations and absence come from the audio; readers and labels are taken from the
rows where they can be recognised.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import xxhash
from numpy.typing import NDArray

from rightvoice.dataset.items import RESTORE, STEMS, Build, Item
from rightvoice.dataset.manifest import MANIFEST
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.formats.text import read_lines
from rightvoice.util.files import digest
from rightvoice.util.progress import progress_bar

QUICK_ITEMS = 192
LONG_FROM_S = 120.0
NEEDED_STEMS = ("mixture", "target", "partner")

_ID_KEYS = ("id", "item_id", "item", "clip_id", "uid", "name", "key")
_READER_WORDS = ("reader", "speaker", "spk", "talker")
_LABEL_GROUPS = ("buckets", "bucket", "labels", "conditions", "tags")
_MOST_LABELS = 12
_LONGEST_LABEL = 60
_SILENT_PEAK = 2.5 / 32_768  # dither of a bit or two is not a voice
_FROM_STEMS = "Reference words are the recogniser's on target.wav and partner.wav, so the oracle's recall is whole."

Fields = dict[str, object]


@dataclass(frozen=True)
class _Audio:
    duration_s: float
    absent: bool
    digest: str


def open_foreign_set(root: Path) -> Build:
    rows = _read_rows(root / MANIFEST)
    ids = _ids(root, rows)
    audio = []
    with progress_bar("Reading the set", len(ids)) as bar:
        for item_id in ids:
            audio.append(_look_at(root / "items" / item_id))
            bar.update()
    clips = [item_id for item_id, found in zip(ids, audio, strict=True) if found.duration_s < LONG_FROM_S]
    quick = set(sorted(clips or ids, key=lambda item_id: hashlib.sha256(item_id.encode()).digest())[:QUICK_ITEMS])
    items = []
    for index, (item_id, row, labels, found) in enumerate(zip(ids, rows, _labels(rows), audio, strict=True)):
        long = found.duration_s >= LONG_FROM_S
        folder = root / "items" / item_id
        target, partners = _readers(row, ("target",))[:1], _readers(row, ("partner", "interferer", "interfering"))
        items.append(
            Item(
                id=item_id,
                index=index,
                kind="long" if long else "clip",
                duration_s=found.duration_s,
                target_absent=found.absent,
                quick=item_id in quick,
                target_reader=next(iter(target), None),
                partner_readers=partners,
                buckets={"duration": "long" if long else "clip"} | labels,
                folder=folder,
                files={stem: f"{stem}.wav" for stem in STEMS if (folder / f"{stem}.wav").is_file()},
                clusters=(*target, *partners),
            )
        )
    build_id = digest(sorted(zip(ids, (found.digest for found in audio), strict=True)), length=10)
    return Build(
        root, f"elsewhere-{build_id}", tuple(items), warnings=_warnings(root, items), word_warnings=(_FROM_STEMS,)
    )


def _warnings(root: Path, items: Sequence[Item]) -> tuple[str, ...]:
    """What a score on this set rests on, and what it lacks."""
    targets = all(item.target_reader for item in items if not item.target_absent)
    if targets and any(item.partner_readers for item in items):
        intervals = "Intervals resample the target and partner readers that its manifest names."
    elif targets:
        intervals = "Its manifest names target readers only. If partners recur, the intervals are too narrow."
    else:
        intervals = (
            "Its manifest does not name every reader, so intervals take such items as independent. If readers recur, "
            "they are too narrow."
        )
    lacks = ["there are no swap rates or back-channel recall, and lost packets are not skipped"]
    if not any(item.has("target_early") for item in items):
        lacks.append("without target_early.wav, there is no si_sdr_early")
    if not any(item.has("bystander") for item in items):
        lacks.append("without bystander.wav, a bystander counts as background and its words as invented")
    if not any(item.has("background") for item in items):
        lacks.append("without background.wav, coding error counts as background, so less speech is measurable")
    made_elsewhere = (f"This set was made elsewhere. {intervals}", f"In this set {'; '.join(lacks)}.")
    return (*made_elsewhere, *unlisted_warnings(root, items))


def unlisted_warnings(root: Path, items: Sequence[Item]) -> tuple[str, ...]:
    unlisted = sorted(_item_folders(root) - {item.id for item in items})
    warning = (
        f"Its manifest lists {len(items)} of the {len(items) + len(unlisted)} folders in items/, and may be cut "
        f"short. The rest are not scored: {name_some(unlisted, 4)}."
    )
    return (warning,) if unlisted else ()


def _read_rows(path: Path) -> list[Fields]:
    rows = []
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            try:
                row = json.loads(line)
            except (ValueError, RecursionError):
                row = None
            if not isinstance(row, dict):
                raise RightVoiceError(f"{path}, line {number}", "it is not a JSON object", RESTORE)
            rows.append(_flat(row))
    if not rows:
        raise RightVoiceError(path, "it has no rows", RESTORE)
    return rows


def _flat(row: Mapping[str, object], prefix: str = "") -> Fields:
    """Nested objects become dotted keys."""
    flat: Fields = {}
    for key, value in row.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def _item_folders(root: Path) -> set[str]:
    return {path.name for path in (root / "items").glob("[!.]*") if path.is_dir()}


def _ids(root: Path, rows: Sequence[Fields]) -> list[str]:
    """The field that names most folders of `items/`, outright or in a path. Failing that, the folders themselves."""
    folders = _item_folders(root)
    if not folders:
        raise RightVoiceError(root / "items", "there are no item folders", RESTORE)

    def named(value: object) -> str:
        parts = str(value).replace("\\", "/").split("/")
        return next((part for part in parts if part in folders), str(value))

    keys = [key for key in dict.fromkeys((*_ID_KEYS, *rows[0])) if key in rows[0]]
    columns = ([named(row.get(key)) for row in rows] for key in keys)
    ids = max(columns, key=lambda column: len(folders.intersection(column)), default=[])
    if not folders.intersection(ids):
        if len(folders) != len(rows):
            cause = f"no field of its {len(rows)} rows names one of the {len(folders)} folders in items/"
            raise RightVoiceError(root / MANIFEST, cause, 'Give each row an "id", which is its folder\'s name')
        for row in rows:
            row.clear()  # which row describes which item is not known, so none of it can be used
        return sorted(folders)
    if lost := [item_id for item_id in ids if item_id not in folders]:
        raise RightVoiceError(root / "items", f"items of the manifest have no folder: {name_some(lost)}", RESTORE)
    if twice := [item_id for item_id, count in Counter(ids).items() if count > 1]:
        raise RightVoiceError(root / MANIFEST, f"several rows name {name_some(twice)}", "Keep one row per item")
    return ids


def _look_at(folder: Path) -> _Audio:
    """The digest covers the whole target and the mixture's first seconds: enough to tell two sets apart.

    Stored scores carry the id made from it, so it must not change. The scorer digests the other stems itself.
    """
    for stem in NEEDED_STEMS:
        if not (folder / f"{stem}.wav").is_file():
            raise RightVoiceError(folder / f"{stem}.wav", "the file is missing", RESTORE)
    path = folder / "mixture.wav"
    try:
        with soundfile.SoundFile(path) as mixture:
            duration_s, opening = mixture.frames / mixture.samplerate, _samples(mixture, 2**16)
        path = folder / "target.wav"
        with soundfile.SoundFile(path) as file:
            target = _samples(file, -1)
    except soundfile.SoundFileError as error:
        raise RightVoiceError(path, f"it cannot be read as audio ({error})", RESTORE) from None
    if duration_s < 1:
        raise RightVoiceError(folder / "mixture.wav", "it is shorter than a second", RESTORE)
    peak = max(float(target.max(initial=0)), -float(target.min(initial=0))) / (2**15 if target.dtype == np.int16 else 1)
    hasher = xxhash.xxh3_128(opening.data)
    hasher.update(target.data)
    return _Audio(duration_s, peak < _SILENT_PEAK, hasher.hexdigest())


def _samples(file: soundfile.SoundFile, frames: int) -> NDArray[np.int16 | np.float32]:
    return file.read(frames, dtype="int16" if file.subtype == "PCM_16" else "float32")


def _readers(row: Fields, roles: tuple[str, ...]) -> tuple[str, ...]:
    """From a field such as `target_reader`, `target.speaker_id`, `partner_speakers` or `readers.target`."""
    for key, value in row.items():
        words = [word.rstrip("s") for word in key.lower().replace(".", "_").replace("-", "_").split("_")]
        words = [word for word in words if word not in ("id", "meta", "metadata")]
        if len(words) == 2 and set(words) & set(roles) and set(words) & set(_READER_WORDS):
            names = value if isinstance(value, list) else [value]
            if found := tuple(str(name) for name in names if type(name) in (str, int) and name != ""):
                return found
    return ()


def _labels(rows: Sequence[Fields]) -> list[dict[str, str]]:
    """A group of fields such as `buckets`, or else every text or true/false field with a few values that recur."""
    keys = list(dict.fromkeys(key for row in rows for key in row))
    grouped = {key: key.partition(".")[2] for key in keys if "." in key and key.partition(".")[0] in _LABEL_GROUPS}
    names = grouped or {key: key for key in keys if not any(word in key.lower() for word in _READER_WORDS)}
    labels: list[dict[str, str]] = [{} for _ in rows]
    for key, name in names.items():
        column = [_label(row.get(key), numbers=bool(grouped)) for row in rows]
        count = len(set(column) - {None})
        if count <= _MOST_LABELS and (grouped or 2 <= count <= len(rows) / 2):
            for own, label in zip(labels, column, strict=True):
                if label is not None:
                    own[name] = label
    return labels


def _label(value: object, *, numbers: bool) -> str | None:
    if isinstance(value, str):
        return value if 0 < len(value) <= _LONGEST_LABEL else None
    return json.dumps(value) if isinstance(value, bool) or (numbers and isinstance(value, int | float)) else None
