"""Between the benchmark's audio and a system's: its own rate, its longest input, and checks on what it returns."""

from collections.abc import Callable
from functools import partial

import numpy as np

from rightvoice.audio import SAMPLE_RATE, Samples, as_samples, fit_length, resample, to_samples
from rightvoice.errors import RightVoiceError
from rightvoice.systems.protocol import Extractor, System

CHUNK_OVERLAP = 0.2
LENGTH_TOLERANCE_S = 1.0

Pipeline = Callable[[Samples, Samples], Samples]


def load_pipeline(system: System) -> Pipeline:
    """The system as a function of mixture and sample at 16 kHz. Its output has the mixture's length, or none."""
    first = load_pipeline(system.first) if system.first else None
    extract = system.load(**system.settings)

    def pipeline(mixture: Samples, enrollment: Samples) -> Samples:
        if first:
            mixture = fit_length(first(mixture, enrollment), len(mixture))
        inputs = (resample(enrollment, SAMPLE_RATE, system.sample_rate),) if system.uses_sample else ()
        process = partial(_at_own_rate, extract, system.sample_rate, inputs)
        return in_chunks(process, mixture, to_samples(system.chunk_s)) if system.chunk_s else process(mixture)

    return pipeline


def _at_own_rate(extract: Extractor, rate: int, inputs: tuple[Samples, ...], mixture: Samples) -> Samples:
    # Copies, because a system that works in place must not spoil the next chunk's input.
    result = extract(resample(mixture, SAMPLE_RATE, rate).copy(), *(audio.copy() for audio in inputs))
    if isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], int | np.integer):
        result, rate = result[0], int(result[1])
    output = as_samples(result, "the output")
    if not len(output):
        return output
    output_s, mixture_s = len(output) / rate, len(mixture) / SAMPLE_RATE
    if abs(output_s - mixture_s) > min(LENGTH_TOLERANCE_S, mixture_s / 4):
        raise RightVoiceError(
            "the output",
            f"it lasts {output_s:.2f} s at {rate} Hz, and the input {mixture_s:.2f} s",
            "Keep the input's length, and give the system's sample rate with --rate",
        )
    return fit_length(resample(output, rate), len(mixture))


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
