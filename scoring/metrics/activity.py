"""Whether an output sounds when the target speaks, and only then. Masks and powers are per 10 ms frame.

Any sound counts, be it another voice or noise. A pause under 0.3 s is part of the speech around it, on both sides of
the comparison, and the frames within 50 ms of an edge of the target's speech are not scored.
"""

import numpy as np

from rightvoice.audio import ACTIVE_RANGE_DB
from rightvoice.scoring.metrics.stems import Stems, active_spans, frames_of
from rightvoice.scoring.metrics.suppression import Mask, Powers
from rightvoice.scoring.store.records import Tallies

COLLAR_FRAMES = 5
PAUSE_S = 0.3
_LOUD_SHARE = 0.05
_KEYS = ("activity_precision", "activity_recall", "activity_f1")


def activity_tallies(stems: Stems, power: Powers, frames: slice, reference_db: float) -> Tallies:
    """The threshold follows the target's level in the output, so that volume buys nothing."""
    if not stems.target_active.any():
        return {}
    target = stems.voice_power("target") * stems.device_gain
    audible = _audible_from(target[stems.target_active])
    speaking = (stems.labelled("target") if stems.item.labels else target > audible)[frames]
    scores = activity_scores(power > audible * 10 ** (reference_db / 10), speaking)
    # Weighted by the target's speech: pooled counts would let the output decide precision's denominator.
    weight = int(np.count_nonzero(speaking))
    return {key: (score * weight, weight) for key, score in zip(_KEYS, scores, strict=True)} if scores else {}


def activity_scores(sounding: Mask, speaking: Mask) -> tuple[float, float, float] | None:
    """Precision, recall and F1. All are 0 for an output that never sounds; `None` if the target has no frame to score.

    >>> speaking = frames_of([(1, 2.1)], 400)
    >>> tuple(activity_scores(frames_of([span], 400), speaking) for span in ((0.95, 2.05), (1, 3.15)))
    ((1.0, 1.0, 1.0), (0.5, 1.0, 0.6666666666666666))
    """
    sounding, speaking = (frames_of(active_spans(mask, PAUSE_S), len(mask)) for mask in (sounding, speaking))
    scored = np.ones(len(speaking), dtype=bool)
    for edge in np.flatnonzero(np.diff(speaking)) + 1:
        scored[max(0, edge - COLLAR_FRAMES) : edge + COLLAR_FRAMES] = False
    sounding &= scored
    speaking &= scored
    hits, sounded, spoken = (int(np.count_nonzero(mask)) for mask in (sounding & speaking, sounding, speaking))
    return (hits / max(sounded, 1), hits / spoken, 2 * hits / (sounded + spoken)) if spoken else None


def _audible_from(speech: Powers) -> float:
    """The power that is 25 dB under a voice's loud frames."""
    place = len(speech) - 1 - int(len(speech) * _LOUD_SHARE)
    return float(np.partition(speech, place)[place]) * 10 ** (-ACTIVE_RANGE_DB / 10)
