"""Turn-taking: what a voice agent's VAD makes of an output.

The target's turns and silences follow from the item and the VAD's settings, and never from an output. The same VAD
listens to the target alone. What it holds on to there, such as a room's tail or a breath, is part of the turn; and a
turn that it does not hear even there is not asked of any system.

A VAD that is stuck open starts only once. So it is closed at the start of each of the target's silences, and every
further 2 s for which it stays open there is one more false barge-in: an agent that resumed would be stopped again.

Any voice can open a VAD. So a turn is heard only if the target's own speech is in the output while it is open, as told
by their likeness frame by frame. Without stems that cannot be told in overlap, so a turn wholly in it is left out.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import FRAME_S, SAMPLE_RATE, Samples, fit_length, samples_hash, to_samples
from rightvoice.dataset.items import Item
from rightvoice.scoring.metrics.catalogue import DELAY_LIMITS_MS
from rightvoice.scoring.metrics.intelligibility import LEAST_LIKENESS, TargetSpeech
from rightvoice.scoring.metrics.spectra import Signal, frame_blocks
from rightvoice.scoring.metrics.stems import LABEL_COLLAR_S, Stems, active_spans, emitted_span, frames_of
from rightvoice.scoring.metrics.suppression import Mask
from rightvoice.scoring.metrics.vad import Detection, VadSettings, detect
from rightvoice.scoring.store.records import ItemScore, Tallies, as_stored
from rightvoice.util.files import cache_dir, digest
from rightvoice.util.store import Store

AGAIN_AFTER_S = 2.0
LATE_MS = 300
COLLAR_S = 0.25
SHORTEST_SILENCE_S = 0.5
# Raise this with any change to the detector.
_CACHE_VERSION = 2
# In frames of perfect likeness: what shows the target's speech, unless the turn is too short to give that much; and
# what must be lacking before it to show that it started late.
_CLEAR_EVIDENCE = 6.0
_LEAST_SHARE_OF_EVIDENCE = 0.3
_CLEAR_LACK = 2.5
Cause = Literal["partner", "bystander", "echo", "noise"]

_JUDGED_S = 0.3
# A VAD finds a voice well under the noise, so a voice is the cause unless it is less of the output than this.
_LEAST_VOICE_SHARE = 0.1
_WINDOW = np.hanning(512)


@dataclass(frozen=True)
class TargetTurn:
    """`next_s` is when the target next sounds, or the end. `alone` is what the VAD finds there in the target alone."""

    start_s: float
    end_s: float
    next_s: float
    alone: tuple[Detection, ...]

    @property
    def trigger_s(self) -> float:
        return self.alone[0].trigger_s

    @property
    def frames(self) -> slice:
        return slice(round(self.start_s / FRAME_S), round(self.end_s / FRAME_S))

    def detected(self, detections: Sequence[Detection]) -> Mask:
        """Its frames in or near a detection, which lags the sound."""
        spans = ((one.start_s - self.start_s, one.end_s - self.start_s) for one in detections)
        return frames_of(spans, self.frames.stop - self.frames.start, COLLAR_S)

    def overlapping(self, detections: Sequence[Detection]) -> list[Detection]:
        return [one for one in detections if one.start_s < self.end_s and one.end_s > self.start_s]


def score_turns(
    vad: VadSettings, causes: Sequence[Cause], stems: Stems, output: Samples, delay_samples: int
) -> ItemScore:
    """`causes` are those that the set has. Each is counted over all the silence, so that they add up."""
    turns, silences = turns_and_silences(stems, vad)
    probabilities = vad.probabilities(output)
    emitted = emitted_span(len(output), delay_samples)
    first_s, last_s = emitted.start / SAMPLE_RATE, emitted.stop / SAMPLE_RATE
    turns = [turn for turn in turns if first_s <= turn.trigger_s <= last_s]
    silences = [(max(start_s, first_s), min(end_s, last_s)) for start_s, end_s in silences]
    silences = [(start_s, end_s) for start_s, end_s in silences if start_s < end_s]

    barge_ins = Counter(
        cause_at(stems, output, time_s)
        for silence in silences
        for one in detect(probabilities, vad, *silence)
        for time_s in np.arange(one.start_s, one.end_s, AGAIN_AFTER_S).tolist()
    )
    silent_min = round(sum(end_s - start_s for start_s, end_s in silences) / 60, 9)
    detections = detect(probabilities, vad)
    onsets = _onsets_ms(turns, detections, _OwnSpeech(stems, output, emitted))
    onsets_ms, ends_ms = tuple(one for one in onsets if one is not None), _ends_ms(turns, detections, vad, last_s)
    tallies: Tallies = {
        "false_barge_ins_per_min": (barge_ins.total(), silent_min),
        **{f"false_barge_ins_{cause}_per_min": (barge_ins[cause], silent_min) for cause in causes},
        "missed_turn_rate": (onsets.count(None), len(onsets)),
        "late_turn_end_rate": (sum(delay > LATE_MS for delay in ends_ms), len(ends_ms)),
    }
    delays = {key: own for key, own in (("onset_delay_ms", onsets_ms), ("turn_end_delay_ms", ends_ms)) if own}
    tallies |= {key: (float(np.median(own)) * len(own), len(own)) for key, own in delays.items()}
    return ItemScore(id=stems.item.id, output_digest="", tallies=as_stored(tallies), observations=delays)


class _OwnSpeech:
    """Where an output holds the target's own speech. Each frame's likeness, less what is asked of it, is evidence."""

    def __init__(self, stems: Stems, output: Samples, emitted: slice) -> None:
        speech = TargetSpeech(stems, emitted)
        ours = in_mixture = np.full(stems.frames, np.nan)
        if speech.measurable:
            ours, in_mixture = (speech.likeness(*speech.compare(one)) for one in (output, stems.signal("mixture")))
        # Where the target is buried in the mixture, little can be asked of an output that keeps all of it.
        asked = np.clip(in_mixture / 2, 0, LEAST_LIKENESS)
        self._evidence, self._in_mixture = np.nan_to_num(ours - asked), np.nan_to_num(in_mixture - asked)
        self._distinct = stems.target_distinct

    def can_tell(self, turn: TargetTurn) -> bool:
        return bool((self._distinct[turn.frames] & turn.detected(turn.alone)).any())

    def start_s(self, turn: TargetTurn, detections: Sequence[Detection]) -> float | None:
        """When it starts in a turn, if it does while the VAD is open. This is Page's test for a change."""
        possible = self._in_mixture[turn.frames] @ turn.detected(turn.alone)
        enough = min(_CLEAR_EVIDENCE, _LEAST_SHARE_OF_EVIDENCE * possible)
        if enough <= 0:
            return turn.start_s
        running = np.cumsum(np.append(0, self._evidence[turn.frames] * turn.detected(detections)))
        (shown,) = np.nonzero(running - np.minimum.accumulate(running) >= enough)
        if not len(shown):
            return None
        before = running[: shown[0]]
        return turn.start_s + (int(before.argmin()) * FRAME_S if before.min() < -_CLEAR_LACK else 0.0)


