"""Whisper on CTranslate2, the default recogniser.

Each window is encoded once and decoded greedily. Whisper leaves things out: a sentence that the window cuts short, a
quiet voice between loud turns, everything after a long silence. Wherever the VAD finds speech and there is no word,
that stretch is transcribed again on its own. It is padded by a few seconds, not to 30: that gives the same words for
a quarter of the time.
"""

import math
from functools import lru_cache

import numpy as np

from rightvoice.audio import SAMPLE_RATE, Samples, to_samples
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.hub import RecogniserUnavailable
from rightvoice.recogniser.repairs import plausible, wordless
from rightvoice.recogniser.text import normalise, normalise_timed
from rightvoice.recogniser.vad import levelled, speech_span_s
from rightvoice.recogniser.whisper_engine import STATE_S, Engine, States
from rightvoice.recogniser.whisper_weights import find_weights
from rightvoice.recogniser.windows import WindowedRecogniser, shifted, windows

# Raise this with any change that can alter what is heard: stored word timings and scores are then made again.
# A change of normalisation needs none, since stored words are normalised again when they are read.
DECODING_VERSION = 1

_SHORTEST_GAP_S = 1.0
_SHORTEST_SPEECH_S = 0.4
_MARGIN_S = 0.2
_SAME_WORD_S = 0.6
_MOST_RETRIES = 6
_PADDING_S = 3
_SHORTEST_PADDED_S = 8


class Whisper(WindowedRecogniser):
    @property
    def identity(self) -> str:
        return f"{self.weights.name}@{self.weights.digest}/int8/{self.language}/v{DECODING_VERSION}"

    def _transcribe(self, samples: Samples) -> list[Word]:
        return _transcribe(_engine(self), levelled(samples))

    def encoder_states(self, samples: Samples) -> States:
        """The encoder's last layer, a row for each 20 ms, of the samples at the level they have."""
        pieces = (_engine(self).encode(window)[: _state(len(window) / SAMPLE_RATE)] for _, window in windows(samples))
        return np.concatenate(list(pieces))

    def detect_language(self, samples: Samples) -> tuple[str, float]:
        """The likeliest language's code and its probability, in the window with the most energy."""
        engine = _engine(self)
        if not engine.model.is_multilingual:
            raise RightVoiceError(self.weights.source, "it knows only English", "Use a multilingual Whisper model")
        loudest = max((window for _, window in windows(samples)), key=lambda window: float(window @ window))
        return max(engine.language_of(engine.encode(levelled(loudest))).items(), key=lambda pair: pair[1])


@lru_cache(maxsize=2)
def _engine(whisper: Whisper) -> Engine:
    # A cluster's worker may have a cache of its own.
    weights = whisper.weights if whisper.weights.folder.is_dir() else find_weights(whisper.weights.source)
    if weights.digest != whisper.weights.digest:
        cause = f"these are not the weights of {whisper.identity}"
        raise RecogniserUnavailable(weights.folder, cause, "Point RIGHTVOICE_CACHE at one shared folder")
    return Engine(weights.folder, whisper.device, whisper.language)


def _state(time_s: float) -> int:
    return round(time_s / STATE_S)


def _transcribe(engine: Engine, samples: Samples) -> list[Word]:
    duration_s = len(samples) / SAMPLE_RATE
    words = _transcribe_once(engine, samples, _padded_s(duration_s))
    gaps = wordless(words, 0.0, duration_s, _SHORTEST_GAP_S)
    retries = 0
    while gaps and retries < _MOST_RETRIES:
        start_s, end_s = gaps.pop(0)
        # The margin keeps the last word's reverberation from the VAD, and the first sound of the speech in.
        span = speech_span_s(samples[to_samples(start_s + _MARGIN_S) : to_samples(end_s)], _SHORTEST_SPEECH_S)
        if span is None:
            continue
        from_s, to_s = start_s + span[0], min(start_s + span[1] + 2 * _MARGIN_S, end_s)
        retries += 1
        stretch = levelled(samples[to_samples(from_s) : to_samples(to_s)])
        retried = _transcribe_once(engine, stretch, _padded_s(to_s - from_s))
        if found := [word for word in shifted(retried, from_s) if not _is_among(word, words, engine.language)]:
            words = sorted(words + found, key=lambda word: word.middle_s)
            gaps += wordless(found, from_s, to_s, _SHORTEST_GAP_S)
    return normalise_timed(words, engine.language)


def _padded_s(duration_s: float) -> int:
    return min(max(math.ceil(duration_s) + _PADDING_S, _SHORTEST_PADDED_S), 30)


def _transcribe_once(engine: Engine, samples: Samples, padded_s: int) -> list[Word]:
    states = engine.encode(samples, padded_s)
    return plausible(engine.align(states[: _state(len(samples) / SAMPLE_RATE)], engine.decode(states)))


def _is_among(word: Word, words: list[Word], language: str) -> bool:
    near = (other for other in words if abs(other.middle_s - word.middle_s) < _SAME_WORD_S)
    return any(normalise(other.text, language) == normalise(word.text, language) for other in near)
