"""The first stage: each new output is decoded, so that every fault is named before anything is measured.

The same reading gives the output's own delay, and what it says about the system's gain. That evidence is only ever
pooled: no item is scored at a level of its own.
"""

from collections.abc import Container
from functools import partial

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rightvoice.audio import Samples, db
from rightvoice.dataset.items import Item
from rightvoice.scoring.metrics.spectra import ALIKE, band_spectra, likeness
from rightvoice.scoring.metrics.stems import Stems, StemsExcerpt, speech_windows
from rightvoice.scoring.metrics.suppression import power_without_offset, steady_floor_db
from rightvoice.scoring.outputs.check import read_each
from rightvoice.scoring.outputs.read import Decoded
from rightvoice.scoring.pipeline.delay import Delay, find_delay, peak_of, shifted
from rightvoice.scoring.pipeline.job import ScoringJob

CLIPPED_SHARE = 0.001
_MOST_WINDOWS = 40
_FLAT_TOP = 0.999
_OVERSHOOT = 2.0
_CROWDED_AT_FULL_SCALE = 0.05


class Evidence(Struct, frozen=True):
    """For each speech window that the output kept, its level against the input and how well their phases agree (0..1).

    `levels_db` are the output's peak and RMS, then the mixture's. `clipped_share` is of samples, beyond the mixture's.
    `floor_db` is given where the target is absent and the output is steady: its level against the mixture's speech.
    """

    gains_db: tuple[float, ...] = ()
    phase_agreements: tuple[float, ...] = ()
    levels_db: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)
    clipped_share: float = 0.0
    floor_db: float | None = None


class Inspection(Struct, frozen=True):
    """Of an output that can be scored. Only the items that are calibrated on have `evidence`."""

    delay: Delay | None = None
    evidence: Evidence | None = None


def check(job: ScoringJob) -> dict[str, Inspection]:
    """By item id. A control is made here, and needs no check."""
    if job.control:
        return {}
    store, calibrating = job.store("inspections"), frozenset(item.id for item in job.calibrating)
    items = list({item.id: item for item in (*job.share, *job.calibrating)}.values())
    made_from = {item.id: job.made_from(item.id, item.id in calibrating) for item in job.with_output(items)}
    found = {key: kept for key, made in made_from.items() if (kept := store.find(key, Inspection, made))}
    new = [item for item in items if item.id not in found]
    workers = job.workers.if_worth_starting(sum(item.duration_s for item in new) / 2)
    for item, inspection in read_each(job.inventory, new, partial(inspect, calibrating=calibrating), workers):
        store.keep(item.id, inspection, made_from[item.id])
        found[item.id] = inspection
    return found


def inspect(item: Item, decoded: Decoded, calibrating: Container[str] = ()) -> Inspection:
    stems = StemsExcerpt(item)
    output = stems.cut(decoded.at_16k())
    delay = find_delay(output, stems.mixture, stems.audio("target"))
    if item.id not in calibrating:
        return Inspection(delay)
    return Inspection(delay, gather_evidence(stems, output, delay.samples if delay else 0))


def gather_evidence(stems: Stems, output: Samples, delay_samples: float = 0) -> Evidence:
    peak = peak_of(output)
    if peak < 1e-30 or not stems.frames:
        return Evidence()
    # Squares of very large or very small floats do not fit in float32.
    output = output / np.float32(peak)
    clipped_share = _clipped_share(output, peak, stems.mixture)
    output -= output.mean()
    gains_db, agreements = _kept_windows(stems, shifted(output, round(delay_samples), len(stems.mixture)))
    floor_db = None
    if stems.item.target_absent:
        floor_db = steady_floor_db(power_without_offset(output), stems.power("mixture"), stems.others_active)
    peak_db, rms_db = 20 * float(np.log10(peak)), db(float(output @ output) / len(output))
    levels_db = (peak_db, peak_db + rms_db, 2 * db(peak_of(stems.mixture)), db(stems.power("mixture").mean()))
    return Evidence(
        gains_db=tuple(np.round(gains_db + peak_db, 4).tolist()),
        phase_agreements=tuple(np.round(agreements, 2).tolist()),
        levels_db=levels_db,
        clipped_share=clipped_share,
        floor_db=None if floor_db is None else floor_db + peak_db,
    )


def _clipped_share(normalised: Samples, peak: float, mixture: Samples) -> float:
    """Samples at the output's peak. Some mixtures are clipped too, and a system may pass that on."""
    magnitudes = np.abs(normalised)
    share = int(np.count_nonzero(magnitudes >= _FLAT_TOP)) / len(magnitudes)
    if 1 < peak < _OVERSHOOT:
        # Resampling ripples a flat top, but leaves far more samples about full scale than speech could have.
        crowded = float(np.mean((magnitudes > 0.95 / peak) & (magnitudes < 1.05 / peak)))
        share = max(share, crowded if crowded > _CROWDED_AT_FULL_SCALE else 0.0)
    if share < CLIPPED_SHARE:
        return 0.0
    return max(0.0, float(share - np.mean(np.abs(mixture) >= _FLAT_TOP * peak_of(mixture))))


def _kept_windows(stems: Stems, output: Samples) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each window is set against whichever of mixture, target and partner its spectrogram is most like.

    Against the mixture alone, a clean output would seem turned down by the noise that it removed.
    """
    speech = np.flatnonzero(speech_windows(stems.target_active | stems.partner_active))
    windows = speech[:: max(1, -(-len(speech) // _MOST_WINDOWS))]
    if not len(windows):
        return np.zeros(0), np.zeros(0)
    ours = band_spectra(output, windows)
    theirs = np.stack([band_spectra(stems.audio(stem), windows) for stem in ("mixture", "target", "partner")])
    if stems.item.stems_before_device:
        theirs[1:] *= _device_response(theirs[0], theirs[1] + theirs[2])
    our_magnitude, their_magnitude = np.abs(ours), np.abs(theirs)
    alike = likeness(our_magnitude, their_magnitude)
    kept = np.flatnonzero(alike.max(axis=0) >= ALIKE)
    nearest = alike.argmax(axis=0)[kept]
    ours, our_magnitude = ours[kept], our_magnitude[kept]
    theirs, their_magnitude = theirs[nearest, kept], their_magnitude[nearest, kept]
    energies = [
        np.square(magnitude, dtype=np.float64).sum(axis=(1, 2)) for magnitude in (our_magnitude, their_magnitude)
    ]
    # Weighted by the root of the magnitudes: unrooted, a shift that suits the loudest harmonic would hide the rest.
    weights = np.sqrt(our_magnitude * their_magnitude)
    agreeing = ((ours * theirs.conj()).real / np.maximum(weights, 1e-20)).sum(axis=(1, 2), dtype=np.float64)
    return 10 * np.log10(energies[0] / energies[1]), np.abs(agreeing) / np.maximum(weights.sum(axis=(1, 2)), 1e-20)


def _device_response(mixture: NDArray[np.complex64], voices: NDArray[np.complex64]) -> NDArray[np.complex64]:
    """What the device's AGC and filters did to each bin of each window, which must not be put down to the system."""
    after, before = (np.linalg.norm(spectra, axis=1, keepdims=True) + 1e-12 for spectra in (mixture, voices))
    turn = np.angle((mixture * voices.conj()).sum(axis=1, keepdims=True))
    return after / before * np.exp(1j * turn)
