"""Silero VAD as a voice agent runs it: on the audio as it comes, in order, with no levelling."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import SAMPLE_RATE, Samples, fit_length
from rightvoice.scoring.metrics.turns.settings import VadSettings

_STEP = 512
STEP_S = _STEP / SAMPLE_RATE

Probabilities = NDArray[np.float32]


@dataclass(frozen=True)
class Detection:
    """Speech from `start_s` to `end_s`. The VAD opens at `trigger_s`, and closes `min_silence_s` after the end."""

    start_s: float
    trigger_s: float
    end_s: float


def speech_probabilities(samples: Samples) -> Probabilities:
    """One for each 32 ms."""
    steps = -(-len(samples) // _STEP)
    if not samples.any():
        return np.zeros(steps, dtype=np.float32)
    from faster_whisper.vad import get_vad_model

    # Clipped, as an agent's PCM is. That also makes a copy, and the model writes into what it is given.
    return get_vad_model()(fit_length(samples, steps * _STEP).clip(-1, 1).astype(np.float32, copy=False)).reshape(-1)


def detect(
    probabilities: Probabilities, vad: VadSettings, from_s: float = 0.0, to_s: float | None = None
) -> list[Detection]:
    """What a VAD that is closed at `from_s` finds.

    >>> detect(np.float32([0.9, 0, 0.9, 0.9, 0.4, 0, 0.4, 0]), VadSettings())
    [Detection(start_s=0.064, trigger_s=0.128, end_s=0.224)]
    """
    first, stop = round(from_s / STEP_S), None if to_s is None else round(to_s / STEP_S)
    to_open, to_close = (
        max(1, int(np.ceil(round(span / STEP_S, 6)))) for span in (vad.min_speech_s, vad.min_silence_s)
    )
    found: list[list[int]] = []
    is_open, run = False, 0
    for now, probability in enumerate(probabilities[first:stop].tolist(), first + 1):
        if not is_open:
            run = run + 1 if probability >= vad.on else 0
            if run == to_open:
                found.append([now - run, now, now])
                is_open, run = True, 0
        elif probability > vad.off:
            found[-1][2] = now
        elif now - found[-1][2] >= to_close:
            is_open = False
    return [Detection(*(step * _STEP / SAMPLE_RATE for step in steps)) for steps in found]
