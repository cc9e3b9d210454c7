"""The second stage: the system's one gain and its typical delay, from what the check found in the quick subset.

The gain is undone on every item, so that turning everything down hides nothing. Each item's own delay is undone where
it shows one, so the system's delay serves only for its latency, and for items that show none.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import Samples, amplitude
from rightvoice.errors import counted
from rightvoice.scoring.metrics.suppression import SILENT_BELOW_DB
from rightvoice.scoring.outputs.remarks import Remark
from rightvoice.scoring.pipeline.check import CLIPPED_SHARE, Evidence, Inspection
from rightvoice.scoring.pipeline.delay import Delay, peak_of, shifted
from rightvoice.scoring.pipeline.job import ScoringJob
from rightvoice.scoring.store.records import Flag

GAIN_PERCENTILE = 90
_FEWEST_WINDOWS = 25  # 5 s
_LOUDEST_PEAK = 1e6
_PHASES_AGREE = 0.6
_FEWEST_ITEMS = 8
_UNEVEN_DB = 6.0
_NOTABLY_CLIPPED = 0.1
_NEAR_FULL_SCALE_DB = -6.0
_TOO_LITTLE_KEPT = Remark("The outputs keep under 5 s of speech, so their gain is taken as 0 dB.", "uncalibrated")

FLAG_WARNINGS: dict[Flag, str] = {
    "not_waveform_preserving": (
        "The outputs do not preserve the waveform, as with a generative system. SI-SDR understates such a system: "
        "judge it by intelligibility, words and selectivity."
    ),
    "normalised_per_file": (
        "The outputs seem to be normalised file by file, which turns quiet residue up and spoils what is measured "
        "where the target is absent. Write them at the level that the system gives."
    ),
}


@dataclass(frozen=True)
class Calibration:
    """The system's output is `delay_samples` later and `gain_db` louder than what it keeps of the input.

    `item_delays` are those that single outputs showed. A delay that the user gave holds for all, and there are none.
    """

    delay_samples: int = 0
    gain_db: float = 0.0
    remarks: tuple[Remark, ...] = ()
    item_delays: Mapping[str, Delay] = field(default_factory=dict)


def calibrate(job: ScoringJob, inspections: Mapping[str, Inspection]) -> Calibration:
    """From the same outputs in every shard, so all come to the same values."""
    if job.control:
        return Calibration()
    given_delay, given_db = job.options.delay_samples, job.options.gain_db
    looked_at = [inspections[item.id] for item in job.with_output(job.calibrating)]
    shown = [each.delay.samples for each in looked_at if each.delay and not each.delay.past_limit]
    found_delay = round(float(np.percentile(shown, 50, method="nearest"))) if shown else 0
    exact_db, remarks = estimate_gain([each.evidence for each in looked_at if each.evidence])
    if exact_db is None and given_db is None:
        remarks.append(_TOO_LITTLE_KEPT)
    # Any finer, and one changed output would move it, and have every item scored and transcribed again.
    found_db = round(exact_db or 0.0, 1) + 0.0
    delay_samples = found_delay if given_delay is None else given_delay
    gain_db = found_db if given_db is None else float(given_db)
    # Claiming a high gain would make every leak look quiet, so the report says when a flag is at odds with the outputs.
    if exact_db is not None and (abs(gain_db - found_db) > 3 or (shown and abs(delay_samples - found_delay) > 2)):
        text = (
            f"Scored at a given delay and gain of {delay_samples} samples and {gain_db:g} dB, "
            f"where the outputs show {found_delay} samples and {found_db:g} dB."
        )
        remarks.append(Remark(text, "given_calibration"))
    own = {key: each.delay for key, each in inspections.items() if each.delay and given_delay is None}
    return Calibration(delay_samples, gain_db, tuple(remarks), own)


def apply_calibration(samples: Samples, length: int, delay_samples: float, gain_db: float) -> Samples:
    aligned = shifted(samples, delay_samples, length)
    peak = peak_of(aligned)
    # One wild item must not overflow. At 120 dB above full scale, every threshold has long been passed.
    scale = min(amplitude(-gain_db), _LOUDEST_PEAK / peak) if peak else 1.0
    if scale == 1:
        return aligned
    return np.multiply(aligned, np.float32(scale), out=None if np.may_share_memory(aligned, samples) else aligned)


def estimate_gain(evidence: Sequence[Evidence]) -> tuple[float | None, list[Remark]]:
    """In dB, with what the outputs' levels show to be wrong. There is none if they keep under 5 s of speech."""
    telling = [item for item in evidence if item.gains_db]
    remarks = _clipping(evidence)
    if sum(len(item.gains_db) for item in telling) < _FEWEST_WINDOWS:
        return None, remarks
    gain_db = float(np.percentile([gain for item in telling for gain in item.gains_db], GAIN_PERCENTILE))
    # Clipping pins the outputs' peaks and bends their gains, and would pass for uneven levels.
    remarks = remarks or _uneven_levels(telling, gain_db)
    if np.median([agreement for item in telling for agreement in item.phase_agreements]) < _PHASES_AGREE:
        remarks.append(Remark(FLAG_WARNINGS["not_waveform_preserving"], "not_waveform_preserving"))
    return gain_db, [*remarks, *_noise_floor(evidence, gain_db)]


def _uneven_levels(telling: Sequence[Evidence], gain_db: float) -> list[Remark]:
    item_gains_db = np.array([sorted(item.gains_db)[len(item.gains_db) * GAIN_PERCENTILE // 100] for item in telling])
    if _normalised_per_file(telling, item_gains_db):
        return [Remark(FLAG_WARNINGS["normalised_per_file"], "normalised_per_file")]
    if (below_db := gain_db - np.median(item_gains_db)) <= _UNEVEN_DB:
        return []
    text = (
        f"A few loud outputs set the gain: most are {below_db:.0f} dB quieter, which flatters their silence and "
        "can count their target as lost. Write every output at the level that the system gives."
    )
    return [Remark(text, "uneven_gain")]


def _clipping(evidence: Sequence[Evidence]) -> list[Remark]:
    """Dither is all peaks too, so a quiet output counts only if it keeps speech."""
    shares = [
        item.clipped_share
        for item in evidence
        if item.clipped_share >= CLIPPED_SHARE and (item.gains_db or item.levels_db[0] > _NEAR_FULL_SCALE_DB)
    ]
    if not shares or len(shares) < _NOTABLY_CLIPPED * len(evidence):
        return []
    text = (
        f"{len(shares)} of the {len(evidence)} outputs calibrated on are clipped, typically in {np.median(shares):.1%} "
        "of their samples. Write them as floats, or with full scale at 1."
    )
    return [Remark(text, "clipped")]


def _noise_floor(evidence: Sequence[Evidence], gain_db: float) -> list[Remark]:
    """Comfort noise or a vocoder's hiss is no voice, but it is not silence either."""
    floors_db = [item.floor_db - gain_db for item in evidence if item.floor_db is not None]
    audible_db = [floor_db for floor_db in floors_db if floor_db >= -SILENT_BELOW_DB]
    if not audible_db:
        return []
    text = (
        f"A steady noise floor fills the output of {counted(len(audible_db), 'item')} whose target is absent, at about "
        f"{np.median(audible_db):+.0f} dB against the input's speech. Silence is -{SILENT_BELOW_DB:.0f} dB or less, so "
        "the floor alone lowers the rate of silence when absent, even if no voice leaks."
    )
    return [Remark(text)]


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
