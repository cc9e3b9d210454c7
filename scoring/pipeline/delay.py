"""Finding how late one output is, to a fraction of a sample, and undoing that.

A delay of a few samples cannot be heard, but ruins every measure that compares waveforms. The rise and fall of the
output's level gives a rough delay. Short blocks from all through the item then give the exact one, by the phases of
their spectra against the mixture's. The target stem is asked too, since an output may be far more like it.
"""

import math
from dataclasses import dataclass

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rightvoice.audio import FRAME, SAMPLE_RATE, Samples, fit_length
from rightvoice.scoring.metrics.spectra import padded_part
from rightvoice.scoring.metrics.suppression import Powers, power_without_offset

LONGEST_DELAY = SAMPLE_RATE

# Envelopes, in frames of 10 ms.
_ENVELOPE_REACH = 1_000
_SYLLABLE_FRAMES = 31
_POSSIBLE_ENVELOPE = 0.25
_CLEAR_ENVELOPE = 0.5
_ENVELOPE_ERROR = 40  # samples

# Blocks.
_BLOCKS = 16
_BLOCK = 4_096
_REACH = 768
_NEAR = 256
_NO_DELAY = 0.03  # samples
_TAPER = np.hanning(_BLOCK).astype(np.float32)
_RADIANS = 2 * np.pi * np.fft.rfftfreq(_BLOCK)
_CLEAR_AGREEMENT = 0.2
# In standard deviations of the agreement of unrelated phases, were the bins independent.
_BEYOND_CHANCE = 9.0
# A shift is made only if it takes this share off the output's error against the target: 0.1 dB of SI-SDR.
_WORTH_SHIFTING = 0.023
_LEAST_ERROR = 1e-5

# Drift.
_CLEAR_BLOCK = 0.5
_FAINT_BLOCK = 0.02  # of the loudest
_FEWEST_CLEAR_BLOCKS = 5
_LEAST_DRIFT = 3  # samples

_PIECE = 2**16
_MARGIN = 2**12


class Delay(Struct, frozen=True):
    """How many samples late an output is. `drift_ppm` is how fast that grows, if it changes within the item."""

    samples: float
    drift_ppm: float | None = None

    @property
    def past_limit(self) -> bool:
        return abs(self.samples) > LONGEST_DELAY + 0.5


def find_delay(output: Samples, mixture: Samples, target: Samples | None = None) -> Delay | None:
    """`None` if the output follows neither of the others, as silence and noise do not."""
    peak = peak_of(output)
    if peak < 1e-30 or len(mixture) < _BLOCK:
        return None
    # Squares of very large or very small floats do not fit in float32.
    output = fit_length(output, len(mixture)) / np.float32(peak)
    references = [mixture] if target is None or not target.any() else [mixture, target]
    power = power_without_offset(output)
    blocks, matches = _loud_blocks(output, power), []
    for reference in references:
        matches.append(match := _match(blocks, reference, 0))
        if match.clear and abs(match.exact_lag) < _NO_DELAY and not _drifting(match, blocks):
            return Delay(0.0)
    rough = _envelope_lags(power, [power_without_offset(reference) for reference in references])
    for lag, likeness in rough:
        if likeness >= _POSSIBLE_ENVELOPE and all(abs(lag - match.centre) > _NEAR for match in matches):
            matches += [_match(blocks, reference, round(lag)) for reference in references]
    # Of matches with as many clear blocks, the worse may be a pitch period off in each, which would pass for drift.
    surest = max(matches, key=lambda match: (int(match.clear_blocks.sum()), match.agreement))
    if drifting := _drifting(surest, blocks):
        return drifting
    clear = [match for match in matches if match.clear]
    if not clear:  # a system that makes its own waveform
        lag, likeness = rough[0]
        return Delay(0.0 if abs(lag) < _ENVELOPE_ERROR else float(round(lag))) if likeness >= _CLEAR_ENVELOPE else None
    lag = max(clear, key=lambda match: match.agreement).lag
    # A late copy of the other voice must not pass for a delay.
    if abs(lag) > _NEAR and any(match.lag == 0 for match in clear):
        return Delay(0.0)
    return Delay(
        _plainest([_match(blocks, reference, lag) for reference in references] if lag else matches[: len(references)])
    )


