"""A measure made for short utterances, taken over an item of any length and any sparseness.

The item is cut into equal pieces. Which of them count, and how much, depends on the target alone, so every system is
averaged over the same speech. An output that is silent in a piece, or that the measure cannot take, gets the floor.
"""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise

import numpy as np

from rightvoice.audio import FRAME, FRAME_S, Samples, db, to_samples
from rightvoice.scoring.metrics.stems import Stems
from rightvoice.scoring.store.records import Tallies

# From the reference and the output to a value for each key of the floors, in their order; `None` if it has none.
PieceMeasure = Callable[[Samples, Samples], tuple[float, ...] | None]

LONGEST_PIECE_S = 32.0  # all of a clip
LEAST_SPEECH_S = 1.0
SILENT_DB = -60.0


def over_pieces(
    measure: PieceMeasure,
    floors: Mapping[str, float],
    stems: Stems,
    output: Samples,
    delay_samples: int,
    longest_s: float = LONGEST_PIECE_S,
) -> Tallies:
    """The mean over pieces, weighted by the target's speech in each."""
    if stems.item.target_absent:
        return {}
    # Without a stem only DNSMOS is taken, which asks of the reference just when the target speaks.
    target = stems.mixture_during("target") if stems.from_labels else stems.audio("target")
    lowest = np.array(list(floors.values()))
    edges = np.linspace(0, len(target), math.ceil(len(target) / to_samples(longest_s)) + 1).astype(int)
    values, weights = [], []
    for start, stop in pairwise(edges):
        speech_s = stems.target_active[start // FRAME : stop // FRAME].sum() * FRAME_S
        if speech_s < LEAST_SPEECH_S:
            continue
        # A delayed system has not yet put out the item's last samples.
        emitted = slice(max(start, -delay_samples), min(stop, len(target) - delay_samples))
        found = None if _silent(output[emitted], target[emitted]) else measure(target[emitted], output[emitted])
        if found is None and measure(target[start:stop], target[start:stop]) is None:
            continue
        values.append(lowest if found is None else np.fmax(found, lowest))
        weights.append(speech_s)
    if not values:
        return {}
    means = np.average(values, axis=0, weights=weights)
    return {key: (round(float(mean), 6), 1.0) for key, mean in zip(floors, means, strict=True)}


def _silent(output: Samples, target: Samples) -> bool:
    """These measures ignore level, and would judge dither or rounding error as if it were turned up."""
    if not (output.any() and target.any()):
        return True
    return db(output.var(dtype=np.float64)) - db(target.var(dtype=np.float64)) < SILENT_DB
