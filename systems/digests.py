"""The SHA-256 of the files and folders that a system's settings name, so that a result says which weights made it."""

import hashlib
import os
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from rightvoice.systems.protocol import System

# A folder beyond these is a cache or a corpus, and not a model.
MOST_FILES = 10_000
MOST_BYTES = 20 * 10**9


def setting_digests(system: System) -> dict[str, str]:
    """By setting, for every stage."""
    found = {key: file_sha256(str(value)) or _folder_sha256(str(value)) for key, value in system.settings.items()}
    earlier = setting_digests(system.first) if system.first else {}
    return earlier | dict(system.digests) | {key: digest for key, digest in found.items() if digest}


def as_file(name: str) -> Path | None:
    return _as_path(name, Path.is_file)


def _as_path(name: str, exists: Callable[[Path], bool]) -> Path | None:
    try:
        return path if name and exists(path := Path(name).expanduser()) else None
    except (OSError, RuntimeError):  # A setting need not be a path at all.
        return None


def file_sha256(name: str) -> str | None:
    path = as_file(name)
    return _sha256_once(path.absolute(), path.stat().st_ctime_ns) if path else None


@cache
def _sha256_once(path: Path, changed_ns: int) -> str | None:
    """Weights can take seconds to read, and the system's identity needs them too."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def _folder_sha256(name: str) -> str | None:
    """Of the lines that `sha256sum` prints for its files, sorted by path."""
    if not (root := _as_path(name, Path.is_dir)):
        return None
    files = list(islice(_model_files(root), MOST_FILES + 1))
    if not 0 < len(files) <= MOST_FILES or sum(file.stat().st_size for file in files) > MOST_BYTES:
        return None
    paths = sorted((file.relative_to(root).as_posix(), file) for file in files)
    return hashlib.sha256(
        os.fsencode("".join(f"{file_sha256(str(file))}  {path}\n" for path, file in paths))
    ).hexdigest()


def _model_files(root: Path) -> Iterator[Path]:
    """Not what git or Python keeps there, which differs between two copies of one model."""
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__pycache__"]
        yield from (path for name in files if not name.startswith(".") and (path := Path(folder, name)).is_file())
