"""Extended short-time objective intelligibility, ESTOI (Jensen and Taal, 2016).

Both signals are taken to 10 kHz, and the frames in which the reference is 40 dB under its loudest are cut out. What is
left becomes envelopes in 15 third-octave bands. Each segment of 30 frames (384 ms) is normalised along time and then
across bands, and scores the mean correlation of its frames with the reference's. ESTOI is the mean over segments.

The filter, the frames and the bands are those of the authors' program and of pystoi, so the values are too. Where the
output is all zeros, they draw random numbers whose mean is 0, and here it is 0. Signals are read in blocks.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rightvoice.audio import FRAME_S, SAMPLE_RATE, Samples
from rightvoice.scoring.metrics.spectra import Signal, padded_part
from rightvoice.scoring.metrics.stems import Stems
from rightvoice.scoring.metrics.suppression import Powers

# Bands by frames.
Envelopes = NDArray[np.float32]
Frames = NDArray[np.intp]

# Other speech and noise correlate with the target at 0, the target played backwards at 0.1, and a noise vocoder at 0.5.
LEAST_LIKENESS = 0.2
SEGMENT_FRAMES = 30
_RATE = 10_000
_HOP = 128
HOP_S = _HOP / _RATE
_FFT_LENGTH = 512
_BANDS = 15
_LOWEST_CENTRE_HZ = 150
_RANGE_DB = 40
_HANN = np.hanning(2 * _HOP + 2)[1:-1].astype(np.float32)
# 1,024 samples at 16 kHz are five hops. Each 64 of them give 40 at 10 kHz, from a filter that reaches 60 to each side.
_GROUP, _HOPS_PER_GROUP = 1_024, 5
_ROW, _ROW_OUT, _REACH = 64, 40, 60
_FRAMES_AT_ONCE = 500  # keeps the work in the processor's cache
_TINY = np.float32(1e-30)


class Correlation(NamedTuple):
    """`by_frame` is each frame's mean over the segments that hold it: about 0 for any sound but the reference's."""

    estoi: float
    by_frame: Powers


def estoi(reference: Samples, output: Samples) -> float | None:
    """Of audio at 16 kHz. `None` if the reference has less than a segment of speech.

    >>> voice = np.random.default_rng(0).normal(size=16_000).astype(np.float32)
    >>> round(estoi(voice, -3 * voice), 4), estoi(voice, 0 * voice), estoi(voice[:4_000], voice[:4_000])
    (1.0, 0.0, None)
    """
    frames = spoken_frames(reference)
    if len(frames) <= SEGMENT_FRAMES:
        return None
    return correlations(envelopes(output, frames), envelopes(reference, frames))[0].estoi


class TargetSpeech:
    """What outputs are compared with: an item's target, in the frames where it speaks and the system has put out."""

    def __init__(self, stems: Stems, emitted: slice) -> None:
        self._stems, target = stems, stems.voice("target")
        self._frames = spoken_frames(target) if stems.target_active.any() else np.zeros(0, np.intp)
        self.measurable = len(self._frames) > SEGMENT_FRAMES
        starts = self._frames * HOP_S * SAMPLE_RATE
        inside = self._frames[(starts >= emitted.start) & (starts + 2 * HOP_S * SAMPLE_RATE <= emitted.stop)]
        if len(inside) > SEGMENT_FRAMES:
            self._frames = inside
        self._envelopes = envelopes(target, self._frames)

    def compare(self, output: Signal, *more_references: Signal) -> list[Correlation]:
        """With the target, and then with each of the others in the target's frames. Ask only if it is `measurable`."""
        ours, *more = (envelopes(signal, self._frames) for signal in (output, *more_references))
        return correlations(ours, self._envelopes, *more)

    def likeness(self, correlation: Correlation) -> Powers:
        """For each 10 ms frame of the item; NaN unless the target is active, and alone if it has no stem."""
        stems = self._stems
        places = np.rint((np.arange(stems.frames) + 0.5) * FRAME_S / HOP_S - 1).astype(np.intp)
        by_place = np.full(places.max() + 2, np.nan)
        by_place[self._frames[:-1]] = correlation.by_frame
        return np.where(stems.target_distinct, by_place[places], np.nan)


