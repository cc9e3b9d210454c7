"""Leaks and losses found without a recogniser.

A voice owns the cells in which it is 20 dB above the other voices and the background. What the output holds there can
only be that voice, so output over mixture in those cells says how far the system turned it down. Arrays are powers, as
windows by frames by bins.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rightvoice.scoring.metrics.spectra import Cells

DOMINANCE = 100.0  # 20 dB
KEPT = 0.01  # down by 20 dB
_FEWEST_CELLS = 10
_LEAST_OWNED_SHARE = 0.1


@dataclass(frozen=True)
class Retention:
    """For each window: whether the voice can be measured there, and if so whether the output kept it."""

    measurable: NDArray[np.bool_]
    kept: NDArray[np.bool_]


def retention(output: Cells, mixture: Cells, voice: Cells, rest: Cells, intact: NDArray[np.bool_]) -> Retention:
    """`intact` is windows by frames, false where a packet was lost. What is measurable never depends on the output."""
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
    return Retention(measurable, measurable & (total(output) > KEPT * in_mixture))
