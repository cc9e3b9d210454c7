"""Scale-invariant signal-to-distortion ratio (Le Roux et al., 2019).

Both signals are made zero-mean and the sums are float64. There is no epsilon: with one, a silent output scores 0 dB,
above most honest attempts. Here it takes the floor.
"""

import math

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import Samples

FLOOR_DB = -30.0
CEILING_DB = 50.0


def si_sdr(estimate: Samples, reference: Samples) -> float | None:
    """In dB, clamped to -30..50. `None` where the reference is silent.

    >>> voice, noise = np.float32([1, -1, 1, -1]), np.float32([1, 1, -1, -1])
    >>> round(si_sdr(3 * voice + 0.3 * noise, voice), 3), si_sdr(0 * voice, voice), si_sdr(voice, 0 * voice)
    (20.0, -30.0, None)
    """
    return si_sdr_of_centred(centred(estimate), centred(reference))


def centred(samples: Samples) -> NDArray[np.float64]:
    wide = samples.astype(np.float64)
    if len(wide):
        wide -= wide.mean()
    return wide


def si_sdr_of_centred(estimate: NDArray[np.float64], reference: NDArray[np.float64]) -> float | None:
    """For signals that enter several ratios, and are centred once."""
    reference_energy = float(reference @ reference)
    if reference_energy == 0:
        return None
    kept = float(estimate @ reference) ** 2 / reference_energy
    distortion = float(estimate @ estimate) - kept
    if kept == 0:
        return FLOOR_DB
    if distortion <= 0:
        return CEILING_DB
    return min(max(10 * math.log10(kept / distortion), FLOOR_DB), CEILING_DB)