def _onsets_ms(turns: Sequence[TargetTurn], detections: Sequence[Detection], own: _OwnSpeech) -> list[float | None]:
    """For each turn that can be judged, the time until the VAD is open on the target's speech, if it ever is."""
    onsets: list[float | None] = []
    for turn in filter(own.can_tell, turns):
        during = turn.overlapping(detections)
        if not during or (own_s := own.start_s(turn, during)) is None:
            onsets.append(None)
            continue
        first = next((one for one in during if one.end_s > own_s), during[-1])
        # A VAD that other sound has opened is given the time that it takes on the target alone: a leak wins nothing.
        alone_s = own_s + turn.trigger_s - turn.start_s if first.start_s < own_s else 0.0
        onsets.append(_ms(max(first.trigger_s, alone_s) - turn.start_s))
    return onsets


def _ends_ms(
    turns: Sequence[TargetTurn], detections: Sequence[Detection], vad: VadSettings, last_s: float
) -> tuple[float, ...]:
    """The added wait after each turn that leaves time to be late."""
    ends = []
    for turn in turns:
        during, room_s = turn.overlapping(detections), min(turn.next_s, last_s) - turn.end_s
        # Nearer than this, the target's own next turn could be what holds the VAD open.
        if _ms(room_s - vad.min_silence_s) > LATE_MS:
            # On the turns' own grid, so that the target alone adds exactly nothing.
            held_s = round(during[-1].end_s / FRAME_S) * FRAME_S - turn.end_s if during else 0.0
            ends.append(_ms(min(held_s, room_s)))
    return tuple(ends)


def _ms(delay_s: float) -> float:
    return float(np.clip(round(delay_s * 1000), *DELAY_LIMITS_MS))


