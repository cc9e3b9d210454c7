"""Scale-invariant signal-to-distortion ratio (Le Roux et al., 2019).

Both signals are made zero-mean and the sums are float64. There is no epsilon: with one, a silent output scores 0 dB,
above most honest attempts. Here it takes the floor.
"""

import math
from collections.abc import Sequence

import numpy as np

from rightvoice.audio import Samples

FLOOR_DB = -30.0
CEILING_DB = 50.0
_BLOCK = 8_192  # stays in the cache, and under the size at which BLAS would split a sum among threads
_ONES = np.ones(_BLOCK)
_ROUNDING = 1e-12


def si_sdr(estimate: Samples, reference: Samples) -> float | None:
    """In dB, clamped to -30..50. `None` where the reference is silent.

    >>> voice, noise = np.float32([1, -1, 1, -1]), np.float32([1, 1, -1, -1])
    >>> round(si_sdr(3 * voice + 0.3 * noise, voice), 3), si_sdr(0 * voice, voice), si_sdr(voice, 0 * voice)
    (20.0, -30.0, None)
    """
    return si_sdr_of_pairs([estimate, reference], [(0, 1)])[0]


def si_sdr_of_pairs(signals: Sequence[Samples], pairs: Sequence[tuple[int, int]]) -> list[float | None]:
    """For each (estimate, reference) pair of positions in `signals`, in one pass over them."""
    length = len(signals[0])
    sums = np.zeros(len(signals))
    raw = {(i, j): 0.0 for pair in pairs for i in pair for j in pair if i <= j}
    buffer = np.empty((len(signals), _BLOCK))
    for start in range(0, length, _BLOCK):
        block = buffer[:, : length - start]
        rows = list(block)
        for row, signal in zip(rows, signals, strict=True):
            row[:] = signal[start : start + _BLOCK]
        sums += block @ _ONES[: length - start]
        for i, j in raw:
            raw[i, j] += rows[i].dot(rows[j])
    products = {(i, j): float(total - sums[i] * sums[j] / max(length, 1)) for (i, j), total in raw.items()}
    # Of a constant signal, only rounding error is left when its mean is taken off.
    energy = {i: products[i, i] if products[i, i] > _ROUNDING * raw[i, i] else 0.0 for pair in pairs for i in pair}
    return [_ratio_db(energy[i], products[min(i, j), max(i, j)], energy[j]) for i, j in pairs]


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
