"""Between the benchmark's audio and a system's: its own rate, its longest input, and checks on what it returns."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np

from rightvoice.audio import SAMPLE_RATE, Samples, as_samples, fit_length, resample_output, to_samples
from rightvoice.errors import RightVoiceError
from rightvoice.systems.protocol import Extractor, ModuleExtractor, StreamingSystem, System, is_torch_module
from rightvoice.systems.run.streaming import StreamTimes, stream_through

CHUNK_OVERLAP = 0.2
LENGTH_TOLERANCE_S = 1.0
RATES_HZ = (1_000, 384_000)

Resampler = Callable[[Samples, int, int], Samples]


class Pipeline(Protocol):
    def __call__(self, mixture: Samples, enrollment: Samples, native_rate: int = SAMPLE_RATE, /) -> Samples:
        """`native_rate` is the item's."""


def load_pipeline(system: System, on_stream: Callable[[StreamTimes], None] = lambda _: None) -> Pipeline:
    """The system as a function of mixture and sample at 16 kHz. Its output has the mixture's length, or none.

    A stream's delay can make it up to a second longer. `on_stream` is given the last stage's times, if it streams.
    """
    first = load_pipeline(system.first) if system.first else None
    if isinstance(system, StreamingSystem) and system.start:
        extract: Extractor = partial(system.start, **system.settings)
    else:
        extract = _call(partial(system.load, **system.settings), "its `load`", "Give its arguments as the `settings`")
    if not callable(extract):
        cause = f"its `load` returned {type(extract).__name__}"
        raise RightVoiceError(system.name or "the system", cause, "Return a function of (mixture, sample)")
    if is_torch_module(extract):
        extract = ModuleExtractor(extract, {})

    def pipeline(mixture: Samples, enrollment: Samples, native_rate: int = SAMPLE_RATE) -> Samples:
        resample = partial(resample_output, native_rate=native_rate)
        longest = len(mixture) + to_samples(LENGTH_TOLERANCE_S)
        if first:
            cleaned = first(mixture, enrollment, native_rate)
            mixture = fit_length(cleaned, max(len(cleaned), len(mixture)))
        inputs = (resample(enrollment, SAMPLE_RATE, system.sample_rate),) if system.uses_sample else ()
        if isinstance(system, StreamingSystem):
            output, times = _streamed(system, resample, partial(extract, *(audio.copy() for audio in inputs)), mixture)
            on_stream(times)
            return output[:longest]
        process = partial(_at_own_rate, extract, system.sample_rate, resample, inputs)
        if not system.chunk_s or len(mixture) <= to_samples(system.chunk_s):
            return process(SAMPLE_RATE, mixture)
        # Fourier interpolation takes the whole file, so the chunks of a published set are cut at its own rate.
        rate = native_rate if native_rate == system.sample_rate else SAMPLE_RATE
        joined = in_chunks(partial(process, rate), resample(mixture, SAMPLE_RATE, rate), round(system.chunk_s * rate))
        return fit_length(resample(joined, rate, SAMPLE_RATE), len(mixture))

    return pipeline


def returned_audio(result: object, rate: int, subject: str) -> tuple[Samples, int]:
    """What a system returns, as mono samples and their rate: audio at `rate`, or `(audio, rate)`."""
    if isinstance(result, tuple | list) and len(result) == 2 and _is_number(result[1]) and not _is_number(result[0]):
        result, stated = result
        if not (RATES_HZ[0] <= stated <= RATES_HZ[1] and stated == int(stated)):
            remedy = f"Return (audio, rate), with a whole number of Hz from {RATES_HZ[0]} to {RATES_HZ[1]}"
            raise RightVoiceError(subject, f"its rate is given as {stated}", remedy)
        rate = int(stated)
    return as_samples(result, subject), rate


def _call(bound: Callable[[], Any], what: str, remedy: str) -> Any:
    try:
        return bound()
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next:  # from inside it, so the call itself was right
            raise
        raise RightVoiceError("the system", f"{what} cannot be called so ({error})", remedy) from None


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | np.number)


def _at_own_rate(
    extract: Extractor, rate: int, resample: Resampler, inputs: tuple[Samples, ...], given_rate: int, mixture: Samples
) -> Samples:
    """`mixture` and the result are at `given_rate`."""
    # Copies, because a system that works in place must not spoil the next chunk's input.
    copies = [audio.copy() for audio in (resample(mixture, given_rate, rate), *inputs)]
    remedy = "Let it take (mixture, sample), or (mixture) with `uses_sample=False`"
    result = _call(partial(extract, *copies), "its function", remedy)
    output, rate = returned_audio(result, rate, "the output")
    if not len(output):
        return output
    output_s, mixture_s = len(output) / rate, len(mixture) / given_rate
    if abs(output_s - mixture_s) > min(LENGTH_TOLERANCE_S, mixture_s / 4):
        raise RightVoiceError(
            "the output",
            f"it lasts {output_s:.2f} s at {rate} Hz, and the input {mixture_s:.2f} s",
            "Keep the input's length, and give the system's sample rate with --rate or return (audio, rate)",
        )
    return fit_length(resample(output, rate, given_rate), len(mixture))


def _streamed(
    system: StreamingSystem, resample: Resampler, start: Callable[[], Any], mixture: Samples
) -> tuple[Samples, StreamTimes]:
    remedy = "Let it take the sample, or nothing with `uses_sample=False`, and then the `settings`"
    audio = resample(mixture, SAMPLE_RATE, system.sample_rate)
    output, times = stream_through(
        partial(_call, start, "its `start`", remedy), audio, system.sample_rate, system.frame_s
    )
    if not len(output):
        return output, times
    tail = to_samples((len(output) - len(audio)) / system.sample_rate)
    return fit_length(resample(output, system.sample_rate, SAMPLE_RATE), len(mixture) + tail), times


def in_chunks(process: Callable[[Samples], Samples], mixture: Samples, chunk: int) -> Samples:
    """Process equal chunks that overlap by a fifth or more, and cross-fade them."""
    if len(mixture) <= chunk:
        return process(mixture)
    overlap = max(1, round(chunk * CHUNK_OVERLAP))
    position = np.arange(chunk)
    fade = np.minimum(1.0, (np.minimum(position, position[::-1]) + 0.5) / overlap)
    total, weight = np.zeros(len(mixture)), np.zeros(len(mixture))
    for start in (*range(0, len(mixture) - chunk, chunk - overlap), len(mixture) - chunk):
        span = slice(start, start + chunk)
        total[span] += fade * fit_length(process(mixture[span]), chunk)
        weight[span] += fade
    return (total / weight).astype(np.float32)
