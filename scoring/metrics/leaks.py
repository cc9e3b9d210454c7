"""How loudly each voice passes, and so what leaks and what is lost, found without a recogniser.

A voice owns the cells in which it is 20 dB above the other voices and the background. What the output holds there can
only be that voice, so output over mixture in those cells says how far the system turned it down. Spectra are powers, as
windows by frames by bins. What "passed" is that ratio of powers, for each window in which the voice can be measured.
"""

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import db
from rightvoice.scoring.metrics.spectra import Cells
from rightvoice.scoring.metrics.suppression import CAP_DB, Mask, Powers

DOMINANCE = 100.0  # 20 dB
KEPT = 0.01
LOST_DB = -20.0
# Beyond this, what is left in the other voices' cells is the target's own spill, even in the oracle.
SELECTIVITY_CAP_DB = 40.0
CLEARLY_LOUDER_DB = 6.0
_FEWEST_CELLS = 10
_LEAST_OWNED_SHARE = 0.1
_LOUD_SHARE = 0.1


def passed_by_window(output: Cells, mixture: Cells, voice: Cells, rest: Cells, intact: Mask) -> Powers:
    """NaN where the voice cannot be measured, which never depends on the output.

    `intact` is windows by frames, false where a packet was lost.
    """
    owned = ((voice > DOMINANCE * rest) & intact[..., None]).astype(np.float32)

    def total(cells: Cells, weights: Cells = owned) -> NDArray[np.float32]:
        return np.einsum("wfb,wfb->w", cells, weights)

    in_mixture = total(mixture)
    measurable = (
        (total(owned) >= _FEWEST_CELLS)
        & (total(voice) >= _LEAST_OWNED_SHARE * voice.sum(axis=(1, 2)))
        # A flawless output, which keeps all the rest, must read 3 dB clear of the threshold even after coding.
        & (total(rest) < KEPT / 2 * in_mixture)
    )
    return np.divide(total(output), in_mixture, out=np.full(len(owned), np.nan), where=measurable, dtype=np.float64)


def level_db(passed: Powers) -> float | None:
    """The level at which a voice passes, within -60..60 dB. It is a mean of powers, so a leak now and then shows.

    >>> level_db(np.array([0.2, 0.0])), level_db(np.array([0.0])), level_db(np.array([]))
    (-10.0, -60.0, None)
    """
    return min(max(db(passed.mean()), -CAP_DB), CAP_DB) if len(passed) else None


def selectivity_db(target_db: float, others_db: float) -> float:
    """How far above the other voices the target passes. An output that has lost both has chosen neither.

    >>> selectivity_db(-3.0, -18.0), selectivity_db(-60.0, 0.0), selectivity_db(-25.0, -60.0)
    (15.0, -40.0, 0.0)
    """
    if max(target_db, others_db) <= LOST_DB:
        return 0.0
    return min(max(target_db - others_db, -SELECTIVITY_CAP_DB), SELECTIVITY_CAP_DB)


def leak_reference_db(target: Powers) -> float:
    """What other voices are judged against: the target's level, down to where it counts as lost.

    With no target to measure, it is the system's gain.
    """
    level = level_db(target)
    return 0.0 if level is None else max(level, LOST_DB)


def loss_reference_db(target: Powers) -> float:
    """What the target's windows are judged against: the system's gain, unless this item's target passes louder.

    Turning an item up then brings back nothing that it lost.
    """
    if not len(target):
        return 0.0
    loud = np.sort(target)[-1 - int(len(target) * _LOUD_SHARE)]
    return max(0.0, db(loud), db(target.mean()))


def count_kept(passed: Powers, reference_db: float) -> int:
    """The windows that are less than 20 dB under the reference."""
    return int(np.count_nonzero(passed > KEPT * 10 ** (reference_db / 10)))
