"""The words in a calibrated output. Transcripts are the slow part of scoring, so each is made once and kept."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import xxhash

from rightvoice.audio import Samples
from rightvoice.files import digest, write_json
from rightvoice.recogniser.base import Recogniser, Word
from rightvoice.scoring.records import SCORER_VERSION


@dataclass(frozen=True)
class Listener:
    """A recogniser behind a VAD, with a cache keyed by the samples, the recogniser's identity and its device."""

    recogniser: Recogniser
    cache: Path | None

    def hear(self, samples: Samples) -> list[Word]:
        if not samples.any():
            return []
        if self.cache is None:
            return self._transcribe(samples)
        name = xxhash.xxh3_128_hexdigest(np.ascontiguousarray(samples).data)
        folder = self.cache / digest(SCORER_VERSION, self.recogniser.identity, self.recogniser.device)
        path = folder / name[:2] / f"{name}.json"
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(path.read_bytes(), type=list[Word])
        words = self._transcribe(samples)
        with suppress(OSError):  # a full or read-only cache costs only time
            write_json(path, words, indent=0)
        return words

    def _transcribe(self, samples: Samples) -> list[Word]:
        from rightvoice.recogniser.vad import has_speech

        # The VAD may skip a whole output but never trims one: trimming loses quiet leaks.
        return self.recogniser.transcribe(samples) if has_speech(samples) else []
