"""What one item says about a system's delay and gain. It is only ever pooled: no item is scored at its own best."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rightvoice.audio import FRAME, SAMPLE_RATE, Samples, db, fit_length, frame_power
from rightvoice.scoring.metrics.buffers import reused_array
from rightvoice.scoring.metrics.spectra import ALIKE, BINS, band_spectra, likeness
from rightvoice.scoring.metrics.stems import Stems, speech_windows
from rightvoice.scoring.metrics.suppression import Powers, power_without_offset, steady_floor_db

LONGEST_DELAY = SAMPLE_RATE
CLIPPED_SHARE = 0.001
_TRANSFORM = 2**17
_EXCERPT = _TRANSFORM - 2 * LONGEST_DELAY
_CLEAR_CORRELATION = 0.3
_MOST_WINDOWS = 40
_FLAT_TOP = 0.999
_OVERSHOOT = 2.0
_CROWDED_AT_FULL_SCALE = 0.05


class Evidence(Struct, frozen=True):
    """For each speech window that the output kept, its level against the input and how well their phases agree (0..1).

    `levels_db` are the output's peak and RMS, then the mixture's. `clipped_share` is of samples, beyond the mixture's.
    `floor_db` is given where the target is absent and the output is steady: its level against the mixture's speech.
    """

    id: str
    output_digest: str
    lag_samples: int = 0
    gains_db: tuple[float, ...] = ()
    phase_agreements: tuple[float, ...] = ()
    levels_db: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)
    clipped_share: float = 0.0
    floor_db: float | None = None


def shifted(samples: Samples, delay_samples: int, length: int) -> Samples:
    """Undo a delay, then pad or trim."""
    lead = min(max(0, -delay_samples), length)
    kept = samples[max(0, delay_samples) :][: length - lead]
    if len(kept) == length:
        return kept
    padded = reused_array(length)
    padded[:lead], padded[lead : lead + len(kept)], padded[lead + len(kept) :] = 0, kept, 0
    return padded


def gather_evidence(stems: Stems, output: Samples, output_digest: str) -> Evidence:
    peak = _peak(output)
    if peak < 1e-30:
        return Evidence(stems.item.id, output_digest)
    # Squares of very large or very small floats do not fit in float32.
    output = np.divide(output, np.float32(peak), out=reused_array(len(output)))
    clipped_share = _clipped_share(output, peak, stems.mixture)
    output -= output.mean()
    lag = _lag(stems, output)
    gains_db, agreements = _kept_windows(stems, shifted(output, lag, len(stems.mixture)))
    floor_db = None
    if stems.item.target_absent:
        floor_db = steady_floor_db(power_without_offset(output), stems.power("mixture"), stems.others_active)
    peak_db, rms_db = 20 * float(np.log10(peak)), db(float(output @ output) / len(output))
    levels_db = (peak_db, peak_db + rms_db, 2 * db(_peak(stems.mixture)), db(stems.power("mixture").mean()))
    return Evidence(
        id=stems.item.id,
        output_digest=output_digest,
        lag_samples=lag,
        gains_db=tuple(np.round(gains_db + peak_db, 4).tolist()),
        phase_agreements=tuple(np.round(agreements, 2).tolist()),
        levels_db=levels_db,
        clipped_share=clipped_share,
        floor_db=None if floor_db is None else floor_db + peak_db,
    )


def clear_delay(output: Samples, references: Sequence[Samples]) -> int | None:
    """From one output alone, against the first reference whose waveform it keeps."""
    for reference in references:
        lag, correlation = _waveform_lag(output, reference, frame_power(reference))
        if correlation >= _CLEAR_CORRELATION:
            return lag
    return None


def _peak(samples: Samples) -> float:
    return float(max(samples.max(initial=0), -samples.min(initial=0)))


def _clipped_share(normalised: Samples, peak: float, mixture: Samples) -> float:
    """Samples at the output's peak. Some mixtures are clipped too, and a system may pass that on."""
    magnitudes = np.abs(normalised, out=reused_array(len(normalised)))
    share = int(np.count_nonzero(magnitudes >= _FLAT_TOP)) / len(magnitudes)
    if 1 < peak < _OVERSHOOT:
        # Resampling ripples a flat top, but leaves far more samples about full scale than speech could have.
        crowded = float(np.mean((magnitudes > 0.95 / peak) & (magnitudes < 1.05 / peak)))
        share = max(share, crowded if crowded > _CROWDED_AT_FULL_SCALE else 0.0)
    if share < CLIPPED_SHARE:
        return 0.0
    return max(0.0, float(share - np.mean(np.abs(mixture) >= _FLAT_TOP * _peak(mixture))))


