"""Whisper on CTranslate2, the default recogniser."""

from dataclasses import dataclass
from functools import lru_cache

from rightvoice.audio import SAMPLE_RATE, Samples
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.text import normalise_timed
from rightvoice.recogniser.whisper_engine import Engine
from rightvoice.recogniser.whisper_weights import Weights
from rightvoice.recogniser.windows import by_window

# Raise this with any change that can alter a transcript: stored word timings and scores are then made again.
DECODING_VERSION = 0


@dataclass(frozen=True)
class Whisper:
    weights: Weights
    language: str
    device: str

    @property
    def identity(self) -> str:
        return f"{self.weights.name}@{self.weights.digest}/int8/{self.language}/v{DECODING_VERSION}"

    def transcribe(self, samples: Samples) -> list[Word]:
        return by_window(self._hear, samples)

    def _hear(self, samples: Samples) -> list[Word]:
        engine = _engine(self)
        states = engine.encode(samples)
        return normalise_timed(engine.align(states, engine.decode(states), len(samples) / SAMPLE_RATE), self.language)


@lru_cache(maxsize=2)
def _engine(whisper: Whisper) -> Engine:
    return Engine(whisper.weights.folder, whisper.device, whisper.language)
