"""Where corpora are kept. No file here names the cache's own path, so the folder can be moved.

corpora/<key>/                   a corpus in its official layout
corpora/<key>/.fetched/<part>    a receipt, written once the part is whole
corpora/downloads/               unfinished downloads, and archives that the user put there
corpora/unpacked/<digest>/       an archive that was given as a source flag
"""

import errno
import filecmp
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from rightvoice.data_sources.corpus import Archive, Corpus, Part
from rightvoice.data_sources.folders import list_files
from rightvoice.errors import RightVoiceError
from rightvoice.util.files import cache_dir, digest, read_json, remove, write_json
from rightvoice.util.overwrite import check_replaceable
from rightvoice.util.progress import notify

MOVE_CACHE = "set RIGHTVOICE_CACHE to a folder on another disk"
REFETCH = "Delete it and run `rightvoice fetch`"
RECEIPTS = ".fetched"


class Receipt(msgspec.Struct, frozen=True):
    format_version: int
    checksums: dict[str, str]
    files: list[str]


def corpora_dir() -> Path:
    return cache_dir().absolute() / "corpora"


def corpus_dir(corpus: Corpus) -> Path:
    return corpora_dir() / corpus.key


def downloads_dir() -> Path:
    return corpora_dir() / "downloads"


def partial_path(archive: Archive) -> Path:
    """Named by checksum, so that a download resumes from any mirror of the same file and from no other."""
    return downloads_dir() / f"{archive.name}.{digest(archive.checksum, length=8)}.partial"


def has_part(corpus: Corpus, part: Part) -> bool:
    """Every file must still be there: a build from a cache that was thinned out would not be the benchmark."""
    if not _receipt_path(corpus, part).is_file():
        return False
    folder = corpus_dir(corpus)
    return all(os.access(f"{folder}/{file}", os.F_OK) for file in read_receipt(corpus, part).files)


def read_receipt(corpus: Corpus, part: Part) -> Receipt:
    return read_json(_receipt_path(corpus, part), Receipt, REFETCH)


def add_part(corpus: Corpus, part: Part, unpacked: Path) -> None:
    receipt = Receipt(1, {archive.name: archive.checksum for archive in part.archives}, list_files(unpacked))
    _check_replaceable(corpus, unpacked, receipt.files)
    _move_into(unpacked, corpus_dir(corpus))
    write_json(_receipt_path(corpus, part), receipt, indent=0)


@contextmanager
def writing() -> Iterator[Path]:
    """Hold the cache against other processes, and yield a path to unpack at, which is removed afterwards."""
    scratch = corpora_dir() / ".unpacking"
    try:
        downloads_dir().mkdir(parents=True, exist_ok=True)
        lock = FileLock(corpora_dir() / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            notify(f"Waiting for another rightvoice that is writing to {corpora_dir()}.")
            lock.acquire()
        try:
            remove(scratch)
            yield scratch
        finally:
            remove(scratch)
            lock.release()
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            remedy = f"Free some space and run the command again, which keeps what is downloaded; or {MOVE_CACHE}"
            raise RightVoiceError(corpora_dir(), "the disk is full", remedy) from None
        raise RightVoiceError(
            error.filename or corpora_dir(),
            error.strerror or str(error),
            "Check the path and its permissions; RIGHTVOICE_CACHE names the cache's folder",
        ) from None


def _check_replaceable(corpus: Corpus, unpacked: Path, files: Sequence[str]) -> None:
    """A file that is there already is ours if a receipt lists it, or if a stopped fetch left the same bytes."""
    folder = corpus_dir(corpus)
    receipts = (read_json(path, Receipt, REFETCH) for path in (folder / RECEIPTS).glob("*.json"))
    listed = {file for receipt in receipts for file in receipt.files}
    check_replaceable(
        (folder / file for file in files if file not in listed),
        lambda path: filecmp.cmp(path, unpacked / path.relative_to(folder), shallow=False),
        f"Move it away, or {MOVE_CACHE}",
    )


def _receipt_path(corpus: Corpus, part: Part) -> Path:
    return corpus_dir(corpus) / RECEIPTS / f"{part.name}.json"


def _move_into(source: Path, target: Path) -> None:
    """Parts share top folders, so folders that exist are merged."""
    if source.is_dir() and target.is_dir():
        for child in list(source.iterdir()):
            _move_into(child, target / child.name)
    else:
        source.replace(target)
