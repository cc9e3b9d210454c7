"""Running a separator over a recording: short chunks, each stream at its true level, and the way back to one signal."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.signal import butter, sosfiltfilt

from rightvoice.audio import FULL_SCALE, SAMPLE_RATE, Samples, fit_length, resample_output, to_samples
from rightvoice.systems.adapters.speaker_gate import is_narrowband

CHUNK_S = 4.0
FADE_S = 0.25
_TELEPHONE_TOP_HZ = 3800


@dataclass(frozen=True)
class Separator:
    """`separate` takes one chunk at `rate`, and gives a row for each stream, in any order and at any level."""

    separate: Callable[[Samples], Samples]
    rate: int = SAMPLE_RATE
    chunk_s: float = CHUNK_S


def chunk_spans(length: int, chunk: int) -> list[slice]:
    """The fewest chunks that overlap by a fade or more, evenly spread.

    >>> [(span.start, span.stop) for span in chunk_spans(100_000, 64_000)]
    [(0, 64000), (36000, 100000)]
    """
    fade = to_samples(FADE_S)
    count = max(1, -(-(length - fade) // (chunk - fade)))
    starts = np.linspace(0, max(0, length - chunk), count).round()
    return [slice(int(start), min(length, int(start) + chunk)) for start in starts]


def separated(separator: Separator, mixture: Samples) -> Iterator[tuple[slice, Samples]]:
    """Each chunk's place and its streams, at 16 kHz."""
    chunk = to_samples(separator.chunk_s)
    spans = chunk_spans(len(mixture), chunk)
    fill = separator.rate > 2 * _TELEPHONE_TOP_HZ + 400 and is_telephone(mixture)
    for span in spans:
        # A model may take one length only.
        streams = _separate(separator, fit_length(mixture[span], chunk), fill=fill)
        yield span, streams[:, : span.stop - span.start]


def is_telephone(audio: Samples) -> bool:
    """A minute at a time, because the spectrum of a long file would take many times its size."""
    minutes = np.array_split(audio, -(-len(audio) // to_samples(60)))
    return all(is_narrowband(minute) for minute in minutes if minute.any())


def _separate(separator: Separator, chunk: Samples, *, fill: bool) -> Samples:
    # Models divide by their input's level.
    if np.ptp(chunk) <= 2 / FULL_SCALE:
        return np.zeros((1, len(chunk)), dtype=np.float32)
    # A wide-band model often finds one voice only if the upper band is empty. Rectifying puts the harmonics back.
    given = chunk + _filtered(np.abs(chunk), "highpass") if fill else chunk.copy()
    streams = separator.separate(resample_output(given, SAMPLE_RATE, separator.rate))
    streams = np.stack([fit_length(resample_output(stream, separator.rate), len(chunk)) for stream in streams])
    return at_true_level(_filtered(streams, "lowpass") if fill else streams, chunk)


def _filtered(audio: Samples, kind: str) -> Samples:
    return sosfiltfilt(butter(10, _TELEPHONE_TOP_HZ, kind, fs=SAMPLE_RATE, output="sos"), audio).astype(np.float32)


def at_true_level(streams: Samples, chunk: Samples) -> Samples:
    """Training on SI-SDR leaves each stream's gain and sign free. Take those with which their sum best fits `chunk`."""
    rows = streams / np.maximum(np.linalg.norm(streams.astype(np.float64), axis=1, keepdims=True), 1e-20)
    # The ridge keeps two streams that are nearly the same from taking huge gains of opposite sign.
    gains = np.linalg.solve(rows @ rows.T + 1e-3 * np.eye(len(rows)), rows @ chunk)
    return (gains[:, None] * rows).astype(np.float32)


def joined(spans: Sequence[slice], pieces: Iterable[Samples]) -> Samples:
    """One signal, cross-faded in the middle of each overlap."""
    fade = to_samples(FADE_S)
    cuts = [-np.inf, *((before.stop + after.start) / 2 for before, after in pairwise(spans)), np.inf]
    output = np.zeros(spans[-1].stop, dtype=np.float32)
    for span, piece, (first, last) in zip(spans, pieces, pairwise(cuts), strict=True):
        times = np.arange(span.start, span.stop) + 0.5
        output[span] += piece * (
            np.clip((times - first) / fade + 0.5, 0, 1) - np.clip((times - last) / fade + 0.5, 0, 1)
        )
    return output
