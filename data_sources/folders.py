"""Listing a source folder the same way on every machine."""

import os
from collections.abc import Iterable
from pathlib import Path

from rightvoice.audio import AUDIO_SUFFIXES

JUNK_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def list_files(root: Path) -> list[str]:
    """Every file under `root` but hidden ones, sorted, as relative paths with forward slashes. Links are followed."""
    found: list[str] = []

    def visit(folder: Path, prefix: str, above: frozenset[Path]) -> None:
        real = folder.resolve()
        if real in above:
            return
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith(".") and entry.name not in JUNK_FOLDERS]
        for entry in entries:
            if entry.is_dir():
                visit(folder / entry.name, f"{prefix}{entry.name}/", above | {real})
            else:
                found.append(prefix + entry.name)

    visit(root, "", frozenset())
    return sorted(found)


def audio_files(files: Iterable[str]) -> list[str]:
    return [file for file in files if file.lower().endswith(AUDIO_SUFFIXES)]


def base_name(file: str) -> str:
    return file.rpartition("/")[2]
