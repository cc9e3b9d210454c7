"""The audio filters that LiveKit and Pipecat agents load, as streaming systems. Each item gets a new filter."""

import ast
import asyncio
import inspect
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from rightvoice.audio import Samples, to_pcm
from rightvoice.errors import RightVoiceError
from rightvoice.systems.protocol import Extractor, StreamingSystem
from rightvoice.util.user_code import import_named

Process = Callable[[Samples], bytes]
_WORDS = {"true": True, "false": False, "none": None}


def _start_livekit(make: Callable[[], Any], rate: int, spec: str) -> Process:
    """As `rtc.AudioStream` drives a processor, except that an error fails the item and does not pass the frame on."""
    from livekit import rtc

    processor = make()
    if not isinstance(processor, rtc.FrameProcessor):
        remedy = "Name a factory of those. A filter that works only inside a LiveKit Cloud room cannot run here"
        raise RightVoiceError(spec, f"it gives {type(processor).__name__}, not an rtc.FrameProcessor", remedy)
    processor._on_stream_info_updated(room_name="rightvoice", participant_identity="caller", publication_sid="audio")

    def process(frame: Samples) -> bytes:
        if not processor.enabled:
            raise RightVoiceError(spec, "the processor is switched off", "Check its licence key and its model")
        result = processor._process(rtc.AudioFrame(to_pcm(frame).tobytes(), rate, 1, len(frame)))
        if (result.sample_rate, result.num_channels) != (rate, 1):
            cause = f"it returned {result.num_channels} channels at {result.sample_rate} Hz for one at {rate} Hz"
            raise RightVoiceError(spec, cause, "Give the rate that it works at with --rate")
        return bytes(result.data[: result.samples_per_channel])

    weakref.finalize(process, processor._close)
    return process


def _start_pipecat(make: Callable[[], Any], rate: int, spec: str) -> Process:
    """As an input transport drives a filter."""

    async def started() -> Any:
        audio_filter = make()
        if not all(hasattr(audio_filter, method) for method in ("start", "filter", "stop")):
            cause = f"it gives {type(audio_filter).__name__}, not a BaseAudioFilter"
            raise RightVoiceError(spec, cause, "Name what you would call to get a transport's `audio_in_filter`")
        await audio_filter.start(rate)
        return audio_filter

    loop = asyncio.new_event_loop()
    audio_filter = loop.run_until_complete(started())

    def process(frame: Samples) -> bytes:
        return loop.run_until_complete(audio_filter.filter(to_pcm(frame).tobytes()))

    def stop() -> None:
        loop.run_until_complete(audio_filter.stop())
        loop.close()

    weakref.finalize(process, stop)
    return process


@dataclass(frozen=True)
class Framework:
    """`frame_s` is what its agents feed a filter unless they are told otherwise."""

    title: str
    package: str
    frame_s: float
    example: str
    start: Callable[[Callable[[], Any], int, str], Process]


FRAMEWORKS = {
    "livekit": Framework("LiveKit", "livekit", 0.05, "livekit.plugins.hush:noise_suppression", _start_livekit),
    "pipecat": Framework(
        "Pipecat", "pipecat-ai", 0.02, "pipecat.audio.filters.rnnoise_filter:RNNoiseFilter", _start_pipecat
    ),
}


def names_a_filter(spec: str) -> bool:
    return spec.startswith(tuple(f"{prefix}:" for prefix in FRAMEWORKS))


def filter_system(spec: str, settings: Mapping[str, str], rate: int) -> tuple[StreamingSystem, Path | None]:
    """The system that `FRAMEWORK:MODULE:NAME` stands for, and the module's file. `settings` become keywords."""
    prefix, _, target = spec.partition(":")
    framework, (module, _, attribute) = FRAMEWORKS[prefix], target.rpartition(":")
    remedy = f"Name a class, or a function that makes a new filter, as in {prefix}:{framework.example}"
    if not module:
        raise RightVoiceError(spec, f"it is not {prefix}:MODULE:NAME", remedy)
    factory, source = import_named(target)
    if not callable(factory):
        raise RightVoiceError(spec, f"it is {type(factory).__name__}", remedy)
    make = partial(factory, **{key: _as_python(text) for key, text in settings.items()})
    _check_keywords(make, spec)
    start = partial(framework.start, make, rate, spec)

    def load(**_: str) -> Extractor:
        # A filter that cannot start stops the run, and a model that its filters share is read outside the timing.
        start()
        return start

    versions = _versions(module, framework.package)
    return StreamingSystem(
        load=load,
        name=f"{Path(module).name.removesuffix('.py').rpartition('.')[2]}-{attribute}",
        description=f"The {framework.title} filter {Path(target).name}" + (versions and f" ({versions})"),
        uses_sample=False,
        sample_rate=rate,
        frame_s=framework.frame_s,
        settings=settings,
        version=versions,
    ), source


def _as_python(text: str) -> object:
    """These filters were not written for a command line, and expect numbers and truth values.

    >>> [_as_python(text) for text in ("0.5", "3", "False", "true", "models/a.onnx", "'3'")]
    [0.5, 3, False, True, 'models/a.onnx', '3']
    """
    with suppress(ValueError, SyntaxError, TypeError):
        return ast.literal_eval(text)
    return _WORDS.get(text, text)


def _check_keywords(make: "partial[Any]", spec: str) -> None:
    try:
        signature = inspect.signature(make.func)
    except ValueError:  # Compiled classes may have no signature.
        return
    try:
        signature.bind(**make.keywords)
    except TypeError as error:
        remedy = f"Give its keywords with --set. It takes: {', '.join(signature.parameters) or 'none'}"
        raise RightVoiceError(spec, f"it cannot be called so ({error})", remedy) from None


def _versions(*packages: str) -> str:
    """So that a run does not resume after an upgrade. A LiveKit plugin's package is named as its module is."""
    found = []
    for package in packages:
        with suppress(PackageNotFoundError):
            found.append(f"{package.replace('.', '-')} {version(package)}")
    return ", ".join(found)