def _lag(stems: Stems, output: Samples) -> int:
    """The target is asked first: against the mixture, a late copy of the partner would pass for a delay."""
    references = ["mixture"] if stems.item.target_absent else ["target", "mixture"]
    for stem in references:
        lag, correlation = _waveform_lag(output, stems.audio(stem), stems.power(stem))
        if correlation >= _CLEAR_CORRELATION:
            return lag
    power = power_without_offset(fit_length(output, len(stems.mixture)))
    return max((_envelope_lag(power, stems.power(stem)) for stem in references), key=lambda found: found[1])[0]


def _waveform_lag(output: Samples, reference: Samples, power: Powers) -> tuple[int, float]:
    """The peak of the cross-correlation, of either sign, over the 6 s in which the reference is loudest."""
    frames = min(_EXCERPT // FRAME, len(power))
    running = np.concatenate([[0], np.cumsum(power)])
    start = int(np.argmax(running[frames:] - running[: len(running) - frames])) * FRAME
    excerpt = reference[start : start + _EXCERPT]
    around = shifted(output, start - LONGEST_DELAY, _TRANSFORM)
    product = np.fft.rfft(around, norm="ortho") * np.fft.rfft(shifted(excerpt, 0, _TRANSFORM), norm="ortho").conj()
    offset = int(np.argmax(np.abs(np.fft.irfft(product, norm="ortho")[: 2 * LONGEST_DELAY + 1])))
    return offset - LONGEST_DELAY, abs(_cosine(around[offset : offset + len(excerpt)], excerpt))


def _envelope_lag(output: Powers, reference: Powers) -> tuple[int, float]:
    """To the nearest 10 ms, for a system that makes its own waveform."""
    ours, theirs = (np.sqrt(power) - np.sqrt(power).mean() for power in (output, reference))
    reach = LONGEST_DELAY // FRAME
    scores = np.correlate(np.pad(ours, reach), theirs)
    return (int(np.argmax(scores)) - reach) * FRAME, float(scores.max() / (np.linalg.norm(theirs) or 1))


def _cosine(first: Samples, second: Samples) -> float:
    return float(first @ second) / (float(np.linalg.norm(first)) * float(np.linalg.norm(second)) or 1.0)


def _kept_windows(stems: Stems, output: Samples) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each window is set against whichever of mixture, target and partner its spectrogram is most like.

    Against the mixture alone, a clean output would seem turned down by the noise that it removed.
    """
    speech = np.flatnonzero(speech_windows(stems.target_active | stems.partner_active))
    windows = speech[:: max(1, -(-len(speech) // _MOST_WINDOWS))]
    if not len(windows):
        return np.zeros(0), np.zeros(0)
    ours = band_spectra(output, windows)
    theirs = reused_array(3, *ours.shape[:-1], 2 * BINS).view(np.complex64)
    for spectra, stem in zip(theirs, ("mixture", "target", "partner"), strict=True):
        spectra[:] = band_spectra(stems.audio(stem), windows)
    our_magnitude, their_magnitude = np.abs(ours), np.abs(theirs)
    alike = likeness(our_magnitude, their_magnitude)
    kept = np.flatnonzero(alike.max(axis=0) >= ALIKE)
    nearest = alike.argmax(axis=0)[kept]
    ours, our_magnitude, theirs, their_magnitude = (
        ours[kept],
        our_magnitude[kept],
        theirs[nearest, kept],
        their_magnitude[nearest, kept],
    )
    energies = [
        np.square(magnitude, dtype=np.float64).sum(axis=(1, 2)) for magnitude in (our_magnitude, their_magnitude)
    ]
    # Weighted by the root of the magnitudes: unrooted, a shift that suits the loudest harmonic would hide the rest.
    weights = np.sqrt(our_magnitude * their_magnitude)
    agreeing = ((ours * theirs.conj()).real / np.maximum(weights, 1e-20)).sum(axis=(1, 2), dtype=np.float64)
    return 10 * np.log10(energies[0] / energies[1]), np.abs(agreeing) / np.maximum(weights.sum(axis=(1, 2)), 1e-20)
