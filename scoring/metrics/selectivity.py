"""How loudly each voice passes, and so what leaks and what is lost, found without a recogniser.

In each window of 200 ms, the output's power over the mixture's, in the cells that a voice owns, says how far the system
turned that voice down. A voice's level is the mean of those ratios. A mean of powers follows its largest terms. That is
right for the other voices, where a leak now and then should show, but a loud moment must not pass for a well-kept
target. So the target's cells count for no more than 3 dB above what the upper quarter of them reach.

The same levels judge a swap triple: one mixture, asked for each of its two voices and for an absent one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import convolve1d

from rightvoice.audio import FRAME_S, Samples, db
from rightvoice.dataset.items import Item
from rightvoice.scoring.metrics.intelligibility import LEAST_LIKENESS
from rightvoice.scoring.metrics.ownership import FEWEST_CELLS, OwnedVoice, Windows, total, voices_of
from rightvoice.scoring.metrics.spectra import (
    BAND,
    FRAMES_PER_WINDOW,
    SPEECH_BANDS,
    WIDE_BANDS,
    WINDOW,
    Cells,
    by_window,
    whole_band_power,
)
from rightvoice.scoring.metrics.stems import Stems, speech_windows
from rightvoice.scoring.metrics.suppression import CAP_DB, Mask, Powers
from rightvoice.scoring.store.records import ItemScore, Tallies

LOST_DB = -20.0
MUFFLED_DB = -15.0
# Beyond this, what is left in the other voices' cells is the target's own spill, even in the oracle.
SELECTIVITY_CAP_DB = 40.0
CLEARLY_LOUDER_DB = 6.0
ABSENT_BELOW_DB = 20.0
_UPPER_QUARTILE = 0.75
_ABOVE_QUARTILE = 2.0  # 3 dB: room for the scatter of a system that makes its own waveform
# Cells with less of their window's power are too many to keep, and too faint to count.
_LEAST_CELL_SHARE = 0.001
_LOUD_SHARE = 0.1
_BAND_STARTS = [start - BAND.start for start in WIDE_BANDS[SPEECH_BANDS]]
# No mask exceeds its input. This leaves room for an equaliser, and for a system that makes its own waveform.
_ABOVE_INPUT = 4.0  # 6 dB
_LIKENESS_WINDOWS = 11
_FEWEST_LIKENESS_FRAMES = 20
_WINDOWS_AT_ONCE = 150
_WINDOW_MIN = FRAMES_PER_WINDOW * FRAME_S / 60

_WINDOW_FIELDS = np.dtype(
    [
        ("window", np.intp),
        ("passed", float),
        # The voice's own power in the mixture, and the least that passes in any of the `SPEECH_BANDS`.
        ("power", float),
        ("weakest_band", float),
        # All sound, in the `WIDE_BANDS`.
        ("output", float, len(WIDE_BANDS)),
        ("mixture", float, len(WIDE_BANDS)),
    ]
)
_CELL_FIELDS = np.dtype([("window", np.intp), ("passed", np.float32), ("weight", np.float32)])


@dataclass(frozen=True)
class VoiceWindows:
    """The windows in which a voice speaks, as records. `passed` is NaN where it cannot be measured.

    Only the target has `cells`, each with its share of its window's power.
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
    # On a telephone line, a system may restore the bands that the line took away.
    judged_bands: slice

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
        added = self._has_added_sound(target.windows) if len(self.target.passed) else np.zeros(0, dtype=bool)
        tallies: Tallies = {
            "leak_events_per_min": (leaked.sum(), len(leaked) * _WINDOW_MIN),
            "leak_measurable_share": (len(leaked), len(others.windows)),
            "target_lost_rate": (len(kept) - kept.sum(), len(kept)),
            "target_muffled_rate": (muffled.sum(), len(muffled)),
            "added_sound_rate": (added.sum(), len(added)),
            "target_measurable_share": (len(kept), len(target.windows)),
        }
        if target.level_db is not None:
            tallies["target_level_db"] = (target.level_db, 1)
            if others.level_db is not None:
                above_db = selectivity_db(target.level_db, others.level_db)
                tallies["selectivity_db"] = (above_db, 1)
                tallies["confusion_rate"] = (above_db <= -CLEARLY_LOUDER_DB, 1)
        return tallies

    def _has_added_sound(self, windows: NDArray[np.void]) -> Mask:
        """Whether the output has more than the mixture had, by an amount that can be heard beside the target."""
        gain = np.fmax(windows["passed"], 10 ** (self.loss_reference_db / 10))
        excess = (windows["output"] / gain[:, None] - _ABOVE_INPUT * windows["mixture"]).clip(0)
        return _audible(excess[:, self.judged_bands].sum(axis=1), db(self.target.windows["power"].mean()))


def selectivity_db(target_db: float, others_db: float) -> float:
    """How far above the other voices the target passes. An output that has lost both has chosen neither.

    >>> selectivity_db(-3.0, -18.0), selectivity_db(-60.0, 0.0), selectivity_db(-25.0, -60.0)
    (15.0, -40.0, 0.0)
    """
    if max(target_db, others_db) <= LOST_DB:
        return 0.0
    return min(max(target_db - others_db, -SELECTIVITY_CAP_DB), SELECTIVITY_CAP_DB)


def swap_score(item: Item, windows: ItemWindows) -> ItemScore:
    """The level is the target's, or on the absent item the talkers'. Pooling judges the one against the others."""
    target_db, others_db = windows.target.level_db, windows.others.level_db
    right, level_db = None, None
    if item.target_absent and others_db is not None:
        right, level_db = absent_is_right(others_db), others_db
    elif target_db is not None and others_db is not None:
        right, level_db = present_is_right(target_db, others_db), target_db
    return ItemScore(id=item.id, output_digest="", swap_right=right, swap_level_db=level_db)


