"""The recogniser interface."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from msgspec import Struct

from rightvoice.audio import Samples
from rightvoice.errors import RightVoiceError

# How far the word times of other people's recognisers may stray.
PAST_THE_END_S = 30.0  # recognisers that pad their input can time words inside the padding
MOST_REVERSED_S = 0.5  # aligners let a short word end just before it starts
_LONGEST_NAME = 80


class Word(Struct, frozen=True, array_like=True):
    """One word, timed from the start of the audio that was transcribed."""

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
        """The words in audio of any length, not normalised, from these samples alone. A failure raises."""


@runtime_checkable
class BatchRecogniser(Protocol):
    """A recogniser whose time follows the length of the audio, and which is quicker on many short ones together."""

    def transcribe_many(self, audios: Sequence[Samples]) -> list[list[Word]]:
        """For each, exactly what `transcribe` gives."""


def check_name(name: str, where: str) -> str:
    """A user's name for a recogniser, which goes into the signature."""
    if not name.strip() or len(name) > _LONGEST_NAME or not name.isprintable() or "|" in name:
        remedy = f"Use one line of up to {_LONGEST_NAME} characters, without |"
        raise RightVoiceError(where, f"{name[:_LONGEST_NAME]!r} cannot stand in a signature", remedy)
    return name
