"""The audio formats that libsndfile lacks, decoded by the FFmpeg in PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from rightvoice.errors import RightVoiceError

if TYPE_CHECKING:
    from av.container import InputContainer

FFMPEG_SUFFIXES = (".m4a", ".aac", ".wma", ".webm", ".amr")
# FFmpeg goes by content, and would follow a playlist under an audio file's name to other files and hosts.
CONTAINERS = "mov,aac,asf,matroska,amr,mp3,ogg,flac,wav"


def needs_ffmpeg(path: Path) -> bool:
    return path.suffix.lower() in FFMPEG_SUFFIXES


def decode_channels(path: Path) -> tuple[NDArray[np.float32], int]:
    """The first audio track: frames by channels, and its rate."""
    blocks, rates = zip(*decode_blocks(path), strict=True)
    return np.concatenate(blocks, dtype=np.float32), rates[0]


def decode_blocks(path: Path) -> Iterator[tuple[NDArray[np.float32], int]]:
    """As `decode_channels`, a few milliseconds at a time."""
    import av

    with _open_track(path) as container:
        to_floats, floats = av.AudioResampler("flt"), None
        for frame in container.decode(audio=0):
            for floats in to_floats.resample(frame):
                yield np.asarray(floats.to_ndarray(), np.float32).reshape(floats.samples, -1), floats.sample_rate
        if floats is None:
            raise ValueError("it holds no samples")


def track_duration_s(path: Path) -> float:
    """From the header. A browser's recording has none there, and is decoded."""
    with _open_track(path) as container:
        if container.duration:
            return container.duration / 1e6
    channels, rate = decode_channels(path)
    return len(channels) / rate


@contextmanager
def _open_track(path: Path) -> Iterator["InputContainer"]:
    import av

    options = {"format_whitelist": CONTAINERS}
    try:
        # By its absolute path, a name with a colon is never taken for an address.
        with av.open(str(path.absolute()), "r", container_options=options, metadata_errors="ignore") as container:
            if not container.streams.audio:
                raise ValueError("it has no audio track")
            yield container
    except (av.FFmpegError, OSError, ValueError) as error:
        cause = f"it cannot be read as audio ({error})" if path.exists() else "the file is missing"
        raise RightVoiceError(path, cause, "Restore or replace it") from None