def present_is_right(target_db: float, others_db: float) -> bool:
    return target_db > LOST_DB and selectivity_db(target_db, others_db) >= CLEARLY_LOUDER_DB


def absent_is_right(talkers_db: float, present_db: float = 0.0) -> bool:
    """An item on its own has only the system's gain to be judged against."""
    return talkers_db <= present_db - ABSENT_BELOW_DB


def triple_tallies(a: ItemScore, b: ItemScore, absent: ItemScore) -> Tallies:
    """Empty if one of the three cannot be judged. Scorer version 1 stored no levels, and its own findings stand."""
    if a.swap_right is None or b.swap_right is None or absent.swap_right is None:
        return {}
    pair, quiet = a.swap_right and b.swap_right, absent.swap_right
    if a.swap_level_db is not None and b.swap_level_db is not None and absent.swap_level_db is not None:
        quiet = absent_is_right(absent.swap_level_db, min(a.swap_level_db, b.swap_level_db))
    return {"swap_pass_rate": (float(pair and quiet), 1.0), "swap_pair_rate": (float(pair), 1.0)}


def measure_windows(stems: Stems, output: Samples, emitted: slice, likeness: Powers | None = None) -> ItemWindows:
    """`likeness` is the output's to the target's speech, in each 10 ms frame, or NaN where that cannot be told."""
    target_speaks, others_speak = speech_windows(stems.target_active), speech_windows(stems.others_active)
    chosen = np.flatnonzero(target_speaks | others_speak)
    chosen = chosen[(chosen * WINDOW >= emitted.start) & ((chosen + 1) * WINDOW <= emitted.stop)]
    voices, blocks = voices_of(stems), []
    for windows in np.array_split(chosen, len(chosen) // (_WINDOWS_AT_ONCE + 1) + 1):
        block = _Block(windows, *whole_band_power(output, windows), *whole_band_power(stems.signal("mixture"), windows))
        target_voice, other_voices = voices(windows, block.mixture)
        blocks.append(
            (
                *block.of_target(target_voice, target_speaks[windows]),
                block.of_others(other_voices, others_speak[windows]),
            )
        )
    target, cells, others = (np.concatenate(found) for found in zip(*blocks, strict=True))
    if likeness is not None:
        replaced = _replaced(target, likeness)
        target["passed"][replaced[target["window"]] & ~np.isnan(target["passed"])] = 0
        cells["passed"][replaced[cells["window"]]] = 0
    judged_bands = SPEECH_BANDS if stems.item.narrowband else slice(None)
    return ItemWindows(VoiceWindows(target, cells), VoiceWindows(others, cells[:0]), judged_bands)


@dataclass(frozen=True)
class _Block:
    """The output and the mixture in some windows. `rows` are those of them in which a voice speaks."""

    windows: Windows
    output: Cells
    wide_output: NDArray[np.float32]
    mixture: Cells
    wide_mixture: NDArray[np.float32]

    def of_others(self, voice: OwnedVoice, rows: Mask) -> NDArray[np.void]:
        output, mixture = self.output[rows], self.mixture[rows]
        owned, measurable = voice.owned(rows, mixture)
        found = np.zeros(len(owned), _WINDOW_FIELDS)
        found["window"] = self.windows[rows]
        found["passed"] = _ratio(total(output, owned), total(mixture, owned), measurable)
        return found

    def of_target(self, voice: OwnedVoice, rows: Mask) -> tuple[NDArray[np.void], NDArray[np.void]]:
        """Its windows, and its cells."""
        output, mixture = self.output[rows], self.mixture[rows]
        owned, measurable = voice.owned(rows, mixture)
        ours, theirs, counts = (np.einsum("wfb,wfb->wb", cells, owned) for cells in (output, mixture, owned))
        found = np.empty(len(owned), _WINDOW_FIELDS)
        found["window"], found["power"] = self.windows[rows], theirs.sum(axis=1)
        found["passed"] = _ratio(ours.sum(axis=1), theirs.sum(axis=1), measurable)
        found["output"], found["mixture"] = self.wide_output[rows], self.wide_mixture[rows]
        ours, theirs, counts = (np.add.reduceat(bins, _BAND_STARTS, axis=1) for bins in (ours, theirs, counts))
        enough = (counts >= FEWEST_CELLS) & (theirs > 0) & measurable[:, None]
        found["weakest_band"] = _ratio(ours, theirs, enough).min(axis=1)

        weights = mixture * owned / np.where(measurable, found["power"], np.inf).astype(np.float32)[:, None, None]
        places = np.flatnonzero(weights > _LEAST_CELL_SHARE)
        cells = np.empty(len(places), _CELL_FIELDS)
        cells["window"] = found["window"][np.unravel_index(places, weights.shape)[0]]
        cells["passed"], cells["weight"] = output.take(places) / mixture.take(places), weights.take(places)
        return found, cells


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
    likeness = by_window(likeness)
    told = np.zeros(likeness.shape, dtype=bool)
    sounding = target["window"][_audible(target["passed"], 0.0)]
    told[sounding] = ~np.isnan(likeness[sounding])
    sums, counts = (
        convolve1d(values.sum(axis=1), np.ones(_LIKENESS_WINDOWS), mode="constant")
        for values in (np.where(told, likeness, 0), told)
    )
    return (counts >= _FEWEST_LIKENESS_FRAMES) & (sums < LEAST_LIKENESS * counts)
