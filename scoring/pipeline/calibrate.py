"""The second stage: one delay and one gain per system, undone on every item before anything is measured.

Turning everything down then hides nothing, and no item is scored at a lag or level of its own choosing.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from rightvoice.audio import Samples, amplitude
from rightvoice.errors import counted
from rightvoice.scoring.metrics.suppression import SILENT_BELOW_DB
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.pipeline.check import Inspection
from rightvoice.scoring.pipeline.delay import shifted
from rightvoice.scoring.pipeline.evidence import CLIPPED_SHARE, Evidence
from rightvoice.scoring.pipeline.job import ScoringJob
from rightvoice.scoring.store.records import Flag

GAIN_PERCENTILE = 90
_FEWEST_WINDOWS = 25  # 5 s
_LOUDEST_PEAK = 1e6
_PHASES_AGREE = 0.6
_FEWEST_ITEMS = 8
_LAG_TOLERANCE = 16
_UNEVEN_DB = 6.0
_NOTABLY_CLIPPED = 0.1
_NEAR_FULL_SCALE_DB = -6.0
_TOO_LITTLE_KEPT = "The outputs keep under 5 s of speech to calibrate on, so they are taken at 0 dB and with no delay."

FLAG_WARNINGS: dict[Flag, str] = {
    "not_waveform_preserving": (
        "The outputs do not preserve the waveform, as with a generative system. SI-SDR understates such a system: "
        "judge it by words, selectivity and swaps."
    ),
    "normalised_per_file": (
        "The outputs seem to be normalised file by file, which turns quiet residue up and spoils what is measured "
        "where the target is absent. Write them at the level that the system gives."
    ),
}


class Calibration(Struct, frozen=True):
    """The system's output is `delay_samples` later and `gain_db` louder than what it keeps of the input."""

    delay_samples: int = 0
    gain_db: float = 0.0
    flags: tuple[Flag, ...] = ()
    warnings: tuple[str, ...] = ()


def calibrate(job: ScoringJob, inspections: Mapping[str, Inspection]) -> Calibration:
    """From the same outputs in every shard, so all come to the same values."""
    if job.control:
        return Calibration()
    options = job.options
    evidence = [own for item in job.with_output(job.calibrating) if (own := inspections[item.id].evidence)]
    found = estimate_calibration(evidence)
    if found is None:
        given = options.delay_samples is not None and options.gain_db is not None
        return _with_given(
            Calibration() if given else Calibration(flags=("uncalibrated",), warnings=(_TOO_LITTLE_KEPT,)), options
        )
    used = _with_given(found, options)
    # Claiming a high gain would make every leak look quiet, so the report says when a flag is at odds with the outputs.
    if abs(used.gain_db - found.gain_db) > 3 or abs(used.delay_samples - found.delay_samples) > 2:
        warning = (
            f"Scored at a given delay and gain of {used.delay_samples} samples and {used.gain_db:g} dB, "
            f"where the outputs show {found.delay_samples} samples and {found.gain_db:g} dB."
        )
        return replace(used, warnings=(*used.warnings, warning))
    return used


def apply_calibration(samples: Samples, length: int, delay_samples: int, gain_db: float) -> Samples:
    aligned = shifted(samples, delay_samples, length)
    peak = float(max(aligned.max(initial=0), -aligned.min(initial=0)))
    # One wild item must not overflow. At 120 dB above full scale, every threshold has long been passed.
    scale = min(amplitude(-gain_db), _LOUDEST_PEAK / peak) if peak else 1.0
    if scale == 1:
        return aligned
    return np.multiply(aligned, np.float32(scale), out=None if np.may_share_memory(aligned, samples) else aligned)


