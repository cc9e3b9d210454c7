"""Every metric of one item, from its stems and its calibrated output. Nothing here writes to disk."""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import FRAME, FRAME_S, SAMPLE_RATE, Samples
from rightvoice.recogniser.base import Word
from rightvoice.scoring.metrics.activity import activity_tallies
from rightvoice.scoring.metrics.intelligibility import TargetSpeech
from rightvoice.scoring.metrics.selectivity import ItemWindows, measure_windows, swap_score
from rightvoice.scoring.metrics.si_sdr import CEILING_DB, FrameSums
from rightvoice.scoring.metrics.spectra import FRAMES_PER_WINDOW
from rightvoice.scoring.metrics.stems import LONG_SILENCE_S, Stems, active_spans, emitted_span
from rightvoice.scoring.metrics.suppression import (
    CAP_DB,
    Mask,
    Powers,
    is_faint,
    is_silent,
    level_against_db,
    power_without_offset,
    suppression_db,
)
from rightvoice.scoring.metrics.words import (
    Attribution,
    ReferenceTranscript,
    attribute,
    between,
    rate_tallies,
    word_tallies,
)
from rightvoice.scoring.store.records import PART_LABELS, ItemScore, Tallies, as_stored

LEAST_IMPROVEMENT_DB = 1.0
ALREADY_CLEAN_DB = 20.0
RE_ENTRY_S = 5.0
# A real channel has its own noise and crosstalk, and is never 60 dB down.
_REAL_CHANNEL_BELOW_DB = 25.0
_ESTOI_KEYS = ("estoi", "estoi_early")
_ELAPSED_EDGES_S = (60, 180, 300)
_SILENCE_EDGES_S = (5, 12, 30)


def score_item(
    stems: Stems, output: Samples, delay_samples: int, words: tuple[ReferenceTranscript, Sequence[Word]] | None = None
) -> ItemScore:
    """`words` are the reference and the hypothesis. The caller fills in what it knows of the output's file."""
    item = stems.item
    emitted = emitted_span(len(output), delay_samples)
    power = power_without_offset(output)
    tallies, likeness = _intelligibility(stems, output, power, emitted)
    windows = measure_windows(stems, output, emitted, likeness)
    if item.kind == "swap":
        return swap_score(item, windows)
    waveforms = _Waveforms(stems, output, emitted)
    tallies |= waveforms.tallies() | _power_tallies(stems, power, emitted, windows) | windows.tallies()
    attribution = None
    if words:
        reference, hypothesis = words
        if delay_samples:
            reference = between(reference, emitted.start / SAMPLE_RATE, emitted.stop / SAMPLE_RATE)
        attribution = attribute(reference, hypothesis)
        tallies |= word_tallies(reference, attribution)
    return ItemScore(
        id=item.id,
        output_digest="",
        tallies=as_stored(tallies),
        parts=_parts(stems, waveforms, windows, attribution) if item.kind == "long" else {},
        words=attribution.marked() if attribution else (),
    )


def _means(**values: float | None) -> Tallies:
    return {key: (value, 1) for key, value in values.items() if value is not None}


def _intelligibility(stems: Stems, output: Samples, power: Powers, emitted: slice) -> tuple[Tallies, Powers | None]:
    """ESTOI, and the output's likeness to the target in the frames where even the mixture is mostly the target."""
    speech, item = TargetSpeech(stems, emitted), stems.item
    if not speech.measurable:
        return {}, None
    early = [stems.signal("target_early")] if item.has("target_early") and item.kind != "swap" else []
    found = speech.compare(output, *early)
    target = stems.voice_power("target") * stems.device_gain
    likeness = np.where(target >= stems.power("mixture") / 2, speech.likeness(found[0]), np.nan)
    if stems.from_labels:
        return {}, likeness
    silent = is_faint(power, target)
    return {key: (0.0 if silent else one.estoi, 1) for key, one in zip(_ESTOI_KEYS, found, strict=False)}, likeness


