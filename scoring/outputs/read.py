"""Reading one output. What cannot be read faithfully is refused: it never becomes silence."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rightvoice.audio import SAMPLE_RATE, Samples, as_samples, resample_output
from rightvoice.dataset.items import Item
from rightvoice.errors import RightVoiceError
from rightvoice.formats.audio_files import AudioFile, open_audio

LENGTH_TOLERANCE_S = 1.0
LARGEST_FILE_BYTES = 2**30
RATES_HZ = (4_000, 192_000)
MOST_CHANNELS = 16
_SAME_CHANNELS = 1e-3  # of the peak: copies of one channel may be rounded apart
_LONGEST_WHOLE_S = 600.0
_PIECE_S = 60
_LONGEST_S = 6 * 3_600.0


@dataclass(frozen=True)
class Decoded:
    """Mono, and empty for an empty output. `item` is the one that it is for, if known.

    It is at the file's own rate, unless a long recording had to be `resampled_from` that as it was read.
    """

    samples: Samples
    sample_rate: int = SAMPLE_RATE
    item: Item | None = None
    resampled_from: int | None = None

    def at_16k(self) -> Samples:
        if not len(self.samples):
            return self.samples
        return resample_output(
            self.samples, self.sample_rate, native_rate=self.item.native_rate if self.item else SAMPLE_RATE
        )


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
        # A block at a time, so that neither unused channels nor a file of unstated length fill the memory.
        blocks: Iterable[Samples] = (_one_channel(path, block, channel) for block in file.blocks())
        rate, resampled_from = file.rate, None
        if item and item.duration_s > _LONGEST_WHOLE_S and rate > SAMPLE_RATE:
            blocks, rate, resampled_from = _at_16k_in_pieces(blocks, rate), SAMPLE_RATE, rate
        longest_s = min(file.duration_s or math.inf, 2 * item.duration_s if item else _LONGEST_S) + LENGTH_TOLERANCE_S
        samples = _joined(path, blocks, rate, longest_s)
    if _is_empty(len(samples) / rate):
        return Decoded(np.zeros(0, dtype=np.float32))
    _check_length(path, len(samples) / rate, item)
    return Decoded(samples, rate, item, resampled_from)


def checked_array(item: Item, values: object) -> Samples:
    """An output given as an array at 16 kHz, held to the same rules as a file."""
    subject = f"the output for {item.id}"
    samples = as_samples(values, subject)
    _check_length(subject, len(samples) / SAMPLE_RATE, item)
    return samples


@contextmanager
def _opened(path: Path, item: Item | None) -> Iterator[AudioFile | None]:
    """`None` for a file of 0 bytes."""
    size = path.stat().st_size if path.is_file() else None
    if size == 0:
        yield None
        return
    with open_audio(path) as file:
        if file.duration_s and not _is_empty(file.duration_s):
            _check_length(path, file.duration_s, item)
        if size and size > LARGEST_FILE_BYTES:
            cause = f"it is {size / 2**30:.1f} GiB, and the limit is {LARGEST_FILE_BYTES // 2**30} GiB"
            raise RightVoiceError(path, cause, "Write one channel at a lower rate")
        if not RATES_HZ[0] <= file.rate <= RATES_HZ[1] or file.channels > MOST_CHANNELS:
            raise RightVoiceError(
                path,
                f"it has {file.channels} channels at {file.rate} Hz",
                f"Write at most {MOST_CHANNELS} channels, at {RATES_HZ[0]} to {RATES_HZ[1]} Hz",
            )
        yield file


def _joined(path: Path, blocks: Iterable[Samples], rate: int, longest_s: float) -> Samples:
    samples, length = np.empty(round(longest_s * rate), dtype=np.float32), 0
    for block in blocks:
        if length + len(block) > len(samples):
            raise RightVoiceError(path, f"it lasts over {longest_s:.0f} s", "Write an output as long as the mixture")
        samples[length : length + len(block)] = block
        length += len(block)
    return samples[:length]


def _at_16k_in_pieces(blocks: Iterable[Samples], rate: int) -> Iterator[Samples]:
    """Each piece is resampled with a second on both sides, so the joins do not show."""
    pending = np.zeros(rate, dtype=np.float32)
    for block in blocks:
        pending = np.concatenate([pending, block])
        if (seconds := len(pending) // rate) >= _PIECE_S:
            yield resample_output(pending[: seconds * rate], rate)[SAMPLE_RATE:-SAMPLE_RATE]
            pending = pending[(seconds - 2) * rate :]
    yield resample_output(np.pad(pending, (0, rate)), rate)[SAMPLE_RATE:-SAMPLE_RATE]


def _one_channel(path: Path, block: Samples, channel: int | None) -> Samples:
    if block.shape[1] > 1 and channel is not None:
        block = block[:, channel : channel + 1]
    if not np.isfinite(block).all():
        raise RightVoiceError(path, "it holds NaN or infinity", "Mend the system, and write this output again")
    if block.shape[1] > 1 and np.abs(block - block[:, :1]).max() > _SAME_CHANNELS * np.abs(block).max():
        raise RightVoiceError(
            path, f"its {block.shape[1]} channels differ", "Choose one with --channel N (the first is 0)"
        )
    return block[:, 0]


def _is_empty(duration_s: float) -> bool:
    """Some runners write a few samples where a system returns nothing."""
    return duration_s < 0.01


def _check_length(subject: object, duration_s: float, item: Item | None) -> None:
    if item and duration_s and abs(duration_s - item.duration_s) > LENGTH_TOLERANCE_S + 0.001:
        ratio = duration_s / item.duration_s
        raise RightVoiceError(
            subject,
            f"it lasts {duration_s:.2f} s, {ratio:.3f} times the mixture's {item.duration_s:.2f} s",
            f"Write an output within {LENGTH_TOLERANCE_S:g} s of the mixture's length, and check its sample rate",
        )
