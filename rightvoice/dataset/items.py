"""A set and its items, as scoring and systems see them. A set is one of three kinds:

                     `Build`       `Item`     `hashes`   who spoke when   `target` and `partner`
    built here       `info`        `row`      yes        `turns`          always
    imported         `imported`    `trial`    yes        `labels`         only from a channel for each speaker
    made elsewhere   neither       neither    no         not known        always

So `info`, `row` and `turns` always mean a simulation whose plan and clean speech are at hand. Ask `has` before reading
a stem, and `path` for its file: the items of an imported set share one folder, and the files that are alike.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from rightvoice.audio import Pcm, Samples, from_pcm, pcm_hash, read_audio, read_pcm, speech_level_db
from rightvoice.dataset.codecs import NARROWBAND_RATE, codec_named
from rightvoice.dataset.manifest import BuildInfo, Kind, Row, Swap, Turn
from rightvoice.dataset.trials import ImportInfo, Label, Trial, audio_name
from rightvoice.errors import RightVoiceError
from rightvoice.util.digest_memo import Stamp, stamp_of

STEMS = ("mixture", "sample", "target", "partner", "others", "target_early", "bystander", "background", "headset")
MEND_STEM = "Delete it and run the same `rightvoice {}` command again; `rightvoice verify` lists every such file"


@dataclass(frozen=True)
class Item:
    """One mixture with its sample and stems. In a set made elsewhere, readers may be unknown."""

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
    row: Row | None = field(default=None, repr=False, hash=False)
    trial: Trial | None = field(default=None, repr=False, hash=False, kw_only=True)
    # Of the files as they were when they matched the manifest. While these hold, reading need not hash them again.
    _stamps: Mapping[str, Stamp | None] = field(default_factory=dict, repr=False, compare=False)

    @property
    def swap(self) -> Swap | None:
        stored = self.row or self.trial
        return stored.swap if stored else None

    @property
    def turns(self) -> tuple[Turn, ...]:
        """Who speaks when, with the phrases that they say. Empty where that is not known."""
        return self.row.turns if self.row else ()

    @property
    def labels(self) -> tuple[Label, ...]:
        """Who speaks when in an imported recording, in order of start. Empty in any other item."""
        return self.trial.labels if self.trial else ()

    @property
    def lost_packets(self) -> tuple[int, ...]:
        """Indices of the 20 ms packets that are known to be lost."""
        return self.row.device.lost_packets if self.row else ()

    @property
    def narrowband(self) -> bool | None:
        """Whether it went through a telephone-band codec; `None` where that is not known."""
        if self.trial:
            # A file at a higher rate may still hold a telephone call.
            return self.trial.source_rate <= NARROWBAND_RATE or None
        return codec_named(self.row.device.codec).sample_rate <= NARROWBAND_RATE if self.row else None

    @property
    def input_level_db(self) -> float:
        """The mixture's level during speech."""
        if self.trial:
            return self.trial.input_level_db
        return self.row.measured.input_level_db if self.row else speech_level_db(self.audio("mixture"))

    @property
    def hashes(self) -> Mapping[str, str]:
        """Each stem's name to the SHA-256 of its samples. Empty in a set made elsewhere."""
        if self.trial:
            return self.trial.hashes
        return {name.removesuffix(".wav"): value for name, value in self.row.hashes.items()} if self.row else {}

    @property
    def stems(self) -> tuple[str, ...]:
        return tuple(filter(self.has, STEMS))

    def path(self, stem: str) -> Path:
        if self.trial and stem in self.trial.hashes:
            return self.folder / audio_name(self.trial.hashes[stem])
        return self.folder / f"{stem}.wav"

    def has(self, stem: str) -> bool:
        """Whether the item is meant to have this stem: a file lost from our own build is an error, not an absence."""
        if self.trial:
            return stem in self.trial.hashes
        return f"{stem}.wav" in self.row.hashes if self.row else self.path(stem).is_file()

    def audio(self, stem: str) -> Samples:
        """One of `stems`, as mono float32 at 16 kHz. A file whose samples are not the manifest's is refused."""
        if self.trial and not self.has(stem):
            cause = f"it is a real recording, and has no `{stem}` stem"
            raise RightVoiceError(self.id, cause, f"Use what it has: {', '.join(self.stems)}")
        return from_pcm(checked_pcm(self, stem)) if self.hashes.get(stem) else read_audio(self.path(stem))


def checked_pcm(item: Item, stem: str) -> Pcm:
    """A stem that the manifest has a hash for."""
    path, stamp = item.path(stem), item._stamps.get(stem)
    pcm = read_pcm(path)
    if pcm is not None and ((stamp and stamp == stamp_of(path)) or pcm_hash(pcm) == item.hashes[stem]):
        return pcm
    remedy = MEND_STEM.format("import" if item.trial else "build")
    raise RightVoiceError(path, "its samples differ from the manifest's: it was changed or cut short", remedy)


@dataclass(frozen=True)
class Build:
    """An open build. `info` is `None` unless it was built here, and `imported` unless it was imported."""

    root: Path
    id: str
    items: tuple[Item, ...] = field(repr=False)
    info: BuildInfo | None = field(repr=False, hash=False)
    imported: ImportInfo | None = field(default=None, repr=False, hash=False)

    def __iter__(self) -> Iterator[Item]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, key: int | str) -> Item:
        """By position or by id."""
        return self._by_id[key] if isinstance(key, str) else self.items[key]

    def select(self, *, quick: bool = False) -> list[Item]:
        """Every item, or the quick subset with the swap triples."""
        return [item for item in self.items if not quick or item.quick or item.kind == "swap"]

    @cached_property
    def _by_id(self) -> dict[str, Item]:
        return {item.id: item for item in self.items}
