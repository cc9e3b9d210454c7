"""Opening a build's folder."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from rightvoice.dataset.built_set import built_set, item_count
from rightvoice.dataset.foreign_set import open_foreign_set
from rightvoice.dataset.imported_set import imported_set
from rightvoice.dataset.items import Build
from rightvoice.dataset.manifest import BUILD_INFO, DRY_INDEX, FORMAT_VERSION, MANIFEST, BuildInfo, DryUtterance, Row
from rightvoice.dataset.published_set import MARKS, REFETCH, PublishedRow, published_set
from rightvoice.dataset.trials import IMPORT_FORMAT_VERSION, IMPORT_INFO, WORK_FOLDER, ImportInfo, Trial
from rightvoice.errors import RightVoiceError
from rightvoice.util.files import read_json

REBUILD = "Run the same `rightvoice build` command again"
REIMPORT = "Run the same `rightvoice import` command again"

_BUILT_MARKS = frozenset({"hashes", "timeline", "turns"})

Stored = TypeVar("Stored", bound=msgspec.Struct)


def open_build(path: str | os.PathLike[str]) -> Build:
    """Open a build, an imported set, the published set, or another that has `manifest.jsonl` and `items/<id>/`."""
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
        return imported_set(root, read_import_info(root), read_manifest(root / MANIFEST, Trial, REIMPORT))
    if (root / WORK_FOLDER).exists():
        raise RightVoiceError(root, "the import is not finished", f"{REIMPORT}: it resumes")
    if not (root / BUILD_INFO).exists() and not (root / MANIFEST).is_file():
        raise RightVoiceError(
            root,
            f"there is no build here ({MANIFEST} is missing)",
            "Get one with `rightvoice fetch v1` or `rightvoice build`, or name its folder with --build",
        )
    # Other tools write a build_info.json too, so the manifest's fields say whose set this is.
    fields = _first_fields(root / MANIFEST)
    if not (root / BUILD_INFO).exists():
        if fields >= _BUILT_MARKS:
            remedy = "Restore it, or run the same `rightvoice build` command again"
            raise RightVoiceError(root / BUILD_INFO, "the file is missing from this build", remedy)
        return open_foreign_set(root)
    if fields >= MARKS:
        return published_set(root, read_manifest(root / MANIFEST, PublishedRow, REFETCH))
    if fields and not fields >= _BUILT_MARKS and not _is_versioned(root / BUILD_INFO):
        return open_foreign_set(root)
    info = read_build_info(root)
    if info.rendered == "none":
        raise RightVoiceError(root, "the build is not finished", f"{REBUILD}: it resumes")
    return built_set(root, info, read_rows(root))


def _first_fields(manifest: Path) -> set[str]:
    """Empty where they cannot be read, which is for a loader to explain."""
    with suppress(OSError, ValueError, RecursionError), manifest.open("rb") as lines:
        row = json.loads(next(filter(bytes.strip, lines), b""))
        return set(row) if isinstance(row, dict) else set()
    return set()


def _is_versioned(build_info: Path) -> bool:
    return {"format_version", "build_id"} <= read_json(build_info, dict[str, object], REBUILD).keys()


def read_build_info(root: Path) -> BuildInfo:
    return read_json(root / BUILD_INFO, BuildInfo, REBUILD, newest_format=FORMAT_VERSION)


def read_import_info(root: Path) -> ImportInfo:
    return read_json(root / IMPORT_INFO, ImportInfo, REIMPORT, newest_format=IMPORT_FORMAT_VERSION)


def read_rows(root: Path) -> list[Row]:
    return read_manifest(root / MANIFEST, Row, REBUILD)


def read_manifest(path: Path, kind: type[Stored], remedy: str) -> list[Stored]:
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
