"""Which stretches of which streams are the enrolled voice.

Rooms and codecs lower every similarity to a clean enrollment, and the telephone band raises them. So the enrollment
only says whether its voice is there, and where to start. The choice is between two centres found in the recording.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rightvoice.audio import Samples, fit_length, frame_power
from rightvoice.speaker_encoders import Embeddings, SpeakerEncoder, unit
from rightvoice.systems.adapters.gating import moving_sum, widen
from rightvoice.systems.adapters.speaker_gate import FRAME, to_telephone_band, without_pauses

WINDOW_FRAMES, HOP_FRAMES = 40, 16
_FEWEST_FRAMES = 6
# Further under the mixture than this, a stream holds only what the separator failed to remove.
_LEAST_SHARE = 0.01
# The first guess is the windows in this top part of the range of similarities, which starts at a low percentile.
_FIRST_GUESS, _LOW_PERCENTILE = 0.4, 20
_ENROLLMENT_WEIGHT = 0.5
_ROUNDS = 2
# Two centres this alike are one voice, cut in two only because nobody else speaks.
_ONE_VOICE = 0.75
# How much of a window's score is its stream's mean: a separator mostly keeps one voice in one stream.
_STREAM_WEIGHT = 0.5
# A doubtful stretch is turned down, which costs less than either mistake.
_SOFTNESS = 0.02
_EDGE_FRAMES = 8
_BLOCK = 256


@dataclass(frozen=True)
class StreamVoices:
    """One stream of one chunk: its frames that hold sound, and windows that slide over those frames alone.

    For each window, `middles` counts such frames, and `shares` is the stream's part of the mixture's power.
    """

    active: NDArray[np.bool_]
    windows: Embeddings
    middles: NDArray[np.float64]
    shares: NDArray[np.float64]


def embed_stream(encoder: SpeakerEncoder, stream: Samples, chunk: Samples, *, telephone: bool) -> StreamVoices | None:
    """`None` if the stream holds too little to tell a voice by."""
    if telephone:
        stream, chunk = to_telephone_band(stream), to_telephone_band(chunk)
    active, _ = without_pauses(stream)
    stream, chunk = (fit_length(audio, len(active) * FRAME) for audio in (stream, chunk))
    own, whole = (moving_sum(frame_power(audio, FRAME), 1) for audio in (stream, chunk))
    active &= own > _LEAST_SHARE * whole
    frames = np.flatnonzero(active)
    if len(frames) < _FEWEST_FRAMES:
        return None
    width = min(WINDOW_FRAMES, len(frames))
    starts = np.linspace(0, len(frames) - width, 1 + round((len(frames) - width) / HOP_FRAMES)).round().astype(int)
    chosen = frames[starts[:, None] + np.arange(WINDOW_FRAMES) % width]
    windows = encoder.embed(stream.reshape(-1, FRAME)[chosen].reshape(len(starts), -1))
    shares = np.minimum(1, own[chosen].sum(axis=1) / np.maximum(whole[chosen].sum(axis=1), 1e-20))
    return StreamVoices(active, windows, starts + width / 2, shares)


# By chunk and stream. A stream's gain is for each frame, or `None` for silence.
VoicesByChunk = Sequence[Sequence[StreamVoices | None]]
FrameGains = NDArray[np.float64] | None


@dataclass(frozen=True)
class SelectionRule:
    """Some window must reach `threshold`. One is dropped when it is nearer to the others' centre by `margin`.

    Two windows whose similarity is `neighbourhood` below 1 count 1/e in each other's average.
    """

    threshold: float
    margin: float
    neighbourhood: float


def select(embedded: VoicesByChunk, enrolled: Embeddings, rule: SelectionRule) -> list[list[FrameGains]]:
    """`enrolled` has a row for each version of the enrollment."""
    streams = [stream for chunk in embedded for stream in chunk if stream]
    silence: list[list[FrameGains]] = [[None] * len(chunk) for chunk in embedded]
    if not streams:
        return silence
    windows = np.concatenate([stream.windows for stream in streams])
    similarity = similarities(windows, enrolled, rule.neighbourhood)
    if similarity.max() < rule.threshold:
        return silence
    shares = np.concatenate([stream.shares for stream in streams])
    scores = _scores(windows, shares, similarity, unit(enrolled.sum(axis=0)), rule.margin)
    by_stream = iter(np.split(scores, np.cumsum([len(stream.windows) for stream in streams])))
    return [[_gains(stream, next(by_stream)) if stream else None for stream in chunk] for chunk in embedded]


def similarities(windows: Embeddings, enrolled: Embeddings, neighbourhood: float) -> Embeddings:
    """Of each window, averaged with those that resemble it, to the nearest of `enrolled`."""
    # In blocks, as all the pairs of a long file would not fit in memory.
    blocks = np.split(windows, range(_BLOCK, len(windows), _BLOCK))
    smoothed = unit(np.concatenate([np.exp((block @ windows.T - 1) / neighbourhood) @ windows for block in blocks]))
    return (smoothed @ enrolled.T).max(axis=1)


def _scores(
    windows: Embeddings, shares: NDArray[np.float64], similarity: Embeddings, voice: Embeddings, margin: float
) -> NDArray[np.float64]:
    """Above zero for the enrolled voice."""
    best, low = similarity.max(), np.percentile(similarity, _LOW_PERCENTILE)
    ours = similarity >= best - _FIRST_GUESS * (best - low)
    scores = everything = np.ones(len(windows))
    for _ in range(_ROUNDS):
        if ours.all() or not ours.any():
            break
        # A faint stream is mostly the separator's errors, and says little of a voice.
        target, others = (unit((shares * side) @ windows) for side in (ours, ~ours))
        if target @ others > _ONE_VOICE:
            return everything
        scores = windows @ (unit(target + _ENROLLMENT_WEIGHT * voice) - others) + margin
        ours = scores > 0
    return scores


def _gains(stream: StreamVoices, scores: NDArray[np.float64]) -> FrameGains:
    scores = scores + _STREAM_WEIGHT * (scores.mean() - scores)
    by_frame = np.interp(np.cumsum(stream.active) - 0.5, stream.middles, scores)
    return widen(stream.active, _EDGE_FRAMES) * expit(by_frame / _SOFTNESS)


def kept(streams: Samples, gains: Sequence[FrameGains]) -> Samples:
    """The sum of one chunk's streams, each at its gain."""
    total = np.zeros(streams.shape[1], dtype=np.float32)
    for stream, gain in zip(streams, gains, strict=True):
        if gain is not None:
            total += stream * np.interp(np.arange(len(stream)), (np.arange(len(gain)) + 0.5) * FRAME, gain)
    return total
