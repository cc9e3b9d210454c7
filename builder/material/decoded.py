"""Source audio, kept decoded for the items that follow: decoding is otherwise a fifth of rendering."""

from pathlib import Path
from threading import Lock

import soundfile
from cachetools import LRUCache, cached

from rightvoice.audio import SAMPLE_RATE, Samples, read_audio, read_frames, resample, to_samples
from rightvoice.builder.material.survey import file_stamp

MOST_BYTES = 320_000_000


def _key(path: Path, within_s: tuple[float, float] | None = None) -> object:
    return file_stamp(path), within_s


@cached(LRUCache(MOST_BYTES, getsizeof=lambda samples: samples.nbytes), key=_key, lock=Lock())
def read_source(path: Path, within_s: tuple[float, float] | None = None) -> Samples:
    """As `read_audio`, or a part of that, but shared, and so read-only."""
    if within_s:
        channels, rate = read_channels_within(path, within_s)
        samples = resample(channels.mean(axis=1), rate)
    else:
        samples = read_audio(path)
    samples.flags.writeable = False
    return samples


def read_channels_within(path: Path, within_s: tuple[float, float]) -> tuple[Samples, int]:
    """A format that libsndfile cannot seek in is decoded whole."""
    try:
        with soundfile.SoundFile(path) as file:
            start, end = (round(each * file.samplerate) for each in within_s)
            file.seek(start)
            return read_frames(file, end - start), file.samplerate
    except (soundfile.SoundFileError, OSError):
        return _whole(path)[to_samples(within_s[0]) : to_samples(within_s[1]), None], SAMPLE_RATE


@cached(LRUCache(1), key=file_stamp, lock=Lock())
def _whole(path: Path) -> Samples:
    """The last one is kept whatever its size, or each of its parts would decode it again."""
    return read_audio(path)
