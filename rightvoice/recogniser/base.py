"""The recogniser interface."""

from typing import Protocol

from msgspec import Struct

from rightvoice.audio import Samples


class Word(Struct, frozen=True, array_like=True):
    """One normalised word, timed from the start of the audio that was transcribed."""

    text: str
    start_s: float
    end_s: float

    @property
    def middle_s(self) -> float:
        return (self.start_s + self.end_s) / 2


class Recogniser(Protocol):
    """Small and picklable: each process loads the model once, when it first needs it."""

    @property
    def identity(self) -> str:
        """Model, weights, language and decoding: everything but the device that can change a transcript."""

    @property
    def device(self) -> str:
        """`cpu` or `cuda`."""

    @property
    def language(self) -> str: ...

    def transcribe(self, samples: Samples) -> list[Word]:
        """The words in audio of any length, as a function of these samples alone. A failure raises."""
