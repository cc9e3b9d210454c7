"""Every metric of one item, from its stems and its calibrated output. Nothing here writes to disk."""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import FRAME, FRAME_S, SAMPLE_RATE, Samples
from rightvoice.dataset.items import Item
from rightvoice.recogniser.base import Word
from rightvoice.scoring.metrics.activity import activity_scores, audible_from
from rightvoice.scoring.metrics.selectivity import ItemWindows, leak_reference_db, measure_windows
from rightvoice.scoring.metrics.si_sdr import si_sdr, si_sdr_of_pairs
from rightvoice.scoring.metrics.stems import LONG_SILENCE_S, Stems, active_spans
from rightvoice.scoring.metrics.suppression import (
    WINDOW_FRAMES,
    Mask,
    Powers,
    is_silent,
    only_others_speak,
    power_without_offset,
    suppression_db,
)
from rightvoice.scoring.metrics.swaps import absent_is_right, present_is_right
from rightvoice.scoring.metrics.words import (
    Attribution,
    ReferenceTranscript,
    attribute,
    between,
    rate_tallies,
    word_tallies,
)
from rightvoice.scoring.store.records import PART_LABELS, ItemScore, Tallies

LEAST_IMPROVEMENT_DB = 1.0
ALREADY_CLEAN_DB = 20.0
RE_ENTRY_S = 5.0
_ACTIVITY_KEYS = ("activity_precision", "activity_recall", "activity_f1")
_ELAPSED_EDGES_S = (60, 180, 300)
_SILENCE_EDGES_S = (5, 12, 30)


def score_item(
    stems: Stems, output: Samples, delay_samples: int, words: tuple[ReferenceTranscript, Sequence[Word]] | None = None
) -> ItemScore:
    """`words` is what was said and what was heard. The caller fills in what it knows of the output's file."""
    item = stems.item
    # A delayed system has not yet put out the item's last samples, and would be marked down for them alone.
    emitted = slice(max(0, -delay_samples), max(0, len(output) - max(0, delay_samples)))
    windows = measure_windows(stems, output, emitted)
    if item.kind == "swap":
        return _swap_score(item, windows)
    tallies = _si_sdr_tallies(stems, output, emitted) | _power_tallies(stems, output, emitted, windows)
    tallies |= windows.tallies()
    attribution = None
    if words:
        reference, heard = words
        if delay_samples:
            reference = between(reference, emitted.start / SAMPLE_RATE, emitted.stop / SAMPLE_RATE)
        attribution = attribute(reference, heard)
        tallies |= word_tallies(reference, attribution)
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
    if stems.item.target_absent or stems.from_labels:
        return {}
    signals = (output, stems.mixture, stems.audio("target"), stems.audio("target_early"))
    after, before, early = si_sdr_of_pairs([samples[emitted] for samples in signals], [(0, 2), (1, 2), (0, 3)])
    if after is None or before is None:
        return {}
    return _means(
        si_sdr=after,
        si_sdr_improvement=after - before,
        si_sdr_overlap=_si_sdr_during(output, stems, stems.target_active & stems.partner_active, emitted),
        si_sdr_early=early,
        failure_rate=after - before < LEAST_IMPROVEMENT_DB if before < ALREADY_CLEAN_DB else None,
    )


def _si_sdr_during(estimate: Samples, stems: Stems, frames: Mask, emitted: slice) -> float | None:
    """Over the chosen frames joined end to end, if they make 200 ms."""
    chosen = np.flatnonzero(frames)
    chosen = chosen[(chosen * FRAME >= emitted.start) & ((chosen + 1) * FRAME <= emitted.stop)]
    if len(chosen) < WINDOW_FRAMES or stems.from_labels:
        return None

    def joined(samples: Samples) -> Samples:
        return samples[: stems.frames * FRAME].reshape(-1, FRAME)[chosen].ravel()

    return si_sdr(joined(estimate), joined(stems.audio("target")))


def _power_tallies(stems: Stems, output: Samples, emitted: slice, windows: ItemWindows) -> Tallies:
    """Silence, suppression and activity."""
    frames = slice(-(-emitted.start // FRAME), emitted.stop // FRAME)
    power, mixture = (power_without_offset(samples)[frames] for samples in (output, stems.mixture))
    if not len(power):
        return {}
    silent = is_silent(power, mixture, (stems.target_active | stems.others_active)[frames])
    if stems.item.target_absent:
        return _means(absent_silent_rate=silent, absent_suppression_db=suppression_db(power, mixture))
    reference_db = leak_reference_db(windows.target.passed)
    tallies = _means(muted_rate=silent) | _activity_tallies(stems, power, frames, reference_db)
    if stems.item.labels:  # a real channel is never 60 dB down
        alone = stems.alone("partner")[frames]
    else:
        alone = only_others_speak(stems.power("target")[frames], mixture, stems.others_active[frames])
    # With no target's level to hold it against, suppression would be a measure of volume.
    if alone.sum() >= WINDOW_FRAMES and len(windows.target.passed):
        tallies |= _means(partner_suppression_db=suppression_db(power[alone], mixture[alone], reference_db))
    return tallies


def _activity_tallies(stems: Stems, power: Powers, frames: slice, reference_db: float) -> Tallies:
    """The threshold follows the target's level in the output, so that volume buys nothing."""
    if not stems.target_active.any():
        return {}
    spoken = stems.power("mixture" if stems.from_labels else "target")
    audible = audible_from(spoken[stems.target_active])
    speaking = (stems.labelled("target") if stems.item.labels else spoken > audible)[frames]
    scores = activity_scores(power > audible * 10 ** (reference_db / 10), speaking)
    # Weighted by the target's speech: pooled counts would let the output decide precision's denominator.
    weight = int(np.count_nonzero(speaking))
    return {key: (score * weight, weight) for key, score in zip(_ACTIVITY_KEYS, scores, strict=True)} if scores else {}


def _swap_score(item: Item, windows: ItemWindows) -> ItemScore:
    """The level is the target's, or on the absent item the talkers'. Pooling judges the one against the others."""
    target_db, others_db = windows.target.level_db, windows.others.level_db
    right, level_db = None, None
    if item.target_absent and others_db is not None:
        right, level_db = absent_is_right(others_db), others_db
    elif target_db is not None and others_db is not None:
        right, level_db = present_is_right(target_db, others_db), target_db
    return ItemScore(id=item.id, output_digest="", swap_right=right, swap_level_db=level_db)


def _parts(
    stems: Stems, output: Samples, emitted: slice, windows: ItemWindows, attribution: Attribution | None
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
