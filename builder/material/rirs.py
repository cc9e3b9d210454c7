"""Room responses as samples, simulated or read from a file, and their measures.

Every response has its direct sound at sample `DIRECT`, so a voice is heard when its plan says, however far away.
"""

import math
from pathlib import Path

import numpy as np
from msgspec import Struct

from rightvoice.audio import SAMPLE_RATE, Samples, db, read_channels, resample, to_samples
from rightvoice.builder.material.survey import Unusable, require_sound
from rightvoice.dataset.manifest import SimulatedResponse

DIRECT = 40
EARLY_S = 0.05
LONGEST_S = 2.5
SCATTERING = 0.1
SOUND_M_PER_S = 343.0


class ResponseFacts(Struct, frozen=True):
    rt60_s: float
    direct_to_reverberant_db: float


def simulate(room: SimulatedResponse) -> Samples:
    """Image sources to third order, then ray tracing: as near the asked RT60 as image sources alone, and far faster."""
    import pyroomacoustics as pra

    length, width, height = room.size_m
    surface = 2 * (length * width + length * height + width * height)
    absorption = min(0.95, 0.161 * length * width * height / (surface * room.asked_rt60_s))
    # Its samples repeat only when it is seeded this way and runs on one thread.
    pra.constants.set("num_threads", 1)
    pra.random.seed(room.seed)
    box = pra.ShoeBox(
        room.size_m, fs=SAMPLE_RATE, materials=pra.Material(absorption, SCATTERING), max_order=3, ray_tracing=True
    )
    box.add_source(room.source_m)
    box.add_microphone(room.microphone_m)
    box.compute_rir()
    flight = to_samples(math.dist(room.source_m, room.microphone_m) / SOUND_M_PER_S)
    return _aligned(box.rir[0][0].astype(np.float32), flight + pra.constants.get("frac_delay_length") // 2)


def read_response(path: Path) -> Samples:
    channels, rate = read_channels(path)
    peak = np.abs(channels[:, 0]).max(initial=0.0)
    if not peak > 0:
        raise Unusable("silent")
    samples = require_sound(resample(channels[:, 0] / peak, rate))
    # From afar a reflection can be louder than the direct sound, so take the first peak near the largest.
    size = np.abs(samples)
    onset = int(np.argmax(size >= 0.3 * size.max()))
    return _aligned(samples, onset + int(np.argmax(size[onset : onset + 16])))


def describe_response(path: Path) -> tuple[Samples, ResponseFacts]:
    response = read_response(path)
    energy = np.square(response, dtype=np.float64)
    ratio_db = db(energy[: 2 * DIRECT].sum()) - db(energy[2 * DIRECT :].sum())
    return response, ResponseFacts(round(rt60_s(response), 3), round(ratio_db, 1))


def early(response: Samples) -> Samples:
    return response[: DIRECT + to_samples(EARLY_S)]


def rt60_s(response: Samples) -> float:
    """Schroeder's T20, without the direct sound: close to the mouth it would hide the room."""
    decay = np.cumsum(np.square(response[: 2 * DIRECT - 1 : -1], dtype=np.float64))[::-1]
    if not decay.any():
        return 0.0
    level_db = 10 * np.log10(decay / decay[0] + 1e-20)
    part = np.flatnonzero((level_db <= -5) & (level_db >= -25))
    if len(part) < 2:
        return 0.0
    slope_db_per_s = np.polyfit(part / SAMPLE_RATE, level_db[part], 1)[0]
    return float(-60 / slope_db_per_s) if slope_db_per_s < -1 else 0.0


def _aligned(samples: Samples, direct: int) -> Samples:
    kept = np.pad(samples, (DIRECT, 0))[direct : direct + to_samples(LONGEST_S)]
    return kept / np.float32(np.sqrt(np.square(kept, dtype=np.float64).sum()))
