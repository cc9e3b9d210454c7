"""Writes what the trials need of one recording. Each signal is stored under its hash, and so only once."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec import Struct

from rightvoice.audio import Pcm, active_level_db, frame_power, from_pcm, to_pcm, to_samples
from rightvoice.builder.recorded.channels import Channels
from rightvoice.builder.recorded.signals import MINUTE, blocks, joined, load, take_out
from rightvoice.data_sources.recordings.records import AudioTrack
from rightvoice.dataset.trials import Span, store_audio
from rightvoice.errors import RightVoiceError

Spans = tuple[Span, ...]


@dataclass(frozen=True)
class CutList:
    """A mixture is its spans and its targets, with `None` for an absent one. An enrollment is a speaker and spans."""

    tracks: tuple[AudioTrack, ...]
    channels: Channels
    mixtures: tuple[tuple[Spans, tuple[str | None, ...]], ...]
    enrollments: tuple[tuple[str, Spans], ...]
    stems: bool
    published: bool


class CutFiles(Struct, frozen=True):
    """Hashes, in the order of the `CutList`. `stems` is by mixture, then target, then stem."""

    stems: list[list[dict[str, str]]]
    levels_db: list[float]
    enrollments: list[str]

    @property
    def hashes(self) -> set[str]:
        return {*self.enrollments, *(value for own in self.stems for each in own for value in each.values())}


def cut_recording(folder: Path, cuts: CutList) -> CutFiles:
    uses = cuts.channels.uses
    whole = [track for track in cuts.tracks if track.use == "mixture"]
    parts = [track for track in cuts.tracks if track.use == "channel"]
    mixed = _load(whole or parts, cuts, apart=False) if whole or not uses else None
    noise = _load([track for track in cuts.tracks if track.use == "background" and cuts.stems], cuts, apart=True)
    # Each signal with its speakers. One with none is background.
    voices: list[tuple[Pcm, tuple[str, ...]]] = []
    for signal, use in (
        zip(_load(parts, cuts, apart=True), uses, strict=True) if uses and (cuts.stems or not whole) else ()
    ):
        if cuts.stems and use.not_speech:
            voices.append((take_out(signal, use.not_speech), ()))
        if not use.repeats_others:
            voices.append((signal, use.speakers))

    def mixture_of(spans: Spans) -> Pcm:
        return joined(mixed or [signal for signal, _ in voices], spans)

    def voice_of(speaker: str | None, spans: Spans) -> Pcm:
        return joined([signal for signal, speakers in voices if speaker in speakers], spans)

    stems, levels_db = [], []
    for spans, targets in cuts.mixtures:
        mixture = mixture_of(spans)
        shared = {"mixture": store_audio(folder, mixture)}
        levels_db.append(_level_db(mixture))
        del mixture
        if cuts.stems and (rest := noise + [signal for signal, speakers in voices if not speakers]):
            shared["background"] = store_audio(folder, joined(rest, spans))
        stems.append([dict(shared) for _ in targets])
        for hashes, target in zip(stems[-1], targets, strict=True) if cuts.stems else ():
            others = [signal for signal, speakers in voices if speakers and target not in speakers]
            hashes["target"] = store_audio(folder, voice_of(target, spans))
            hashes["partner"] = store_audio(folder, joined(others, spans))
    enrollments = [
        store_audio(folder, voice_of(speaker, spans) if cuts.stems else mixture_of(spans))
        for speaker, spans in cuts.enrollments
    ]
    _add_headsets(folder, cuts, stems)
    return CutFiles(stems, levels_db, enrollments)


def store_enrollment(folder: Path, path: Path, *, published: bool) -> tuple[str, int]:
    """A file that was given: its hash and its length."""
    samples = np.concatenate([block.mean(axis=1) for block in blocks(AudioTrack(path), published=published)])
    pcm = to_pcm(samples if published else samples / max(1.0, float(np.abs(samples).max(initial=0))))
    if len(pcm) < to_samples(0.5) or not pcm.any():
        raise RightVoiceError(path, "this sample is silent or under half a second", "Give a few seconds of the voice")
    return store_audio(folder, pcm), len(pcm)


def _add_headsets(folder: Path, cuts: CutList, stems: list[list[dict[str, str]]]) -> None:
    """One at a time, to spare memory. An absent target's is silence."""
    headsets = {track.speaker: [track] for track in cuts.tracks if track.use == "headset"}
    if headsets:
        headsets[None] = []
    for speaker, tracks in headsets.items():
        wanted = [
            (spans, own[targets.index(speaker)])
            for (spans, targets), own in zip(cuts.mixtures, stems, strict=True)
            if speaker in targets
        ]
        signal = _load(tracks, cuts, apart=False) if wanted and tracks else []
        for spans, hashes in wanted:
            hashes["headset"] = store_audio(folder, joined(signal, spans))


def _load(tracks: Sequence[AudioTrack], cuts: CutList, *, apart: bool) -> list[Pcm]:
    return load(tracks, cuts.channels.length, cuts.channels.gain, apart=apart, published=cuts.published)


def _level_db(pcm: Pcm) -> float:
    power = np.concatenate([frame_power(from_pcm(pcm[at : at + MINUTE])) for at in range(0, len(pcm), MINUTE)])
    return round(active_level_db(power), 2)
