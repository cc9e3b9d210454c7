"""Audio of any length as windows that a model can take, each transcribed on its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rightvoice.audio import FRAME, SAMPLE_RATE, Samples, frame_power
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.hub import Weights

WINDOW = 30 * SAMPLE_RATE
_SEARCHED = 6 * SAMPLE_RATE
_PAUSE_FRAMES = 20


@dataclass(frozen=True)
class WindowedRecogniser(ABC):
    weights: Weights
    language: str
    device: str

    def transcribe(self, samples: Samples) -> list[Word]:
        return by_window(self._transcribe, samples)

    @abstractmethod
    def _transcribe(self, samples: Samples) -> list[Word]:
        """The normalised words of one window."""


def windows(samples: Samples) -> Iterator[tuple[float, Samples]]:
    """Start times and pieces of at most 30 s, each cut in the quietest 200 ms of its last six seconds."""
    start = 0
    while len(samples) - start > WINDOW:
        earliest = start + WINDOW - _SEARCHED
        power = np.convolve(frame_power(samples[earliest : start + WINDOW]), np.ones(_PAUSE_FRAMES), "valid")
        latest_quietest = len(power) - 1 - int(power[::-1].argmin())
        end = earliest + (latest_quietest + _PAUSE_FRAMES // 2) * FRAME
        yield start / SAMPLE_RATE, samples[start:end]
        start = end
    yield start / SAMPLE_RATE, samples[start:]


def shifted(words: Sequence[Word], by_s: float) -> list[Word]:
    return [Word(word.text, round(word.start_s + by_s, 3), round(word.end_s + by_s, 3)) for word in words]


def by_window(transcribe: Callable[[Samples], list[Word]], samples: Samples) -> list[Word]:
    """Every window's words, timed from the start of `samples`. Digital silence is not transcribed."""
    if not np.isfinite(samples).all():
        raise ValueError("the audio holds NaN or infinity")
    return [word for start_s, piece in windows(samples) if piece.any() for word in shifted(transcribe(piece), start_s)]
