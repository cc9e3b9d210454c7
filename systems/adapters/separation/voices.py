"""Who is heard where in each stream, as embeddings. Nothing here depends on the enrollment but its band."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import Samples, fit_length, frame_power
from rightvoice.speaker_encoders import Embeddings, SpeakerEncoder
from rightvoice.systems.adapters.gating import moving_sum
from rightvoice.systems.adapters.speaker_gate import FRAME, to_telephone_band, without_pauses

WINDOW_FRAMES, HOP_FRAMES = 40, 16
_FEWEST_FRAMES = 6
# Further under the mixture than this, a stream holds only what the separator failed to remove.
_LEAST_SHARE = 0.01


@dataclass(frozen=True)
class StreamVoices:
    """One stream of one chunk: its frames that hold sound, and windows that slide over those frames alone.

    For each window, `middles` counts such frames, and `shares` is the stream's part of the mixture's power.
    """

    active: NDArray[np.bool_]
    windows: Embeddings
    middles: NDArray[np.float64]
    shares: NDArray[np.float64]


def listen(encoder: SpeakerEncoder, stream: Samples, chunk: Samples, *, telephone: bool) -> StreamVoices | None:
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
