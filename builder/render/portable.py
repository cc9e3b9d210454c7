"""Arithmetic that gives the same bits on every processor.

numpy picks its routines by the processor's vector instructions, and they round complex products, complex magnitudes,
`sin`, `tanh` and linear systems differently. A codec then magnifies one last bit into other errors. Real sums,
products, quotients and square roots are rounded alike everywhere, so each sample is computed with those alone.
"""

import math
from functools import cache
from typing import Any

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from rightvoice.audio import Samples, to_samples

Spectra = NDArray[np.complexfloating[Any, Any]]

_BLOCK_PER_TAP = 4
_FILTER_EDGE = 9
# Past this, tanh is 1 in single precision. Up to it, this many terms of its continued fraction are as precise.
_TANH_REACH, _TANH_TERMS = 9, 14


def product(first: Spectra, second: Spectra) -> Spectra:
    """A purely real or imaginary factor leaves a fused multiply-add nothing to add, and so nothing to round less."""
    total: Spectra = first * second.real
    total += first * (1j * second.imag)
    return total


def magnitude(spectra: Spectra) -> NDArray[Any]:
    return np.sqrt(np.square(spectra.real) + np.square(spectra.imag))


def tanh(samples: Samples) -> Samples:
    """By Lambert's continued fraction."""
    clipped = np.clip(samples, -_TANH_REACH, _TANH_REACH)
    squared, denominator = np.square(clipped), np.full_like(clipped, 2 * _TANH_TERMS + 1)
    for odd in range(2 * _TANH_TERMS - 1, 0, -2):
        np.divide(squared, denominator, out=denominator)
        denominator += odd
    return clipped / denominator


@cache
def quarter_sine(duration_s: float) -> Samples:
    """A rise from 0 to 1. In double precision, whatever differs is lost in rounding to single."""
    return np.sin(np.linspace(0, math.pi / 2, to_samples(duration_s))).astype(np.float32)


def filter_both_ways(sos: NDArray[np.float64], samples: NDArray[Any]) -> NDArray[Any]:
    """`sosfiltfilt` for one section. Its starting state is solved for here, in the order of LAPACK's plain routine."""
    from scipy.signal import sosfilt

    [(b0, b1, b2, _, a1, a2)] = sos.tolist()
    ratio = (1 + a1) * (1 / a2)
    second = (b1 - a1 * b0 - ratio * (b2 - a2 * b0)) / (-1 - ratio)
    state = np.array([[(b2 - a2 * b0 - second) / a2, second]])
    samples = np.pad(samples, _FILTER_EDGE, "reflect", reflect_type="odd")
    for _ in range(2):
        samples = sosfilt(sos, samples, zi=state * samples[0])[0][::-1]
    return samples[_FILTER_EDGE:-_FILTER_EDGE]


def convolve(samples: NDArray[Any], kernel: NDArray[Any], delay: int) -> NDArray[Any]:
    """`samples` through `kernel`, at the same length, with the kernel's `delay` removed.

    By overlap-add. Blocks of silence, which are half of a talker's track, are skipped.
    """
    length = len(samples) + len(kernel) - 1
    block = scipy.fft.next_fast_len(min(max(_BLOCK_PER_TAP * len(kernel), 1024), length), real=True)
    step = block - len(kernel) + 1
    starts = [start for start in range(0, len(samples), step) if samples[start] or samples[start : start + step].any()]
    # The kernel is transformed with the rest, since the FFT takes several rows at once.
    rows = np.zeros((len(starts) + 1, block), dtype=np.result_type(samples, kernel))
    for row, part in zip(rows, [*(samples[start : start + step] for start in starts), kernel], strict=True):
        row[: len(part)] = part
    spectra = scipy.fft.rfft(rows)
    whole = np.zeros(len(samples) + block, dtype=rows.dtype)
    for start, row in zip(starts, scipy.fft.irfft(product(spectra[:-1], spectra[-1]), block), strict=True):
        whole[start : start + block] += row
    return whole[delay : delay + len(samples)]
