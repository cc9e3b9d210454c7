"""Results that are slow to make, kept on disk under a name that stands for all that they were made from."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from rightvoice.util.files import atomic, write_json

T = TypeVar("T")


@dataclass(frozen=True)
class DiskCache:
    """A file for each entry, whole or absent. A damaged entry, or a full or read-only folder, costs only time."""

    folder: Path

    def find(self, name: str, kind: type[T]) -> T | None:
        with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
            return msgspec.json.decode((self.folder / f"{name}.json").read_bytes(), type=kind)
        return None

    def keep(self, name: str, value: object) -> None:
        with suppress(OSError):
            write_json(self.folder / f"{name}.json", value, indent=0)

    def value(self, name: str, kind: type[T], make: Callable[[], T]) -> T:
        found = self.find(name, kind)
        if found is None:
            self.keep(name, found := make())
        return found

    def array(self, name: str, make: Callable[[], NDArray[np.float32]]) -> NDArray[np.float32]:
        """At half precision, the first time too, so that a result does not depend on what was cached."""
        path = self.folder / f"{name}.npy"
        with suppress(OSError, ValueError, EOFError):
            return np.load(path).astype(np.float32)
        made = make().astype(np.float16)
        with suppress(OSError), atomic(path) as scratch, scratch.open("wb") as file:
            np.save(file, made)
        return made.astype(np.float32)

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
