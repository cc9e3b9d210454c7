"""How loudly each voice passes, and so what leaks and what is lost, found without a recogniser.

In each window of 200 ms, the output's power over the mixture's, in the cells that a voice owns, says how far the system
turned that voice down. A voice's level is the mean of those ratios. A mean of powers follows its largest terms. That is
right for the other voices, where a leak now and then should show, but a loud moment must not pass for a well-kept
target. So the target's cells count for no more than 3 dB above what the upper quarter of them reach.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import convolve1d

from rightvoice.audio import FRAME_S, Samples, db
from rightvoice.scoring.metrics.intelligibility import LEAST_LIKENESS
from rightvoice.scoring.metrics.ownership import FEWEST_CELLS, Windows, total, voices_of
from rightvoice.scoring.metrics.spectra import WINDOW, Cells, band_power, bin_at
from rightvoice.scoring.metrics.stems import FRAMES_PER_WINDOW, Stems, speech_windows
from rightvoice.scoring.metrics.suppression import CAP_DB, Mask, Powers
from rightvoice.scoring.store.records import Tallies

LOST_DB = -20.0
MUFFLED_DB = -15.0
# Beyond this, what is left in the other voices' cells is the target's own spill, even in the oracle.
SELECTIVITY_CAP_DB = 40.0
CLEARLY_LOUDER_DB = 6.0
_UPPER_QUARTILE = 0.75
_ABOVE_QUARTILE = 2.0  # 3 dB: room for the scatter of a system that makes its own waveform
# Cells with less of their window's power are too many to keep, and too faint to count.
_LEAST_CELL_SHARE = 0.001
_LOUD_SHARE = 0.1
_BAND_STARTS = [bin_at(hz) for hz in (300, 1_000, 2_000)]
_LIKENESS_WINDOWS = 11
_FEWEST_LIKENESS_FRAMES = 20
_WINDOWS_AT_ONCE = 150
_WINDOW_MIN = FRAMES_PER_WINDOW * FRAME_S / 60

_WINDOW_FIELDS = np.dtype([("window", np.intp), ("passed", float), ("weakest_band", float)])
_CELL_FIELDS = np.dtype([("window", np.intp), ("passed", np.float32), ("weight", np.float32)])


@dataclass(frozen=True)
class VoiceWindows:
    """The windows in which a voice speaks, as records. `passed` is NaN where it cannot be measured.

    Only the target has `cells`, each with its share of its window's power, and a `weakest_band`.
    """

    windows: NDArray[np.void]
    cells: NDArray[np.void]

    @cached_property
    def passed(self) -> Powers:
        return self.windows["passed"][~np.isnan(self.windows["passed"])]

    @cached_property
    def level_db(self) -> float | None:
        """Within -60..60 dB."""
        if not len(self.passed):
            return None
        mean = _capped_mean(self.cells["passed"], self.cells["weight"]) if len(self.cells) else self.passed.mean()
        return min(max(db(mean), -CAP_DB), CAP_DB)

    def during(self, frames: Mask) -> "VoiceWindows":
        middles = frames[FRAMES_PER_WINDOW // 2 :: FRAMES_PER_WINDOW]
        return VoiceWindows(self.windows[middles[self.windows["window"]]], self.cells[middles[self.cells["window"]]])


@dataclass(frozen=True)
class ItemWindows:
    target: VoiceWindows
    others: VoiceWindows

    @property
    def leak_reference_db(self) -> float:
        """What other voices are judged against: the target's level, down to where it counts as lost.

        With no target to measure, it is the system's gain.
        """
        return 0.0 if self.target.level_db is None else max(self.target.level_db, LOST_DB)

    @cached_property
    def loss_reference_db(self) -> float:
        """What the target's windows are judged against: the system's gain, unless this item's target passes louder.

        Turning an item up then brings back nothing that it lost.
        """
        passed = np.sort(self.target.passed)
        return max(0.0, db(passed[-1 - int(len(passed) * _LOUD_SHARE)])) if len(passed) else 0.0

    def tallies(self, frames: Mask | None = None) -> Tallies:
        """Of the item, or of some of its frames. A part's leaks and losses are judged as the whole's, and add up."""
        target, others = (voice if frames is None else voice.during(frames) for voice in (self.target, self.others))
        leaked = _audible(others.passed, self.leak_reference_db)
        kept = _audible(target.passed, self.loss_reference_db)
        full_band = target.windows[~np.isnan(target.windows["weakest_band"])]
        muffled = full_band["weakest_band"] < full_band["passed"] * 10 ** (MUFFLED_DB / 10)
        muffled &= _audible(full_band["passed"], self.loss_reference_db)
        tallies: Tallies = {
            "leak_events_per_min": (leaked.sum(), len(leaked) * _WINDOW_MIN),
            "leak_measurable_share": (len(leaked), len(others.windows)),
            "target_lost_rate": (len(kept) - kept.sum(), len(kept)),
            "target_muffled_rate": (muffled.sum(), len(muffled)),
            "target_measurable_share": (len(kept), len(target.windows)),
        }
        if target.level_db is not None:
            tallies["target_level_db"] = (target.level_db, 1)
            if others.level_db is not None:
                above_db = selectivity_db(target.level_db, others.level_db)
                tallies["selectivity_db"] = (above_db, 1)
                tallies["confusion_rate"] = (above_db <= -CLEARLY_LOUDER_DB, 1)
        return tallies


def selectivity_db(target_db: float, others_db: float) -> float:
    """How far above the other voices the target passes. An output that has lost both has chosen neither.

    >>> selectivity_db(-3.0, -18.0), selectivity_db(-60.0, 0.0), selectivity_db(-25.0, -60.0)
    (15.0, -40.0, 0.0)
    """
    if max(target_db, others_db) <= LOST_DB:
        return 0.0
    return min(max(target_db - others_db, -SELECTIVITY_CAP_DB), SELECTIVITY_CAP_DB)


def measure_windows(stems: Stems, output: Samples, emitted: slice, likeness: Powers | None = None) -> ItemWindows:
    """`likeness` is the output's to the target's speech, in each 10 ms frame, or NaN where that cannot be told."""
    target_speaks, others_speak = speech_windows(stems.target_active), speech_windows(stems.others_active)
    chosen = np.flatnonzero(target_speaks | others_speak)
    chosen = chosen[(chosen * WINDOW >= emitted.start) & ((chosen + 1) * WINDOW <= emitted.stop)]
    voices, blocks = voices_of(stems), []
    for windows in np.array_split(chosen, len(chosen) // (_WINDOWS_AT_ONCE + 1) + 1):
        ours, mixture = band_power(output, windows), band_power(stems.signal("mixture"), windows)
        sides = zip(voices(windows, mixture), (target_speaks[windows], others_speak[windows]), strict=True)
        target_side, others_side = (
            _Owned(windows[rows], ours[rows], own := mixture[rows], *voice.owned(rows, own)) for voice, rows in sides
        )
        blocks.append((target_side.by_window(with_bands=True), target_side.by_cell(), others_side.by_window()))
    target, cells, others = (np.concatenate(found) for found in zip(*blocks, strict=True))
    if likeness is not None:
        replaced = _replaced(target, likeness)
        target["passed"][replaced[target["window"]] & ~np.isnan(target["passed"])] = 0
        cells["passed"][replaced[cells["window"]]] = 0
    return ItemWindows(VoiceWindows(target, cells), VoiceWindows(others, cells[:0]))


@dataclass(frozen=True)
class _Owned:
    """The output and the mixture in some windows, with the cells that one voice owns there."""

    windows: Windows
    output: Cells
    mixture: Cells
    owned: Cells
    measurable: Mask

    def by_window(self, *, with_bands: bool = False) -> NDArray[np.void]:
        found = np.empty(len(self.windows), _WINDOW_FIELDS)
        found["window"], found["weakest_band"] = self.windows, np.nan
        found["passed"] = _ratio(total(self.output, self.owned), total(self.mixture, self.owned), self.measurable)
        if with_bands:
            ours, theirs, count = (
                np.add.reduceat(np.einsum("wfb,wfb->wb", cells, self.owned), _BAND_STARTS, axis=1)
                for cells in (self.output, self.mixture, self.owned)
            )
            enough = (count >= FEWEST_CELLS) & (theirs > 0) & self.measurable[:, None]
            found["weakest_band"] = _ratio(ours, theirs, enough).min(axis=1)
        return found

    def by_cell(self) -> NDArray[np.void]:
        in_window = np.where(self.measurable, total(self.mixture, self.owned), np.float32(np.inf))
        weights = self.mixture * self.owned / in_window[:, None, None]
        places = np.flatnonzero(weights > _LEAST_CELL_SHARE)
        found = np.empty(len(places), _CELL_FIELDS)
        found["window"] = self.windows[np.unravel_index(places, weights.shape)[0]]
        found["passed"], found["weight"] = self.output.take(places) / self.mixture.take(places), weights.take(places)
        return found


def _ratio(output: Cells, mixture: Cells, measurable: Mask) -> Powers:
    return np.divide(output, mixture, out=np.full(output.shape, np.nan), where=measurable, dtype=np.float64)


def _capped_mean(passed: NDArray[np.float32], weights: NDArray[np.float32]) -> float:
    """
    >>> _capped_mean(np.float32([1, 1, 1, 1, 1000]), np.ones(5, np.float32))
    1.2
    """
    quartile = np.quantile(passed, _UPPER_QUARTILE, weights=weights, method="inverted_cdf")
    return float(np.average(np.minimum(passed, _ABOVE_QUARTILE * quartile, dtype=np.float64), weights=weights))


def _audible(passed: Powers, reference_db: float) -> Mask:
    """The windows that are less than 20 dB under the reference."""
    return passed > 10 ** ((reference_db + LOST_DB) / 10)


def _replaced(target: NDArray[np.void], likeness: Powers) -> Mask:
    """For every window, whether what sounds in the target's place there is something else.

    One window is too short to tell by, so the second on each side of it counts too, where the output is not muted.
    """
    by_window = likeness[: len(likeness) // FRAMES_PER_WINDOW * FRAMES_PER_WINDOW].reshape(-1, FRAMES_PER_WINDOW)
    told = np.zeros(by_window.shape, dtype=bool)
    sounding = target["window"][_audible(target["passed"], 0.0)]
    told[sounding] = ~np.isnan(by_window[sounding])
    sums, counts = (
        convolve1d(values.sum(axis=1), np.ones(_LIKENESS_WINDOWS), mode="constant")
        for values in (np.where(told, by_window, 0), told)
    )
    return (counts >= _FEWEST_LIKENESS_FRAMES) & (sums < LEAST_LIKENESS * counts)
