"""Switching audio on and off without clicks."""

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import Samples


def widen(keep: NDArray[np.bool_], frames: int) -> NDArray[np.bool_]:
    """Open the gate `frames` earlier and close it as much later, to spare the edges of words."""
    return moving_sum(keep, frames) > 0


def moving_sum(values: NDArray[np.bool_] | NDArray[np.float64], reach: int) -> NDArray[np.float64]:
    """
    >>> moving_sum(np.array([1.0, 0, 0, 2]), 1)
    array([1., 1., 2., 2.])
    """
    return np.convolve(values, np.ones(2 * reach + 1))[reach : reach + len(values)]


def apply_gate(audio: Samples, keep: NDArray[np.bool_], frame: int) -> Samples:
    """Keep the marked frames of `frame` samples each, fading over one frame."""
    middles = (np.arange(len(keep)) + 0.5) * frame
    return (audio * np.interp(np.arange(len(audio)), middles, keep)).astype(np.float32)
