"""A set and its items, as scoring and systems see them.

A loader for each kind of set (built, imported, published, made elsewhere) fills the same fields, so nothing outside
this folder asks where a set came from. The defaults say that nothing more is known than the audio.
"""

import hashlib
import sys
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

import soundfile

from rightvoice.audio import SAMPLE_RATE, Pcm, Samples, from_pcm, pcm_hash, read_audio, read_pcm, speech_level_db
from rightvoice.dataset.manifest import Added, BuildInfo, Kind, Measured, Role, Row, SourceInfo, Swap, Turn
from rightvoice.dataset.trials import ImportInfo, Label, Trial
from rightvoice.errors import RightVoiceError
from rightvoice.formats.audio_files import open_audio
from rightvoice.util.store import stamp_of

COMMON_STEMS = ("mixture", "sample", "target", "partner", "others")
STEMS = (*COMMON_STEMS, "target_early", "bystander", "background", "headset", "partner_dry")
RESTORE = "Restore it from where the set came from"
_LOSSLESS = ("pcm", "float", "double", "flac")
_CHANGED = "its samples differ from the manifest's: it was changed or cut short"


@dataclass(frozen=True, repr=False)
class Item:
    """One mixture with its enrollment and stems. Ask `has` before reading a stem, and `path` for its file."""

    id: str
    index: int
    kind: Kind
    duration_s: float
    target_absent: bool
    quick: bool
    target_reader: str | None
    partner_readers: tuple[str, ...]
    buckets: Mapping[str, str] = field(hash=False)
    folder: Path
    # The stored line of a build's or an import's manifest, for users. The product reads the fields below instead.
    row: Row | None = field(default=None, hash=False)
    _: KW_ONLY
    trial: Trial | None = field(default=None, hash=False)

    # Each stem's file in `folder`, and the SHA-256 of its samples where the set gives one.
    files: Mapping[str, str] = field(default_factory=dict, hash=False)
    hashes: Mapping[str, str] = field(default_factory=dict, hash=False)
    # What to do about a file that is lost or changed.
    remedy: str = RESTORE
    # Whether any background has a stem of its own. If not, it is all that the voices leave of the mixture.
    separate_background: bool = False
    # Whether the voices' stems were taken before the device chain, and so lack the mixture's AGC and band limit.
    stems_before_device: bool = False
    # The rate at which the audio was published, from which `audio.doubled` brought it to 16 kHz.
    native_rate: int = SAMPLE_RATE

    # Who speaks when: `turns` where utterances were placed, `labels` where the speech is as it was recorded. A
    # labelled stem is a real channel, which is never quite silent, so its speaker is active only inside the labels.
    turns: tuple[Turn, ...] = field(default=(), hash=False)
    labels: tuple[Label, ...] = field(default=(), hash=False)
    # The folder that holds `dry/`, with the clean utterances of `turns`.
    dry_root: Path | None = None
    # The real recording that the item is cut from, and the parts of it that the item holds.
    recording: str | None = None
    recorded_spans_s: tuple[tuple[float, float], ...] = ()
    swap: Swap | None = None
    # What was added to a user's call, and which items share its excerpt.
    added: Added | None = None

    # What intervals resample: items that share any of these are not independent.
    clusters: tuple[str, ...] = ()
    # The measured values that the item has, by their keys in `buckets.CONDITIONS`.
    conditions: Mapping[str, float] = field(default_factory=dict, hash=False)
    # What the builder measured, by which a pack tells another processor's rounding from other audio.
    measured: Measured | None = None
    # Whether the target is so clearly the main voice that a system needs no enrollment to find it.
    target_dominates: bool = False
    # Whether a bystander is the listener's own voice, come back from a loudspeaker.
    has_echo: bool = False
    # Indices of the 20 ms packets that are known to be lost.
    lost_packets: tuple[int, ...] = ()
    # Whether it went through a telephone-band codec; `None` where that is not known.
    narrowband: bool | None = None

    # Of the files as they were when they matched the manifest. While these hold, reading need not hash them again.
    _stamps: Mapping[str, str | None] = field(default_factory=dict, compare=False)

    def __repr__(self) -> str:
        return f"Item({self.id!r}, kind={self.kind!r}, duration_s={self.duration_s}, stems={self.stems})"

    @property
    def segments(self) -> tuple[Label, ...]:
        """Who speaks when, in order of start: the labels, or else the placed phrases. Empty where that is not known."""
        placed = (
            Label(turn.reader, self._role_in(turn), phrase.start_s, phrase.end_s)
            for turn in self.turns
            for phrase in turn.phrases
        )
        return self.labels or tuple(sorted(placed, key=lambda segment: segment.start_s))

    @property
    def target_speaker(self) -> str:
        """The target's name in `segments`."""
        return (self.target_reader or "").removeprefix(f"{self.recording}/" if self.recording else "")

    @property
    def input_level_db(self) -> float:
        """The mixture's level during speech."""
        known = self.conditions.get("input_level_db")
        return speech_level_db(self.audio("mixture")) if known is None else known

    @property
    def stems(self) -> tuple[str, ...]:
        return tuple(filter(self.has, STEMS))

    def has(self, stem: str) -> bool:
        """Whether the item is meant to have this stem: a file that was lost is an error, not an absence."""
        return stem in self.files

    def path(self, stem: str) -> Path:
        return self.folder / self.files.get(stem, f"{stem}.wav")

    def audio(self, stem: str, span: slice | None = None) -> Samples:
        """One of `stems`, as mono float32 at 16 kHz. A file whose samples are not the manifest's is refused.

        With a `span` of samples, no more than those are held in memory.
        """
        if self.recording and not self.has(stem):
            cause = f"it is a real recording, and has no `{stem}` stem"
            raise RightVoiceError(self.id, cause, f"Use what it has: {', '.join(self.stems)}")
        if span is not None:
            return self._part(stem, span)
        return from_pcm(checked_pcm(self, stem)) if self.hashes.get(stem) else read_audio(self.path(stem))

    def _part(self, stem: str, span: slice) -> Samples:
        path, (start, stop, _) = self.path(stem), span.indices(sys.maxsize)
        with open_audio(path) as file:
            exact = file.codec == "pcm_s16le" if stem in self.hashes else file.codec.startswith(_LOSSLESS)
            seekable = exact and (file.rate, file.channels) == (SAMPLE_RATE, 1)
            part = file.read_within((start / SAMPLE_RATE, stop / SAMPLE_RATE)) if seekable else None
        if part is None:
            return self.audio(stem)[span]
        if stem in self.hashes and not _is_unchanged(self, stem):
            status = path.stat()
            if _hash_in_blocks(path, status.st_mtime_ns, status.st_ctime_ns) != self.hashes[stem]:
                raise RightVoiceError(path, _CHANGED, self.remedy)
        return part[:, 0]

    def _role_in(self, turn: Turn) -> Role:
        """By reader, since the items of a swap triple share their turns."""
        if turn.reader == self.target_reader:
            return "target"
        return "bystander" if turn.role == "bystander" else "partner"


