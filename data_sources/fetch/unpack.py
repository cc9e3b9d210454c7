"""Unpacking tar and zip archives. Only plain files are made, and only inside the folder given."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import IO, Any

from stream_unzip import UnzipError, stream_unzip

from rightvoice.data_sources.folders import is_junk
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.formats.audio_files import audio_duration_s
from rightvoice.util.progress import notify, progress_bar

ARCHIVE_NAME = re.compile(r".*\.(zip|z\d\d+|tar|tgz|tar\.(gz|bz2|xz))", re.IGNORECASE)
OUTSIDE = re.compile(r"^/|^[A-Za-z]:|(^|/)\.\. *(/|$)|\0")
DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, UnzipError, EOFError, UnicodeError)
CHUNK_BYTES = 1 << 20
SPLIT_MARK = b"PK\7\x08"
GET_AGAIN = "Download or copy it again"


class BadArchive(RightVoiceError):
    """An archive that cannot be unpacked, or must not be."""


@dataclass(frozen=True)
class Destination:
    """Takes one archive's members."""

    archive: object
    folder: Path
    keep: Callable[[str], bool]
    links: list[str] = field(default_factory=list)

    def place(self, member: str) -> Path | None:
        """Where a member goes; `None` if it is not wanted."""
        name = member.replace("\\", "/")
        if OUTSIDE.search(name):
            raise BadArchive(
                self.archive, f"its member {member!r} would land outside the folder", "Get a sound copy of the archive"
            )
        steps = [step for step in name.split("/") if step not in ("", ".")]
        wanted = steps and not name.endswith("/") and not any(map(is_junk, steps)) and self.keep("/".join(steps))
        return self.folder.joinpath(*steps) if wanted else None

    def write(self, path: Path, chunks: Iterable[bytes]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.writelines(chunks)


@contextmanager
def unpacking(archive: object, folder: Path, keep: Callable[[str], bool]) -> Iterator[Destination]:
    folder.mkdir(parents=True, exist_ok=True)
    destination = Destination(archive, folder, keep)
    try:
        yield destination
    except (*DAMAGE, OSError) as error:
        # gzip and bz2 report damage as an OSError with no errno; a full disk has one.
        if isinstance(error, OSError) and error.errno is not None:
            raise
        raise BadArchive(
            archive, f"it is damaged or cut short ({str(error) or type(error).__name__})", GET_AGAIN
        ) from None
    if destination.links:
        notify(f"{archive}: links and special files are not unpacked: {name_some(destination.links, 3)}.")


def pieces_of(path: Path) -> list[Path]:
    """The files that make up an archive, in order: itself, or all of a split zip, whichever piece is named."""
    if not path.suffix.lower().startswith(".z"):
        return [path]
    last = path if path.suffix.lower() == ".zip" else path.with_suffix(".zip")
    count = _count_pieces(last) if last.is_file() else 1
    pieces = [*(last.with_suffix(f".z{number:02}") for number in range(1, min(count, 10_000))), last]
    if missing := [piece.name for piece in pieces if not piece.is_file()]:
        raise RightVoiceError(path, f"it is a split zip that lacks {name_some(missing)}", "Put every piece beside it")
    return pieces


def unpack(name: str, pieces: Sequence[Path], destination: Destination) -> None:
    with progress_bar(f"Unpacking {name}", sum(piece.stat().st_size for piece in pieces), "B") as bar:
        if len(pieces) > 1:
            _unpack_split_zip(pieces, destination, bar)
        elif name.lower().endswith(".wav"):
            _copy_wav(name, pieces[0], destination, bar)
        elif name.lower().endswith(".zip"):
            _unpack_zip(pieces[0], destination, bar)
        else:
            unpack_tar(read_chunks(pieces[0], bar), destination)


def _copy_wav(name: str, path: Path, destination: Destination, bar: Any) -> None:
    """With no checksum to go by, its header at least shows whether it is whole."""
    try:
        audio_duration_s(path)
    except RightVoiceError:
        raise BadArchive(destination.archive, "it is not a whole WAV file", GET_AGAIN) from None
    destination.write(destination.folder / name, read_chunks(path, bar))


def unpack_tar(chunks: Iterator[bytes], destination: Destination) -> None:
    """One pass, to the very end of `chunks`, so that every checksum on the way is compared."""
    raw = io.BufferedReader(_ChunkReader(chunks), CHUNK_BYTES)
    start = raw.peek()
    plain: Any = next((opener(raw) for magic, opener in DECOMPRESSORS.items() if start.startswith(magic)), raw)
    with tarfile.open(fileobj=plain, mode="r|", bufsize=1 << 16) as tar:
        for member in tar:
            if (path := destination.place(member.name)) is None or member.isdir():
                continue
            if member.isfile() and (file := tar.extractfile(member)):
                destination.write(path, _chunks(file))
            elif member.islnk() and (original := destination.place(member.linkname)) and original.is_file():
                path.parent.mkdir(parents=True, exist_ok=True)
                if path != original:
                    shutil.copyfile(original, path)
            else:
                destination.links.append(member.name)
    for stream in (plain, raw):
        while stream.read(CHUNK_BYTES):
            pass


def _unpack_zip(path: Path, destination: Destination, bar: Any) -> None:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            target = destination.place(member.filename)
            if target and stat.S_ISLNK(member.external_attr >> 16):
                destination.links.append(member.filename)
            elif target:
                try:
                    file = archive.open(member)
                except RuntimeError:
                    cause = "it is encrypted, or packed by a method that Python cannot read"
                    raise BadArchive(destination.archive, cause, "Unpack it yourself and name the folder") from None
                with file:
                    destination.write(target, _chunks(file))
            bar.update(member.compress_size)


def _unpack_split_zip(pieces: Sequence[Path], destination: Destination, bar: Any) -> None:
    """`zipfile` refuses these. Joined, and without the mark that opens the first, the pieces read as one stream."""
    streams = [read_chunks(pieces[0], bar, len(SPLIT_MARK)), *(read_chunks(piece, bar) for piece in pieces[1:])]
    for name, _, chunks in stream_unzip(chain(*streams), chunk_size=CHUNK_BYTES):
        if target := destination.place(os.fsdecode(name)):
            destination.write(target, chunks)
        for _ in chunks:  # an unwanted member must be read too, to reach the next
            pass


def _count_pieces(last: Path) -> int:
    """From the zip's end record, which numbers its own piece (PKWARE's APPNOTE, 4.3.15 and 4.3.16)."""
    with last.open("rb") as file:
        file.seek(max(last.stat().st_size - 2**16 - 42, 0))
        before, mark, record = file.read().rpartition(b"PK\5\6")
    if not mark or len(record) < 18:
        raise BadArchive(last, "it is damaged or cut short (the zip's end record is missing)", GET_AGAIN)
    is_zip64 = before[-20:].startswith(b"PK\6\7")
    return int.from_bytes(before[-4:], "little") if is_zip64 else int.from_bytes(record[:2], "little") + 1


def read_chunks(path: Path, bar: Any, start: int = 0) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(start)
        for chunk in _chunks(file):
            bar.update(len(chunk))
            yield chunk


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(CHUNK_BYTES), b"")


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        filled = 0
        while filled < len(buffer):
            if not self._rest:
                if (chunk := next(self._chunks, None)) is None:
                    break
                self._rest = memoryview(chunk)
            count = min(len(buffer) - filled, len(self._rest))
            buffer[filled : filled + count], self._rest = self._rest[:count], self._rest[count:]
            filled += count
        return filled
