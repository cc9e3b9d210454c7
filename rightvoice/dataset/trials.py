"""The stored form of an imported set: real recordings, cut into trials. Field names here are a file format.

    import_info.json    an `ImportInfo`
    manifest.jsonl      a `Trial` for each item
    audio/              each distinct signal once, named by its hash, however many trials use it
    left_out.csv        what is in no trial, and why
    .import/            what is known of each recording, from which an import resumes

Every trial has a `mixture` and a `sample`. Either all trials of a set have `target` and `partner`, or none has. With
them, a trial may have `background`. Without them, it may have `headset`: the target's close microphone, which is a
ceiling but no part of the mixture, so no signal can be measured against it.
"""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from rightvoice.audio import Pcm, pcm_hash, write_pcm
from rightvoice.dataset.manifest import Added, Counts, Kind, Role, Swap
from rightvoice.util.files import atomic

IMPORT_FORMAT_VERSION = 2
IMPORT_INFO = "import_info.json"
AUDIO_FOLDER = "audio"
WORK_FOLDER = ".import"
LEFT_OUT = "left_out.csv"

Span = tuple[float, float]
SampleSource = Literal["given", "another recording", "same recording", "start of the mixture"]


class Label(Struct, frozen=True, omit_defaults=True):
    """One speaker's word or segment, in seconds from the item's start. Everyone but the target is a `partner`.

    `text` is as people wrote it, less marks such as `[noise]`, and is not normalised. It is `None` in all of an item's
    labels or in none; it is empty where someone is heard but no word is known.
    """

    speaker: str
    role: Role
    start_s: float
    end_s: float
    text: str | None = None
    timed_by: Literal["word", "segment"] = "segment"


class Trial(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A line of `manifest.jsonl`. The mixture is `source_spans_s` of `recording`, joined.

    Readers are the labels' speakers where names are global, and `recording/speaker` where they are not.
    `source_rate` is the recording's own, in Hz. `crosstalk_db` is the level of the target's channel while only others
    talk, relative to while the target does. `hashes` maps each stem's name to the SHA-256 of its samples.

    Recordings of one talk on several devices share a `conversation`. `added` is set where the target is one channel
    alone, to which other sound may be added. Format 1 has neither.
    """

    id: str
    index: int
    kind: Kind
    duration_s: float
    target_absent: bool
    quick: bool
    target_reader: str
    partner_readers: tuple[str, ...]
    swap: Swap | None
    recording: str
    source_spans_s: tuple[Span, ...]
    source_rate: int
    sample_source: SampleSource
    sample_recording: str | None
    sample_spans_s: tuple[Span, ...]
    input_level_db: float
    crosstalk_db: float | None
    buckets: dict[str, str]
    hashes: dict[str, str]
    labels: tuple[Label, ...]
    conversation: str | None = None
    added: Added | None = None


class Crosstalk(Struct, frozen=True):
    """Over the channels of a set, each as in `Trial.crosstalk_db`. A channel's own noise counts too."""

    channels: int
    median_db: float
    worst_db: float


class ImportInfo(Struct, frozen=True, kw_only=True):
    """`source` is a title, such as `Harper Valley`. `request` digests the audio, labels and options that were given.

    `labels` is the least that any recording has: `words` and `segments` have text, `activity` is only who spoke when.
    `notes` are sentences that a reader of the scores should see.
    """

    format_version: int
    build_id: str
    request: str
    source: str
    language: str
    labels: Literal["words", "segments", "activity", "none"]
    stems: bool
    global_speakers: bool
    recordings: int
    speakers: int
    counts: Counts
    left_out: int
    crosstalk: Crosstalk | None
    notes: tuple[str, ...]
    versions: dict[str, str]


def audio_name(sha256: str) -> str:
    return f"{sha256[:24]}.wav"


def store_audio(folder: Path, pcm: Pcm) -> str:
    """Writes a signal under its hash, unless it is there, and returns the hash."""
    sha256 = pcm_hash(pcm)
    if not (path := folder / audio_name(sha256)).is_file():
        with atomic(path) as scratch:
            write_pcm(scratch, pcm)
    return sha256
