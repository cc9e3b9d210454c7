"""Measurements kept by what they were made from, so that systems share those of the clean target and the readers."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
import xxhash

from rightvoice.audio import Samples
from rightvoice.scoring.diagnosis.records import METHOD_VERSION
from rightvoice.util.files import atomic, digest, write_json

T = TypeVar("T")

# No system's folder begins with an underscore.
CACHE_FOLDER = "_diagnosis"


def samples_hash(samples: Samples) -> str:
    return xxhash.xxh3_128_hexdigest(np.ascontiguousarray(samples).data)


@dataclass(frozen=True)
class Cache:
    """A file for each measurement, whole or absent. A damaged one is made again."""

    folder: Path

    def find(self, name: str, key: object, kind: type[T]) -> T | None:
        with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
            return msgspec.json.decode(self._path(name, key, ".json").read_bytes(), type=kind)
        return None

    def value(self, name: str, key: object, kind: type[T], make: Callable[[], T]) -> T:
        found = self.find(name, key, kind)
        if found is None:
            found = make()
            write_json(self._path(name, key, ".json"), found, indent=0)
        return found

    def array(self, name: str, key: object, make: Callable[[], Samples]) -> Samples:
        """At half precision, the first time too, so that a result does not depend on what was cached."""
        path = self._path(name, key, ".npy")
        with suppress(OSError, ValueError, EOFError):
            return np.load(path).astype(np.float32)
        made = make().astype(np.float16)
        with atomic(path) as scratch, scratch.open("wb") as file:
            np.save(file, made)
        return made.astype(np.float32)

    def _path(self, name: str, key: object, suffix: str) -> Path:
        return self.folder / name / f"{digest(METHOD_VERSION, key, length=32)}{suffix}"
