"""Digests of files that provably have not changed, so that scoring again need not read gigabytes.

A modification time proves nothing: `cp -p`, `rsync` and `tar` all set it. The status-change time cannot be set, and any
write moves it. Where it is not to be had to the nanosecond (Windows, FAT, most object stores), every file is hashed.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from rightvoice.util.files import write_json

Stamp = tuple[int, int, int, int]

# A file written this lately could be written again within the same tick of the file system's clock.
_SETTLED_NS = 2_000_000_000


class DigestMemo:
    """Kept at `path`, by a name for each file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._known: dict[str, tuple[Stamp, str]] = {}
        self._changed = False
        with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
            self._known = msgspec.json.decode(path.read_bytes(), type=dict[str, tuple[Stamp, str]])

    def recall(self, name: str, stamp: Stamp | None) -> str | None:
        known = self._known.get(name)
        return known[1] if known and known[0] == stamp else None

    def remember(self, name: str, stamp: Stamp | None, digest: str) -> None:
        """Take the stamp before reading the file, so that a write in between is noticed the next time."""
        if stamp:
            self._known[name] = (stamp, digest)
            self._changed = True

    def save(self) -> None:
        if self._changed:
            write_json(self._path, self._known, indent=0)


def stamp_of(path: Path) -> Stamp | None:
    """`None` if the file's times cannot be relied on."""
    try:
        # Through an open file, because NFS may answer a plain stat from its cache.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            status = os.fstat(descriptor)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    changed_ns = status.st_ctime_ns
    if os.name != "posix" or changed_ns % 100 == 0 or time.time_ns() - changed_ns < _SETTLED_NS:
        return None
    return (status.st_ino, status.st_size, status.st_mtime_ns, changed_ns)
