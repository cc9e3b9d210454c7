"""Whisper on CTranslate2, the default recogniser.

A window loses its inaudible stretches, and what is left is decoded in one piece or two, each padded by 1.5 s,
not to 30. Whisper leaves things out: a sentence that the piece cuts short, a quiet voice between loud turns. Wherever
the VAD finds speech and there is no word, that stretch is transcribed again on its own.
"""

import threading
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice

import numpy as np

from rightvoice.audio import SAMPLE_RATE, Samples, speech_level_db, to_samples
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.gpu import naming_a_full_card
from rightvoice.recogniser.hub import RecogniserUnavailable
from rightvoice.recogniser.text import normalise
from rightvoice.recogniser.vad import evened, has_speech, levelled, speech_span_s
from rightvoice.recogniser.whisper.engine import Engine, States, state_count
from rightvoice.recogniser.whisper.repairs import plausible, wordless
from rightvoice.recogniser.whisper.weights import find_weights
from rightvoice.recogniser.windows import (
    Condensed,
    Span,
    WindowedRecogniser,
    piece_spans,
    shifted,
    sounding_windows,
    windows,
)

# Raise this with any change that can alter a transcript: stored word timings and scores are then made again.
DECODING_VERSION = 4

_SHORTEST_GAP_S = 1.0
_SHORTEST_SPEECH_S = 0.4
_MARGIN_S = 0.2
_SAME_WORD_S = 0.6
_MOST_RETRIES = 6
# A piece that is 15 dB under its window's speech may be only background.
_FAINT_PIECE_DB = 15.0
_WINDOWS_TOGETHER = 64
_loading = threading.Lock()


class Whisper(WindowedRecogniser):
    @property
    def identity(self) -> str:
        return f"{self.weights.name}@{self.weights.digest}/int8/{self.language}/v{DECODING_VERSION}"

    def transcribe(self, samples: Samples) -> list[Word]:
        return self._together([samples])[0]

    def transcribe_many(self, audios: Sequence[Samples]) -> list[list[Word]]:
        """For each, exactly what `transcribe` gives. cuBLAS may sum by the batch's shape, so on CUDA none is shared."""
        return [self.transcribe(samples) for samples in audios] if self.device == "cuda" else self._together(audios)

    def _together(self, audios: Sequence[Samples]) -> list[list[Word]]:
        words: list[list[Word]] = [[] for _ in audios]
        waiting = ((number, *window) for number, samples in enumerate(audios) for window in sounding_windows(samples))
        while group := list(islice(waiting, _WINDOWS_TOGETHER)):
            batch = [_Window(samples, self.language) for _, _, samples in group]
            while asked := [(window, span) for window in batch for span in window.next_spans()]:
                with naming_a_full_card(self.device):
                    results = _engine(self).transcribe([window.audio(span) for window, span in asked])
                for (window, span), result in zip(asked, results, strict=True):
                    window.add(span, plausible(result))
            for (number, start_s, _), window in zip(group, batch, strict=True):
                words[number] += shifted(window.words(), start_s)
        return words

    def force_align(self, window: Samples, texts: Sequence[str]) -> tuple[list[Word], float]:
        """As `Engine.force_align`."""
        return _engine(self).force_align(window, texts)

    def encoder_states(self, samples: Samples) -> States:
        """The encoder's last layer, a row for each 20 ms, of the samples at the level they have."""
        pieces = (_engine(self).encode(window)[: state_count(window)] for _, window in windows(samples))
        return np.concatenate(list(pieces))

    def detect_language(self, samples: Samples) -> tuple[str, float]:
        """The likeliest language's code and its probability, in the window with the most energy."""
        engine = _engine(self)
        if not engine.model.is_multilingual:
            raise RightVoiceError(self.weights.source, "it knows only English", "Use a multilingual Whisper model")
        loudest = max((window for _, window in windows(samples)), key=lambda window: float(window @ window))
        return max(engine.language_of(engine.encode(levelled(loudest))).items(), key=lambda pair: pair[1])


def _engine(whisper: Whisper) -> Engine:
    """One for all the threads of a process."""
    with _loading:
        return _loaded(whisper)


@lru_cache(maxsize=2)
def _loaded(whisper: Whisper) -> Engine:
    # A cluster's worker may have a cache of its own.
    weights = whisper.weights if whisper.weights.folder.is_dir() else find_weights(whisper.weights.source)
    if weights.digest != whisper.weights.digest:
        cause = f"these are not the weights of {whisper.identity}"
        raise RecogniserUnavailable(weights.folder, cause, "Point RIGHTVOICE_CACHE at one shared folder")
    return Engine(weights.folder, whisper.device, whisper.language)


class _Window:
    """At most 30 s on their way through Whisper: first their pieces, then round by round what got no words."""

    def __init__(self, samples: Samples, language: str) -> None:
        self._condensed = Condensed(levelled(samples))
        self._language = language
        self._words: list[Word] = []
        self._gaps: list[Span] = []
        self._round = 0
        self._retries = 0

    def next_spans(self) -> list[Span]:
        """Once it is empty it stays so, however many rounds the batch's other windows take."""
        self._round += 1
        samples = self._condensed.samples
        if self._round == 1:
            faint_db = speech_level_db(samples) - _FAINT_PIECE_DB
            pieces = ((span, self._cut(*span)) for span in piece_spans(samples))
            spans = [span for span, piece in pieces if speech_level_db(piece) > faint_db or has_speech(piece)]
            return spans or self.next_spans()
        if self._round == 2:
            self._gaps = wordless(self._words, 0.0, len(samples) / SAMPLE_RATE, _SHORTEST_GAP_S)
        spans = list(islice(filter(None, map(self._speech_in, self._gaps)), _MOST_RETRIES - self._retries))
        self._gaps, self._retries = [], self._retries + len(spans)
        return spans

    def audio(self, span: Span) -> Samples:
        return evened(levelled(self._cut(*span)))

    def add(self, span: Span, words: list[Word]) -> None:
        found = shifted(words, span[0])
        if self._round == 1:
            self._words += found
        elif found := [word for word in found if not _is_among(word, self._words, self._language)]:
            self._words = sorted(self._words + found, key=lambda word: word.middle_s)
            self._gaps += wordless(found, *span, _SHORTEST_GAP_S)

    def words(self) -> list[Word]:
        return [self._condensed.restored(word) for word in self._words]

    def _cut(self, start_s: float, end_s: float) -> Samples:
        return self._condensed.samples[to_samples(start_s) : to_samples(end_s)]

    def _speech_in(self, gap: Span) -> Span | None:
        start_s, end_s = gap
        # The margin keeps the last word's reverberation from the VAD, and the first sound of the speech in.
        span = speech_span_s(self._cut(start_s + _MARGIN_S, end_s), _SHORTEST_SPEECH_S)
        return span and (start_s + span[0], min(start_s + span[1] + 2 * _MARGIN_S, end_s))


def _is_among(word: Word, words: list[Word], language: str) -> bool:
    near = (other for other in words if abs(other.middle_s - word.middle_s) < _SAME_WORD_S)
    return any(normalise(other.text, language) == normalise(word.text, language) for other in near)
