"""Whether an output sounds when the target speaks, and only then. Masks and powers are per 10 ms frame.

Any sound counts, be it another voice or noise. A pause under 0.3 s is part of the speech around it, on both sides of
the comparison, and the frames within 50 ms of an edge of the target's speech are not scored.
"""

from collections.abc import Iterable

import numpy as np

from rightvoice.audio import ACTIVE_RANGE_DB, FRAME_S
from rightvoice.scoring.metrics.suppression import Mask, Powers

COLLAR_FRAMES = 5
PAUSE_FRAMES = 30
_LOUD_SHARE = 0.05


def frames_of(spans: Iterable[tuple[float, float]], frames: int, collar_s: float = 0.0) -> Mask:
    """The frames of some spans in seconds, each widened on both sides by the collar.

    >>> frames_of([(0.0, 0.01), (0.04, 0.05)], 8, collar_s=0.01).astype(int)
    array([1, 1, 0, 1, 1, 1, 0, 0])
    """
    mask = np.zeros(frames, dtype=bool)
    for start_s, end_s in spans:
        mask[max(0, round((start_s - collar_s) / FRAME_S)) : max(0, round((end_s + collar_s) / FRAME_S))] = True
    return mask


def audible_from(speech: Powers) -> float:
    """The power that is 25 dB under a voice's loud frames."""
    place = len(speech) - 1 - int(len(speech) * _LOUD_SHARE)
    return float(np.partition(speech, place)[place]) * 10 ** (-ACTIVE_RANGE_DB / 10)


def activity_scores(sounding: Mask, speaking: Mask) -> tuple[float, float, float] | None:
    """Precision, recall and F1. All are 0 for an output that never sounds; `None` if the target has no frame to score.

    >>> speaking = frames_of([(1, 2.1)], 400)
    >>> tuple(activity_scores(frames_of([span], 400), speaking) for span in ((0.95, 2.05), (1, 3.15)))
    ((1.0, 1.0, 1.0), (0.5, 1.0, 0.6666666666666666))
    """
    sounding, speaking = _bridged(sounding), _bridged(speaking)
    scored = np.ones(len(speaking), dtype=bool)
    for edge in _edges(speaking):
        scored[max(0, edge - COLLAR_FRAMES) : edge + COLLAR_FRAMES] = False
    sounding &= scored
    speaking &= scored
    hits, sounded, spoken = (int(np.count_nonzero(mask)) for mask in (sounding & speaking, sounding, speaking))
    return (hits / max(sounded, 1), hits / spoken, 2 * hits / (sounded + spoken)) if spoken else None


def _edges(mask: Mask) -> list[int]:
    """The frames that differ from the one before."""
    return (np.flatnonzero(mask[1:] != mask[:-1]) + 1).tolist()


def _bridged(mask: Mask) -> Mask:
    bridged = mask.copy()
    edges = _edges(mask)[0 if mask[:1].any() else 1 :]
    for pause, again in zip(edges[::2], edges[1::2], strict=False):
        if again - pause < PAUSE_FRAMES:
            bridged[pause:again] = True
    return bridged
