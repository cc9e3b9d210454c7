"""Published 8 kHz audio inside a 16 kHz set, such that SI-SDR is what it is at 8 kHz."""

import numpy as np

from rightvoice.audio import Samples

NATIVE_RATE = 8_000


def doubled(samples: Samples) -> Samples:
    """Twice the rate, by Fourier interpolation along the first axis.

    Every second sample is the original's, and no band is lost, so ratios of energies stay as they were. An ordinary
    resampler fades out from 3.7 kHz, and so forgives whatever a system does there.

    >>> doubled(np.float32([0, 1, 0, -1]))[::2].round(3) + 0
    array([ 0.,  1.,  0., -1.], dtype=float32)
    """
    spectrum = np.fft.rfft(samples.astype(np.float64), axis=0)
    if len(samples) % 2 == 0:
        spectrum[-1] /= 2
    return (2 * np.fft.irfft(spectrum, 2 * len(samples), axis=0)).astype(np.float32)
