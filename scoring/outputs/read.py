"""Reading one output. What cannot be read faithfully is refused: it never becomes silence."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import xxhash

from rightvoice.audio import NATIVE_RATE, SAMPLE_RATE, Samples, as_samples, doubled, read_frames, resample_output
from rightvoice.dataset.items import Item
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.outputs.wav_layout import read_layout

LENGTH_TOLERANCE_S = 1.0
LARGEST_FILE_BYTES = 2**30
RATES_HZ = (4_000, 192_000)
MOST_CHANNELS = 16
_SAME_CHANNELS = 1e-3  # of the peak: copies of one channel may be rounded apart
_BLOCK_FRAMES = 2**19
_UNKNOWN_FRAMES = 2**62
_LONGEST_S = 3_600.0
_WRITE_AGAIN = "Write it again as WAV or FLAC"


@dataclass(frozen=True)
class Decoded:
    """Mono, at the file's own rate. An empty output has no samples. `item` is the one that it is for, if known."""

    samples: Samples
    sample_rate: int = SAMPLE_RATE
    item: Item | None = None

    def at_16k(self) -> Samples:
        """An output for a published 8 kHz set goes the way that its stems went, so that SI-SDR is as at 8 kHz."""
        if not len(self.samples):
            return self.samples
        trial = self.item.trial if self.item else None
        if trial and not trial.labels and trial.source_rate == self.sample_rate == NATIVE_RATE:
            return doubled(self.samples)
        return resample_output(self.samples, self.sample_rate)


def file_digest(path: Path) -> str:
    """Of the file's bytes."""
    hasher = xxhash.xxh3_128()
    with _refusing(path), path.open("rb", buffering=0) as file:
        while block := file.read(2**18):
            hasher.update(block)
    return hasher.hexdigest()


def read_output(path: Path, channel: int | None = None) -> Samples:
    """An output of any length as mono at 16 kHz; no samples for an empty one."""
    return decode(path, None, channel).at_16k()


def check_header(path: Path, item: Item) -> None:
    """Refuse what the header alone shows to be wrong, without loading the file."""
    with _opened(path, item):
        pass


def decode(path: Path, item: Item | None, channel: int | None) -> Decoded:
    with _opened(path, item) as file:
        if file is None:
            return Decoded(np.zeros(0, dtype=np.float32))
        if channel is not None and file.channels > 1 and not 0 <= channel < file.channels:
            raise RightVoiceError(path, f"it has no channel {channel}", f"Pass --channel 0 to {file.channels - 1}")
        blocks = _streamed_blocks(path, item) if file.frames >= _UNKNOWN_FRAMES else _blocks(file)
        parts = [_one_channel(path, block, channel) for block in blocks]
        samples = parts[0] if len(parts) == 1 else np.concatenate([*parts, np.zeros(0, dtype=np.float32)])
        if len(samples) < file.frames < _UNKNOWN_FRAMES and file.format != "MP3":  # an MP3's length is an estimate
            raise _cut_off(path, len(samples) / file.frames)
        _check_length(path, len(samples) / file.samplerate, item)
        return Decoded(samples, file.samplerate, item)


def checked_array(item: Item, values: object) -> Samples:
    """An output given as an array at 16 kHz, held to the same rules as a file."""
    subject = f"the output for {item.id}"
    samples = as_samples(values, subject)
    _check_length(subject, len(samples) / SAMPLE_RATE, item)
    return samples


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except soundfile.SoundFileError as error:
        detail = getattr(error, "error_string", str(error)).rstrip(".")
        raise RightVoiceError(path, f"it is not audio, or is cut off or damaged ({detail})", _WRITE_AGAIN) from None
    except OSError as error:
        raise RightVoiceError(path, f"it cannot be read ({error.strerror})", "Check the file's permissions") from None


