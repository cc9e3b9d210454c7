"""Silero VAD as a voice agent runs it: on the audio as it comes, in order, with no levelling."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import SAMPLE_RATE, Samples, fit_length
from rightvoice.errors import RightVoiceError

_RANGES = {"on": (0.05, 0.95), "off": (0.05, 0.95), "min_speech_s": (0.0, 1.0), "min_silence_s": (0.1, 3.0)}
_OFF_BELOW_ON = 0.15
_STEP = 512
STEP_S = _STEP / SAMPLE_RATE

Probabilities = NDArray[np.float32]


@dataclass(frozen=True)
class VadSettings:
    """It opens after `min_speech_s` at a probability of `on`, and closes after `min_silence_s` at `off` or less."""

    on: float = 0.5
    off: float = 0.35
    min_speech_s: float = 0.05
    min_silence_s: float = 0.55

    @property
    def identity(self) -> str:
        """With the model's name, since another release of faster-whisper may bring another."""
        package = find_spec("faster_whisper")
        assert package and package.origin
        models = sorted(path.stem for path in (Path(package.origin).parent / "assets").glob("silero*"))
        return ",".join(["+".join(models), *(f"{key}={value:g}" for key, value in asdict(self).items())])


def vad_settings(given: str | Mapping[str, float]) -> VadSettings:
    """Unless it is given, `off` follows `on`, as in Silero's own code.

    >>> vad_settings("on=0.6, min_silence_s=0.2")
    VadSettings(on=0.6, off=0.45, min_speech_s=0.05, min_silence_s=0.2)
    """
    subject, remedy = f"--vad {given}", "Write it like on=0.5,off=0.35,min_speech_s=0.05,min_silence_s=0.55"
    try:
        pairs = given.items() if isinstance(given, Mapping) else (part.split("=") for part in given.split(","))
        values = {key.strip(): float(value) for key, value in pairs}
    except (ValueError, TypeError, AttributeError):
        raise RightVoiceError(subject, "it is not a list of settings with numbers", remedy) from None
    for key, value in values.items():
        if key not in _RANGES:
            raise RightVoiceError(subject, f"there is no setting {key}", remedy)
        least, most = _RANGES[key]
        if not least <= value <= most:
            raise RightVoiceError(subject, f"{key} is out of range", f"Give it from {least:g} to {most:g}")
    off = max(round(values.get("on", VadSettings.on) - _OFF_BELOW_ON, 6), _RANGES["off"][0])
    settings = VadSettings(**{"off": off} | values)
    if settings.off > settings.on:
        raise RightVoiceError(subject, f"off is above on ({settings.on:g})", "Lower off, or raise on")
    return settings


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
