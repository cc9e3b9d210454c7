"""Noise and music: which clips can be used, and how much sound each holds."""

from collections.abc import Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import Struct

from rightvoice.audio import FRAME, SAMPLE_RATE, Samples
from rightvoice.builder.material.copies import without_copies
from rightvoice.builder.material.survey import Unusable, read_sound, survey
from rightvoice.data_sources.records import Noise, NoiseClip
from rightvoice.util.files import digest
from rightvoice.util.jobs import Workers

CROSSFADE_S = 0.1
SHORTEST_S = 0.5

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
        """A noisy enrollment must not share its noise with the mixture either."""
        return replace(self, clips={file: clip for file, clip in self.clips.items() if file not in files})

    def has(self, kind: LayerKind) -> bool:
        return any(clip.kind == kind for clip in self.clips.values())


def make_noise_bank(noise: Noise | None, workers: Workers) -> NoiseBank:
    if noise is None:
        return NoiseBank({}, {}, {}, digest([]))
    clips = {clip.file: clip for clip in sorted(noise.clips, key=lambda clip: clip.file)}
    findings = without_copies(survey(noise.root, list(clips), _describe_clip, ClipFacts, workers, "Checking noise"))
    sound_s = {file: finding.facts.sound_s for file, finding in findings.items() if finding.facts}
    return NoiseBank(
        clips={file: clips[file] for file in sound_s},
        sound_s=sound_s,
        left_out=noise.left_out | {file: each.problem for file, each in findings.items() if each.problem},
        digest=digest([(file, clips[file].kind, findings[file].sample_hash) for file in sound_s]),
    )


def trimmed(samples: Samples) -> Samples:
    """Without DC, and without the silence that pads many short sounds."""
    frames = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)
    power = frames.var(axis=1)
    sounding = np.flatnonzero(power > power.max(initial=0.0) * 1e-6)
    kept = frames[sounding[0] : sounding[-1] + 1].ravel() if len(sounding) else samples[:0]
    return kept - kept.mean() if len(kept) else kept


def _describe_clip(path: Path) -> tuple[Samples, ClipFacts]:
    samples = read_sound(path)
    sound_s = len(trimmed(samples)) / SAMPLE_RATE
    if sound_s < SHORTEST_S:
        raise Unusable(f"under {SHORTEST_S} s of sound")
    return samples, ClipFacts(sound_s)
