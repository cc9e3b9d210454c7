"""An output in 200 ms windows: how loudly the target and the other voices pass in each, and the tallies that follow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import FRAME_S, Samples
from rightvoice.dataset.items import Item
from rightvoice.scoring.metrics import leaks
from rightvoice.scoring.metrics.buffers import reused_array
from rightvoice.scoring.metrics.spectra import HOPS_PER_WINDOW, WINDOW, Cells, band_power
from rightvoice.scoring.metrics.stems import FRAMES_PER_WINDOW, Stems, speech_windows
from rightvoice.scoring.metrics.suppression import Mask, Powers
from rightvoice.scoring.store.records import Tallies

_WINDOW_MIN = FRAMES_PER_WINDOW * FRAME_S / 60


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
        return leaks.level_db(self.passed)

    def during(self, frames: Mask) -> "VoiceWindows":
        return VoiceWindows(self.middles[frames[self.middles]], self.ratios[frames[self.middles]])


@dataclass(frozen=True)
class ItemWindows:
    target: VoiceWindows
    others: VoiceWindows

    def tallies(self, frames: Mask | None = None) -> Tallies:
        """Of the item, or of some of its frames. A part's leaks and losses are judged as the whole's, and add up."""
        target, others = (voice if frames is None else voice.during(frames) for voice in (self.target, self.others))
        leaked = leaks.count_kept(others.passed, leaks.leak_reference_db(self.target.passed))
        kept = leaks.count_kept(target.passed, leaks.loss_reference_db(self.target.passed))
        tallies: Tallies = {
            "leak_events_per_min": (leaked, len(others.passed) * _WINDOW_MIN),
            "leak_measurable_share": (len(others.passed), len(others.ratios)),
            "target_lost_rate": (len(target.passed) - kept, len(target.passed)),
            "target_measurable_share": (len(target.passed), len(target.ratios)),
        }
        if target.level_db is not None:
            tallies["target_level_db"] = (target.level_db, 1)
            if others.level_db is not None:
                selectivity_db = leaks.selectivity_db(target.level_db, others.level_db)
                tallies["selectivity_db"] = (selectivity_db, 1)
                tallies["confusion_rate"] = (selectivity_db <= -leaks.CLEARLY_LOUDER_DB, 1)
        return tallies


def measure_windows(stems: Stems, output: Samples, emitted: slice) -> ItemWindows:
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
        rest = np.add(rest, noise, out=reused_array(*rest.shape))
        return VoiceWindows(middles[speaks], leaks.passed_by_window(heard, mixture, voice, rest, intact)[speaks])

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
