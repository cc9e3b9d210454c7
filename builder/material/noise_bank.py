"""Noise and music: which clips can be used, which an item gets, and how they are joined."""

from collections.abc import Set
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import Struct

from rightvoice.audio import FRAME, SAMPLE_RATE, Samples, frame_power, to_samples
from rightvoice.builder.material.decoded import read_source
from rightvoice.builder.material.survey import Unusable, read_sound, survey
from rightvoice.data_sources.records import Noise, NoiseClip
from rightvoice.dataset.manifest import BackgroundLayer
from rightvoice.util.files import digest
from rightvoice.util.jobs import Workers

CROSSFADE_S = 0.1
SHORTEST_S = 0.5
MOST_CLIPS = 12

LayerKind = Literal["noise", "music"]


class ClipFacts(Struct, frozen=True):
    sound_s: float


@dataclass(frozen=True)
class NoiseBank:
    clips: dict[str, NoiseClip]
    sound_s: dict[str, float]
    left_out: dict[str, str]
    digest: str

    def without(self, files: Set[str]) -> "NoiseBank":
        """A noisy sample must not share its noise with the mixture either."""
        return replace(self, clips={file: clip for file, clip in self.clips.items() if file not in files})

    def has(self, kind: LayerKind) -> bool:
        return any(clip.kind == kind for clip in self.clips.values())

    def layer(self, rng: np.random.Generator, kind: LayerKind, duration_s: float) -> BackgroundLayer:
        """Clips of one label, so that the scene holds together."""
        every = [clip for clip in self.clips.values() if clip.kind == kind]
        first = every[rng.integers(len(every))]
        start_s = round(float(rng.uniform(0, self.sound_s[first.file] / 2)), 2)
        files, covered_s = [first.file], self.sound_s[first.file] - start_s
        alike = [clip for clip in every if clip.label == first.label]
        for position in rng.permutation(len(alike))[:MOST_CLIPS]:
            if covered_s < duration_s and len(files) < MOST_CLIPS and alike[position] is not first:
                files.append(alike[position].file)
                covered_s += self.sound_s[files[-1]] - CROSSFADE_S
        return BackgroundLayer(kind, tuple(files), start_s, 0.0, None)


def make_noise_bank(noise: Noise | None, workers: Workers) -> NoiseBank:
    if noise is None:
        return NoiseBank({}, {}, {}, digest([]))
    clips = {clip.file: clip for clip in sorted(noise.clips, key=lambda clip: clip.file)}
    findings = survey(noise.root, list(clips), _describe_clip, ClipFacts, workers, "Checking noise")
    sound_s = {file: finding.facts.sound_s for file, finding in findings.items() if finding.facts}
    return NoiseBank(
        clips={file: clips[file] for file in sound_s},
        sound_s=sound_s,
        left_out=noise.left_out | {file: each.problem for file, each in findings.items() if each.problem},
        digest=digest([(file, clips[file].kind, findings[file].sample_hash) for file in sound_s]),
    )


def play_layer(layer: BackgroundLayer, root: Path, length: int) -> Samples:
    """The clips at one level, crossfaded, and played round again if they run out."""
    fade = to_samples(CROSSFADE_S)
    rise = np.sin(np.linspace(0, np.pi / 2, fade, dtype=np.float32))
    clips = []
    for file in layer.files:
        clip = _trimmed(read_source(root / file))
        clip[:fade] *= rise
        clip[-fade:] *= rise[::-1]
        clips.append(clip / np.float32(np.sqrt(frame_power(clip).mean())))
    track = np.zeros(length, dtype=np.float32)
    position = -to_samples(layer.source_start_s)
    for clip in cycle(clips):
        if position >= length:
            break
        part = clip[max(0, -position) : length - position]
        track[max(0, position) : max(0, position) + len(part)] += part
        position += len(clip) - fade
    return track


def _trimmed(samples: Samples) -> Samples:
    """Without DC, and without the silence that pads many short sounds."""
    frames = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)
    power = frames.var(axis=1)
    sounding = np.flatnonzero(power > power.max(initial=0.0) * 1e-6)
    kept = frames[sounding[0] : sounding[-1] + 1].ravel() if len(sounding) else samples[:0]
    return kept - kept.mean() if len(kept) else kept


def _describe_clip(path: Path) -> tuple[Samples, ClipFacts]:
    samples = read_sound(path)
    sound_s = len(_trimmed(samples)) / SAMPLE_RATE
    if sound_s < SHORTEST_S:
        raise Unusable(f"under {SHORTEST_S} s of sound")
    return samples, ClipFacts(sound_s)