@contextmanager
def _opened(path: Path, item: Item | None) -> Iterator[soundfile.SoundFile | None]:
    """`None` for a file of 0 bytes."""
    with _refusing(path), path.open("rb") as raw:
        size = path.stat().st_size
        if size == 0:
            yield None
            return
        layout = read_layout(raw, size)
        if layout and layout.promised and layout.size < layout.promised:
            raise _cut_off(path, layout.size / layout.promised)
        if layout and layout.duration_s > _far_too_long_s(item):
            _check_length(path, layout.duration_s, item)
        if size > LARGEST_FILE_BYTES:
            cause = f"it is {size / 2**30:.1f} GiB, and the limit is {LARGEST_FILE_BYTES // 2**30} GiB"
            raise RightVoiceError(path, cause, "Write one channel at a lower rate")
        with soundfile.SoundFile(layout.mended(raw) if layout and layout.promised is None else path) as file:
            if not RATES_HZ[0] <= file.samplerate <= RATES_HZ[1] or file.channels > MOST_CHANNELS:
                raise RightVoiceError(
                    path,
                    f"it has {file.channels} channels at {file.samplerate} Hz",
                    f"Write at most {MOST_CHANNELS} channels, at {RATES_HZ[0]} to {RATES_HZ[1]} Hz",
                )
            if file.frames < _UNKNOWN_FRAMES:
                _check_length(path, file.frames / file.samplerate, item)
            yield file


def _blocks(file: soundfile.SoundFile) -> Iterator[Samples]:
    """A block at a time, so that unused channels never fill the memory."""
    while len(block := read_frames(file, _BLOCK_FRAMES)):
        yield block


def _streamed_blocks(path: Path, item: Item | None) -> Iterator[Samples]:
    """A FLAC from a pipe does not state its length, and soundfile cannot read it."""
    import av

    duration_s = 0.0
    try:
        with path.open("rb") as raw, av.open(raw, mode="r") as container:
            to_floats = av.AudioResampler(format="fltp")
            for frame in container.decode(audio=0):
                duration_s += frame.samples / frame.sample_rate
                if duration_s > _far_too_long_s(item):
                    cause = f"it lasts over {_far_too_long_s(item):.0f} s"
                    raise RightVoiceError(path, cause, "Write an output as long as the mixture")
                yield from (part.to_ndarray().T.astype(np.float32) for part in to_floats.resample(frame))
    except av.FFmpegError as error:
        raise RightVoiceError(path, f"it is cut off or damaged ({error.strerror})", _WRITE_AGAIN) from None


def _one_channel(path: Path, block: Samples, channel: int | None) -> Samples:
    if block.shape[1] > 1 and channel is not None:
        block = block[:, channel : channel + 1]
    _check_finite(path, block)
    if block.shape[1] > 1 and np.abs(block - block[:, :1]).max() > _SAME_CHANNELS * np.abs(block).max():
        raise RightVoiceError(
            path, f"its {block.shape[1]} channels differ", "Choose one with --channel N (the first is 0)"
        )
    return np.ascontiguousarray(block[:, 0])


def _check_finite(subject: object, samples: Samples) -> None:
    if not np.isfinite(samples).all():
        raise RightVoiceError(subject, "it holds NaN or infinity", "Mend the system, and write this output again")


def _far_too_long_s(item: Item | None) -> float:
    return 2 * item.duration_s + LENGTH_TOLERANCE_S if item else _LONGEST_S


def _check_length(subject: object, duration_s: float, item: Item | None) -> None:
    if item and duration_s and abs(duration_s - item.duration_s) > LENGTH_TOLERANCE_S + 0.001:
        ratio = duration_s / item.duration_s
        raise RightVoiceError(
            subject,
            f"it lasts {duration_s:.2f} s, {ratio:.3f} times the mixture's {item.duration_s:.2f} s",
            f"Write an output within {LENGTH_TOLERANCE_S:g} s of the mixture's length, and check its sample rate",
        )


def _cut_off(path: Path, share: float) -> RightVoiceError:
    cause = f"it is cut off: it holds {min(share, 0.999):.3f} times the audio that its header gives"
    return RightVoiceError(path, cause, "Write or copy it again")
