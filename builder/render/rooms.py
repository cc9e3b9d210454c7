"""The RIR that a plan names, simulated or read from its file."""

import math
from pathlib import Path

import numpy as np

from rightvoice.audio import SAMPLE_RATE, Samples, to_samples
from rightvoice.builder.material.rirs import DIRECT, aligned, read_rir
from rightvoice.dataset.manifest import Rir, SimulatedRir

EARLY_S = 0.05
SCATTERING = 0.1
SOUND_M_PER_S = 343.0


def impulse_response(rir: Rir, rooms: Path) -> Samples:
    return simulate(rir) if isinstance(rir, SimulatedRir) else read_rir(rooms / rir.file)


def simulate(room: SimulatedRir) -> Samples:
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
    return aligned(box.rir[0][0].astype(np.float32), flight + pra.constants.get("frac_delay_length") // 2)


def early(rir: Samples) -> Samples:
    return rir[: DIRECT + to_samples(EARLY_S)]
