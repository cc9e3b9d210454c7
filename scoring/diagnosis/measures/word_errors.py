"""What the target said in an item, and how much of it a recogniser gets wrong."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from msgspec import Struct
from rapidfuzz.distance import Levenshtein

from rightvoice.recogniser.base import Recogniser
from rightvoice.recogniser.text import normalise
from rightvoice.recogniser.transcriber import Transcriber
from rightvoice.scoring.diagnosis.case import GAP_S, Case, joined
from rightvoice.scoring.diagnosis.departures import CleanAndOutput

_MOST_CER = 0.6
_LENGTHS = (0, 1, -1, 2, -2)  # of a passage against the hypothesis, likeliest first


class Errors(Struct, frozen=True):
    words: CleanAndOutput
    characters: CleanAndOutput


def count_errors(case: Case, recogniser: Recogniser, reference: Sequence[str]) -> Errors:
    """Of the target's speech alone, cut from the clean target and from the output at the same times."""
    transcriber = _transcriber(case, recogniser)
    sides = [
        [word.text for word in transcriber.transcribe(joined(track, case.spans))] for track in (case.clean, case.output)
    ]
    text = " ".join(reference)
    clean_words, output_words = (Levenshtein.distance(reference, hypothesis) for hypothesis in sides)
    clean_letters, output_letters = (Levenshtein.distance(text, " ".join(hypothesis)) for hypothesis in sides)
    return Errors(
        CleanAndOutput(clean_words, output_words, len(reference)),
        CleanAndOutput(clean_letters, output_letters, len(text)),
    )


def reference_words(case: Case, recogniser: Recogniser) -> list[str]:
    """A phrase is part of an utterance: transcribing it dry says which part, and the transcript gives the words."""
    track = case.clean if case.dry is None else case.dry
    hypothesis = _transcriber(case, recogniser).transcribe(joined(track, case.spans))
    if not case.phrases:
        return [word.text for word in hypothesis]
    ends_s = np.array(list(accumulate(end_s - start_s + GAP_S for start_s, end_s in case.spans))) - GAP_S / 2
    numbers = np.searchsorted(ends_s[:-1], [word.middle_s for word in hypothesis])
    words = []
    for number, phrase in enumerate(case.phrases):
        own = [word.text for word, its in zip(hypothesis, numbers, strict=True) if its == number]
        words += passage_of(normalise(phrase.transcript or "", recogniser.language), own)
    return words


def passage_of(transcript: Sequence[str], hypothesis: Sequence[str]) -> list[str]:
    """The stretch of the transcript that is spelt most like the hypothesis; that itself, if none is like it.

    >>> passage_of("it was the best of times".split(), "thee best off".split())
    ['the', 'best', 'of']
    """
    text = "".join(hypothesis)
    passages = (
        transcript[start : start + length]
        for length in (len(hypothesis) + more for more in _LENGTHS)
        if length > 0
        for start in range(len(transcript) - length + 1)
    )
    best = min(passages, key=lambda passage: Levenshtein.distance(text, "".join(passage)), default=())
    alike = Levenshtein.normalized_distance(text, "".join(best)) <= _MOST_CER
    return list(best if alike else hypothesis)


def _transcriber(case: Case, recogniser: Recogniser) -> Transcriber:
    return Transcriber(recogniser, case.cache.folder / "transcripts")
