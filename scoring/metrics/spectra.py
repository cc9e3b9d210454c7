"""Short-time spectra in the band that every channel keeps, 100 to 3,400 Hz.

A cell is one bin (31.25 Hz) of one 32 ms Hann frame. Frames are 20 ms apart, each centred on a codec packet, and ten of
them make a 200 ms window.
"""

from collections.abc import Iterator
from typing import Protocol, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rightvoice.audio import FRAME, Samples

Cells = NDArray[np.float32]
T = TypeVar("T", bound=np.generic)

FFT_LENGTH = 512
HOP = 320
HOPS_PER_WINDOW = 10
WINDOW = HOP * HOPS_PER_WINDOW
FRAMES_PER_WINDOW = WINDOW // FRAME
BAND = slice(4, 109)
BINS = BAND.stop - BAND.start
# The first bin of each: 60, 300, 1,000, 2,000, 3,400 and 5,500 Hz. A DC offset, which nobody hears, stays under them.
WIDE_BANDS = [2, 10, 32, 64, 109, 176]
# Those of them that a telephone carries.
SPEECH_BANDS = slice(1, 4)
ALIKE = 0.7

_HANN = np.hanning(FFT_LENGTH + 1)[:-1].astype(np.float32)
_FRAME_STARTS = np.arange(HOPS_PER_WINDOW) * HOP - (FFT_LENGTH - HOP) // 2
# These keep the work in the processor's cache.
_WINDOWS_AT_ONCE = 32
_FRAMES_AT_ONCE = 400


class Signal(Protocol):
    """An array of samples, or something too long to hold, from which parts can be cut as from one."""

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> Samples: ...


def padded_part(signal: Signal, start: int, stop: int) -> Samples:
    """With zeros beyond the signal's ends.

    >>> padded_part(np.float32([1, 2]), -1, 3)
    array([0., 1., 2., 0.], dtype=float32)
    """
    inside = signal[max(start, 0) : max(stop, 0)]
    if len(inside) == stop - start:
        return inside
    part = np.zeros(stop - start, np.float32)
    part[max(-start, 0) :][: len(inside)] = inside
    return part


def frame_blocks(signal: Signal) -> Iterator[tuple[slice, Samples]]:
    """The whole frames of 10 ms as rows, a block at a time, with their place among all."""
    count = len(signal) // FRAME
    for start in range(0, count, _FRAMES_AT_ONCE):
        stop = min(start + _FRAMES_AT_ONCE, count)
        yield slice(start, stop), signal[start * FRAME : stop * FRAME].reshape(-1, FRAME)


def by_window(values: NDArray[T]) -> NDArray[T]:
    """From a value for each frame of 10 ms to a row for each whole window."""
    return values[: len(values) // FRAMES_PER_WINDOW * FRAMES_PER_WINDOW].reshape(-1, FRAMES_PER_WINDOW)


def band_spectra(samples: Signal, windows: NDArray[np.intp]) -> NDArray[np.complex64]:
    """The chosen windows of the signal, as windows by frames by bins."""
    spectra = np.empty((len(windows), HOPS_PER_WINDOW, BINS), np.complex64)
    for block, found in _transforms(samples, windows):
        spectra[block] = found[..., BAND]
    return spectra


def band_power(samples: Signal, windows: NDArray[np.intp], needed: NDArray[np.bool_] | None = None) -> Cells:
    """Windows that are not `needed` are left at zero."""
    power = np.zeros((len(windows), HOPS_PER_WINDOW, BINS), np.float32)
    rows = np.arange(len(windows)) if needed is None else np.flatnonzero(needed)
    for block, found in _transforms(samples, windows[rows]):
        power[rows[block]] = np.square(np.abs(found[..., BAND]))
    return power


def whole_band_power(samples: Signal, windows: NDArray[np.intp]) -> tuple[Cells, NDArray[np.float32]]:
    """As `band_power`, and each window's power in the `WIDE_BANDS`, which reach beyond that band."""
    power = np.empty((len(windows), HOPS_PER_WINDOW, BINS), np.float32)
    wide = np.empty((len(windows), len(WIDE_BANDS)), np.float32)
    for block, found in _transforms(samples, windows):
        every_bin = np.square(np.abs(found))
        power[block], wide[block] = every_bin[..., BAND], np.add.reduceat(every_bin.sum(axis=1), WIDE_BANDS, axis=1)
    return power, wide


def _transforms(samples: Signal, windows: NDArray[np.intp]) -> Iterator[tuple[slice, NDArray[np.complex64]]]:
    # The very first and last frames move inwards by 6 ms, which spares a padded copy of the signal.
    starts = (windows[:, None] * WINDOW + _FRAME_STARTS).clip(0, len(samples) - FFT_LENGTH)
    for start in range(0, len(windows), _WINDOWS_AT_ONCE):
        block = slice(start, start + _WINDOWS_AT_ONCE)
        first, last = starts[block].min(), starts[block].max()
        chosen = sliding_window_view(samples[first : last + FFT_LENGTH], FFT_LENGTH)[starts[block] - first]
        chosen *= _HANN
        # Without `norm`, numpy widens the transform to float64 and takes five times as long.
        yield block, np.fft.rfft(chosen, norm="forward").astype(np.complex64, copy=False)


def likeness(first: Cells, second: Cells) -> NDArray[np.float32]:
    """For each window, the correlation of two spectrograms of magnitudes, whatever their levels.

    It compares how each bin moves about its own mean, so steady noise and hum have no likeness to speech.
    """
    return np.vecdot(_movement(first), _movement(second))


def _movement(magnitudes: Cells) -> NDArray[np.float32]:
    compressed = np.sqrt(magnitudes)
    moving = (compressed - compressed.mean(axis=-2, keepdims=True)).reshape(
        *magnitudes.shape[:-2], HOPS_PER_WINDOW * BINS
    )
    return moving / np.maximum(np.sqrt(np.vecdot(moving, moving)), 1e-20)[..., None]