def checked_pcm(item: Item, stem: str) -> Pcm:
    """A stem that the manifest has a hash for."""
    pcm = read_pcm(item.path(stem))
    if pcm is not None and (_is_unchanged(item, stem) or pcm_hash(pcm) == item.hashes[stem]):
        return pcm
    raise RightVoiceError(item.path(stem), _CHANGED, item.remedy)


def _is_unchanged(item: Item, stem: str) -> bool:
    stamp = item._stamps.get(stem)
    return stamp is not None and stamp == stamp_of(item.path(stem))


@lru_cache(maxsize=64)
def _hash_in_blocks(path: Path, *_times_ns: int) -> str:
    """As `pcm_hash`. It is remembered while the file's times stay, so that its parts need not each hash it all."""
    hasher = hashlib.sha256()
    for block in soundfile.blocks(path, 2**20, dtype="int16"):
        hasher.update(block.astype("<i2").data)
    return hasher.hexdigest()


@dataclass(frozen=True)
class AudibleCorpus:
    """A corpus whose audio is in a set, as in "this set's {what} {name}". With no `splits`, its name may give them."""

    what: str
    name: str
    splits: frozenset[str] | None = None


@dataclass(frozen=True, repr=False)
class Build:
    """An open set. It iterates over its items, and is indexed by position or id."""

    root: Path
    id: str
    items: tuple[Item, ...]
    # The stored description of a build or an import, for users. The product reads the fields below instead.
    info: BuildInfo | None = field(default=None, hash=False)
    imported: ImportInfo | None = field(default=None, hash=False)
    _: KW_ONLY

    language: str = "en"
    seed: int | None = None
    # Whether its voices are the demo's, and not people's.
    synthetic: bool = False
    # Whether only the quick subset of a larger set is here.
    partial: bool = False
    # The command that makes the set, and mends it when it is run again.
    made_by: Literal["build", "import", "fetch v1"] | None = None
    # What each of the items' `clusters` is.
    resampled: Literal["reader", "speaker", "recording"] = "reader"
    sources: Mapping[str, SourceInfo] = field(default_factory=dict, hash=False)
    corpora: tuple[AudibleCorpus, ...] = ()
    # Whether its words may be private, as a user's own calls are.
    private: bool = False

    # Sentences for a reader of the scores. `origin` is what the items are, and `notes` how they are scored. `warnings`
    # go with every scoring, and `word_warnings` with one that has words.
    origin: str = "The set was made elsewhere."
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    word_warnings: tuple[str, ...] = ()

    # The subfolder for our own files, in a set that has files of the same names.
    home_name: str = ""
    # The set's own word timings for the utterances of `turns`, and its own scores. Neither is ever written to.
    shipped_timings: Path | None = None
    shipped_scores: Path | None = None

    def __repr__(self) -> str:
        return f"Build({str(self.root)!r}, id={self.id!r}, {len(self)} items)"

    def __iter__(self) -> Iterator[Item]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, key: int | str) -> Item:
        return self._by_id[key] if isinstance(key, str) else self.items[key]

    def select(self, *, quick: bool = False) -> list[Item]:
        """Every item, or the quick subset with the swap triples."""
        return [item for item in self.items if not quick or item.quick or item.kind == "swap"]

    @property
    def home(self) -> Path:
        """Where all that we write for this set goes by default: scores, pages, and the reference systems' outputs."""
        return self.root / self.home_name

    @property
    def has_stems(self) -> bool:
        """Whether the target has a stem. If not, metrics go by the labels."""
        return all(item.has("target") for item in self.items)

    @property
    def has_text(self) -> bool:
        """Whether labels say what was said."""
        return any(label.text is not None for item in self.items for label in item.labels[:1])

    @cached_property
    def _by_id(self) -> dict[str, Item]:
        return {item.id: item for item in self.items}