def shifted(samples: Samples, delay_samples: float, length: int) -> Samples:
    """Undo a delay, then pad or trim. With none to undo, the samples are exactly as they were."""
    whole = round(delay_samples)
    if whole != delay_samples:
        return _shifted_by_phase(samples, whole, delay_samples - whole, length)
    return padded_part(samples, whole, whole + length)


def peak_of(samples: Samples) -> float:
    return float(max(samples.max(initial=0), -samples.min(initial=0)))


def unemitted(delay_samples: float) -> int:
    """The samples at an item's end that a late system has not yet put out; negative for those at its start."""
    return int(math.copysign(math.ceil(abs(delay_samples)), delay_samples))


def _shifted_by_phase(samples: Samples, whole: int, fraction: float, length: int) -> Samples:
    """In overlapping pieces, since a recording can last for hours."""
    ramp = np.exp(2j * np.pi * np.fft.rfftfreq(_PIECE) * fraction).astype(np.complex64)
    aligned, step = np.empty(length, dtype=np.float32), _PIECE - 2 * _MARGIN
    for start in range(0, length, step):
        spectrum = np.fft.rfft(shifted(samples, start + whole - _MARGIN, _PIECE), norm="ortho")
        aligned[start : start + step] = np.fft.irfft(spectrum * ramp, norm="ortho")[_MARGIN:-_MARGIN][: length - start]
    return aligned


