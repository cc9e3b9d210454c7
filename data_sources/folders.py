"""Listing a source folder the same way on every machine."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from rightvoice.audio import AUDIO_SUFFIXES
from rightvoice.errors import RightVoiceError
from rightvoice.formats.audio_files import audio_duration_s

FFMPEG_SUFFIXES = (".m4a", ".aac", ".wma", ".webm", ".amr")
UNREAD_SUFFIXES = (
    *(".3gp", ".ac3", ".aifc", ".ape", ".au", ".awb", ".caf", ".gsm", ".m4b", ".mka", ".mp2", ".oga", ".pcm", ".raw"),
    *(".rf64", ".shn", ".sofa", ".sph", ".spx", ".w64", ".wave", ".wv", ".avi", ".mkv", ".mov", ".mp4"),
)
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


def audio_files(files: Sequence[str]) -> list[str]:
    """An `.m4a` or the like is passed over where it lies beside its conversion."""
    plain = {without_suffix(file) for file in files if file.lower().endswith(AUDIO_SUFFIXES)}
    return [
        file
        for file in files
        if file.lower().endswith(AUDIO_SUFFIXES if without_suffix(file) in plain else FFMPEG_SUFFIXES)
    ]


def unread_audio(files: Sequence[str]) -> dict[str, str]:
    """The audio that no loader can be given, with the reason. A file beside its conversion is no loss."""
    audio = audio_files(files)
    stems = set(map(without_suffix, audio))
    unread = {file: "its name is not UTF-8" for file in audio if file != printable(file)}
    for file in files:
        if file.lower().endswith(UNREAD_SUFFIXES) and without_suffix(file) not in stems:
            unread[file] = "its format is not read"
    return unread


def printable(name: str) -> str:
    """A file's name as JSON can hold it: a byte that is not UTF-8 is written as its escape."""
    return name.encode(errors=sys.getfilesystemencodeerrors()).decode(errors="backslashreplace")


def without_suffix(file: str) -> str:
    return file.rpartition(".")[0]


def duration_s(path: Path) -> float:
    """From the header, to the millisecond; 0 for what cannot be opened as audio."""
    try:
        return round(audio_duration_s(path), 3)
    except RightVoiceError:
        return 0.0
