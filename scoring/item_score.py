"""Every metric of one item, from its stems and its calibrated output. Nothing here writes to disk."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import FRAME, FRAME_S, Samples
from rightvoice.dataset.items import Item
from rightvoice.recogniser.base import Word
from rightvoice.scoring.calibration import apply_calibration
from rightvoice.scoring.metrics.leaks import Retention, retention
from rightvoice.scoring.metrics.si_sdr import si_sdr, si_sdr_of_pairs
from rightvoice.scoring.metrics.spectra import HOPS_PER_WINDOW, band_power
from rightvoice.scoring.metrics.suppression import (
    WINDOW_FRAMES,
    Mask,
    is_silent,
    only_others_speak,
    power_without_offset,
    suppression_db,
)
from rightvoice.scoring.metrics.words import Attribution, ReferenceTranscript, attribute, rate_tallies, word_tallies
from rightvoice.scoring.outputs.read import checked_array
from rightvoice.scoring.stems import FRAMES_PER_WINDOW, LONG_SILENCE_S, Stems, active_spans, speech_windows
from rightvoice.scoring.store.records import PART_LABELS, ItemScore, Tallies

LEAST_IMPROVEMENT_DB = 1.0
ALREADY_CLEAN_DB = 20.0
RE_ENTRY_S = 5.0
_WINDOW_MIN = FRAMES_PER_WINDOW * FRAME_S / 60
_ELAPSED_EDGES_S = (60, 180, 300)
_SILENCE_EDGES_S = (5, 12, 30)


def score_array(item: Item, samples: object, *, delay_samples: int = 0, gain_db: float = 0.0) -> ItemScore:
    """Score one output, mono at 16 kHz, without words. The system's delay and gain are undone, not estimated."""
    stems = Stems(item)
    output = apply_calibration(checked_array(item, samples), len(stems.mixture), delay_samples, gain_db)
    return score_item(stems, output, delay_samples)


def score_item(
    stems: Stems, output: Samples, delay_samples: int, words: tuple[ReferenceTranscript, Sequence[Word]] | None = None
) -> ItemScore:
    """`words` is what was said and what was heard. The caller fills in what it knows of the output's file."""
    item = stems.item
    # A delayed system has not yet put out the item's last samples, and would be marked down for them alone.
    emitted = slice(max(0, -delay_samples), max(0, len(output) - max(0, delay_samples)))
    if item.kind == "swap":
        return ItemScore(id=item.id, output_digest="", swap_right=_swap_right(stems, output, emitted))
    windows = _measure_windows(stems, output)
    tallies = _si_sdr_tallies(stems, output, emitted) | _suppression_tallies(stems, output) | windows.tallies()
    attribution = None
    if words:
        attribution = attribute(*words)
        tallies |= word_tallies(words[0], attribution)
    return ItemScore(
        id=item.id,
        output_digest="",
        tallies=_as_floats(tallies),
        parts=_parts(stems, output, emitted, windows, attribution) if item.kind == "long" else {},
        words=attribution.marked() if attribution else (),
    )


def _means(**values: float | None) -> Tallies:
    return {key: (value, 1) for key, value in values.items() if value is not None}


def _as_floats(tallies: Tallies) -> Tallies:
    """As they are read back from disk. With nothing to count, a metric is undefined."""
    return {key: (float(count), float(total)) for key, (count, total) in tallies.items() if total}


def _si_sdr_tallies(stems: Stems, output: Samples, emitted: slice) -> Tallies:
    if stems.item.target_absent:
        return {}
    after, before, early = _against_target_and(stems, "target_early", output, emitted)
    if after is None or before is None:
        return {}
    return _means(
        si_sdr=after,
        si_sdr_improvement=after - before,
        si_sdr_overlap=_si_sdr_during(output, stems, stems.target_active & stems.partner_active, emitted),
        si_sdr_early=early,
        failure_rate=after - before < LEAST_IMPROVEMENT_DB if before < ALREADY_CLEAN_DB else None,
    )


def _against_target_and(stems: Stems, stem: str, output: Samples, emitted: slice) -> list[float | None]:
    """SI-SDR of the output and of the mixture against the target, and of the output against one more stem."""
    signals = [samples[emitted] for samples in (output, stems.mixture, stems.audio("target"), stems.audio(stem))]
    return si_sdr_of_pairs(signals, [(0, 2), (1, 2), (0, 3)])


def _si_sdr_during(estimate: Samples, stems: Stems, frames: Mask, emitted: slice) -> float | None:
    """Over the chosen frames joined end to end, if they make 200 ms."""
    chosen = np.flatnonzero(frames)
    chosen = chosen[(chosen * FRAME >= emitted.start) & ((chosen + 1) * FRAME <= emitted.stop)]
    if len(chosen) < WINDOW_FRAMES:
        return None

    def joined(samples: Samples) -> Samples:
        return samples[: stems.frames * FRAME].reshape(-1, FRAME)[chosen].ravel()

    return si_sdr(joined(estimate), joined(stems.audio("target")))


