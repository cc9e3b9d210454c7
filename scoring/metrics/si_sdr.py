"""Scale-invariant signal-to-distortion ratio (Le Roux et al., 2019).

Both signals are made zero-mean and the sums are float64. There is no epsilon: with one, a silent output scores 0 dB,
above most honest attempts. Here it takes the floor.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import FRAME, Samples
from rightvoice.scoring.metrics.catalogue import SI_SDR_LIMITS_DB
from rightvoice.scoring.metrics.spectra import Signal

FLOOR_DB, CEILING_DB = map(float, SI_SDR_LIMITS_DB)
_BLOCK = 100 * FRAME  # stays in the processor's cache
_ONES = np.ones(FRAME)
_ROUNDING = 1e-12


def si_sdr(estimate: Samples, reference: Samples) -> float | None:
    """In dB, clamped to -30..50. `None` where the reference is silent.

    >>> voice, noise = np.float32([1, -1, 1, -1]), np.float32([1, 1, -1, -1])
    >>> round(si_sdr(3 * voice + 0.3 * noise, voice), 3), si_sdr(0 * voice, voice), si_sdr(voice, 0 * voice)
    (20.0, -30.0, None)
    """
    return FrameSums([estimate, reference], [(0, 1)]).si_sdr(0, 1)


class FrameSums:
    """What SI-SDR needs of some signals, summed in each 10 ms frame. One pass then serves any choice of frames.

    `pairs` are an estimate's and a reference's positions in `signals`. Samples outside the `span` do not count.
    """

    def __init__(self, signals: Sequence[Signal], pairs: Sequence[tuple[int, int]], span: slice = slice(None)) -> None:
        start, stop, _ = span.indices(len(signals[0]))
        frames = -(-len(signals[0]) // FRAME)
        self._counts = np.diff(np.clip(np.arange(frames + 1) * FRAME, start, max(start, stop)))
        self._sums = np.zeros((len(signals), frames))
        self._products = {(i, j): np.zeros(frames) for pair in pairs for i in pair for j in pair if i <= j}
        buffer = np.zeros((len(signals), _BLOCK))
        for first in range(start // FRAME * FRAME, stop, _BLOCK):
            low, high = max(first, start), min(first + _BLOCK, stop)
            buffer[:, high - first :] = 0
            for row, signal in zip(buffer, signals, strict=True):
                row[low - first : high - first] = signal[low:high]
            place = slice(first // FRAME, -(-high // FRAME))
            block = buffer.reshape(len(signals), -1, FRAME)[:, : place.stop - place.start]
            self._sums[:, place] = np.vecdot(block, _ONES)
            for (i, j), products in self._products.items():
                np.vecdot(block[i], block[j], out=products[place])

    def si_sdr(self, estimate: int, reference: int, frames: NDArray[np.intp] | slice = slice(None)) -> float | None:
        """Over these frames, joined end to end."""
        count = max(int(self._counts[frames].sum()), 1)

        def about_the_means(i: int, j: int) -> float:
            raw = self._products[min(i, j), max(i, j)][frames].sum()
            centred = float(raw - self._sums[i, frames].sum() * self._sums[j, frames].sum() / count)
            # Of a constant signal, only rounding error is left when its mean is taken off.
            return 0.0 if i == j and centred <= _ROUNDING * raw else centred

        pairs = ((estimate, estimate), (estimate, reference), (reference, reference))
        return _ratio_db(*(about_the_means(*pair) for pair in pairs))


def _ratio_db(estimate_energy: float, product: float, reference_energy: float) -> float | None:
    if reference_energy == 0:
        return None
    kept = product**2 / reference_energy
    distortion = estimate_energy - kept
    if kept == 0 or estimate_energy == 0:
        return FLOOR_DB
    if distortion <= 0:
        return CEILING_DB
    return min(max(10 * math.log10(kept / distortion), FLOOR_DB), CEILING_DB)
