"""The recogniser interface."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from msgspec import Struct

from rightvoice.audio import Samples, samples_hash
from rightvoice.util.store import Store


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


@runtime_checkable
class BatchRecogniser(Protocol):
    """A recogniser whose time follows the length of the audio, and which is quicker on many short ones together."""

    def transcribe_many(self, audios: Sequence[Samples]) -> list[list[Word]]:
        """For each, exactly what `transcribe` gives."""


def transcribe_all(recogniser: Recogniser, audios: Sequence[Samples], cache: Store | None) -> list[list[Word]]:
    """The words of each, from the cache where it has them. The rest are transcribed together if the recogniser can."""
    names = [f"{name[:2]}/{name}" for name in map(samples_hash, audios)]
    found: dict[str, list[Word]] = {}
    new = {}
    for name, samples in zip(names, audios, strict=True):
        words = (cache.find(name, list[Word]) if cache else None) if samples.any() else []
        if words is None:
            new[name] = samples
        else:
            found[name] = words
    if isinstance(recogniser, BatchRecogniser):
        transcripts = recogniser.transcribe_many(list(new.values()))
    else:
        transcripts = [recogniser.transcribe(samples) for samples in new.values()]
    for name, words in zip(new, transcripts, strict=True):
        found[name] = words
        if cache:
            cache.keep(name, words)
    return [found[name] for name in names]
