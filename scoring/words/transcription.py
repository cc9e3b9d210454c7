"""The words in a calibrated output. Transcripts are the slow part of scoring, so each is made once and kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rightvoice.audio import FULL_SCALE, Samples
from rightvoice.recogniser.base import Recogniser, Word, transcribe_all
from rightvoice.scoring.metrics.spectra import ALIKE, band_power, likeness
from rightvoice.scoring.metrics.stems import Stems, speech_windows
from rightvoice.util.files import digest
from rightvoice.util.store import Store

_FAINTEST_VOICE = 1e-5  # 50 dB below the voice in the mixture
_FEWEST_WINDOWS = 2
# Apart from the scorer's version, so that scoring again with a later one reuses the transcripts.
_CACHE_VERSION = 1


@dataclass(frozen=True)
class Transcriber:
    """A recogniser with a cache keyed by the samples, the recogniser's identity and its device."""

    recogniser: Recogniser
    cache: Path | None

    def transcribe(self, samples: Samples) -> list[Word]:
        return self.transcribe_many([samples])[0]

    def transcribe_many(self, audios: Sequence[Samples]) -> list[list[Word]]:
        # Rounded to 16-bit steps, but not clipped. Whisper changes words when the last bit of a float changes, and a
        # copy of an output at another level must get that output's words. Adding 0 turns -0 into 0.
        rounded = [
            (np.rint(samples * FULL_SCALE) / FULL_SCALE + 0).astype(np.float32, copy=False) for samples in audios
        ]
        recogniser = self.recogniser
        folder = digest(_CACHE_VERSION, recogniser.identity, recogniser.device)
        cache = Store(self.cache / folder) if self.cache else None
        return transcribe_all(recogniser, rounded, cache)


def holds_speech(stems: Stems, output: Samples) -> bool:
    """Whether to ask the recogniser, which makes words up on noise and music. It gets the whole output or none of it.

    The VAD can miss reverberant telephone speech altogether, so an output that follows one of the voices passes too.
    """
    if not output.any():
        return False
    windows = np.flatnonzero(speech_windows(stems.target_active | stems.others_active))
    output_power = band_power(output, windows)
    for voice in (stems.mixture,) if stems.from_labels else (stems.audio("target"), stems.other_voices()):
        voice_power = band_power(voice, windows)
        audible = output_power.sum(axis=(1, 2)) > _FAINTEST_VOICE * voice_power.sum(axis=(1, 2))
        if (audible & (likeness(np.sqrt(output_power), np.sqrt(voice_power)) >= ALIKE)).sum() >= _FEWEST_WINDOWS:
            return True
    from rightvoice.recogniser.vad import has_speech

    return has_speech(output)
