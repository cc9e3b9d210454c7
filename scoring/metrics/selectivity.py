"""How loudly each voice passes, and so what leaks and what is lost, found without a recogniser.

A voice owns the cells in which it is 20 dB above the other voices and the background. Output over mixture in those
cells says how far the system turned it down. Spectra are powers, as windows of 200 ms by frames by bins. What "passed"
is that ratio of powers, for each window in which the voice can be measured.

A recording without stems has labels. Where they have one side talking alone, the mixture is that side's stem, in the
cells that stand clear of the recording's noise. Nothing is known of the cells in overlap, so those are never measured.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import FRAME, FRAME_S, Samples, db
from rightvoice.dataset.items import Item
from rightvoice.scoring.metrics.spectra import BINS, HOP, HOPS_PER_WINDOW, WINDOW, Cells, band_power
from rightvoice.scoring.metrics.stems import FRAMES_PER_WINDOW, Stems, speech_windows
from rightvoice.scoring.metrics.suppression import CAP_DB, Mask, Powers
from rightvoice.scoring.store.records import Tallies

_WINDOW_MIN = FRAMES_PER_WINDOW * FRAME_S / 60
_QUIET_SHARE = 0.1
_MOST_FLOOR_WINDOWS = 600
_WINDOWS_AT_ONCE = 1_500  # 5 min: a recording can last for hours
DOMINANCE = 100.0  # 20 dB
KEPT = 0.01
LOST_DB = -20.0
# Beyond this, what is left in the other voices' cells is the target's own spill, even in the oracle.
SELECTIVITY_CAP_DB = 40.0
CLEARLY_LOUDER_DB = 6.0
_FEWEST_CELLS = 10
_LEAST_OWNED_SHARE = 0.1
_LOUD_SHARE = 0.1


@dataclass(frozen=True)
class VoiceWindows:
    """The windows in which a voice speaks, by their middle frames. `ratios` is NaN where it cannot be measured."""

    middles: NDArray[np.intp]
    ratios: Powers

    @cached_property
    def passed(self) -> Powers:
        return self.ratios[~np.isnan(self.ratios)]

    @cached_property
    def level_db(self) -> float | None:
        return level_db(self.passed)

    def during(self, frames: Mask) -> "VoiceWindows":
        return VoiceWindows(self.middles[frames[self.middles]], self.ratios[frames[self.middles]])


@dataclass(frozen=True)
class ItemWindows:
    target: VoiceWindows
    others: VoiceWindows

    def tallies(self, frames: Mask | None = None) -> Tallies:
        """Of the item, or of some of its frames. A part's leaks and losses are judged as the whole's, and add up."""
        target, others = (voice if frames is None else voice.during(frames) for voice in (self.target, self.others))
        leaked = count_kept(others.passed, leak_reference_db(self.target.passed))
        kept = count_kept(target.passed, loss_reference_db(self.target.passed))
        tallies: Tallies = {
            "leak_events_per_min": (leaked, len(others.passed) * _WINDOW_MIN),
            "leak_measurable_share": (len(others.passed), len(others.ratios)),
            "target_lost_rate": (len(target.passed) - kept, len(target.passed)),
            "target_measurable_share": (len(target.passed), len(target.ratios)),
        }
        if target.level_db is not None:
            tallies["target_level_db"] = (target.level_db, 1)
            if others.level_db is not None:
                above_db = selectivity_db(target.level_db, others.level_db)
                tallies["selectivity_db"] = (above_db, 1)
                tallies["confusion_rate"] = (above_db <= -CLEARLY_LOUDER_DB, 1)
        return tallies


def measure_windows(stems: Stems, output: Samples, emitted: slice) -> ItemWindows:
    return (_from_labels if stems.from_labels else _from_stems)(stems, output, emitted)


def _from_stems(stems: Stems, output: Samples, emitted: slice) -> ItemWindows:
    target_speaks, others_speak = speech_windows(stems.target_active), speech_windows(stems.others_active)
    chosen = np.flatnonzero(target_speaks | others_speak)
    chosen = chosen[(chosen * WINDOW >= emitted.start) & ((chosen + 1) * WINDOW <= emitted.stop)]
    others_power = stems.power("partner") + (stems.power("bystander") if stems.item.has("bystander") else 0)
    heard, mixture = band_power(output, chosen), band_power(stems.mixture, chosen)
    target = band_power(stems.audio("target"), chosen, _sounding(stems.power("target"), chosen))
    others = band_power(stems.other_voices(), chosen, _sounding(others_power, chosen))
    background = stems.background()
    noise = np.float32(0) if background is None else band_power(background, chosen)
    intact = _intact_packets(stems.item, len(target_speaks))[chosen]
    middles = chosen * FRAMES_PER_WINDOW + FRAMES_PER_WINDOW // 2

    def measured(voice: Cells, rest: Cells, speaks: Mask) -> VoiceWindows:
        return VoiceWindows(middles[speaks], passed_by_window(heard, mixture, voice, rest + noise, intact)[speaks])

    return ItemWindows(measured(target, others, target_speaks[chosen]), measured(others, target, others_speak[chosen]))


def _sounding(power: Powers, windows: NDArray[np.intp]) -> Mask:
    """A stem is digital silence for much of an item, and needs no transform there. Spectra reach 6 ms past a window."""
    reached = windows[:, None] * FRAMES_PER_WINDOW + np.arange(-1, FRAMES_PER_WINDOW + 1)
    return (power[reached.clip(0, len(power) - 1)] > 0).any(axis=1)


def _intact_packets(item: Item, windows: int) -> Mask:
    """A frame overlaps the packets on both sides of its own, and a decoder needs one to recover."""
    intact = np.ones(windows * HOPS_PER_WINDOW, dtype=bool)
    if item.lost_packets:
        touched = (np.array(item.lost_packets)[:, None] + (-1, 0, 1)).ravel()
        intact[touched[(touched >= 0) & (touched < len(intact))]] = False
    return intact.reshape(windows, HOPS_PER_WINDOW)


def _from_labels(stems: Stems, output: Samples, emitted: slice) -> ItemWindows:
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
            ratios[start : start + len(block)] = passed_by_window(heard, mixture, mixture, noise, usable)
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
