"""Whether audio holds speech at all. Whisper makes words up on silence, noise and music, so it is asked only if so."""

import os
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import Samples, amplitude, fit_length, speech_level_db

VAD_FRAME = 512
_BLOCK = 320 * VAD_FRAME
_HEARD_BEST_DB = -23.0
_MOST_BOOST_DB = 20.0
_SPEECH_PROBABILITY = 0.5
_FEWEST_FRAMES = 3


def has_speech(samples: Samples) -> bool:
    """True if Silero VAD hears about 0.1 s of speech anywhere. Apply the system's gain first.

    Quiet audio is turned up by 20 dB at most: enough for a faint leak, and not for dither.
    """
    if not samples.any():
        return False
    gain = amplitude(min(_HEARD_BEST_DB - speech_level_db(samples), _MOST_BOOST_DB))
    heard = 0
    for start in range(0, len(samples), _BLOCK):
        heard += int((speech_probability(samples[start : start + _BLOCK] * gain) > _SPEECH_PROBABILITY).sum())
        if heard >= _FEWEST_FRAMES:
            return True
    return False


def speech_probability(samples: Samples) -> NDArray[np.float32]:
    """For each frame of `VAD_FRAME` samples."""
    frames = -(-len(samples) // VAD_FRAME)
    if not samples.any():
        return np.zeros(frames, dtype=np.float32)
    # A copy, because the model writes into what it is given.
    return _model()(fit_length(samples, frames * VAD_FRAME).astype(np.float32)).reshape(-1)


@cache
def _model() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    from faster_whisper.vad import get_vad_model

    return get_vad_model()
