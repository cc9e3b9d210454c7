"""The capturing device's filters and AGC, and the loudspeakers that bystanders come through."""

from functools import cache

import numpy as np

from rightvoice.audio import FRAME, FRAME_S, SAMPLE_RATE, Samples, amplitude, frame_power, speech_level_db
from rightvoice.builder.render.portable import convolve, tanh
from rightvoice.dataset.codecs import Band

# The pass band, and how hard the small amplifier is driven.
LOUDSPEAKERS = {"tv": ((150.0, 6500.0), 0.6), "phone": ((500.0, 3600.0), 1.8), "echo": ((300.0, 7000.0), 1.2)}
FILTER_TAPS = 1025

AGC_RANGE_DB = 9.0
AGC_RISE_DB_PER_S = 3.0
AGC_FALL_DB_PER_S = 12.0
AGC_HOLD_BELOW_DB = 22.0


def band_limit(samples: Samples, band_hz: Band) -> Samples:
    """Without delay or phase shift."""
    return convolve(samples, band_filter(band_hz), FILTER_TAPS // 2)


@cache
def band_filter(band_hz: Band) -> Samples:
    from scipy.signal import firwin

    edges = [edge for edge in band_hz if edge]
    return firwin(FILTER_TAPS, edges, pass_zero=False, fs=SAMPLE_RATE).astype(np.float32)


def through_loudspeaker(samples: Samples, loudspeaker: str) -> Samples:
    band_hz, drive = LOUDSPEAKERS[loudspeaker]
    limited = band_limit(samples, band_hz)
    return tanh(limited * np.float32(drive / (4 * amplitude(speech_level_db(limited)))))


def agc_curve(mixture: Samples) -> Samples:
    """A slow AGC: it steers speech to its mean level, falls faster than it rises, and holds through pauses."""
    level_db = 10 * np.log10(np.convolve(frame_power(mixture), np.ones(30) / 30)[: len(mixture) // FRAME] + 1e-20)
    aim_db = speech_level_db(mixture)
    gains_db, gain_db = [], 0.0
    for error_db in (aim_db - level_db).tolist():
        if error_db < AGC_HOLD_BELOW_DB:
            step_db = min(max(error_db, -AGC_RANGE_DB), AGC_RANGE_DB) - gain_db
            gain_db += min(max(step_db, -AGC_FALL_DB_PER_S * FRAME_S), AGC_RISE_DB_PER_S * FRAME_S)
        gains_db.append(gain_db)
    gains = (10 ** (np.array([0.0, *gains_db]) / 20)).astype(np.float32)
    ramp = np.arange(FRAME, dtype=np.float32) / FRAME
    return (gains[:-1, None] + np.diff(gains)[:, None] * ramp).ravel()
