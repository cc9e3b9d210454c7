"""How far an output lies below the mixture where it should be silent.

These take powers per 10 ms frame, of an output whose system's gain has been undone. A DC offset cannot be heard, and
does not count.
"""

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import FRAME, db
from rightvoice.scoring.metrics.catalogue import OUTPUT_LEVEL_LIMITS_DB
from rightvoice.scoring.metrics.spectra import FRAMES_PER_WINDOW, Signal, by_window, frame_blocks

Powers = NDArray[np.float64]
Mask = NDArray[np.bool_]

CAP_DB = 60.0
SILENT_BELOW_DB = 40.0
_STEADY_WITHIN_DB = 3.0


def power_without_offset(signal: Signal) -> Powers:
    """Each frame's mean square about its own mean."""
    power = np.empty(len(signal) // FRAME)
    for place, frames in frame_blocks(signal):
        centred = frames - np.einsum("ij->i", frames)[:, None] / np.float32(FRAME)
        power[place] = np.vecdot(centred, centred)
    return power / FRAME


def level_against_db(output: Powers, mixture: Powers) -> float | None:
    """The output's power over the mixture's, from which a detector would tell that the target is absent."""
    return float(np.clip(db(output.sum() / mixture.sum()), *OUTPUT_LEVEL_LIMITS_DB)) if mixture.any() else None


def suppression_db(output: Powers, mixture: Powers, speech: Mask, reference_db: float = 0.0) -> float | None:
    """Mixture, taken at `reference_db`, over output. Without a cap, one silent item would outweigh all the others.

    A few loud moments hold most of the power, and muting only those would read as suppression. So the ratio is also
    taken in each 200 ms of `speech` and averaged, and the smaller suppression counts.

    >>> mixture, speech = np.repeat([1000.0, 1, 1, 1, 1], 20), np.ones(100, bool)
    >>> outputs = mixture / 100, 0 * mixture, mixture.clip(0, 1)
    >>> [round(suppression_db(output, mixture, speech), 1) for output in outputs]
    [20.0, 60.0, 1.0]
    """
    if not mixture.any():
        return None
    passed = output.sum() / mixture.sum()
    ours, theirs = (by_window(power[speech]).mean(axis=1) for power in (output, mixture))
    if theirs.any():
        passed = max(passed, np.mean(ours[theirs > 0] / theirs[theirs > 0]))
    return min(max(reference_db - db(passed), -CAP_DB), CAP_DB)


def is_silent(output: Powers, mixture: Powers, speech: Mask) -> bool:
    """Whether no 200 ms of the output, wherever it starts, is within 40 dB of the mixture's level during speech."""
    if not output.any():
        return True
    loudest = np.convolve(output, np.ones(FRAMES_PER_WINDOW)).max() / FRAMES_PER_WINDOW
    return bool(loudest < _speech_level(mixture, speech) * 10 ** (-SILENT_BELOW_DB / 10))


def is_faint(output: Powers, target: Powers) -> bool:
    """Whether it is 60 dB under the target. A measure that ignores level would judge such dither as if it were loud."""
    return db(output.sum()) - db(target.sum()) < -CAP_DB


def steady_floor_db(output: Powers, mixture: Powers, speech: Mask) -> float | None:
    """The output's level against the mixture's speech, if it hardly moves from one 200 ms to the next.

    >>> steady_floor_db(np.full(100, 0.001), np.ones(100), np.ones(100, bool))
    -30.0
    """
    windows = by_window(output).mean(axis=1)
    if len(windows) < 2 or not mixture.any():
        return None
    low, high = np.percentile(windows, (10, 90))
    return db(high / _speech_level(mixture, speech)) if low and db(high / low) <= _STEADY_WITHIN_DB else None


def _speech_level(mixture: Powers, speech: Mask) -> float:
    return float(mixture[speech].mean() if speech.any() else mixture.mean())
