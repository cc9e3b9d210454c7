"""How loudly each side passes, in a recording with no stems.

Where the labels have one side talking alone, the mixture is that side's stem, in the cells that stand clear of the
recording's noise. Nothing is known of the cells in overlap, so those are never measured.
"""

import numpy as np

from rightvoice.audio import FRAME, Samples
from rightvoice.scoring.metrics import leaks
from rightvoice.scoring.metrics.spectra import BINS, HOP, HOPS_PER_WINDOW, WINDOW, Cells, band_power
from rightvoice.scoring.metrics.stems import FRAMES_PER_WINDOW, Stems, speech_windows
from rightvoice.scoring.metrics.suppression import Mask
from rightvoice.scoring.metrics.windows import ItemWindows, VoiceWindows

_QUIET_SHARE = 0.1
_MOST_FLOOR_WINDOWS = 600
_WINDOWS_AT_ONCE = 1_500  # 5 min: a recording can last for hours


def windows_from_labels(stems: Stems, output: Samples, emitted: slice) -> ItemWindows:
    floor = _noise_floor(stems.mixture)

    def measured(active: Mask, alone: Mask) -> VoiceWindows:
        chosen = np.flatnonzero(speech_windows(active))
        chosen = chosen[(chosen * WINDOW >= emitted.start) & ((chosen + 1) * WINDOW <= emitted.stop)]
        by_hop = alone[: len(alone) // FRAMES_PER_WINDOW * FRAMES_PER_WINDOW].reshape(-1, HOPS_PER_WINDOW, HOP // FRAME)
        ratios = np.empty(len(chosen))
        for start in range(0, len(chosen), _WINDOWS_AT_ONCE):
            block = chosen[start : start + _WINDOWS_AT_ONCE]
            heard, mixture = band_power(output, block), band_power(stems.mixture, block)
            noise, usable = np.broadcast_to(floor, mixture.shape), by_hop[block].any(axis=2)
            ratios[start : start + len(block)] = leaks.passed_by_window(heard, mixture, mixture, noise, usable)
        return VoiceWindows(chosen * FRAMES_PER_WINDOW + FRAMES_PER_WINDOW // 2, ratios)

    return ItemWindows(
        measured(stems.target_active, stems.alone("target")), measured(stems.others_active, stems.alone("partner"))
    )


def _noise_floor(mixture: Samples) -> Cells:
    """The mean spectrum of the quietest tenth of the frames."""
    count = len(mixture) // WINDOW
    if not count:
        return np.zeros(BINS, dtype=np.float32)
    frames = band_power(mixture, np.arange(0, count, -(-count // _MOST_FLOOR_WINDOWS))).reshape(-1, BINS)
    quietest = np.argsort(frames.sum(axis=1), kind="stable")[: round(len(frames) * _QUIET_SHARE)]
    return frames[quietest].mean(axis=0)