def _suppression_tallies(stems: Stems, output: Samples) -> Tallies:
    power, mixture = power_without_offset(output), power_without_offset(stems.mixture)
    alone = only_others_speak(stems.power("target"), mixture, stems.others_active)
    enough = alone.sum() >= WINDOW_FRAMES
    tallies = _means(partner_suppression_db=suppression_db(power[alone], mixture[alone]) if enough else None)
    if stems.item.target_absent:
        silent = is_silent(power, mixture, stems.others_active)
        tallies |= _means(absent_silent_rate=silent, absent_suppression_db=suppression_db(power, mixture))
    return tallies


def _swap_right(stems: Stems, output: Samples, emitted: slice) -> bool:
    if stems.item.target_absent:
        return is_silent(power_without_offset(output), power_without_offset(stems.mixture), stems.others_active)
    asked, before, other = _against_target_and(stems, "partner", output, emitted)
    if asked is None or before is None or other is None:
        return False
    return asked >= before + LEAST_IMPROVEMENT_DB and asked > other


@dataclass(frozen=True)
class _Windows:
    """The 200 ms windows in which someone speaks, by their middle frames."""

    middles: NDArray[np.intp]
    target_speaks: Mask
    target: Retention
    others_speak: Mask
    others: Retention

    def tallies(self, frames: Mask | None = None) -> Tallies:
        within = True if frames is None else frames[self.middles]
        target, others = self.target_speaks & within, self.others_speak & within
        target_measured, others_measured = target & self.target.measurable, others & self.others.measurable
        return {
            "leak_events_per_min": ((others & self.others.kept).sum(), others_measured.sum() * _WINDOW_MIN),
            "leak_measurable_share": (others_measured.sum(), others.sum()),
            "target_lost_rate": ((target_measured & ~self.target.kept).sum(), target_measured.sum()),
            "target_measurable_share": (target_measured.sum(), target.sum()),
        }


def _measure_windows(stems: Stems, output: Samples) -> _Windows:
    target_speaks = speech_windows(stems.target_active)
    others_speak = speech_windows(stems.others_active)
    chosen = np.flatnonzero(target_speaks | others_speak)
    heard, mixture, target, others = (
        band_power(samples, chosen) for samples in (output, stems.mixture, stems.audio("target"), stems.other_voices())
    )
    background = stems.background()
    noise = np.float32(0) if background is None else band_power(background, chosen)
    intact = _intact_packets(stems.item, len(target_speaks))[chosen]
    return _Windows(
        middles=chosen * FRAMES_PER_WINDOW + FRAMES_PER_WINDOW // 2,
        target_speaks=target_speaks[chosen],
        target=retention(heard, mixture, target, others + noise, intact),
        others_speak=others_speak[chosen],
        others=retention(heard, mixture, others, target + noise, intact),
    )


def _intact_packets(item: Item, windows: int) -> Mask:
    """A frame overlaps the packets on both sides of its own, and a decoder needs one to recover."""
    intact = np.ones(windows * HOPS_PER_WINDOW, dtype=bool)
    if item.lost_packets:
        touched = (np.array(item.lost_packets)[:, None] + (-1, 0, 1)).ravel()
        intact[touched[(touched >= 0) & (touched < len(intact))]] = False
    return intact.reshape(windows, HOPS_PER_WINDOW)


def _parts(
    stems: Stems, output: Samples, emitted: slice, windows: _Windows, attribution: Attribution | None
) -> dict[str, dict[str, Tallies]]:
    def tallies(frames: Mask) -> Tallies:
        found = windows.tallies(frames)
        if (stems.target_active & frames).sum() >= WINDOW_FRAMES:
            after, before = (_si_sdr_during(samples, stems, frames, emitted) for samples in (output, stems.mixture))
            if after is not None and before is not None:
                found |= _means(si_sdr=after, si_sdr_improvement=after - before)
        if attribution:
            found |= rate_tallies(attribution, lambda time_s: frames[min(int(time_s / FRAME_S), len(frames) - 1)])
        return _as_floats(found)

    elapsed = np.searchsorted(_ELAPSED_EDGES_S, np.arange(stems.frames) * FRAME_S, side="right")
    parts = {}
    for name, numbers in (("elapsed", elapsed), ("after_silence", _re_entries(stems))):
        by_label = {label: tallies(numbers == number) for number, label in enumerate(PART_LABELS[name])}
        parts[name] = {label: found for label, found in by_label.items() if found}
    return parts


def _re_entries(stems: Stems) -> NDArray[np.intp]:
    """For each frame in the 5 s after the target comes back, the number of its silence's label; elsewhere -1."""
    numbers = np.full(stems.frames, -1)
    silent_since_s = 0.0
    for start_s, end_s in active_spans(stems.target_active, LONG_SILENCE_S):
        if start_s - silent_since_s >= LONG_SILENCE_S:
            frames = slice(round(start_s / FRAME_S), round((start_s + RE_ENTRY_S) / FRAME_S))
            numbers[frames] = bisect_right(_SILENCE_EDGES_S, start_s - silent_since_s)
        silent_since_s = end_s
    return numbers
