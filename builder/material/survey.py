"""Decodes each source file once, to check and describe it, and remembers the result."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
import numpy as np

from rightvoice.audio import Samples, pcm_hash, read_audio, to_pcm
from rightvoice.errors import RightVoiceError
from rightvoice.util.files import cache_dir, digest
from rightvoice.util.jobs import Workers
from rightvoice.util.store import Store

Facts = TypeVar("Facts")

# Raise this when any function given to `survey` changes what it returns.
SURVEY_VERSION = 2
BATCH_FILES = 64
SILENT_PEAK = 1e-3


class Unusable(Exception):
    """Why a source file is left out."""


class Finding(msgspec.Struct, Generic[Facts], frozen=True):
    """Either `facts` or `problem`."""

    sample_hash: str = ""
    facts: Facts | None = None
    problem: str = ""


def survey(
    root: Path,
    files: Sequence[str],
    describe: Callable[[Path], tuple[Samples | str, Facts]],
    kind: type[Facts],
    workers: Workers,
    label: str,
) -> dict[str, Finding[Facts]]:
    """`describe` returns the samples it read, or their hash, and its facts, or raises `Unusable`."""
    cache = Store(cache_dir() / "surveys")
    found: dict[str, Finding[Facts]] = {}
    unknown = {}
    for first in range(0, len(files), BATCH_FILES):
        batch = tuple(files[first : first + BATCH_FILES])
        key = digest(SURVEY_VERSION, kind.__name__, [file_stamp(root / file) for file in batch], length=32)
        if known := cache.find(key, list[Finding[kind]]):  # type: ignore[valid-type]
            found.update(zip(batch, known, strict=True))
        else:
            unknown[batch] = key
    check = partial(_survey_batch, describe, root.absolute())
    for batch, findings in workers.map(check, list(unknown), label, size=len, unit="file"):
        cache.keep(unknown[batch], findings)
        found.update(zip(batch, findings, strict=True))
    return {file: found[file] for file in files}


def sample_hash(samples: Samples) -> str:
    return pcm_hash(to_pcm(samples))[:16]


def require_sound(samples: Samples) -> Samples:
    if not np.isfinite(samples).all():
        raise Unusable("unreadable: it holds NaN or infinity")
    if not len(samples) or np.ptp(samples) < 2 * SILENT_PEAK:
        raise Unusable("silent")
    return samples


def read_sound(path: Path) -> Samples:
    return require_sound(read_audio(path))


def file_stamp(path: Path) -> tuple[object, ...]:
    """A key that every path has. `store.stamp_of` is proof, and so has none for a new file or on Windows."""
    try:
        status = path.stat()
    except OSError:
        return (str(path),)
    return (str(path.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _survey_batch(
    describe: Callable[[Path], tuple[Samples | str, Facts]], root: Path, files: Sequence[str]
) -> list[Finding[Facts]]:
    findings: list[Finding[Facts]] = []
    for file in files:
        try:
            samples, facts = describe(root / file)
            findings.append(Finding(samples if isinstance(samples, str) else sample_hash(samples), facts))
        except Unusable as reason:
            findings.append(Finding(problem=str(reason)))
        except RightVoiceError:
            findings.append(Finding(problem="unreadable"))
    return findings
