"""The measures of the published RightVoice v1, by Crele's definitions.

They take the output as it was written, with no delay or gain undone. Clips and long files are pooled together, and
every value is a sum over a sum. Our own counts and the shipped ones become tallies by the same function.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import SAMPLE_RATE, Samples, fit_length, to_samples
from rightvoice.dataset.items import Item
from rightvoice.dataset.published_set import spread_evenly
from rightvoice.recogniser.base import Word
from rightvoice.scoring.metrics.catalogue import Metric
from rightvoice.scoring.metrics.dnsmos import p808
from rightvoice.scoring.metrics.quality import ENCODERS
from rightvoice.scoring.store.records import Tallies
from rightvoice.scoring.v1.words import normalised, reference_words, word_errors

FRAME_S = 0.02
SHORTEST_OUTPUT_S = 0.01
SHORTEST_MATCH_S = 1.0
QUALITY_CHOICE = "dnsmos"

ToolKind = Literal["asr", "vad", "embed", "mos"]
Frames = NDArray[np.bool_]


@dataclass(frozen=True)
class V1Measure:
    """It depends on one kind of `tool`. Its value is `scale` times the ratio of its tallies, in the unit `shown_as`."""

    metric: Metric
    tool: ToolKind
    heading: str
    shown_as: str = "per_min"
    scale: float = 1.0


_a_word = partial(Metric, unit="ratio", better="lower", margin=0.01)
_a_minute = partial(Metric, unit="per_min", better="lower", margin=1.0)
_F1 = Metric("activity_f1", "activity F1", "share", "higher", margin=0.02)
_MATCH = Metric("voice_match", "voice match", "score", "higher", limits=(-1, 1), margin=0.02)
_QUALITY = Metric("quality", "quality", "score", "higher", limits=(1, 5), margin=0.1)

MEASURES = {
    measure.metric.key: measure
    for measure in (
        V1Measure(_a_word("words_lost", "% of words lost"), "asr", "Words lost %", "ratio"),
        V1Measure(_a_word("wrong_voice_per_100", "wrong-voice words per 100"), "asr", "Wrong /100", scale=100.0),
        V1Measure(_a_minute("wrong_voice_per_min", "wrong-voice words a minute"), "asr", "Wrong /min"),
        V1Measure(_a_minute("silent_words_per_min", "words a minute of silence"), "asr", "Silent /min"),
        V1Measure(_a_minute("absent_words_per_min", "words a minute of absence"), "asr", "Absent /min"),
        V1Measure(_F1, "vad", "Activity F1", "fraction"),
        V1Measure(_MATCH, "embed", "Voice match", "fraction"),
        V1Measure(_QUALITY, "mos", "Quality P.808", "score"),
    )
}


def word_tallies(
    item: Item, *, edits: int, target_words: int, wrong_voice: int, silent_words: int, silent_s: float
) -> Tallies:
    minutes = item.duration_s / 60
    tallies: Tallies = {
        "wrong_voice_per_min": (wrong_voice, minutes),
        "silent_words_per_min": (silent_words, silent_s / 60),
    }
    if item.target_absent:
        return tallies | {"absent_words_per_min": (silent_words, minutes)}
    return tallies | {"words_lost": (edits, target_words), "wrong_voice_per_100": (wrong_voice, target_words)}


def activity_tallies(hits: int, false_alarms: int, misses: int) -> Tallies:
    return {"activity_f1": (2 * hits, 2 * hits + false_alarms + misses)} if hits + misses else {}


def v1_tallies(
    item: Item, timings: Path, output: Samples, hypothesis: Sequence[Word] | None, with_metrics: Iterable[str] = ()
) -> Tallies:
    """`hypothesis` is in the output's own time. Without it, only what `with_metrics` add is measured.

    A voice match is kept under its choice of `--with`, since two encoders' do not compare.
    """
    empty = len(output) < to_samples(SHORTEST_OUTPUT_S) or not output.any()
    output = fit_length(output[:0] if empty else output, to_samples(item.duration_s))
    active = frames_within(((one.start_s, one.end_s) for one in item.segments if one.role == "target"), item)
    tallies: Tallies = {}
    if hypothesis is not None:
        # Supplied transcripts may time whole segments.
        words = [] if empty else [word for segment in hypothesis for word in spread_evenly(segment)]
        tallies |= _of_words(item, timings, normalised(words), active)
        speech = frames_within(() if empty or not active.any() else _speech_spans(output), item)
        tallies |= activity_tallies(*(int(one.sum()) for one in (speech & active, speech & ~active, active & ~speech)))
    for choice in () if empty else with_metrics:
        if choice == QUALITY_CHOICE:
            tallies["quality"] = (p808(output), 1.0)
        elif choice in ENCODERS and active.sum() >= round(SHORTEST_MATCH_S / FRAME_S):
            tallies[choice] = (_voice_match(ENCODERS[choice], output, item.audio("target"), active), 1.0)
    return tallies


def frames_within(spans: Iterable[tuple[float, float]], item: Item) -> Frames:
    """The item's frames whose middle lies in one of the spans."""
    middles_s = (np.arange(round(item.duration_s / FRAME_S)) + 0.5) * FRAME_S
    within = np.zeros(len(middles_s), dtype=bool)
    for span in spans:
        within[slice(*np.searchsorted(middles_s, span))] = True
    return within


def _of_words(item: Item, timings: Path, hypothesis: Sequence[Word], active: Frames) -> Tallies:
    target, others = reference_words(item, timings)
    errors = word_errors(target, others, hypothesis)
    frames = np.array([word.middle_s / FRAME_S for word in hypothesis]).round(6).astype(int).clip(0, len(active) - 1)
    return word_tallies(
        item,
        edits=errors.edits,
        target_words=len(target),
        wrong_voice=errors.wrong_voice,
        silent_words=int((~active[frames]).sum()),
        silent_s=int((~active).sum()) * FRAME_S,
    )


def _speech_spans(output: Samples) -> list[tuple[float, float]]:
    from faster_whisper.vad import VadOptions, get_speech_timestamps

    settings = VadOptions(threshold=0.5, min_speech_duration_ms=100, min_silence_duration_ms=100, speech_pad_ms=30)
    return [(one["start"] / SAMPLE_RATE, one["end"] / SAMPLE_RATE) for one in get_speech_timestamps(output, settings)]


def _voice_match(encoder_name: str, output: Samples, target: Samples, active: Frames) -> float:
    from rightvoice.speaker_encoders import load_encoder, unit

    encoder = load_encoder(encoder_name)
    chosen = np.repeat(active, to_samples(FRAME_S))
    voices = [fit_length(samples, len(chosen))[chosen] for samples in (output, target)]
    # ECAPA gets each voice whole, as theirs does. The others were made for windows of a few seconds.
    first, second = (
        unit(encoder.network(np.stack(voices))) if encoder_name == "ecapa" else map(encoder.embed_voice, voices)
    )
    return float(first @ second)
