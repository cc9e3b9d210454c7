"""Measures of one voice, as pure functions of its samples. One that the audio does not define is left out."""

import numpy as np
from scipy import signal

from rightvoice.audio import SAMPLE_RATE, Samples
from rightvoice.scoring.metrics.dnsmos import dnsmos as dnsmos

Values = dict[str, float]

PITCH_HZ = (60.0, 500.0)
BANDWIDTH_RANGE_DB = 50.0
_FEWEST_VOICED_FRAMES = 20
# Praat's standard arguments: the whole sound, periods of 0.1 to 20 ms, neighbours within a factor of 1.3.
_PERIODS = (0, 0, 0.0001, 0.02, 1.3)
_AMPLITUDE_FACTOR = 1.6


def bandwidth(samples: Samples) -> Values:
    """The highest frequency at which the long-term spectrum is within 50 dB of its peak."""
    hz, power = signal.welch(samples, SAMPLE_RATE, "blackmanharris", nperseg=256)
    return {"bandwidth": float(hz[power > power.max() * 10 ** (-BANDWIDTH_RANGE_DB / 10)].max())} if power.any() else {}


def periodicity(samples: Samples) -> Values:
    """By Praat: pitch in semitones above 100 Hz and its range (p10 to p90), jitter, shimmer and harmonics-to-noise."""
    import parselmouth
    from parselmouth.praat import call

    sound = parselmouth.Sound(samples.astype(np.float64), SAMPLE_RATE)
    pitch = sound.to_pitch_ac(time_step=0.01, pitch_floor=PITCH_HZ[0], pitch_ceiling=PITCH_HZ[1])
    frames = pitch.selected_array
    voiced = frames[frames["frequency"] > 0]
    if len(voiced) < _FEWEST_VOICED_FRAMES:
        return {}
    low, middle, high = np.percentile(12 * np.log2(voiced["frequency"] / 100), (10, 50, 90))
    harmonic = voiced["strength"].clip(1e-4, 1 - 1e-4)
    pulses = call([sound, pitch], "To PointProcess (cc)")
    values = {
        "pitch": middle,
        "pitch_range": high - low,
        "jitter": call(pulses, "Get jitter (local)", *_PERIODS),
        "shimmer": call([sound, pulses], "Get shimmer (local)", *_PERIODS, _AMPLITUDE_FACTOR),
        "harmonics_to_noise": np.mean(10 * np.log10(harmonic / (1 - harmonic))),
    }
    return {key: float(value) for key, value in values.items() if np.isfinite(value)}
