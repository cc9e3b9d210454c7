"""Plays a layer of noise or music."""

from itertools import cycle
from pathlib import Path

import numpy as np

from rightvoice.audio import Samples, frame_power, read_audio, to_samples
from rightvoice.builder.material.decoded import kept_by_file
from rightvoice.builder.material.noise_bank import CROSSFADE_S, trimmed
from rightvoice.dataset.manifest import BackgroundLayer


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


@kept_by_file
def _faded(path: Path) -> Samples:
    """It is shared, and so read-only."""
    rise = np.sin(np.linspace(0, np.pi / 2, to_samples(CROSSFADE_S), dtype=np.float32))
    clip = trimmed(read_audio(path))
    clip[: len(rise)] *= rise
    clip[-len(rise) :] *= rise[::-1]
    clip /= np.float32(np.sqrt(frame_power(clip).mean()))
    clip.flags.writeable = False
    return clip
