"""The simplest system that listens to the sample: it passes the stretches whose pitch is the sample's.

It needs no model. It tells a low voice from a high one, and little else.
"""

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import FRAME, SAMPLE_RATE, Samples, resample
from rightvoice.systems.adapters.gating import apply_gate, moving_sum, widen
from rightvoice.systems.protocol import System

PITCH_RATE = 4000
WINDOW = 200
LOWEST_HZ, HIGHEST_HZ = 65, 400
VOICED_CORRELATION = 0.6
NEAR_SEMITONES = 3.5
# In frames of 10 ms.
VOTE_REACH = 40
FEWEST_VOICED = 8
MARGIN = 10


def pitch_semitones(audio: Samples) -> NDArray[np.float64]:
    """Per 10 ms, by autocorrelation, in semitones above 100 Hz; NaN where there is no pitch."""
    low = np.pad(resample(audio, SAMPLE_RATE, PITCH_RATE), WINDOW // 2)
    frames = np.lib.stride_tricks.sliding_window_view(low, WINDOW)[:: FRAME * PITCH_RATE // SAMPLE_RATE]
    taper = np.hanning(WINDOW)
    correlation = _autocorrelation((frames - frames.mean(axis=1, keepdims=True)) * taper)
    power = correlation[:, :1]
    lags = np.arange(PITCH_RATE // HIGHEST_HZ, PITCH_RATE // LOWEST_HZ + 1)
    of_taper = _autocorrelation(taper)
    strength = correlation[:, lags] / np.maximum(power, 1e-20) / (of_taper[lags] / of_taper[0])
    # Every multiple of the period correlates too, so shorter lags get a head start.
    best = np.argmax(strength - 0.1 * np.log2(lags), axis=1)
    audible = power[:, 0] > np.percentile(power, 95) * 1e-3
    voiced = audible & (strength[np.arange(len(best)), best] > VOICED_CORRELATION)
    return np.where(voiced, 12 * np.log2(PITCH_RATE / lags[best] / 100), np.nan)


def _autocorrelation(frames: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.fft.irfft(np.abs(np.fft.rfft(frames, 512)) ** 2)


def pitch_gate(mixture: Samples, enrollment: Samples) -> Samples:
    enrolled = pitch_semitones(enrollment)
    if np.isnan(enrolled).all():
        return np.zeros_like(mixture)
    pitch = pitch_semitones(mixture)
    voiced = moving_sum(~np.isnan(pitch), VOTE_REACH)
    near = moving_sum(np.abs(pitch - np.nanmedian(enrolled)) < NEAR_SEMITONES, VOTE_REACH)
    return apply_gate(mixture, widen((voiced >= FEWEST_VOICED) & (near > voiced / 2), MARGIN), FRAME)


PITCH_GATE = System(
    name="pitch-gate",
    description="Passes the stretches whose pitch is the sample's",
    licence="Apache-2.0",
    load=lambda: pitch_gate,
    version="1",
)
