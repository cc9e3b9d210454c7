"""A recogniser with a cache. Transcripts are the slow part of scoring and may cost money, so each is made once."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rightvoice.audio import FULL_SCALE, Samples, samples_hash
from rightvoice.recogniser.base import BatchRecogniser, Recogniser, Word
from rightvoice.recogniser.text import normalise_timed
from rightvoice.util.files import digest
from rightvoice.util.store import Store


@dataclass(frozen=True)
class Transcriber:
    """The `cache` folder keeps words as they were written, by the samples, the recogniser's identity and its device."""

    recogniser: Recogniser
    cache: Path | None = None

    def transcribe(self, samples: Samples) -> list[Word]:
        return self.transcribe_many([samples])[0]

    def transcribe_many(self, audios: Sequence[Samples]) -> list[list[Word]]:
        """Normalised."""
        return [normalise_timed(words, self.recogniser.language) for words in self.as_written(audios)]

    def as_written(self, audios: Sequence[Samples]) -> list[list[Word]]:
        """Those that the cache lacks are transcribed together if the recogniser can. Digital silence has no words."""
        recogniser = self.recogniser
        store = Store(self.cache / digest(recogniser.identity, recogniser.device)) if self.cache else None
        rounded = list(map(_rounded, audios))
        names = [f"{name[:2]}/{name}" for name in map(samples_hash, rounded)]
        found: dict[str, list[Word]] = {}
        new = {}
        for name, samples in zip(names, rounded, strict=True):
            words = (store.find(name, list[Word]) if store else None) if samples.any() else []
            if words is None:
                new[name] = samples
            else:
                found[name] = words
        # One by one, each is kept before the next can fail.
        together = isinstance(recogniser, BatchRecogniser) and recogniser.transcribe_many(list(new.values()))
        for name, words in zip(new, together or map(recogniser.transcribe, new.values()), strict=True):
            found[name] = words
            if store:
                store.keep(name, words)
        return [found[name] for name in names]


def _rounded(samples: Samples) -> Samples:
    """To 16-bit steps, but not clipped. Adding 0 turns -0 into 0.

    Whisper changes words when the last bit of a float changes, and a copy of an output at another level must get that
    output's words.
    """
    return (np.rint(samples * FULL_SCALE) / FULL_SCALE + 0).astype(np.float32, copy=False)
