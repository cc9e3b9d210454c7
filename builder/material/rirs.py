"""Reading a measured room impulse response (RIR), and the measures of any RIR.

Every RIR has its direct sound at sample `DIRECT`, so a voice is heard when its plan says, however far away.
"""

from pathlib import Path

import numpy as np
from msgspec import Struct

from rightvoice.audio import SAMPLE_RATE, Samples, db, read_channels, resample, to_samples
from rightvoice.builder.material.survey import Unusable, require_sound

DIRECT = 40
LONGEST_S = 2.5


class RirFacts(Struct, frozen=True):
    rt60_s: float
    direct_to_reverberant_db: float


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
    energy = np.square(rir, dtype=np.float64)
    ratio_db = db(energy[: 2 * DIRECT].sum()) - db(energy[2 * DIRECT :].sum())
    return rir, RirFacts(round(rt60_s(rir), 3), round(ratio_db, 1))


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


def aligned(samples: Samples, direct: int) -> Samples:
    kept = np.pad(samples, (DIRECT, 0))[direct : direct + to_samples(LONGEST_S)]
    return kept / np.float32(np.sqrt(np.square(kept, dtype=np.float64).sum()))
