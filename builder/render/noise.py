"""All that is not a voice: layers of noise or music, the microphone's own noise, and the receiver's comfort noise."""

from functools import cache
from itertools import cycle
from pathlib import Path

import numpy as np

from rightvoice.audio import SAMPLE_RATE, Samples, amplitude, frame_power, read_audio, to_samples
from rightvoice.builder.material.decoded import cached_by_file
from rightvoice.builder.material.noise_bank import CROSSFADE_S, trimmed
from rightvoice.builder.render.device import band_filter
from rightvoice.builder.render.portable import convolve, quarter_sine
from rightvoice.dataset.codecs import Band
from rightvoice.dataset.manifest import BackgroundLayer, NoiseFloor

PINK_TAPS = 256
# One 16-bit step. G.711 rounds a low floor to zero, and every decoder fades a long burst of losses to zero.
COMFORT_NOISE_DB = -90.0
POOLED_SAMPLES = 120 * SAMPLE_RATE


def play_layer(layer: BackgroundLayer, root: Path, length: int) -> Samples:
    """The clips at one level, crossfaded, and played round again if they run out."""
    fade = to_samples(CROSSFADE_S)
    # Read as they are reached: a training segment needs only the first.
    clips = cycle(_faded(root / file) for file in layer.files)
    track = np.zeros(length, dtype=np.float32)
    position = -to_samples(layer.source_start_s)
    while position < length:
        clip = next(clips)
        part = clip[max(0, -position) : length - position]
        track[max(0, position) : max(0, position) + len(part)] += part
        position += len(clip) - fade
    return track


@cached_by_file
def _faded(path: Path) -> Samples:
    """It is shared, and so read-only."""
    rise = quarter_sine(CROSSFADE_S)
    clip = trimmed(read_audio(path))
    clip[: len(rise)] *= rise
    clip[-len(rise) :] *= rise[::-1]
    clip /= np.float32(np.sqrt(frame_power(clip).mean()))
    clip.flags.writeable = False
    return clip


class PooledFloor(NoiseFloor, frozen=True):
    """For a training example: its seed picks a stretch of one long noise, which saves filtering its own."""


def floor_noise(floor: NoiseFloor, band_hz: Band, length: int) -> Samples:
    """Pink noise in the channel's band."""
    if isinstance(floor, PooledFloor):
        noise = _long_pink(band_hz)[floor.seed % (POOLED_SAMPLES - length) :][:length]
    else:
        noise = _pink(floor.seed, band_hz, length)
    return noise * np.float32(amplitude(floor.level_db) / noise.std(dtype=np.float64))


def comfort_noise(floor: NoiseFloor, noise: Samples) -> Samples:
    """From `floor_noise`'s samples: backwards, they are unrelated to what went through the codec."""
    return noise[::-1] * np.float32(amplitude(COMFORT_NOISE_DB - floor.level_db))


def _pink(seed: int, band_hz: Band, length: int) -> Samples:
    kernel = _pink_filter(band_hz)
    # numpy promises a bit generator's raw stream for ever, but not that of its distributions.
    words = np.random.PCG64(seed).random_raw((length + len(kernel)) // 4 + 1)
    white = words.astype("<u8").view("<i2").astype(np.float32)
    return convolve(white, kernel, len(kernel))[:length]


@cache
def _long_pink(band_hz: Band) -> Samples:
    return _pink(0, band_hz, POOLED_SAMPLES)


@cache
def _pink_filter(band_hz: Band) -> Samples:
    """Half an integration falls by 3 dB an octave."""
    steps = np.arange(1, PINK_TAPS)
    return np.convolve(np.cumprod(np.r_[1, (steps - 0.5) / steps]), band_filter(band_hz)).astype(np.float32)
