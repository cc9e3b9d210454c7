"""The target's turns and silences. They follow from the item and the VAD's settings, and never from an output.

The same VAD listens to the target alone. What it holds on to there, such as a room's tail or a breath, is part of the
turn; and a turn that it does not hear even there is not asked of any system.
"""

from dataclasses import dataclass

import numpy as np

from rightvoice.audio import FRAME_S, Samples, samples_hash
from rightvoice.scoring.metrics.activity import frames_of
from rightvoice.scoring.metrics.stems import LABEL_COLLAR_S, Stems, active_spans
from rightvoice.scoring.metrics.turns.detector import Detection, detect, speech_probabilities
from rightvoice.scoring.metrics.turns.settings import VadSettings
from rightvoice.util.files import cache_dir, digest
from rightvoice.util.store import Store

COLLAR_S = 0.25
SHORTEST_SILENCE_S = 0.5
# Raise this with any change to the detector.
_CACHE_VERSION = 1


@dataclass(frozen=True)
class TargetTurn:
    """`trigger_s` is when the VAD opens on the target alone. `next_s` is when the target next sounds, or the end."""

    start_s: float
    trigger_s: float
    end_s: float
    next_s: float


def turns_and_silences(stems: Stems, vad: VadSettings) -> tuple[list[TargetTurn], list[tuple[float, float]]]:
    detections = _detect_once(stems.mixture_during("target") if stems.from_labels else stems.audio("target"), vad)
    heard = frames_of(((one.start_s, one.end_s) for one in detections), stems.frames)
    sounding = own = heard | stems.target_active
    if stems.item.labels:
        # Away from its labels, what a real channel holds may be crosstalk. That is neither a turn nor silence.
        own = own & stems.labelled("target", LABEL_COLLAR_S)
        sounding = sounding | stems.labelled("target")

    turns = []
    for start_s, end_s in active_spans(own, vad.min_silence_s):
        first, stop = round(start_s / FRAME_S), round(end_s / FRAME_S)
        triggers = [one.trigger_s for one in detections if one.trigger_s <= end_s + FRAME_S and one.end_s > start_s]
        if triggers and (active := stems.target_active[first:stop]).any():
            next_s = (stop + int(np.append(sounding[stop:], True).argmax())) * FRAME_S
            turns.append(TargetTurn(start_s + int(active.argmax()) * FRAME_S, triggers[0], end_s, next_s))

    silent = ~frames_of(active_spans(sounding, vad.min_silence_s), stems.frames, COLLAR_S)
    return turns, [span for span in active_spans(silent, FRAME_S) if span[1] - span[0] >= SHORTEST_SILENCE_S]


def _detect_once(alone: Samples, vad: VadSettings) -> list[Detection]:
    """The target is the same for every system, so it is cached as its reference words are."""
    cache, name = Store(cache_dir() / "turns" / digest(_CACHE_VERSION, vad.identity)), samples_hash(alone)
    return cache.value(f"{name[:2]}/{name}", list[Detection], lambda: detect(speech_probabilities(alone), vad))
