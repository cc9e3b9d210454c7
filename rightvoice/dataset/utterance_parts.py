"""Hearing only the parts of a clean utterance that a set's phrases are cut from.

An utterance is divided at its pauses, by its samples alone, so a part's words are the same whichever items asked for
it. Words that are a run of the utterance's transcript confirm the part. If a part that is used is not confirmed, the
rest is heard too, and the utterance can be judged whole.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct
from rapidfuzz.distance import Levenshtein

from rightvoice.audio import FRAME_S, SAMPLE_RATE, Samples, frame_power, speech_level_db, to_samples
from rightvoice.recogniser.base import Recogniser, Word, transcribe_all
from rightvoice.recogniser.text import normalise, normalise_timed
from rightvoice.recogniser.windows import Span, shifted
from rightvoice.util.store import Store

# In frames. A shorter part would give the recogniser too little context, and be too few words to confirm.
_SHORTEST_PART = 200
_LONGEST_PART = 1100
_PAUSE = 14
_PAUSE_DEPTH_DB = 22.0
# A cut begins and ends this far out in a pause, where it holds no word of the next part.
_CUT_MARGIN_S = 0.08
_CONFIRMING_WORDS = 3
_CONFIRMING_SHARE = 0.6


class UtterancePart(Struct, frozen=True, array_like=True):
    """A stretch of an utterance that has been heard."""

    start_s: float
    end_s: float
    confirmed: bool

    def holds(self, word: Word) -> bool:
        return self.start_s <= word.middle_s < self.end_s


Heard = dict[UtterancePart, tuple[Word, ...]]


@dataclass(frozen=True)
class Wanted:
    samples: Samples
    transcript: str | None
    cuts: Sequence[Span]


def part_spans(samples: Samples) -> list[Span]:
    """From start to end with no gap: divided at the deepest pause, and each half likewise."""
    power = frame_power(samples)
    smooth = np.convolve(power, np.ones(_PAUSE) / _PAUSE, "same") if len(power) else power
    pause_power = 10 ** ((speech_level_db(samples) - _PAUSE_DEPTH_DB) / 10)
    edges, waiting = [], [(0, len(power))]
    while waiting:
        start, end = waiting.pop()
        first, last = start + _SHORTEST_PART, end - _SHORTEST_PART
        if first < last:
            edge = first + int(smooth[first:last].argmin())
            if smooth[edge] < pause_power or end - start > _LONGEST_PART:
                edges.append(round(edge * FRAME_S, 2))
                waiting += [(start, edge), (edge, end)]
    edges.sort()
    return list(zip([0.0, *edges], [*edges, len(samples) / SAMPLE_RATE], strict=True))


def is_used(start_s: float, end_s: float, cuts: Iterable[Span]) -> bool:
    return any(start_s < last_s and first_s < end_s for first_s, last_s in map(_spoken, cuts))


def covers(parts: Iterable[UtterancePart], cut: Span) -> bool:
    reached_s, last_s = _spoken(cut)
    for part in sorted(parts, key=lambda part: part.start_s):
        if part.start_s <= reached_s < part.end_s:
            if last_s <= part.end_s:
                return True
            reached_s = part.end_s
    return False


def _spoken(cut: Span) -> Span:
    margin_s = min(_CUT_MARGIN_S, (cut[1] - cut[0]) / 3)
    return cut[0] + margin_s, cut[1] - margin_s


def is_run_of(heard: Sequence[str], written: Sequence[str]) -> bool:
    """Whether most of the heard words, and more than chance would give, stand together in the transcript.

    >>> is_run_of("two three for five".split(), "one two three four five six".split())
    True
    """
    runs = (written[start : start + len(heard)] for start in range(len(written)))
    right = len(heard) - min((Levenshtein.distance(heard, run) for run in runs), default=len(heard))
    return right >= max(_CONFIRMING_WORDS, _CONFIRMING_SHARE * len(heard))


def hear_parts(recogniser: Recogniser, cache: Store, wanted: Mapping[str, Wanted]) -> dict[str, Heard]:
    """By utterance, the parts that its cuts lie in, or all its parts if one of those is not confirmed."""
    language = recogniser.language
    spans = {name: part_spans(each.samples) for name, each in wanted.items()}
    written = {name: normalise(each.transcript or "", language) for name, each in wanted.items()}
    heard: dict[str, Heard] = {name: {} for name in wanted}

    def hear(asked: Sequence[tuple[str, Span]]) -> None:
        audios = [wanted[name].samples[to_samples(start_s) : to_samples(end_s)] for name, (start_s, end_s) in asked]
        for (name, (start_s, end_s)), words in zip(asked, transcribe_all(recogniser, audios, cache), strict=True):
            own = [w for w in shifted(normalise_timed(words, language), start_s) if start_s <= w.middle_s < end_s]
            confirmed = not written[name] or is_run_of([word.text for word in own], written[name])
            heard[name][UtterancePart(start_s, end_s, confirmed)] = tuple(own)

    used = [(name, span) for name in wanted for span in spans[name] if is_used(*span, wanted[name].cuts)]
    hear(used)
    doubted = [name for name in wanted if not all(part.confirmed for part in heard[name])]
    hear([(name, span) for name in doubted for span in spans[name] if (name, span) not in used])
    return heard
