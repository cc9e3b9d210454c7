"""The RIR that a plan names, simulated or read from its file."""

import math
from pathlib import Path
from threading import Lock
from typing import Any
from unittest.mock import patch

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from rightvoice.audio import SAMPLE_RATE, Samples, to_samples
from rightvoice.builder.material.rirs import DIRECT, aligned, read_rir
from rightvoice.builder.material.survey import file_stamp
from rightvoice.builder.render.portable import convolve, filter_both_ways
from rightvoice.dataset.manifest import Rir, SimulatedRir

EARLY_S = 0.05
SCATTERING = 0.1
SOUND_M_PER_S = 343.0
MOST_POOLED_BYTES = 200_000_000
MOST_MEASURED_BYTES = 40_000_000
# pyroomacoustics has one generator for the process, and a data loader may use threads.
_SEEDED = Lock()


class PooledRir(SimulatedRir, frozen=True):
    """One that many plans name, so it is kept once simulated. A build's never recur."""


def impulse_response(rir: Rir, rooms: Path) -> Samples:
    """It may be shared, and is then read-only."""
    if isinstance(rir, PooledRir):
        return _pooled(rir)
    return simulate(rir) if isinstance(rir, SimulatedRir) else _measured(rooms / rir.file)


def simulate(room: SimulatedRir) -> Samples:
    """Image sources to third order, then ray tracing: as near the asked RT60 as image sources alone, and far faster."""
    import pyroomacoustics as pra

    length, width, height = room.size_m
    surface = 2 * (length * width + length * height + width * height)
    absorption = min(0.95, 0.161 * length * width * height / (surface * room.asked_rt60_s))
    # Its samples repeat only when it is seeded this way and runs on one thread.
    with (
        _SEEDED,
        patch("pyroomacoustics.simulation.rt.fftconvolve", _centred_convolution),
        patch("pyroomacoustics.room.sosfiltfilt", filter_both_ways),
    ):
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


def _centred_convolution(samples: NDArray[Any], kernel: NDArray[Any], mode: str) -> NDArray[Any]:
    """In place of the one convolution in ray tracing, whose rounding depends on the processor."""
    assert mode == "same"
    return convolve(samples, kernel, (len(kernel) - 1) // 2)


def early(rir: Samples) -> Samples:
    return rir[: DIRECT + to_samples(EARLY_S)]


@cached(LRUCache(MOST_POOLED_BYTES, getsizeof=lambda rir: rir.nbytes), lock=Lock())
def _pooled(room: PooledRir) -> Samples:
    return _read_only(simulate(room))


@cached(LRUCache(MOST_MEASURED_BYTES, getsizeof=lambda rir: rir.nbytes), key=file_stamp, lock=Lock())
def _measured(path: Path) -> Samples:
    return _read_only(read_rir(path))


def _read_only(rir: Samples) -> Samples:
    rir.flags.writeable = False
    return rir
