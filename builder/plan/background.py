"""Chooses the clips of a layer of noise or music."""

import numpy as np

from rightvoice.builder.material.noise_bank import CROSSFADE_S, LayerKind, NoiseBank
from rightvoice.dataset.manifest import BackgroundLayer

MOST_CLIPS = 12


def plan_layer(rng: np.random.Generator, bank: NoiseBank, kind: LayerKind, duration_s: float) -> BackgroundLayer:
    """Clips of one label, so that the scene holds together."""
    every = [clip for clip in bank.clips.values() if clip.kind == kind]
    first = every[rng.integers(len(every))]
    start_s = round(float(rng.uniform(0, bank.sound_s[first.file] / 2)), 2)
    files, covered_s = [first.file], bank.sound_s[first.file] - start_s
    alike = [clip for clip in every if clip.label == first.label]
    for position in rng.permutation(len(alike))[:MOST_CLIPS]:
        if covered_s < duration_s and len(files) < MOST_CLIPS and alike[position] is not first:
            files.append(alike[position].file)
            covered_s += bank.sound_s[files[-1]] - CROSSFADE_S
    return BackgroundLayer(kind, tuple(files), start_s, 0.0, None)
