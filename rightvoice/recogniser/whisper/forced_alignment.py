"""Timing words that are already known: a corpus's transcript, or the plain text of a user's recogniser.

One model does it, on the CPU, whatever `--recogniser` and `--device` are, so every scoring gets the same times.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from rightvoice.audio import SAMPLE_RATE, Samples, to_samples
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.hub import RecogniserUnavailable
from rightvoice.recogniser.text import language_code, normalise, normalise_timed
from rightvoice.recogniser.vad import evened, levelled, speech_span_s
from rightvoice.recogniser.whisper.engine import is_language
from rightvoice.recogniser.whisper.repairs import shortened, wordless
from rightvoice.recogniser.whisper.transcription import Whisper
from rightvoice.recogniser.whisper.weights import find_weights, whisper_source
from rightvoice.recogniser.windows import Condensed, shifted, windows

# Raise this with any change that can move a word, and the scorer's version with it.
ALIGNMENT_VERSION = 1

_LEAST_LOG_PROBABILITY = -2.5
_LONGEST_WORDLESS_SPEECH_S = 1.0


class Alignment(NamedTuple):
    """It `fits` if the model finds the words likely, and they leave no speech out."""

    words: list[Word]
    fits: bool


def can_align(language: str) -> bool:
    """Cantonese came only with Whisper's large-v3."""
    code = language_code(language)
    return code != "yue" and is_language(code)


def load_aligner(language: str) -> Whisper:
    """`base` knows English well enough to tell a wrong transcript, and few other languages."""
    if not can_align(language):
        remedy = "Have the recogniser return (word, start_s, end_s) triples"
        raise RightVoiceError(f"--language {language}", "Whisper cannot time text in it", remedy)
    code = language_code(language)
    source = whisper_source("base" if code == "en" else "small")
    try:
        return Whisper(find_weights(source), code, "cpu")
    except RecogniserUnavailable as error:
        remedy = "Check the connection, copy models/ from another machine's cache folder, or use --no-words"
        raise RecogniserUnavailable(source, f"it times the reference words, and {error.cause}", remedy) from None


def align(aligner: Whisper, samples: Samples, texts: Sequence[str]) -> Alignment:
    """Each of `texts` is a word, and is returned as it was given. The audio may have any length."""
    samples = levelled(samples)
    pieces = list(windows(samples))
    shares = _divided(aligner, samples, texts, [start_s for start_s, _ in pieces[1:]])
    words, likely = [], True
    for (start_s, piece), share in zip(pieces, shares, strict=True):
        if share:
            timed, log_probability = aligner.force_align(evened(piece), share)
            words += shifted(list(map(shortened, timed)), start_s)
            likely &= log_probability >= _LEAST_LOG_PROBABILITY
    gaps = wordless(words, 0.0, len(samples) / SAMPLE_RATE, _LONGEST_WORDLESS_SPEECH_S)
    left_out = (speech_span_s(samples[slice(*map(to_samples, gap))], _LONGEST_WORDLESS_SPEECH_S) for gap in gaps)
    return Alignment(words, likely and not any(left_out))


def time_transcript(aligner: Whisper, samples: Samples, texts: Sequence[str]) -> list[Word]:
    """An output's words. Its long silences are shortened first, or a turn's last word could land after one."""
    condensed = Condensed(levelled(samples))
    if not len(condensed.samples):
        return align(aligner, samples, texts).words
    return list(map(condensed.restored, align(aligner, condensed.samples, texts).words))


def _divided(aligner: Whisper, samples: Samples, texts: Sequence[str], cuts_s: Sequence[float]) -> list[Sequence[str]]:
    """The words before, between and after the cuts, going by where the aligner's own transcript has them."""
    if not cuts_s:
        return [texts]
    found = normalise_timed(aligner.transcribe(samples), aligner.language)
    known = ["".join(normalise(text, aligner.language)) for text in texts]
    known_before = [0] * len(found) + [len(texts)]
    for block in Levenshtein.opcodes([word.text for word in found], known):
        for at in range(block.src_start, block.src_end):
            known_before[at] = min(block.dest_start + at - block.src_start, block.dest_end)
    middles_s = [word.middle_s for word in found]
    edges = [known_before[bisect_left(middles_s, cut_s)] for cut_s in cuts_s]
    return [texts[first:stop] for first, stop in pairwise([0, *edges, len(texts)])]
