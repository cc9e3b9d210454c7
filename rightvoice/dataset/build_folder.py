"""A build as scoring and systems see it: files on disk."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec

from rightvoice.audio import Samples, read_audio
from rightvoice.dataset.manifest import FORMAT_VERSION, BuildInfo, DryUtterance, Kind, Row, Swap
from rightvoice.errors import RightVoiceError
from rightvoice.util.files import read_json

MANIFEST = "manifest.jsonl"
BUILD_INFO = "build_info.json"
DRY_INDEX = "dry/index.json"
REBUILD = "Run the same `rightvoice build` command again"


@dataclass(frozen=True)
class Item:
    """One mixture with its sample and stems. `row` is `None` in a set made elsewhere, and readers may be unknown."""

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

    @property
    def swap(self) -> Swap | None:
        return self.row.swap if self.row else None

    def path(self, stem: str) -> Path:
        return self.folder / f"{stem}.wav"

    def has(self, stem: str) -> bool:
        """Whether the item is meant to have this stem: a file lost from our own build is an error, not an absence."""
        return f"{stem}.wav" in self.row.hashes if self.row else self.path(stem).is_file()

    def audio(self, stem: str) -> Samples:
        """`mixture`, `sample`, `target`, `partner`, `others`, `target_early`, `bystander` or `background`."""
        return read_audio(self.path(stem))


@dataclass(frozen=True)
class Build:
    """An open build. `info` is `None` in a set made elsewhere."""

    root: Path
    id: str
    items: tuple[Item, ...] = field(repr=False)
    info: BuildInfo | None = field(repr=False, hash=False)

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


def open_build(path: str | os.PathLike[str]) -> Build:
    """Open a build, or a set made elsewhere that has `manifest.jsonl` and `items/<id>/`."""
    root = Path(path).expanduser().absolute()
    if not (root / BUILD_INFO).exists():
        if not (root / MANIFEST).is_file():
            raise RightVoiceError(
                root,
                f"there is no build here ({MANIFEST} is missing)",
                "Make one with `rightvoice build`, or name its folder with --build",
            )
        from rightvoice.dataset.foreign_set import open_foreign_set

        return open_foreign_set(root)
    info = read_build_info(root)
    if info.rendered == "none":
        raise RightVoiceError(root, "the build is not finished", f"{REBUILD}: it resumes")
    return Build(root, info.build_id, tuple(_item(root, row) for row in read_rows(root)), info)


def read_build_info(root: Path) -> BuildInfo:
    version = read_json(root / BUILD_INFO, dict[str, object], REBUILD).get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise RightVoiceError(
            root / BUILD_INFO, f"its format {version} is newer than this release reads", "Upgrade rightvoice"
        )
    return read_json(root / BUILD_INFO, BuildInfo, REBUILD)


def read_rows(root: Path) -> list[Row]:
    path = root / MANIFEST
    if not path.is_file():
        raise RightVoiceError(path, "the file is missing", REBUILD)
    decoder = msgspec.json.Decoder(Row)
    rows = []
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            if line.strip():
                rows.append(decoder.decode(line))
        except msgspec.DecodeError as error:
            raise RightVoiceError(f"{path}, line {number}", f"the row is damaged ({error})", REBUILD) from None
    return rows


def read_dry_index(root: Path) -> dict[str, DryUtterance]:
    """Every source utterance that a mixture or a sample uses, by id. `file` is relative to the build."""
    return read_json(root / DRY_INDEX, dict[str, DryUtterance], REBUILD)


def _item(root: Path, row: Row) -> Item:
    return Item(
        id=row.id,
        index=row.index,
        kind=row.kind,
        duration_s=row.duration_s,
        target_absent=row.target_absent,
        quick=row.quick,
        target_reader=row.target_reader,
        partner_readers=row.partner_readers,
        buckets=row.buckets,
        folder=root / "items" / row.id,
        row=row,
    )
