"""Convolution with the very samples of `scipy.signal.oaconvolve`, which the editions were made with, in less time."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy.special import lambertw

from rightvoice.audio import Samples

# The FFT takes this many rows at once in little more than the time of one, and any that are left over one by one.
_ROWS_AT_ONCE = 4


def convolve(samples: Samples, kernel: Samples, delay: int) -> Samples:
    """`samples` through `kernel`, at the same length, with the kernel's `delay` removed."""
    if 1 < len(kernel) < len(samples) / 2 and (block := _block(len(kernel))) < len(samples):
        whole = _overlap_add(samples, kernel, block)
    else:
        from scipy.signal import oaconvolve

        whole = oaconvolve(samples, kernel)
    return whole[delay : delay + len(samples)]


@lru_cache(maxsize=16)
def _block(taps: int) -> int:
    """The FFT length that takes the fewest operations. Any other would round differently."""
    overlap = taps - 1
    return int(scipy.fft.next_fast_len(math.ceil(-overlap * lambertw(-1 / (2 * math.e * overlap), k=-1).real)))


def _overlap_add(samples: Samples, kernel: Samples, block: int) -> Samples:
    """Blocks of silence, which are half of a talker's track, are skipped. The kernel is transformed with the rest."""
    step = block - len(kernel) + 1
    starts = [start for start in range(0, len(samples), step) if samples[start] or samples[start : start + step].any()]
    rows = np.zeros((_filled(len(starts) + 1), block), dtype=np.result_type(samples, kernel))
    for row, part in zip(rows, [*(samples[start : start + step] for start in starts), kernel], strict=False):
        row[: len(part)] = part
    spectra = scipy.fft.rfft(rows)
    spectra[: len(starts)] *= spectra[len(starts)]
    whole: NDArray[Any] = np.zeros(len(samples) + block, dtype=rows.dtype)
    for start, row in zip(starts, scipy.fft.irfft(spectra[: _filled(len(starts))], block), strict=False):
        whole[start : start + block] += row
    return whole[: len(samples) + len(kernel) - 1]


def _filled(rows: int) -> int:
    return rows if rows % _ROWS_AT_ONCE == 1 else rows + -rows % _ROWS_AT_ONCE
