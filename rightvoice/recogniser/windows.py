"""Audio of any length as windows that a model can take, each transcribed on its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from rightvoice.audio import FRAME, FRAME_S, SAMPLE_RATE, Samples, fit_length, frame_power
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.hub import Weights

Span = tuple[float, float]

WINDOW = 30 * SAMPLE_RATE
_SEARCHED = 6 * SAMPLE_RATE
_PAUSE_FRAMES = 20
# The encoder's time grows with the square of the length, but thirds of a window lose words that halves do not.
_LONGEST_PIECE = 17 * SAMPLE_RATE
_AROUND_MIDDLE = 2 * SAMPLE_RATE
# 57 dB under the level that speech is brought to. Whisper hears no voice that is 40 dB under another.
_INAUDIBLE_DB = -80.0
_KEPT_FRAMES = 20


@dataclass(frozen=True)
class WindowedRecogniser(ABC):
    weights: Weights
    language: str
    device: str

    @abstractmethod
    def transcribe(self, samples: Samples) -> list[Word]: ...


class Condensed:
    """Levelled audio less its inaudible stretches, of which each edge is kept as a pause."""

    def __init__(self, samples: Samples) -> None:
        power = frame_power(fit_length(samples, -(-len(samples) // FRAME) * FRAME))
        kept = maximum_filter1d(power, 2 * _KEPT_FRAMES + 1) > 10 ** (_INAUDIBLE_DB / 10)
        self._frames = np.flatnonzero(kept)
        self.samples = samples[np.repeat(kept, FRAME)[: len(samples)]]

    def restored(self, word: Word) -> Word:
        """In the time of the whole audio."""
        frame = min(int(word.middle_s / FRAME_S), len(self._frames) - 1)
        return shifted([word], int(self._frames[frame] - frame) * FRAME_S)[0]


def windows(samples: Samples) -> Iterator[tuple[float, Samples]]:
    """Start times and pieces of at most 30 s, each cut in the quietest 200 ms of its last six seconds."""
    start = 0
    while len(samples) - start > WINDOW:
        end = _quietest(samples, start + WINDOW - _SEARCHED, start + WINDOW)
        yield start / SAMPLE_RATE, samples[start:end]
        start = end
    yield start / SAMPLE_RATE, samples[start:]


def sounding_windows(samples: Samples) -> Iterator[tuple[float, Samples]]:
    """The windows that are not digital silence."""
    if not np.isfinite(samples).all():
        raise ValueError("the audio holds NaN or infinity")
    return ((start_s, piece) for start_s, piece in windows(samples) if piece.any())


def piece_spans(window: Samples) -> list[Span]:
    """The whole of a short window, or the halves of a long one, cut in the quietest 200 ms near its middle."""
    end_s, middle = len(window) / SAMPLE_RATE, len(window) // 2
    if len(window) <= _LONGEST_PIECE:
        return [(0.0, end_s)] if len(window) else []
    cut_s = _quietest(window, middle - _AROUND_MIDDLE, middle + _AROUND_MIDDLE) / SAMPLE_RATE
    return [(0.0, cut_s), (cut_s, end_s)]


def _quietest(samples: Samples, earliest: int, latest: int) -> int:
    """The middle of the quietest 200 ms; among equals, the last."""
    power = np.convolve(frame_power(samples[earliest:latest]), np.ones(_PAUSE_FRAMES), "valid")
    return earliest + (len(power) - 1 - int(power[::-1].argmin()) + _PAUSE_FRAMES // 2) * FRAME


def shifted(words: Sequence[Word], by_s: float) -> list[Word]:
    return [Word(word.text, round(word.start_s + by_s, 3), round(word.end_s + by_s, 3)) for word in words]


def by_window(transcribe: Callable[[Samples], list[Word]], samples: Samples) -> list[Word]:
    """Every window's words, timed from the start of `samples`. Digital silence is not transcribed."""
    return [word for start_s, piece in sounding_windows(samples) for word in shifted(transcribe(piece), start_s)]
