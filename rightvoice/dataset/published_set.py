"""The published RightVoice v1. Its formats are Crele's, and the records below hold only the fields that we read.

The set has files with the names of ours, so everything that we write for it goes into a subfolder.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from rightvoice.dataset.buckets import NOT_APPLICABLE, known_conditions, overlap_share
from rightvoice.dataset.foreign_set import unlisted_warnings
from rightvoice.dataset.items import COMMON_STEMS, AudibleCorpus, Build, Item
from rightvoice.dataset.manifest import BUILD_INFO, MANIFEST, Phrase, SourceInfo, Turn
from rightvoice.errors import RightVoiceError, counted, name_some
from rightvoice.recogniser.base import Word
from rightvoice.util.files import digest, read_json
from rightvoice.util.progress import notify

REPOSITORY = "crele/rightvoice"
HOME = "results"
TIMINGS = "word_timings.json"
SCORES = "scores"
# A manifest whose rows have these is the published set's.
MARKS = frozenset({"window", "readers", "placements"})
REFETCH = "Delete it if it is there, and run `rightvoice fetch v1` with this folder as --out"

_QUICK_EVERY = 8
_BETWEEN_PIECES_S = 0.3
_DOMINATES_FROM_DB = 8.0
_NARROWBAND = {"phone_amr_nb": True, "phone_g711": True, "call": None}
_FILES = {stem: f"{stem}.wav" for stem in COMMON_STEMS}

_Seconds = Annotated[float, Meta(ge=0, le=86_400)]
_Reader = str | int


class _V1Piece(Struct):
    utterance_id: str
    seconds: _Seconds
    text: str | None = None


class _V1Placement(_V1Piece, kw_only=True):
    role: Literal["target", "partner"]
    start: float


class _V1Bystander(Struct):
    reader: _Reader
    start_s: float
    pieces: list[_V1Piece]


class _Readers(Struct):
    target: _Reader
    partner: _Reader | None = None


class _V1Window(Struct):
    length: Annotated[float, Meta(gt=0, le=86_400)]


class _V1Enrollment(Struct):
    length_s: float | None = None


class _V1Room(Struct):
    rt60_s: float | None = None


class _Background(Struct):
    snr_db: float | None = None


class _V1Capture(Struct):
    room: _V1Room | None = None
    background: _Background | list[_Background | None] | None = None


class _Levels(Struct):
    tir_db: float | None = None


class PublishedRow(Struct):
    """A line of the manifest. An id is a folder's name, and never a path."""

    id: Annotated[str, Meta(pattern=r"^\w[\w.-]*\Z")]
    long: bool
    target_absent: bool
    window: _V1Window
    readers: _Readers
    placements: list[_V1Placement]
    buckets: dict[str, str | bool | float | None]
    bystanders: list[_V1Bystander] | None = None
    sample: _V1Enrollment | None = None
    capture: _V1Capture | None = None
    levels: _Levels | None = None


class _Info(Struct):
    seed: int | None = None


def published_set(root: Path, rows: Sequence[PublishedRow]) -> Build:
    """All of it, or its quick subset while some of the other items' audio is not here."""
    if twice := [item_id for item_id, count in Counter(row.id for row in rows).items() if count > 1]:
        raise RightVoiceError(root / MANIFEST, f"several rows name {name_some(twice)}", REFETCH)
    quick = quick_ids(rows)
    items = tuple(_item(root, index, row, row.id in quick) for index, row in enumerate(rows))
    lacking = {item.id: path for item in items if (path := _lacking_file(item))}
    if lost := next((path for item_id, path in lacking.items() if item_id in quick), None):
        raise RightVoiceError(lost, "the file is missing", "Run `rightvoice fetch v1` with this set as --out")
    if 0 < len(lacking) < len(items) - len(quick):
        notify(
            f"Only the quick subset is used, as the audio of {counted(len(lacking), 'other item')} is not all here "
            f"({name_some(lacking, 3)}). `rightvoice fetch v1` with this set as --out adds it."
        )
    # Of the manifest, so that it is the same before and after the rest of the audio is added.
    version = digest(rows, length=10)
    return Build(
        root,
        f"v1-{version}",
        tuple(item for item in items if item.quick or not lacking),
        seed=read_json(root / BUILD_INFO, _Info, REFETCH).seed,
        partial=bool(lacking),
        made_by="fetch v1",
        sources={"set": SourceInfo("RightVoice v1, by Crele", version, len(rows))},
        corpora=(AudibleCorpus("speech is from", "LibriTTS-R"),),
        origin="They are from Crele's RightVoice v1, whose conversations are simulated from read speech.",
        notes=("Its stems were taken before the device chain, so they lack the mixture's gain control and band.",),
        warnings=unlisted_warnings(root, items),
        home_name=HOME,
        shipped_timings=root / TIMINGS,
        shipped_scores=root / SCORES,
    )


