"""Listing a source folder the same way on every machine."""

import os
from collections.abc import Iterable
from pathlib import Path

import soundfile

from rightvoice.audio import AUDIO_SUFFIXES

JUNK_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found")


def is_junk(name: str) -> bool:
    """Hidden files, and what file managers and spreadsheets leave behind."""
    return name.startswith((".", "~$")) or name in JUNK_FOLDERS


def list_files(root: Path, depth: int | None = None) -> list[str]:
    """Every file under `root`, sorted, as relative paths with forward slashes. Links are followed."""
    found: list[str] = []

    def visit(folder: Path, prefix: str, above: frozenset[Path]) -> None:
        real = folder.resolve()
        if real in above or len(above) == depth:
            return
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not is_junk(entry.name)]
        for entry in entries:
            if entry.is_dir():
                visit(folder / entry.name, f"{prefix}{entry.name}/", above | {real})
            else:
                found.append(prefix + entry.name)

    visit(root, "", frozenset())
    return sorted(found)


def audio_files(files: Iterable[str]) -> list[str]:
    return [file for file in files if file.lower().endswith(AUDIO_SUFFIXES)]


def without_suffix(file: str) -> str:
    return file.rpartition(".")[0]


def duration_s(path: Path) -> float:
    """From the header, to the millisecond; 0 for what cannot be opened as audio."""
    try:
        return round(soundfile.info(path).duration, 3)
    except (soundfile.SoundFileError, OSError, UnicodeError):
        return 0.0
