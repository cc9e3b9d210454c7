"""Chooses an item's device: AGC, clipping, codec and lost packets."""

import numpy as np

from rightvoice.builder.recipe import Recipe, draw_uniform, draw_weighted
from rightvoice.dataset.captures import Capture
from rightvoice.dataset.codecs import CODECS, Codec
from rightvoice.dataset.manifest import PACKET_S, Device, NoiseFloor

MEAN_BURST_PACKETS = 2.5
FLOOR_UNDER_SPEECH_DB = (45.0, 55.0)
# Two 16-bit steps: a floor far under that would be rounded away.
LOWEST_FLOOR_DB = -84.0


def plan_device(rng: np.random.Generator, capture: Capture, duration_s: float, recipe: Recipe) -> Device:
    coded = {name: weight for name, weight in recipe.codec.items() if name != "none" and weight}
    family = draw_weighted(rng, coded if capture.call and coded else recipe.codec)
    variants = [codec for codec in CODECS.values() if codec.family == family]
    codec = variants[int(rng.random() * len(variants)) if len(variants) > 1 else 0]
    bitrate_bps = _bitrate_bps(rng, codec, recipe)
    shares = recipe.shares
    agc, clipping, lossy = rng.random(3) < (
        shares.gain_control,
        shares.clipping,
        shares.packet_loss * (family != "none"),
    )
    clipped_share = draw_uniform(rng, recipe.ranges.clipped_share, 4) if clipping else 0.0
    lost = lose_packets(rng, round(duration_s / PACKET_S), rng.uniform(*recipe.ranges.loss_rate)) if lossy else ()
    return Device(bool(agc), clipped_share, codec.name, bitrate_bps, lost)


def plan_noise_floor(rng: np.random.Generator, speech_level_db: float) -> NoiseFloor:
    level_db = round(speech_level_db - draw_uniform(rng, FLOOR_UNDER_SPEECH_DB), 2)
    return NoiseFloor(max(level_db, LOWEST_FLOOR_DB), int(rng.integers(2**31)))


def _bitrate_bps(rng: np.random.Generator, codec: Codec, recipe: Recipe) -> int | None:
    """Every codec takes the same two draws, so that adding one changes no item that does not use it."""
    modes = codec.bitrates_bps
    any_bps, mode = round(rng.uniform(*recipe.ranges.opus_kbps)) * 1000, rng.integers(max(2, len(modes or ())))
    if modes is None:
        return any_bps
    return modes[mode % len(modes)] if modes else None


def lose_packets(rng: np.random.Generator, packets: int, rate: float) -> tuple[int, ...]:
    """Gilbert's model: runs of kept and of lost packets, each of geometric length. The first packet arrives."""
    lost: list[int] = []
    position = 0
    while (position := position + int(rng.geometric(rate / (MEAN_BURST_PACKETS * (1 - rate))))) < packets:
        burst = int(rng.geometric(1 / MEAN_BURST_PACKETS))
        lost += range(position, min(position + burst, packets))
        position += burst
    return tuple(lost)