def _envelope_lags(output: Powers, references: list[Powers]) -> list[tuple[float, float]]:
    """A lag in samples and a correlation against each reference and against what is not the target, the best first."""
    if len(references) > 1:
        references = [*references, np.maximum(references[0] - references[1], 0)]
    reach = min(_ENVELOPE_REACH, len(output) // 2)
    size = 1 << (len(output) + reach).bit_length()
    ours, *theirs = (np.fft.rfft(_movement(power), size) for power in (output, *references))
    found = []
    for spectrum in theirs:
        scores = np.roll(np.fft.irfft(ours * spectrum.conj(), size), reach + 1)[: 2 * reach + 3]
        at = 1 + int(scores[1:-1].argmax())
        before, top, after = scores[at - 1 : at + 2].tolist()
        between = (after - before) / (2 * (2 * top - before - after)) if top > max(before, after) else 0.0
        found.append(((at - 1 - reach + between) * FRAME, top))
    return sorted(found, key=lambda each: -each[1])


def _movement(power: Powers) -> Powers:
    """The loudness about its mean over a syllable or two, scaled to a length of 1."""
    loudness = np.sqrt(np.sqrt(power))
    padded = np.pad(loudness, _SYLLABLE_FRAMES // 2, mode="edge")
    moving = loudness - np.convolve(padded, np.full(_SYLLABLE_FRAMES, 1 / _SYLLABLE_FRAMES), "valid")
    return moving / (np.linalg.norm(moving) or 1.0)


@dataclass(frozen=True)
class _Blocks:
    """Of the output: where each starts, and its spectrum."""

    starts: NDArray[np.intp]
    spectra: NDArray[np.complex64]


@dataclass(frozen=True)
class _Match:
    """The output's blocks against one reference's, taken `centre` samples earlier.

    `agreement` is how well their phases agree at `lag`, from 0 to 1, and `clear` whether that is beyond chance.
    `cross` is their cross-spectrum, scaled to give a correlation.
    """

    centre: int
    lag: int
    exact_lag: float
    agreement: float
    clear: bool
    cross: NDArray[np.complex64]
    block_lags: NDArray[np.intp]
    clear_blocks: NDArray[np.bool_]

    def error_at(self, lag: float) -> float:
        """The share of the output's power that the reference does not explain."""
        return max(_LEAST_ERROR, 1 - float((self.cross @ np.exp(1j * _RADIANS * (lag - self.centre))).real) ** 2)


def _loud_blocks(output: Samples, power: Powers) -> _Blocks:
    """The loudest in each of several equal parts."""
    frames = _BLOCK // FRAME
    loudness = np.convolve(np.sqrt(power), np.hanning(frames), "valid")
    parts = np.array_split(np.arange(len(loudness)), min(_BLOCKS, max(1, len(loudness) // frames)))
    starts = np.array([part[loudness[part].argmax()] for part in parts]) * FRAME
    return _Blocks(starts, _spectra(output, starts))


def _spectra(samples: Samples, starts: NDArray[np.intp]) -> NDArray[np.complex64]:
    blocks = np.stack([shifted(samples, start, _BLOCK) for start in starts.tolist()])
    spectra = np.fft.rfft(blocks * _TAPER, norm="ortho").astype(np.complex64, copy=False)
    spectra[:, :3] = 0  # an offset
    return spectra


def _match(blocks: _Blocks, reference: Samples, centre: int) -> _Match:
    ours, theirs = blocks.spectra, _spectra(reference, blocks.starts - centre)
    cross = ours * theirs.conj()
    # By the root of the magnitudes, so that the loudest harmonics do not decide alone.
    weights = np.sqrt(np.abs(cross))
    phases, totals = cross * (1 / np.maximum(weights, 1e-15)), weights.sum(axis=1)
    circular = np.fft.irfft(phases, norm="ortho") * np.float32(_BLOCK**0.5 / 2)
    by_block = np.concatenate([circular[:, -_REACH:], circular[:, : _REACH + 1]], axis=1)
    # Either sign will do, since an output may be inverted.
    overall, magnitudes = np.abs(by_block.sum(axis=0)), np.abs(by_block)
    offset, peak = int(overall.argmax()) - _REACH, float(overall.max())
    agreement, chance = peak / (float(totals.sum()) or 1), math.sqrt(float(np.vdot(weights, weights)) / 2)
    lengths = float(np.linalg.norm(ours.view(np.float32))) * float(np.linalg.norm(theirs.view(np.float32)))
    return _Match(
        centre=centre,
        lag=centre + offset,
        exact_lag=centre + _top_of_peak(phases.sum(axis=0), offset),
        agreement=agreement,
        clear=agreement >= _CLEAR_AGREEMENT and peak > _BEYOND_CHANCE * chance,
        cross=cross.sum(axis=0) / (lengths or 1),
        block_lags=centre + magnitudes.argmax(axis=1) - _REACH,
        clear_blocks=magnitudes.max(axis=1) > _CLEAR_BLOCK * totals.clip(_FAINT_BLOCK * totals.max()),
    )


def _top_of_peak(cross: NDArray[np.complex64], lag: float) -> float:
    """Of a cross-spectrum's correlation, between its samples, by Newton's method."""
    for _ in range(3):
        turned = cross * np.exp(1j * _RADIANS * lag)
        lag -= min(max(float(turned.imag @ _RADIANS) / (float(turned.real @ _RADIANS**2) or math.inf), -0.3), 0.3)
    return lag


def _plainest(matches: list[_Match]) -> float:
    """The best match's lag; or none, or a whole one, if that does as well against the target, which comes last."""
    clear = [match for match in matches if match.clear] or matches[:1]
    lag, target = max(clear, key=lambda match: match.agreement).exact_lag, clear[-1]
    # A codec can leave the mixture a sample or two from the target, and an undelayed output anywhere between.
    plain = (0, round(lag)) if abs(lag) < 2 else (round(lag),)
    good_enough = target.error_at(lag) * (1 + _WORTH_SHIFTING)
    return float(next((whole for whole in plain if target.error_at(whole) <= good_enough), round(lag, 3)))


def _drifting(match: _Match, blocks: _Blocks) -> Delay | None:
    """If the blocks' own lags move one way through the item. The delay is then the middle one."""
    lags, times = match.block_lags[match.clear_blocks], blocks.starts[match.clear_blocks]
    if len(lags) < _FEWEST_CLEAR_BLOCKS:
        return None
    third = (len(lags) + 2) // 3
    change, elapsed = (float(np.median(each[-third:]) - np.median(each[:third])) for each in (lags, times))
    earlier, later = np.triu_indices(len(lags), 1)
    backwards = np.mean((lags[later] - lags[earlier]) * np.sign(change) < -1)
    if abs(change) < _LEAST_DRIFT or backwards > 0.1:
        return None
    # A filter that adds its input to its late output has two steady delays, and either may win a block.
    if lags.max() > _LEAST_DRIFT * 4 and np.all((np.abs(lags) <= 2) | (lags >= lags.max() - 2)):
        return None
    return Delay(float(round(np.median(lags))), round(1e6 * change / elapsed, 1))