def quick_ids(rows: Sequence[PublishedRow]) -> set[str]:
    """Every eighth clip of each capture, from the first. The absent clips are a group of their own."""
    groups: dict[object, list[str]] = {}
    for row in (row for row in rows if not row.long):
        groups.setdefault(None if row.target_absent else row.buckets.get("capture", ""), []).append(row.id)
    return {item_id for group in groups.values() for item_id in group[::_QUICK_EVERY]}


def utterance_words(timings: Path, phrase: Phrase) -> tuple[Word, ...]:
    """The words that a phrase plays, as Whisper wrote them, in seconds from the start of its utterance.

    The text of an utterance with no timings is spread evenly.
    """
    untimed = Word(phrase.transcript or "", 0.0, phrase.source_end_s)
    words = shipped_words(timings).get(phrase.utterance) or spread_evenly(untimed)
    return tuple(word for word in words if phrase.source_start_s <= word.middle_s <= phrase.source_end_s)


def spread_evenly(segment: Word) -> tuple[Word, ...]:
    """Each word of its text, with an equal part of its time."""
    texts = segment.text.split()
    edges = np.linspace(segment.start_s, segment.end_s, len(texts) + 1).tolist()
    return tuple(map(Word, texts, edges, edges[1:]))


def shipped_words(timings: Path) -> Mapping[str, tuple[Word, ...]]:
    return _shipped_words(timings, timings.stat().st_mtime_ns if timings.exists() else None)


@lru_cache(maxsize=1)
def _shipped_words(timings: Path, _modified_ns: int | None) -> dict[str, tuple[Word, ...]]:
    stored = read_json(timings, dict[str, list[tuple[float, float, str]] | None], REFETCH)
    return {
        name: tuple(Word(text.strip(), start_s, end_s) for start_s, end_s, text in words or ())
        for name, words in stored.items()
    }


def _lacking_file(item: Item) -> Path | None:
    return next((path for path in map(item.path, item.files) if not path.is_file()), None)


def _item(root: Path, index: int, row: PublishedRow, quick: bool) -> Item:
    target = str(row.readers.target)
    partners = () if row.readers.partner is None else (str(row.readers.partner),)
    tir_db = row.levels.tir_db if row.levels and not row.target_absent else None
    capture = row.capture or _V1Capture()
    backgrounds = capture.background if isinstance(capture.background, list) else [capture.background]
    item = Item(
        id=row.id,
        index=index,
        kind="long" if row.long else "clip",
        duration_s=row.window.length,
        target_absent=row.target_absent,
        quick=quick,
        target_reader=target,
        partner_readers=partners,
        buckets=_buckets(row),
        folder=root / "items" / row.id,
        files=_FILES,
        remedy=REFETCH,
        stems_before_device=True,
        turns=tuple(turn for turn in _turns(row) if turn.phrases),
        clusters=(target, *partners),
        target_dominates=tir_db is not None and tir_db >= _DOMINATES_FROM_DB,
        narrowband=_NARROWBAND.get(str(row.buckets.get("capture")), False),
    )
    conditions = known_conditions(
        target_to_others_db=tir_db,
        # Each side of a call has a background, and the louder one counts.
        snr_db=min((one.snr_db for one in backgrounds if one and one.snr_db is not None), default=None),
        overlap_share=overlap_share(item.segments),
        sample_s=row.sample.length_s if row.sample else None,
        rt60_s=capture.room.rt60_s if capture.room else None,
    )
    return replace(item, conditions=conditions)


def _turns(row: PublishedRow) -> Iterator[Turn]:
    """An absent item lists the target's placements, though they are not heard."""
    for one in row.placements:
        if one.role == "partner" or not row.target_absent:
            reader = str(getattr(row.readers, one.role))
            phrases = _phrases([one], one.start, row.window.length)
            yield Turn(reader, one.role, one.start, one.start + one.seconds, False, phrases)
    for voice in row.bystanders or ():
        if phrases := _phrases(voice.pieces, voice.start_s, row.window.length):
            yield Turn(str(voice.reader), "bystander", voice.start_s, phrases[-1].end_s, False, phrases)


def _phrases(pieces: Sequence[_V1Piece], start_s: float, length_s: float) -> tuple[Phrase, ...]:
    """Each plays from the beginning of its utterance. Only what lies inside the item is kept."""
    phrases = []
    for piece in pieces:
        first_s, last_s = max(0.0, -start_s), min(piece.seconds, length_s - start_s)
        if first_s < last_s:
            phrases.append(Phrase(piece.utterance_id, first_s, last_s, start_s + first_s, 0.0, False, piece.text))
        start_s += piece.seconds + _BETWEEN_PIECES_S
    return tuple(phrases)


def _buckets(row: PublishedRow) -> dict[str, str]:
    """Their buckets keep their names and labels, but for the two that every set of ours has."""
    theirs = {name: _label(value) for name, value in row.buckets.items() if name not in ("long", "target_absent")}
    return theirs | {
        "duration": "long" if row.long else "clip",
        "voices": "target absent" if row.target_absent else "target and partner",
    }


def _label(value: str | bool | float | None) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return NOT_APPLICABLE if value is None else value if isinstance(value, str) else f"{value:g}"
