"""Opening a build's folder."""

import os
from dataclasses import fields
from pathlib import Path

import msgspec

from rightvoice.dataset.items import Build, Item
from rightvoice.dataset.manifest import BUILD_INFO, DRY_INDEX, FORMAT_VERSION, MANIFEST, BuildInfo, DryUtterance, Row
from rightvoice.errors import RightVoiceError
from rightvoice.util.files import read_json

REBUILD = "Run the same `rightvoice build` command again"


def open_build(path: str | os.PathLike[str]) -> Build:
    """Open a build, or a set made elsewhere that has `manifest.jsonl` and `items/<id>/`."""
    build = open_unchecked(path)
    if fault := manifest_fault(build):
        raise RightVoiceError(build.root / MANIFEST, fault, f"{REBUILD}: it keeps the audio")
    return build


def manifest_fault(build: Build) -> str | None:
    """Why the manifest is not the whole of what was rendered, if it is not."""
    if build.info is None:
        return None
    counts, distinct = build.info.counts, len({item.id for item in build})
    expected = counts.quick if build.info.rendered == "quick" else counts.clips + counts.long
    expected += 3 * counts.swap_triples
    if distinct == len(build) == expected:
        return None
    rows = "" if distinct == len(build) else f" in {len(build)} rows"
    return f"it lists {distinct} items{rows}, and {BUILD_INFO} expects {expected}"


def open_unchecked(path: str | os.PathLike[str]) -> Build:
    """As `open_build`, also where the manifest lacks rows."""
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
    return read_json(root / BUILD_INFO, BuildInfo, REBUILD, newest_format=FORMAT_VERSION)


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
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise RightVoiceError(f"{path}, line {number}", f"the row is damaged ({error})", REBUILD) from None
    return rows


def read_dry_index(root: Path) -> dict[str, DryUtterance]:
    """Every source utterance that a mixture or a sample uses, by id. `file` is relative to the build."""
    return read_json(root / DRY_INDEX, dict[str, DryUtterance], REBUILD)


def _item(root: Path, row: Row) -> Item:
    shared = {field.name: getattr(row, field.name) for field in fields(Item) if field.name in Row.__struct_fields__}
    return Item(**shared, folder=root / "items" / row.id, row=row)
