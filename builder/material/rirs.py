"""Reading a measured room impulse response (RIR), and the measures of any RIR.

Every RIR has its direct sound at sample `DIRECT`, so a voice is heard when its plan says, however far away.
"""

from pathlib import Path

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rightvoice.audio import (
    FRAME_S,
    SAMPLE_RATE,
    Samples,
    amplitude,
    db,
    frame_power,
    read_channels,
    resample,
    to_samples,
)
from rightvoice.builder.material.survey import Unusable, require_sound
from rightvoice.dataset.captures import HANDSET_M, NEAR_M
from rightvoice.dataset.manifest import MeasuredRir, Rir

DIRECT = 40
LONGEST_S = 2.5
# A second of a stairwell's RIR falls by 25 dB.
LEAST_DECAY_DB = 15.0
MOST_SWELL_DB = 10.0
# The least direct-to-reverberant ratio (DRR) of a near talker, and of a caller.
NEAR_DRR_DB = 3.0
HANDSET_DRR_DB = 12.0


class RirFacts(Struct, frozen=True):
    """Of the RIR without its noise, which takes over after `length_s`."""

    rt60_s: float
    direct_to_reverberant_db: float
    length_s: float | None = None


def read_rir(path: Path) -> Samples:
    channels, rate = read_channels(path)
    peak = np.abs(channels[:, 0]).max(initial=0.0)
    if not peak > 0:
        raise Unusable("silent")
    samples = require_sound(resample(channels[:, 0] / peak, rate))
    # From afar a reflection can be louder than the direct sound, so take the first peak near the largest.
    magnitude = np.abs(samples)
    onset = int(np.argmax(magnitude >= 0.3 * magnitude.max()))
    return aligned(samples, onset + int(np.argmax(magnitude[onset : onset + 16])))


def describe_rir(path: Path) -> tuple[Samples, RirFacts]:
    rir = read_rir(path)
    power = frame_power(rir)
    # Without the digital silence that pads some files.
    power = power[: np.flatnonzero(power > power.max(initial=0.0) * 1e-12).max(initial=-1) + 1]
    _require_decay(power)
    length_s = _decay_s(power)
    kept = rir[: to_samples(length_s)] if length_s else rir
    return rir, RirFacts(round(rt60_s(kept), 3), round(drr_db(kept), 2), length_s)


def drr_db(rir: Samples) -> float:
    """The direct-to-reverberant ratio: the 5 ms round the direct sound, over all that follows."""
    energy = np.square(rir, dtype=np.float64)
    return db(energy[: 2 * DIRECT].sum()) - db(energy[2 * DIRECT :].sum())


def least_drr_db(distance_m: tuple[float, float]) -> float | None:
    """What a seat at such a distance must reach."""
    if distance_m[1] <= HANDSET_M[1]:
        return HANDSET_DRR_DB
    return NEAR_DRR_DB if distance_m[1] <= NEAR_M[1] else None


def as_planned(samples: Samples, rir: Rir) -> Samples:
    """A measured RIR without its noise; a simulated one with the direct sound that its seat needs."""
    if isinstance(rir, MeasuredRir):
        return samples[: to_samples(rir.length_s)] if rir.length_s else samples
    if rir.least_drr_db is None or (short_db := rir.least_drr_db - drr_db(samples)) <= 0:
        return samples
    return np.concatenate([samples[: 2 * DIRECT] * np.float32(amplitude(short_db)), samples[2 * DIRECT :]])


def rt60_s(rir: Samples) -> float:
    """Schroeder's T20, without the direct sound: close to the mouth it would hide the room."""
    decay = np.cumsum(np.square(rir[: 2 * DIRECT - 1 : -1], dtype=np.float64))[::-1]
    if not decay.any():
        return 0.0
    level_db = 10 * np.log10(decay / decay[0] + 1e-20)
    part = np.flatnonzero((level_db <= -5) & (level_db >= -25))
    if len(part) < 2:
        return 0.0
    slope_db_per_s = np.polyfit(part / SAMPLE_RATE, level_db[part], 1)[0]
    return float(-60 / slope_db_per_s) if slope_db_per_s < -1 else 0.0


def _require_decay(power: NDArray[np.float64]) -> None:
    """Steady noise does not fall, and speech, music and clatter swell again. Under 200 ms is too short to tell."""
    level_db = 10 * np.log10(power[: len(power) // 5 * 5].reshape(-1, 5).mean(axis=1) + 1e-20)
    if len(level_db) < 4:
        return
    if level_db[:2].max() - np.median(level_db[-(len(level_db) // 4) :]) < LEAST_DECAY_DB:
        raise Unusable("not an impulse response: it does not die away")
    swell_db = level_db - np.minimum.accumulate(level_db)
    if (swell_db[level_db > level_db.max() - LEAST_DECAY_DB] > MOST_SWELL_DB).any():
        raise Unusable("not an impulse response: it swells again")


def _decay_s(power: NDArray[np.float64]) -> float | None:
    """Where the decay meets the noise: the knee of the best fit of a falling line and a level one, in dB."""
    level_db = 10 * np.log10(power[1:] + power.max(initial=0.0) * 1e-12)
    if len(level_db) < 10:
        return None
    frames = np.arange(len(level_db))
    shapes = np.minimum(frames, frames[2:, None]).astype(np.float64)
    shapes -= shapes.mean(axis=1, keepdims=True)
    knee = 2 + int(np.argmin(shapes @ level_db / np.linalg.norm(shapes, axis=1)))
    return round((knee + 2) * FRAME_S, 2) if knee < 0.9 * len(level_db) else None


def aligned(samples: Samples, direct: int) -> Samples:
    kept = np.pad(samples, (DIRECT, 0))[direct : direct + to_samples(LONGEST_S)]
    return kept / np.float32(np.sqrt(np.square(kept, dtype=np.float64).sum()))
