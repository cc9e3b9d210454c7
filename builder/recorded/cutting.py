"""Writes what the trials need of one recording. Each signal is stored under its hash, and so only once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from msgspec import Struct

from rightvoice.audio import (
    FULL_SCALE,
    Pcm,
    active_frames,
    db,
    frame_power,
    from_pcm,
    pcm_hash,
    to_pcm,
    to_samples,
    write_pcm,
)
from rightvoice.builder.recorded.channels import Channels
from rightvoice.builder.recorded.decoding import blocks
from rightvoice.data_sources.recordings.records import AudioTrack
from rightvoice.dataset.trials import Span, audio_name
from rightvoice.errors import RightVoiceError
from rightvoice.util.files import atomic

# A joint would otherwise click.
_FADE = np.linspace(0, 1, to_samples(0.005), dtype=np.float32)
_MINUTE = to_samples(60)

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
    owners = cuts.channels.owners
    whole = [track for track in cuts.tracks if track.use == "mixture"]
    parts = [track for track in cuts.tracks if track.use == "channel"]
    mixed = _load(whole or parts, cuts, apart=False) if whole or not owners else None
    voices = _load(parts, cuts, apart=True) if owners and (cuts.stems or not whole) else []
    noise = _load([track for track in cuts.tracks if track.use == "background" and cuts.stems], cuts, apart=True)

    def mixture_of(spans: Spans) -> Pcm:
        return _sum(mixed or voices, spans)

    def channels_of(*speakers: str | None) -> list[Pcm]:
        return [voice for voice, owner in zip(voices, owners or (), strict=True) if owner in speakers]

    stems, levels_db = [], []
    for spans, targets in cuts.mixtures:
        mixture = mixture_of(spans)
        shared = {"mixture": _store(folder, mixture)}
        levels_db.append(_level_db(mixture))
        del mixture
        if cuts.stems and (rest := noise + channels_of(None)):
            shared["background"] = _store(folder, _sum(rest, spans))
        stems.append([dict(shared) for _ in targets])
        for hashes, target in zip(stems[-1], targets, strict=True) if cuts.stems else ():
            others = [owner for owner in owners or () if owner not in (None, target)]
            hashes["target"] = _store(folder, _sum(channels_of(target) if target else [], spans))
            hashes["partner"] = _store(folder, _sum(channels_of(*others), spans))
    enrollments = [
        _store(folder, _sum(channels_of(speaker), spans) if cuts.stems else mixture_of(spans))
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
    return _store(folder, pcm), len(pcm)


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
            hashes["headset"] = _store(folder, _sum(signal, spans))


def _load(tracks: Sequence[AudioTrack], cuts: CutList, *, apart: bool) -> list[Pcm]:
    """Every channel of the tracks; or, if not `apart`, each track's share of their mean."""
    length, signals = cuts.channels.length, []
    for track in tracks:
        own, at = list[Pcm](), 0
        for block in blocks(track, published=cuts.published):
            block = block[: length - at] if apart else block[: length - at].mean(axis=1, keepdims=True) / len(tracks)
            own = own or [np.zeros(length, dtype=np.int16) for _ in block.T]
            for signal, channel in zip(own, block.T, strict=True):
                signal[at : at + len(channel)] = to_pcm(channel * cuts.channels.gain)
            at += len(block)
        signals += own
    return signals


def _sum(signals: Sequence[Pcm], spans: Spans) -> Pcm:
    """The spans of the signals, joined. Each is faded on its own, so that stems add up to their mixture exactly."""
    edges = [(to_samples(start_s), to_samples(end_s)) for start_s, end_s in spans]
    total, at = np.zeros(sum(end - start for start, end in edges), dtype=np.int16), 0
    for number, (start, end) in enumerate(edges):
        # In pieces of up to a minute, none of them shorter than a fade.
        steps = np.linspace(start, end, (end - start) // _MINUTE + 2, dtype=int).tolist()
        for first, stop in pairwise(steps):
            fade, summed = _FADE[: (stop - first) // 2], np.zeros(stop - first, dtype=np.int32)
            for signal in signals:
                piece = signal[first:stop].copy()
                if number > 0 and first == start:
                    piece[: len(fade)] = np.rint(piece[: len(fade)] * fade)
                if number < len(edges) - 1 and stop == end:
                    piece[len(piece) - len(fade) :] = np.rint(piece[len(piece) - len(fade) :] * fade[::-1])
                summed += piece
            total[at : at + len(summed)] = summed.clip(-FULL_SCALE, FULL_SCALE - 1)
            at += len(summed)
    return total


def _level_db(pcm: Pcm) -> float:
    power = np.concatenate([frame_power(from_pcm(pcm[at : at + _MINUTE])) for at in range(0, len(pcm), _MINUTE)])
    active = active_frames(power)
    return round(db(power[active].mean() if active.any() else 0.0), 2)


def _store(folder: Path, pcm: Pcm) -> str:
    sha256 = pcm_hash(pcm)
    if not (path := folder / audio_name(sha256)).is_file():
        with atomic(path) as scratch:
            write_pcm(scratch, pcm)
    return sha256