def estimate_calibration(evidence: Sequence[Evidence]) -> Calibration | None:
    """`None` if the outputs keep under 5 s of speech, unless clipping is why."""
    telling = [item for item in evidence if item.gains_db]
    clipping = _clipping(evidence)
    if sum(len(item.gains_db) for item in telling) < _FEWEST_WINDOWS:
        return (
            Calibration(flags=("uncalibrated",), warnings=(f"{clipping} They are taken at 0 dB and with no delay.",))
            if clipping
            else None
        )
    lags = np.repeat([item.lag_samples for item in telling], [len(item.gains_db) for item in telling])
    delay_samples = int(np.percentile(lags, 50, method="nearest"))
    gain_db = float(np.percentile([gain for item in telling for gain in item.gains_db], GAIN_PERCENTILE))
    flags: list[Flag] = []
    warnings = []
    if np.median([agreement for item in telling for agreement in item.phase_agreements]) < _PHASES_AGREE:
        flags.append("not_waveform_preserving")
    elif (astray := np.mean(np.abs(lags - delay_samples) > _LAG_TOLERANCE)) > 0.25:
        warnings.append(f"The delay varies between items: {astray:.0%} of the speech is over 1 ms from the one used.")
    item_gains_db = np.array([sorted(item.gains_db)[len(item.gains_db) * GAIN_PERCENTILE // 100] for item in telling])
    if clipping:
        # Clipping pins the outputs' peaks and bends their gains, and would pass for either of the faults below.
        warnings.append(clipping)
    elif _normalised_per_file(telling, item_gains_db):
        flags.append("normalised_per_file")
    elif (below_db := gain_db - np.median(item_gains_db)) > _UNEVEN_DB:
        warnings.append(
            f"A few loud outputs set the gain: most are {below_db:.0f} dB quieter, which flatters their silence and "
            "can count their target as lost. Write every output at the level that the system gives."
        )
    warnings += [*(FLAG_WARNINGS[flag] for flag in flags), *_noise_floor(evidence, gain_db)]
    return Calibration(delay_samples, round(gain_db, 4) + 0.0, tuple(flags), tuple(warnings))


def _with_given(found: Calibration, options: ScoreOptions) -> Calibration:
    delay_samples = found.delay_samples if options.delay_samples is None else options.delay_samples
    gain_db = found.gain_db if options.gain_db is None else float(options.gain_db)
    return replace(found, delay_samples=delay_samples, gain_db=gain_db)


def _clipping(evidence: Sequence[Evidence]) -> str | None:
    """Dither is all peaks too, so a quiet output counts only if it keeps speech."""
    shares = [
        item.clipped_share
        for item in evidence
        if item.clipped_share >= CLIPPED_SHARE and (item.gains_db or item.levels_db[0] > _NEAR_FULL_SCALE_DB)
    ]
    if not shares or len(shares) < _NOTABLY_CLIPPED * len(evidence):
        return None
    return (
        f"{len(shares)} of the {len(evidence)} outputs calibrated on are clipped, typically in {np.median(shares):.1%} "
        "of their samples. Write them as floats, or with full scale at 1."
    )


def _noise_floor(evidence: Sequence[Evidence], gain_db: float) -> list[str]:
    """Comfort noise or a vocoder's hiss is no voice, but it is not silence either."""
    floors_db = [item.floor_db - gain_db for item in evidence if item.floor_db is not None]
    audible_db = [floor_db for floor_db in floors_db if floor_db >= -SILENT_BELOW_DB]
    if not audible_db:
        return []
    return [
        f"A steady noise floor fills the output of {counted(len(audible_db), 'item')} whose target is absent, at about "
        f"{np.median(audible_db):+.0f} dB against the input's speech. Silence is -{SILENT_BELOW_DB:.0f} dB or less, so "
        "the floor alone lowers the rate of silence when absent, even if no voice leaks."
    ]


def _normalised_per_file(evidence: Sequence[Evidence], gains: NDArray[np.float64]) -> bool:
    """The items' gains differ, and in a way that pins the outputs' level or cancels the inputs'."""
    if len(evidence) < _FEWEST_ITEMS or _spread(gains) < 2:
        return False
    peak, rms, mixture_peak, mixture_rms = np.array([item.levels_db for item in evidence]).T
    if min(_spread(levels) for levels in (peak, rms, peak - mixture_peak, rms - mixture_rms)) < 0.2:
        return True
    return min(_spread(gains + levels) for levels in (mixture_peak, mixture_rms)) < _spread(gains) / 3


def _spread(values_db: NDArray[np.float64]) -> float:
    low, high = np.percentile(values_db, (25, 75))
    return float(high - low)