def turns_and_silences(stems: Stems, vad: VadSettings) -> tuple[list[TargetTurn], list[tuple[float, float]]]:
    detections = _detect_once(stems.voice("target"), vad)
    detected = frames_of(((one.start_s, one.end_s) for one in detections), stems.frames)
    sounding = own = detected | stems.target_active
    if stems.item.labels:
        # Away from its labels, what a real channel holds may be crosstalk. That is neither a turn nor silence.
        own = own & stems.labelled("target", LABEL_COLLAR_S)
        sounding = sounding | stems.labelled("target")

    turns = []
    for start_s, end_s in active_spans(own, vad.min_silence_s):
        first, stop = round(start_s / FRAME_S), round(end_s / FRAME_S)
        alone = tuple(one for one in detections if one.trigger_s <= end_s + FRAME_S and one.end_s > start_s)
        if alone and (active := stems.target_active[first:stop]).any():
            next_s = (stop + int(np.append(sounding[stop:], True).argmax())) * FRAME_S
            turns.append(TargetTurn(start_s + int(active.argmax()) * FRAME_S, end_s, next_s, alone))

    silent = ~frames_of(active_spans(sounding, vad.min_silence_s), stems.frames, COLLAR_S)
    return turns, [span for span in active_spans(silent, FRAME_S) if span[1] - span[0] >= SHORTEST_SILENCE_S]


def _detect_once(alone: Signal, vad: VadSettings) -> list[Detection]:
    """The target is the same for every system, so it is cached as its reference words are."""
    store = Store(cache_dir() / "turns" / digest(_CACHE_VERSION, vad.identity))
    name = digest([samples_hash(frames) for _, frames in frame_blocks(alone)])
    return store.value(f"{name[:2]}/{name}", list[Detection], lambda: detect(vad.probabilities(alone), vad))


def causes_in(items: Iterable[Item]) -> tuple[Cause, ...]:
    """A set with no echo must not report that echo causes nothing."""
    return ("partner", *sorted({_bystander_kind(item) for item in items if _has_bystander(item)}), "noise")


def cause_at(stems: Stems, output: Samples, start_s: float) -> Cause:
    """The voice that makes up most of the output there, of those that speak. Without stems, the labels say."""
    near = slice(max(0, round((start_s - LABEL_COLLAR_S) / FRAME_S)), round((start_s + _JUDGED_S) / FRAME_S))
    if stems.from_labels:
        return "partner" if stems.labelled("partner")[near].any() else "noise"
    # The published set's bystanders are in `others`, with its background.
    bystander = "bystander" if stems.item.has("bystander") else "others"
    speaking = {"partner": stems.partner_active, bystander: stems.bystander_active}
    voices = [name for name, active in speaking.items() if active[near].any()]
    if not voices:
        return "noise"
    piece = slice(to_samples(start_s), to_samples(start_s + _JUDGED_S))
    spoken = [stems.signal(name)[piece] for name in voices]
    shares = _shares(output[piece], [*spoken, stems.signal("mixture")[piece] - sum(spoken)])[:-1]
    if shares.sum() < _LEAST_VOICE_SHARE:
        return "noise"
    return "partner" if voices[shares.argmax()] == "partner" else _bystander_kind(stems.item)


def _has_bystander(item: Item) -> bool:
    return item.has("bystander") or any(segment.role == "bystander" for segment in item.segments)


def _bystander_kind(item: Item) -> Cause:
    return "echo" if item.has_echo else "bystander"


def _shares(output: Samples, sources: list[Samples]) -> NDArray[np.float64]:
    """Each source's part of the output's power. Spectra are fitted, so the waveform need not be preserved."""
    powers = np.stack([_cells(source) for source in sources], axis=1)
    # Or the few loudest cells would decide alone.
    weights = 1 / np.sqrt(powers.sum(axis=1) + 1e-12)
    gains = np.linalg.lstsq(powers * weights[:, None], _cells(output) * weights)[0]
    passed = gains.clip(0) * powers.sum(axis=0)
    return passed / (passed.sum() or 1.0)


def _cells(samples: Samples) -> NDArray[np.float64]:
    frames = np.lib.stride_tricks.sliding_window_view(fit_length(samples, to_samples(_JUDGED_S)), len(_WINDOW))
    return np.abs(np.fft.rfft(frames[:: len(_WINDOW) // 2] * _WINDOW)).ravel() ** 2
