"""A voice agent's VAD, run as the agent runs it: on the audio as it comes, in order, with no levelling.

It is Silero, either faster-whisper's copy or LiveKit's or Pipecat's own, with that framework's processing and defaults.
Each gives a probability of speech for every 32 ms, and one state machine turns those into detections.
"""

import asyncio
import inspect
import math
from collections.abc import Coroutine, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import SAMPLE_RATE, to_pcm
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.vad import VAD_STEP, speech_probabilities
from rightvoice.scoring.metrics.spectra import Signal, padded_part

Probabilities = NDArray[np.float32]

STEP_S = VAD_STEP / SAMPLE_RATE
_RANGES = {"on": (0.05, 0.95), "off": (0.05, 0.95), "min_speech_s": (0.0, 1.0), "min_silence_s": (0.1, 3.0)}
_OFF_BELOW_ON = 0.15
# faster-whisper copies its input several times, so hours of audio go in blocks. The run-in settles the model's state.
_BLOCK = 20_000 * VAD_STEP  # 11 min
_RUN_IN = 1_000 * VAD_STEP
_REMEDY = "Write it like on=0.5,off=0.35,min_speech_s=0.05,min_silence_s=0.55, or give livekit or pipecat"


@dataclass(frozen=True)
class VadSettings:
    """It opens after `min_speech_s` at a probability of `on`, and closes after `min_silence_s` at `off` or less."""

    on: float = 0.5
    off: float = 0.35
    min_speech_s: float = 0.05
    min_silence_s: float = 0.55

    @property
    def identity(self) -> str:
        return ",".join([self._model(), *(f"{key}={getattr(self, key):g}" for key in _RANGES)])

    @classmethod
    def defaults(cls) -> dict[str, float]:
        return {"on": cls.on}

    def steps(self, span_s: float) -> int:
        return max(1, math.ceil(round(span_s / STEP_S, 6)))

    def probabilities(self, audio: Signal) -> Probabilities:
        blocks = [np.zeros(0, np.float32)]
        for start in range(0, len(audio), _BLOCK):
            run_in = min(start, _RUN_IN)
            blocks.append(speech_probabilities(audio[start - run_in : start + _BLOCK])[run_in // VAD_STEP :])
        return np.concatenate(blocks)

    def _model(self) -> str:
        """Another release of faster-whisper may bring another."""
        package = find_spec("faster_whisper")
        assert package and package.origin
        return "+".join(sorted(path.stem for path in (Path(package.origin).parent / "assets").glob("silero*")))


class LiveKitVad(VadSettings):
    """Its stream smooths the model's probabilities, and then opens and closes by the rule of `detect`."""

    @classmethod
    def defaults(cls) -> dict[str, float]:
        own = {name: one.default for name, one in inspect.signature(_livekit().VAD.load).parameters.items()}
        return {
            "on": own["activation_threshold"],
            "min_speech_s": own["min_speech_duration"],
            "min_silence_s": own["min_silence_duration"],
        }

    def probabilities(self, audio: Signal) -> Probabilities:
        vad, frame = _livekit().VAD.load(), import_module("livekit.rtc").AudioFrame

        async def listen() -> list[float]:
            stream = vad.stream()
            for step in _pcm_steps(audio):
                stream.push_frame(frame(step, SAMPLE_RATE, 1, VAD_STEP))
            stream.end_input()
            found = [event.probability async for event in stream if event.type == "inference_done"]
            await stream.aclose()
            return found

        return _awaited(listen())

    def _model(self) -> str:
        return f"livekit-{_livekit().__version__}"


class PipecatVad(VadSettings):
    """A step is speech, 1, if it passes both `on` and Pipecat's volume gate, and otherwise 0. So it has no `off`."""

    @classmethod
    def defaults(cls) -> dict[str, float]:
        own = _pipecat("pipecat.audio.vad.vad_analyzer").VADParams()
        return {"on": own.confidence, "min_speech_s": own.start_secs, "min_silence_s": own.stop_secs}

    def steps(self, span_s: float) -> int:
        return max(1, round(span_s / STEP_S))

    def probabilities(self, audio: Signal) -> Probabilities:
        params = _pipecat("pipecat.audio.vad.vad_analyzer").VADParams(
            confidence=self.on, start_secs=self.min_speech_s, stop_secs=self.min_silence_s
        )
        analyzer = _pipecat("pipecat.audio.vad.silero").SileroVADAnalyzer(sample_rate=SAMPLE_RATE, params=params)
        analyzer.set_sample_rate(SAMPLE_RATE)

        async def listen() -> list[float]:
            return [(await analyzer.analyze_audio(step)).name in ("STARTING", "SPEAKING") for step in _pcm_steps(audio)]

        return _awaited(listen())

    def _model(self) -> str:
        return f"pipecat-{_pipecat('pipecat').__version__}"


FRAMEWORKS: dict[str, type[VadSettings]] = {"livekit": LiveKitVad, "pipecat": PipecatVad}


def _livekit() -> Any:
    return _installed("livekit.plugins.silero", "livekit", "livekit-plugins-silero")


def _pipecat(module: str) -> Any:
    # It would log each analyzer that it makes, to standard error.
    _installed("loguru", "pipecat", "pipecat-ai").logger.disable("pipecat.audio.vad")
    return _installed(module, "pipecat", "pipecat-ai")


def _installed(module: str, framework: str, package: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        cause = f"that framework's VAD cannot be imported ({error})"
        raise RightVoiceError(f"--vad {framework}", cause, f"Install {package} beside rightvoice") from None


def _pcm_steps(audio: Signal) -> Iterator[bytes]:
    return (to_pcm(padded_part(audio, at, at + VAD_STEP)).tobytes() for at in range(0, len(audio), VAD_STEP))


def _awaited(listening: Coroutine[None, None, list[float]]) -> Probabilities:
    """In a thread of its own, since a notebook's has an event loop already."""
    with ThreadPoolExecutor(1) as thread:
        return np.array(thread.submit(asyncio.run, listening).result(), np.float32)


def vad_settings(given: str | Mapping[str, float]) -> VadSettings:
    """Text may start with a framework's name. Unless it is given, `off` follows `on`, as in Silero's own code.

    >>> vad_settings("on=0.6, min_silence_s=0.2")
    VadSettings(on=0.6, off=0.45, min_speech_s=0.05, min_silence_s=0.2)
    """
    subject, kind = f"--vad {given}", VadSettings
    try:
        pairs: list[Any] = list(
            given.items() if isinstance(given, Mapping) else (p.split("=") for p in given.split(","))
        )
        if pairs and len(pairs[0]) == 1:
            kind = FRAMEWORKS[pairs.pop(0)[0].strip().lower()]
        values = {key.strip(): float(value) for key, value in pairs}
    except (KeyError, ValueError, TypeError, AttributeError):
        raise RightVoiceError(subject, "it is not a framework, or a list of settings with numbers", _REMEDY) from None
    for key, value in values.items():
        if key not in _RANGES or (key, kind) == ("off", PipecatVad):
            raise RightVoiceError(subject, f"there is no setting {key}", _REMEDY)
        least, most = _RANGES[key]
        if not least <= value <= most:
            raise RightVoiceError(subject, f"{key} is out of range", f"Give it from {least:g} to {most:g}")
    values = kind.defaults() | values
    settings = kind(**{"off": max(round(values["on"] - _OFF_BELOW_ON, 6), _RANGES["off"][0])} | values)
    if settings.off > settings.on:
        raise RightVoiceError(subject, f"off is above on ({settings.on:g})", "Lower off, or raise on")
    return settings


@dataclass(frozen=True)
class Detection:
    """Speech from `start_s` to `end_s`. The VAD opens at `trigger_s`, and closes `min_silence_s` after the end."""

    start_s: float
    trigger_s: float
    end_s: float


def detect(
    probabilities: Probabilities, vad: VadSettings, from_s: float = 0.0, to_s: float | None = None
) -> list[Detection]:
    """What a VAD that is closed at `from_s` finds.

    >>> detect(np.float32([0.9, 0, 0.9, 0.9, 0.4, 0, 0.4, 0]), VadSettings())
    [Detection(start_s=0.064, trigger_s=0.128, end_s=0.224)]
    """
    first, stop = round(from_s / STEP_S), None if to_s is None else round(to_s / STEP_S)
    to_open, to_close = vad.steps(vad.min_speech_s), vad.steps(vad.min_silence_s)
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
    return [Detection(*(step * VAD_STEP / SAMPLE_RATE for step in steps)) for steps in found]
