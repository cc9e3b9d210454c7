"""Opening a build's folder."""

import os
from pathlib import Path
from typing import TypeVar

import msgspec

from rightvoice.dataset.built_set import built_set, item_count
from rightvoice.dataset.imported_set import imported_set
from rightvoice.dataset.items import Build
from rightvoice.dataset.manifest import BUILD_INFO, DRY_INDEX, FORMAT_VERSION, MANIFEST, BuildInfo, DryUtterance, Row
from rightvoice.dataset.trials import IMPORT_FORMAT_VERSION, IMPORT_INFO, WORK_FOLDER, ImportInfo, Trial
from rightvoice.errors import RightVoiceError
from rightvoice.util.files import read_json

REBUILD = "Run the same `rightvoice build` command again"
REIMPORT = "Run the same `rightvoice import` command again"

Stored = TypeVar("Stored", Row, Trial)


def open_build(path: str | os.PathLike[str]) -> Build:
    """Open a build, an imported set, or a set made elsewhere that has `manifest.jsonl` and `items/<id>/`."""
    build = open_unchecked(path)
    if fault := manifest_fault(build):
        remedy = f"Run the same `rightvoice {build.made_by}` command again: it keeps the audio"
        raise RightVoiceError(build.root / MANIFEST, fault, remedy)
    return build


def manifest_fault(build: Build) -> str | None:
    """Why the manifest is not the whole of what was rendered, if it is not."""
    info = build.info or build.imported
    if info is None:
        return None
    distinct = len({item.id for item in build})
    expected = item_count(info.counts, quick=bool(build.info and build.info.rendered == "quick"))
    if distinct == len(build) == expected:
        return None
    rows = "" if distinct == len(build) else f" in {len(build)} rows"
    return f"it lists {distinct} items{rows}, and {BUILD_INFO if build.info else IMPORT_INFO} expects {expected}"


def open_unchecked(path: str | os.PathLike[str]) -> Build:
    """As `open_build`, also where the manifest lacks rows."""
    root = Path(path).expanduser().absolute()
    if (root / IMPORT_INFO).exists():
        return imported_set(root, read_import_info(root), _read_manifest(root, Trial, REIMPORT))
    if (root / WORK_FOLDER).exists():
        raise RightVoiceError(root, "the import is not finished", f"{REIMPORT}: it resumes")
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
    return built_set(root, info, read_rows(root))


def read_build_info(root: Path) -> BuildInfo:
    return read_json(root / BUILD_INFO, BuildInfo, REBUILD, newest_format=FORMAT_VERSION)


def read_import_info(root: Path) -> ImportInfo:
    return read_json(root / IMPORT_INFO, ImportInfo, REIMPORT, newest_format=IMPORT_FORMAT_VERSION)


def read_rows(root: Path) -> list[Row]:
    return _read_manifest(root, Row, REBUILD)


def _read_manifest(root: Path, kind: type[Stored], remedy: str) -> list[Stored]:
    path = root / MANIFEST
    if not path.is_file():
        raise RightVoiceError(path, "the file is missing", remedy)
    decoder = msgspec.json.Decoder(kind)
    rows = []
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            if line.strip():
                rows.append(decoder.decode(line))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise RightVoiceError(f"{path}, line {number}", f"the row is damaged ({error})", remedy) from None
    return rows


def read_dry_index(root: Path) -> dict[str, DryUtterance]:
    """Every source utterance that a mixture or a sample uses, by id. `file` is relative to the build."""
    return read_json(root / DRY_INDEX, dict[str, DryUtterance], REBUILD)