class _Waveforms:
    """SI-SDR, of the whole item or of some of its frames."""

    _OUTPUT, _MIXTURE, _TARGET, _EARLY = range(4)

    def __init__(self, stems: Stems, output: Samples, emitted: slice) -> None:
        self._stems, self._sums = stems, None
        self._emitted = np.zeros(stems.frames, dtype=bool)
        self._emitted[_whole_frames(emitted)] = True
        if not (stems.item.target_absent or stems.from_labels):
            signals = [output, *map(stems.signal, ("mixture", "target", "target_early"))]
            pairs = [(self._OUTPUT, self._TARGET), (self._MIXTURE, self._TARGET), (self._OUTPUT, self._EARLY)]
            self._sums = FrameSums(signals, pairs, emitted)

    def tallies(self) -> Tallies:
        after, before = self._of_output_and_mixture(slice(None))
        if self._sums is None or after is None or before is None:
            return {}
        overlap = self.during(self._stems.target_active & self._stems.partner_active)
        return _means(
            si_sdr=after,
            # A mixture that is the target has nothing to improve, and the difference would only be from the ceiling.
            si_sdr_improvement=after - before if before < CEILING_DB else None,
            si_sdr_overlap=overlap["si_sdr"][0] if overlap else None,
            si_sdr_early=self._sums.si_sdr(self._OUTPUT, self._EARLY),
            failure_rate=after - before < LEAST_IMPROVEMENT_DB if before < ALREADY_CLEAN_DB else None,
        )

    def during(self, frames: Mask) -> Tallies:
        """Over these frames joined end to end, if the target is active in 200 ms of them."""
        frames = frames & self._emitted
        after, before = self._of_output_and_mixture(np.flatnonzero(frames))
        if after is None or before is None or (frames & self._stems.target_active).sum() < FRAMES_PER_WINDOW:
            return {}
        return _means(si_sdr=after, si_sdr_improvement=after - before)

    def _of_output_and_mixture(self, frames: NDArray[np.intp] | slice) -> list[float | None]:
        if self._sums is None:
            return [None, None]
        return [self._sums.si_sdr(one, self._TARGET, frames) for one in (self._OUTPUT, self._MIXTURE)]


def _whole_frames(span: slice) -> slice:
    return slice(-(-span.start // FRAME), span.stop // FRAME)


def _power_tallies(stems: Stems, power: Powers, emitted: slice, windows: ItemWindows) -> Tallies:
    """Silence, suppression and activity."""
    frames = _whole_frames(emitted)
    power, mixture = power[frames], power_without_offset(stems.signal("mixture"))[frames]
    if not len(power):
        return {}
    speech = (stems.target_active | stems.others_active)[frames]
    silent, tallies = is_silent(power, mixture, speech), _means(output_level_db=level_against_db(power, mixture))
    if stems.item.target_absent:
        return tallies | _means(absent_silent_rate=silent, absent_suppression_db=suppression_db(power, mixture, speech))
    reference_db = windows.leak_reference_db
    tallies |= _means(muted_rate=silent) | activity_tallies(stems, power, frames, reference_db)
    alone = _only_others_speak(stems)[frames]
    # With no target's level to hold it against, suppression would be a measure of volume.
    if alone.sum() >= FRAMES_PER_WINDOW and len(windows.target.passed):
        found_db = suppression_db(power[alone], mixture[alone], speech[alone], reference_db)
        tallies |= _means(partner_suppression_db=found_db)
    return tallies


def _only_others_speak(stems: Stems) -> Mask:
    """The target's stem, reverberation included, must be far enough down there for the oracle to read well."""
    below_db = _REAL_CHANNEL_BELOW_DB if stems.item.labels else CAP_DB
    quiet = stems.power("target") <= stems.power("mixture") * 10 ** (-below_db / 10)
    return quiet & (stems.alone("partner") if stems.item.labels else stems.others_active)


def _parts(
    stems: Stems, waveforms: _Waveforms, windows: ItemWindows, attribution: Attribution | None
) -> dict[str, dict[str, Tallies]]:
    def tallies(frames: Mask) -> Tallies:
        found = windows.tallies(frames) | waveforms.during(frames)
        if attribution:
            found |= rate_tallies(attribution, lambda time_s: frames[min(int(time_s / FRAME_S), len(frames) - 1)])
        return as_stored(found)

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