def spoken_frames(reference: Signal) -> Frames:
    """Those within 40 dB of the loudest. Frame `n` starts at `n * HOP_S`, and lasts two hops."""
    count = (-(-len(reference) * _HOPS_PER_GROUP * _HOP // _GROUP) - 1) // _HOP - 1
    energy = np.zeros(max(count, 0), np.float32)
    for start in range(0, count, _FRAMES_AT_ONCE):
        squares = np.square(_hops(reference, np.arange(start, min(start + _FRAMES_AT_ONCE, count) + 1)))
        energy[start : start + _FRAMES_AT_ONCE] = squares[:-1] @ _HANN[:_HOP] ** 2 + squares[1:] @ _HANN[_HOP:] ** 2
    return np.flatnonzero(energy > energy.max(initial=0) * 10 ** (-_RANGE_DB / 10))


def envelopes(signal: Signal, frames: Frames) -> Envelopes:
    """Of the chosen frames joined by overlap and add. There is one for each frame but the last."""
    found = np.empty((_BANDS, max(len(frames) - 1, 0)), np.float32)
    bins, bands = _third_octaves()
    padded = np.zeros((_FRAMES_AT_ONCE, _FFT_LENGTH), np.float32)
    for start in range(0, found.shape[1], _FRAMES_AT_ONCE):
        own = frames[start : start + _FRAMES_AT_ONCE + 1]
        before = np.append(frames[max(start - 1, 0)], own[:-1])
        first_halves, second_halves = _hops(signal, np.stack([own, before + 1]))
        if not start:
            second_halves[0] = 0
        joined = first_halves * _HANN[:_HOP] + second_halves * _HANN[_HOP:]
        block = padded[: len(own) - 1]
        np.multiply(joined[:-1], _HANN[:_HOP], out=block[:, :_HOP])
        np.multiply(joined[1:], _HANN[_HOP:], out=block[:, _HOP : 2 * _HOP])
        # Without `norm`, numpy widens the transform to float64 and takes five times as long.
        spectra = np.fft.rfft(block, norm="forward").astype(np.complex64, copy=False)
        found[:, start : start + len(block)] = (np.square(spectra[:, bins].view(np.float32)) @ bands).T
    return np.sqrt(found, out=found)


def correlations(output: Envelopes, *references: Envelopes) -> list[Correlation]:
    """With each reference. They must hold a segment."""
    count = output.shape[1] - SEGMENT_FRAMES + 1
    sums = np.zeros((len(references), output.shape[1]))
    frames = np.arange(SEGMENT_FRAMES)[:, None] + np.arange(_FRAMES_AT_ONCE)
    for start in range(0, count, _FRAMES_AT_ONCE):
        block = slice(start, start + _FRAMES_AT_ONCE + SEGMENT_FRAMES - 1)
        ours, our_scale = _normalised(output[:, block])
        for total, reference in zip(sums, references, strict=True):
            theirs, their_scale = _normalised(reference[:, block])
            found = np.einsum("bfs,bfs->fs", ours, theirs) * our_scale * their_scale
            total[block] += np.bincount(frames[:, : found.shape[1]].ravel(), found.ravel())
    segments = np.convolve(np.ones(count), np.ones(SEGMENT_FRAMES))
    return [Correlation(float(total.sum() / segments.sum()), total / segments) for total in sums]


def _normalised(envelopes: Envelopes) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Bands by frames by segments, and what brings each frame of each segment to unit length."""
    segments = sliding_window_view(envelopes, envelopes.shape[1] - SEGMENT_FRAMES + 1, axis=1)
    moving = segments - np.einsum("bfs->bs", segments)[:, None] / np.float32(SEGMENT_FRAMES)
    moving *= (1 / np.sqrt(np.einsum("bfs,bfs->bs", moving, moving) + _TINY))[:, None]
    moving -= np.einsum("bfs->fs", moving) / np.float32(_BANDS)
    return moving, 1 / np.sqrt(np.einsum("bfs,bfs->fs", moving, moving) + _TINY)


def _hops(signal: Signal, hops: Frames) -> NDArray[np.float32]:
    """The 128 samples at 10 kHz of each of these hops. Nothing else is resampled."""
    groups, places = np.unique(hops // _HOPS_PER_GROUP, return_inverse=True)
    part = padded_part(signal, groups[0] * _GROUP - _REACH, (groups[-1] + 1) * _GROUP + _REACH)
    if not part.any():
        return np.zeros((*hops.shape, _HOP), np.float32)
    rows = sliding_window_view(part, _ROW + 2 * _REACH)[::_ROW].reshape(-1, _GROUP // _ROW, _ROW + 2 * _REACH)
    resampled = rows[groups - groups[0]].reshape(-1, _ROW + 2 * _REACH) @ _resampler()
    return resampled.reshape(-1, _HOP)[places * _HOPS_PER_GROUP + hops % _HOPS_PER_GROUP]


@cache
def _resampler() -> NDArray[np.float32]:
    """From a row at 16 kHz to one at 10 kHz: Octave's Kaiser-windowed sinc, which rejects 60 dB, at 80 kHz."""
    up, down, half = 5, 8, 290
    taps = np.sinc(np.arange(-half, half + 1) / down) * np.kaiser(2 * half + 1, 0.1102 * (60 - 8.7))
    offsets = down * np.arange(_ROW_OUT) - up * np.arange(-_REACH, _ROW + _REACH)[:, None]
    return (np.pad(up * taps / taps.sum(), 1)[(offsets + half + 1).clip(0, len(taps) + 1)]).astype(np.float32)


@cache
def _third_octaves() -> tuple[slice, NDArray[np.float32]]:
    """The bins that the bands cover, and which band the real and the imaginary part of each belong to."""
    edges_hz = _LOWEST_CENTRE_HZ * 2 ** ((np.arange(_BANDS + 1) - 0.5) / 3)
    edges = np.rint(edges_hz * _FFT_LENGTH / _RATE).astype(int)
    return slice(edges[0], edges[-1]), np.repeat(np.eye(_BANDS, dtype=np.float32), 2 * np.diff(edges), axis=0)
