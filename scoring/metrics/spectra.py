"""Short-time spectra in the band that every channel keeps, 100 to 3,400 Hz.

A cell is one bin (31.25 Hz) of one 32 ms Hann frame. Frames are 20 ms apart, each centred on a codec packet, and ten of
them make a 200 ms window.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rightvoice.audio import Samples

Cells = NDArray[np.float32]

FFT_LENGTH = 512
HOP = 320
HOPS_PER_WINDOW = 10
WINDOW = HOP * HOPS_PER_WINDOW
BAND = slice(4, 109)
BINS = BAND.stop - BAND.start
ALIKE = 0.7

_HANN = np.hanning(FFT_LENGTH + 1)[:-1].astype(np.float32)
_FRAME_STARTS = np.arange(HOPS_PER_WINDOW) * HOP - (FFT_LENGTH - HOP) // 2
_WINDOWS_AT_ONCE = 16  # keeps the work in the processor's cache


def band_spectra(samples: Samples, windows: NDArray[np.intp]) -> NDArray[np.complex64]:
    """The chosen windows of the signal, as windows by frames by bins."""
    spectra = np.empty((len(windows), HOPS_PER_WINDOW, BINS), np.complex64)
    for block, found in _transforms(samples, windows):
        spectra[block] = found
    return spectra


def band_power(samples: Samples, windows: NDArray[np.intp], needed: NDArray[np.bool_] | None = None) -> Cells:
    """Windows that are not `needed` are left at zero."""
    power = np.empty((len(windows), HOPS_PER_WINDOW, BINS), np.float32)
    rows = np.arange(len(windows))
    if needed is not None:
        power[~needed], rows = 0, rows[needed]
    for block, found in _transforms(samples, windows[rows]):
        magnitudes = np.abs(found)
        power[rows[block]] = np.square(magnitudes, out=magnitudes)
    return power


def _transforms(samples: Samples, windows: NDArray[np.intp]) -> Iterator[tuple[slice, NDArray[np.complex64]]]:
    if not len(windows):
        return
    frames = sliding_window_view(samples, FFT_LENGTH)
    # The very first and last frames move inwards by 6 ms, which spares a padded copy of the signal.
    starts = (windows[:, None] * WINDOW + _FRAME_STARTS).clip(0, len(frames) - 1)
    for start in range(0, len(windows), _WINDOWS_AT_ONCE):
        block = slice(start, start + _WINDOWS_AT_ONCE)
        chosen = frames[starts[block]]
        chosen *= _HANN
        # Without `norm`, numpy widens the transform to float64 and takes five times as long.
        yield block, np.fft.rfft(chosen, norm="forward")[..., BAND].astype(np.complex64, copy=False)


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
