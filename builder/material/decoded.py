"""Source audio, kept decoded for the items that follow: decoding is otherwise a fifth of rendering."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any, ParamSpec, TypeVar

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from rightvoice.audio import FULL_SCALE, SAMPLE_RATE, Pcm, Samples, from_pcm, read_audio, resample, to_pcm, to_samples
from rightvoice.builder.material.survey import file_stamp
from rightvoice.formats.audio_files import open_audio

Arguments = ParamSpec("Arguments")
Kept = TypeVar("Kept")

MOST_BYTES = 320_000_000
_KEPT: LRUCache[object, Any] = LRUCache(MOST_BYTES, getsizeof=lambda kept: kept.nbytes)
_KEEPING = Lock()


def cached_by_file(read: Callable[Arguments, Kept]) -> Callable[Arguments, Kept]:
    """For a function of a path, and of further positional arguments. All such share `MOST_BYTES`."""
    return cached(_KEPT, key=lambda path, *more: (read, file_stamp(path), *more), lock=_KEEPING)(read)


@dataclass(frozen=True)
class DecodedSpeech:
    """`stored` is 16-bit where that loses nothing, so that twice as much is kept."""

    stored: NDArray[Any]
    mean: np.float32

    @property
    def nbytes(self) -> int:
        return self.stored.nbytes

    def cut(self, start: int, end: int) -> Samples:
        part = self.stored[start:end]
        return from_pcm(part) if part.dtype == np.int16 else part

    def pcm(self) -> Pcm:
        return self.stored if self.stored.dtype == np.int16 else to_pcm(self.stored)


def decode_speech(path: Path, within_s: tuple[float, float] | None) -> DecodedSpeech:
    """What `read_audio` gives, or a part of that. It may be shared, and so is read-only."""
    if within_s:
        channels, rate = read_channels_within(path, within_s)
        samples = resample(channels.mean(axis=1), rate)
    else:
        samples = read_audio(path)
    steps = samples * FULL_SCALE
    with np.errstate(invalid="ignore"):
        pcm = steps.astype(np.int16)
    stored = pcm if np.array_equal(pcm, steps) else samples
    stored.flags.writeable = False
    return DecodedSpeech(stored, samples.mean())


read_source = cached_by_file(decode_speech)


def read_channels_within(path: Path, within_s: tuple[float, float]) -> tuple[Samples, int]:
    """A format that cannot be entered midway is decoded whole."""
    with open_audio(path) as file:
        if (part := file.read_within(within_s)) is not None:
            return part, file.rate
    return _whole(path)[to_samples(within_s[0]) : to_samples(within_s[1]), None], SAMPLE_RATE


@cached(LRUCache(1), key=file_stamp, lock=Lock())
def _whole(path: Path) -> Samples:
    """The last one is kept whatever its size, or each of its parts would decode it again."""
    return read_audio(path)
