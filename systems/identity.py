"""Telling one system from another: what decides its outputs, and the SHA-256 of the files that it names."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

from msgspec import Struct

from rightvoice.systems.protocol import StreamingSystem, System
from rightvoice.util.files import file_digest

# A folder beyond these is a cache or a corpus, and not a model.
MOST_FILES = 10_000
MOST_BYTES = 20 * 10**9


class Identity(Struct, frozen=True, kw_only=True):
    """All that decides a system's outputs, as far as it can be seen. `files` has digests of its code and weights."""

    system: str
    version: str
    settings: dict[str, str]
    uses_sample: bool
    sample_rate: int
    chunk_s: float | None
    files: dict[str, str]
    first: "Identity | None"
    sample_s: float | None = None
    frame_s: float | None = None


def identity_of(system: System, label: str, sources: Sequence[str], no_sample: bool) -> Identity:
    """A file is known by its base name, so that a project can move, unless another of the system's files shares it."""
    names = [*sources, *map(str, system.settings.values())]
    counts = Counter(Path(name).name for name in set(names))
    digests = {Path(name).name if counts[Path(name).name] == 1 else name: _file_sha256(name) for name in names}
    return Identity(
        system=label,
        version=system.version,
        settings={key: str(value) for key, value in system.settings.items()},
        uses_sample=system.uses_sample and not no_sample,
        sample_rate=system.sample_rate,
        chunk_s=system.chunk_s,
        frame_s=float(system.frame_s) if isinstance(system, StreamingSystem) else None,
        files={name: digest[:16] for name, digest in digests.items() if digest},
        first=identity_of(system.first, system.first.name, [], no_sample) if system.first else None,
    )


def setting_digests(system: System) -> dict[str, str]:
    """By setting, for every stage, so that a result says which weights made it."""
    found = {key: _file_sha256(str(value)) or _folder_sha256(str(value)) for key, value in system.settings.items()}
    earlier = setting_digests(system.first) if system.first else {}
    return earlier | dict(system.digests) | {key: digest for key, digest in found.items() if digest}


def _as_path(name: str, exists: Callable[[Path], bool]) -> Path | None:
    try:
        return path if name and exists(path := Path(name).expanduser()) else None
    except (OSError, RuntimeError):  # A setting need not be a path at all.
        return None


def _file_sha256(name: str) -> str | None:
    path = _as_path(name, Path.is_file)
    return _sha256_once(path.absolute(), path.stat().st_ctime_ns) if path else None


@cache
def _sha256_once(path: Path, changed_ns: int) -> str | None:
    """Weights can take seconds to read, and the system's identity needs them too."""
    try:
        return file_digest(path, "sha256")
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
        os.fsencode("".join(f"{_file_sha256(str(file))}  {path}\n" for path, file in paths))
    ).hexdigest()


def _model_files(root: Path) -> Iterator[Path]:
    """Not what git or Python keeps there, which differs between two copies of one model."""
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__pycache__"]
        yield from (path for name in files if not name.startswith(".") and (path := Path(folder, name)).is_file())
