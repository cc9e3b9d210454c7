"""How far an output lies below the mixture where it should be silent.

These take powers per 10 ms frame, of an output whose system's gain has been undone. A DC offset cannot be heard, and
does not count.
"""

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import FRAME, Samples, db

Powers = NDArray[np.float64]
Mask = NDArray[np.bool_]

CAP_DB = 60.0
SILENT_BELOW_DB = 40.0
WINDOW_FRAMES = 20
_STEADY_WITHIN_DB = 3.0
_FRAMES_AT_ONCE = 30_000  # 5 min: a recording can last for hours


def power_without_offset(samples: Samples) -> Powers:
    """Each frame's mean square about its own mean."""
    frames = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)
    if len(frames) > _FRAMES_AT_ONCE:
        starts = range(0, len(frames), _FRAMES_AT_ONCE)
        return np.concatenate([power_without_offset(frames[at : at + _FRAMES_AT_ONCE].ravel()) for at in starts])
    frames = frames - np.einsum("ij->i", frames)[:, None] / np.float32(FRAME)
    return np.vecdot(frames, frames).astype(np.float64) / FRAME


def suppression_db(output: Powers, mixture: Powers, reference_db: float = 0.0) -> float | None:
    """Mixture, taken at `reference_db`, over output. Without a cap, one silent item would outweigh all the others.

    >>> suppression_db(np.array([0.01]), np.array([1.0])), suppression_db(np.array([0.0]), np.array([1.0]))
    (20.0, 60.0)
    """
    if not mixture.any():
        return None
    return min(max(reference_db + db(mixture.sum()) - db(output.sum()), -CAP_DB), CAP_DB)


def only_others_speak(target: Powers, mixture: Powers, others_active: Mask) -> Mask:
    """Frames of other voices in which the target, reverberation included, is below the cap: the oracle reaches it."""
    return others_active & (target <= mixture * 10 ** (-CAP_DB / 10))


def is_silent(output: Powers, mixture: Powers, speech: Mask) -> bool:
    """Whether no 200 ms of the output, wherever it starts, is within 40 dB of the mixture's level during speech."""
    if not output.any():
        return True
    loudest = np.convolve(output, np.ones(WINDOW_FRAMES)).max() / WINDOW_FRAMES
    return bool(loudest < _speech_level(mixture, speech) * 10 ** (-SILENT_BELOW_DB / 10))


def steady_floor_db(output: Powers, mixture: Powers, speech: Mask) -> float | None:
    """The output's level against the mixture's speech, if it hardly moves from one 200 ms to the next.

    >>> steady_floor_db(np.full(100, 0.001), np.ones(100), np.ones(100, bool))
    -30.0
    """
    windows = output[: len(output) // WINDOW_FRAMES * WINDOW_FRAMES].reshape(-1, WINDOW_FRAMES).mean(axis=1)
    if len(windows) < 2 or not mixture.any():
        return None
    low, high = np.percentile(windows, (10, 90))
    return db(high / _speech_level(mixture, speech)) if low and db(high / low) <= _STEADY_WITHIN_DB else None


def _speech_level(mixture: Powers, speech: Mask) -> float:
    return float(mixture[speech].mean() if speech.any() else mixture.mean())
