"""The capturing device: what an item's chain holds, and its filters, automatic gain and clipping."""

from functools import cache

import numpy as np

from rightvoice.audio import FRAME, FRAME_S, SAMPLE_RATE, Samples, amplitude, frame_power, speech_level_db
from rightvoice.builder.recipe import CodecFamily, Recipe, draw_uniform, draw_weighted
from rightvoice.dataset.manifest import NARROWBAND_CODECS, PACKET_S, Capture, Codec, Device

AMR_BITRATES_BPS = (4750, 5900, 7400, 12200)
MEAN_BURST_PACKETS = 2.5

WIDE_HZ = (70.0, None)
# Opus's speech mode has a high-pass of its own, which would otherwise turn the phase of low voices.
OPUS_HZ = (120.0, None)
TELEPHONE_HZ = (300.0, 3400.0)
# The pass band, and how hard the small amplifier is driven.
LOUDSPEAKERS = {"tv": ((150.0, 6500.0), 0.6), "phone": ((500.0, 3600.0), 1.8)}
FILTER_TAPS = 1025

GAIN_RANGE_DB = 9.0
GAIN_RISE_DB_PER_S = 3.0
GAIN_FALL_DB_PER_S = 12.0
GAIN_HOLD_BELOW_DB = 22.0


def plan_device(rng: np.random.Generator, capture: Capture, duration_s: float, recipe: Recipe) -> Device:
    coded: dict[CodecFamily, float] = {
        name: weight for name, weight in recipe.codec.items() if name != "none" and weight
    }
    family = draw_weighted(rng, coded if capture == "call" and coded else recipe.codec)
    codec: Codec = family if family != "g711" else "g711_ulaw" if rng.random() < 0.5 else "g711_alaw"
    bitrates_bps = {
        "opus": round(rng.uniform(*recipe.ranges.opus_kbps)) * 1000,
        "amr_nb": int(rng.choice(AMR_BITRATES_BPS)),
        "g711": 64000,
    }
    gain_control, clipping, lossy = rng.random(3) < (
        recipe.shares.gain_control,
        recipe.shares.clipping,
        recipe.shares.packet_loss * (codec != "none"),
    )
    return Device(
        gain_control=bool(gain_control),
        clipped_share=draw_uniform(rng, recipe.ranges.clipped_share, 4) if clipping else 0.0,
        codec=codec,
        bitrate_bps=bitrates_bps.get(family),
        lost_packets=lose_packets(rng, round(duration_s / PACKET_S), rng.uniform(*recipe.ranges.loss_rate))
        if lossy
        else (),
    )


def lose_packets(rng: np.random.Generator, packets: int, rate: float) -> tuple[int, ...]:
    """Gilbert's model: runs of kept and of lost packets, each of geometric length. The first packet arrives."""
    lost: list[int] = []
    position = 0
    while (position := position + int(rng.geometric(rate / (MEAN_BURST_PACKETS * (1 - rate))))) < packets:
        burst = int(rng.geometric(1 / MEAN_BURST_PACKETS))
        lost += range(position, min(position + burst, packets))
        position += burst
    return tuple(lost)


def channel_band_hz(codec: Codec) -> tuple[float, float | None]:
    return TELEPHONE_HZ if codec in NARROWBAND_CODECS else OPUS_HZ if codec == "opus" else WIDE_HZ


def convolve(samples: Samples, kernel: Samples, delay: int) -> Samples:
    """`samples` through `kernel`, at the same length, with the kernel's `delay` removed."""
    from scipy.signal import oaconvolve

    return oaconvolve(samples, kernel)[delay : delay + len(samples)]


def band_limit(samples: Samples, band_hz: tuple[float, float | None]) -> Samples:
    """Without delay or phase shift."""
    return convolve(samples, band_filter(band_hz), FILTER_TAPS // 2)


@cache
def band_filter(band_hz: tuple[float, float | None]) -> Samples:
    from scipy.signal import firwin

    edges = [edge for edge in band_hz if edge]
    return firwin(FILTER_TAPS, edges, pass_zero=False, fs=SAMPLE_RATE).astype(np.float32)


def through_loudspeaker(samples: Samples, loudspeaker: str) -> Samples:
    band_hz, drive = LOUDSPEAKERS[loudspeaker]
    limited = band_limit(samples, band_hz)
    return np.tanh(limited * np.float32(drive / (4 * amplitude(speech_level_db(limited)))))


def gain_curve(mixture: Samples) -> Samples:
    """A slow leveller: it steers speech to its mean level, falls faster than it rises, and holds through pauses."""
    level_db = 10 * np.log10(np.convolve(frame_power(mixture), np.ones(30) / 30)[: len(mixture) // FRAME] + 1e-20)
    aim_db = speech_level_db(mixture)
    gains_db, gain_db = [], 0.0
    for error_db in (aim_db - level_db).tolist():
        if error_db < GAIN_HOLD_BELOW_DB:
            step_db = min(max(error_db, -GAIN_RANGE_DB), GAIN_RANGE_DB) - gain_db
            gain_db += min(max(step_db, -GAIN_FALL_DB_PER_S * FRAME_S), GAIN_RISE_DB_PER_S * FRAME_S)
        gains_db.append(gain_db)
    gains = (10 ** (np.array([0.0, *gains_db]) / 20)).astype(np.float32)
    ramp = np.arange(FRAME, dtype=np.float32) / FRAME
    return (gains[:-1, None] + np.diff(gains)[:, None] * ramp).ravel()
