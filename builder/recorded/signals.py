"""Tracks as 16-bit signals at 16 kHz, and their spans joined. Hours of audio at any rate need little memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import soxr

from rightvoice.audio import FRAME, FULL_SCALE, NATIVE_RATE, SAMPLE_RATE, Pcm, Samples, doubled, to_pcm, to_samples
from rightvoice.data_sources.recordings.records import AudioTrack
from rightvoice.dataset.trials import Span
from rightvoice.errors import RightVoiceError
from rightvoice.formats.audio_files import AudioFile, open_audio

# A joint would otherwise click.
_FADE = np.linspace(0, 1, to_samples(0.005), dtype=np.float32)
MINUTE = to_samples(60)


@dataclass(frozen=True)
class TrackLevels:
    """`length` is in samples at 16 kHz. `powers` and `peaks` are frames of 10 ms by channels."""

    length: int
    rate: int
    codec: str
    powers: Samples
    peaks: Samples


def measure(track: AudioTrack, *, published: bool = False) -> TrackLevels:
    length, powers, peaks, rest = 0, [], [], None
    for block in blocks(track, published=published):
        length += len(block)
        block = block if rest is None else np.concatenate([rest, block])
        whole = len(block) // FRAME * FRAME
        frames, rest = np.ascontiguousarray(block[:whole].T).reshape(block.shape[1], -1, FRAME), block[whole:]
        powers.append(np.vecdot(frames, frames).T / FRAME)
        peaks.append(np.abs(frames).max(axis=2).T)
    assert rest is not None
    peaks.append(np.abs(rest).max(axis=0, initial=0, keepdims=True))
    with open_audio(track.path) as file:
        return TrackLevels(length, file.rate, file.codec, np.concatenate(powers), np.concatenate(peaks))


def side_by_side(parts: Sequence[Samples], length: int) -> Samples:
    """The frames of several tracks, padded to those of `length` samples."""
    return np.hstack([np.pad(part, ((0, length // FRAME + 1 - len(part)), (0, 0))) for part in parts])


def load(
    tracks: Sequence[AudioTrack], length: int, gain: float, *, apart: bool = True, published: bool = False
) -> list[Pcm]:
    """Every channel of the tracks; or, if not `apart`, each track's share of their mean."""
    signals = []
    for track in tracks:
        own, at = list[Pcm](), 0
        for block in blocks(track, published=published):
            block = block[: length - at] if apart else block[: length - at].mean(axis=1, keepdims=True) / len(tracks)
            own = own or [np.zeros(length, dtype=np.int16) for _ in block.T]
            for signal, channel in zip(own, block.T, strict=True):
                signal[at : at + len(channel)] = to_pcm(channel * gain)
            at += len(block)
        signals += own
    return signals


def blocks(track: AudioTrack, *, published: bool = False) -> Iterator[Samples]:
    """Frames by channels, from the start of the recording. Published 8 kHz audio keeps its own sample values."""
    with open_audio(track.path) as file:
        width, native = file.channels if track.channel is None else 1, _checked_blocks(file, track.channel)
        yield np.zeros((to_samples(track.delay_s), width), dtype=np.float32)
        if file.rate == SAMPLE_RATE:
            yield from native
        elif published and file.rate == NATIVE_RATE:
            yield doubled(np.concatenate(list(native)))
        else:
            stream = soxr.ResampleStream(file.rate, SAMPLE_RATE, width)
            yield from map(stream.resample_chunk, native)
            yield stream.resample_chunk(np.zeros((0, width), dtype=np.float32), last=True)


def _checked_blocks(file: AudioFile, channel: int | None) -> Iterator[Samples]:
    if channel is not None and channel >= file.channels:
        raise RightVoiceError(file.path, f"it has no channel {channel}", "Restore or replace it")
    block = None
    for block in file.blocks():
        if not np.isfinite(block).all():
            raise RightVoiceError(file.path, "it holds NaN or infinity", "Restore or replace it")
        yield np.ascontiguousarray(block if channel is None else block[:, [channel]])
    if block is None:
        raise RightVoiceError(file.path, "it holds no samples", "Restore or replace it")


def take_out(signal: Pcm, spans: Sequence[Span]) -> Pcm:
    """Moves the spans from the signal to a new one, so that the two add up to what it was."""
    taken = np.zeros_like(signal)
    for start_s, end_s in spans:
        taken[to_samples(start_s) : to_samples(end_s)] = signal[to_samples(start_s) : to_samples(end_s)]
    signal -= taken
    return taken


def _fade(piece: Pcm, *, fade_in: bool, fade_out: bool) -> None:
    fade = _FADE[: len(piece) // 2]
    if fade_in:
        piece[: len(fade)] = np.rint(piece[: len(fade)] * fade)
    if fade_out:
        piece[len(piece) - len(fade) :] = np.rint(piece[len(piece) - len(fade) :] * fade[::-1])


def joined(signals: Sequence[Pcm], spans: Sequence[Span]) -> Pcm:
    """The spans of the signals, joined. Each is faded on its own, so that stems add up to their mixture exactly."""
    edges = [(to_samples(start_s), to_samples(end_s)) for start_s, end_s in spans]
    total, at = np.zeros(sum(end - start for start, end in edges), dtype=np.int16), 0
    for number, (start, end) in enumerate(edges):
        # In pieces of up to a minute, none of them shorter than a fade.
        steps = np.linspace(start, end, (end - start) // MINUTE + 2, dtype=int).tolist()
        for first, stop in pairwise(steps):
            summed = np.zeros(stop - first, dtype=np.int32)
            for signal in signals:
                piece = signal[first:stop].copy()
                _fade(piece, fade_in=number > 0 and first == start, fade_out=number < len(edges) - 1 and stop == end)
                summed[: len(piece)] += piece  # a span of whole frames may end after the signal
            total[at : at + len(summed)] = summed.clip(-FULL_SCALE, FULL_SCALE - 1)
            at += len(summed)
    return total
