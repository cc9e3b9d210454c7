"""The one keyed store: results that are slow to make, kept on disk so that no job does them twice.

Each entry is a file of its own, whole or absent. So a job can be interrupted anywhere, and shards can share a folder.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from rightvoice.util.files import atomic, write_json

T = TypeVar("T")

# A file written this lately could be written again within the same tick of the file system's clock.
_SETTLED_NS = 2_000_000_000


@dataclass(frozen=True)
class Store:
    """A damaged entry counts as absent. So does one that a full or read-only folder refused, unless `must_keep`.

    An entry's name stands for all that it was made from. Or else `made_from` does, as a digest: the entry is then found
    only with the same digest, and a newer one takes its place.
    """

    folder: Path
    must_keep: bool = False

    def find(self, name: str, kind: type[T], made_from: str | None = None) -> T | None:
        with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            data = (self.folder / f"{name}.json").read_bytes()
            if made_from is None:
                return msgspec.json.decode(data, type=kind)
            kept_from, value = msgspec.json.decode(data, type=tuple[str, msgspec.Raw])
            if kept_from == made_from:
                return msgspec.json.decode(value, type=kind)
        return None

    def keep(self, name: str, value: object, made_from: str | None = None) -> None:
        with self._writing():
            write_json(self.folder / f"{name}.json", value if made_from is None else (made_from, value), indent=0)

    def value(self, name: str, kind: type[T], make: Callable[[], T], made_from: str | None = None) -> T:
        found = self.find(name, kind, made_from)
        if found is None:
            self.keep(name, found := make(), made_from)
        return found

    def of_file(self, name: str, path: Path, kind: type[T], make: Callable[[], T]) -> T:
        """What `make` says of a file, such as its digest. It is asked again unless the file is provably unchanged."""
        # Taken before the file is read, so that a write in between is noticed the next time.
        stamp = stamp_of(path)
        return self.value(name, kind, make, stamp) if stamp else make()

    def array(self, name: str, make: Callable[[], NDArray[np.float32]]) -> NDArray[np.float32]:
        """At half precision, the first time too, so that a result does not depend on what was cached."""
        path = self.folder / f"{name}.npy"
        with suppress(OSError, ValueError, EOFError):
            return np.load(path).astype(np.float32)
        made = make().astype(np.float16)
        with self._writing(), atomic(path) as scratch, scratch.open("wb") as file:
            np.save(file, made)
        return made.astype(np.float32)

    def names(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.json"))

    @contextmanager
    def claim(self, name: str, *, wait: bool) -> Iterator[bool]:
        """Keeps other processes from making the same entry. Yields false if one is at it, and `wait` is false."""
        with ExitStack() as held:
            free = True
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(self.folder / f"{name[:3]}.lock", blocking=wait))
            except Timeout:
                free = False
            except (OSError, NotImplementedError):
                pass
            yield free

    def _writing(self) -> AbstractContextManager[None]:
        return nullcontext() if self.must_keep else suppress(OSError)


def stamp_of(path: Path) -> str | None:
    """Text that changes whenever the file does, or `None` if the file's times cannot be relied on.

    A modification time proves nothing: `cp -p`, `rsync` and `tar` all set it. The status-change time cannot be set, and
    any write moves it. Windows, FAT and most object stores do not have it to the nanosecond.
    """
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
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{changed_ns}"
