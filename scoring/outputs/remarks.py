"""What a reader of the scores should know about the outputs: what was done to them, and what is odd about them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rightvoice.audio import FRAME, SAMPLE_RATE, Samples
from rightvoice.dataset.items import Build, Item
from rightvoice.errors import name_some
from rightvoice.scoring.metrics.si_sdr import CEILING_DB
from rightvoice.scoring.metrics.stems import Stems
from rightvoice.scoring.outputs.read import Decoded
from rightvoice.scoring.store.records import Flag, ItemScore
from rightvoice.system_info import SystemInfo

_FFT_LENGTH = 256
_MOST_FRAMES = 128
_TAPER = np.kaiser(_FFT_LENGTH, 9.0).astype(np.float32)
_HZ = np.fft.rfftfreq(_FFT_LENGTH, 1 / SAMPLE_RATE)[3:]  # without an offset or hum
_WIDE_FROM_HZ = 4_500
_LEAST_WIDE_SHARE = 1e-5
_MISSING = 10 ** (-25 / 10)
_REMARKABLE_HZ = 6_500
_COPY_IMPROVEMENT_DB = 10.0
_MANY_COPIES = 0.05
# Of the audio. A slow drift shows only in the long files.
_NOTABLE_SHARE = 0.1


class Remark(NamedTuple):
    """One of a run's warnings, and the flag by which programs know it."""

    text: str
    flag: Flag | None = None


def file_facts(item: Item, decoded: Decoded) -> dict[str, Any]:
    """The fields of an `ItemScore` that describe the output's file."""
    if not len(decoded.samples):
        return {"empty": True}
    file_rate = decoded.resampled_from or decoded.sample_rate
    return {
        "sample_rate": None if file_rate == SAMPLE_RATE else file_rate,
        "extra_samples": round((len(decoded.samples) / decoded.sample_rate - item.duration_s) * SAMPLE_RATE),
    }


def describe_files(scores: Sequence[ItemScore], info: SystemInfo | None) -> list[str]:
    """What had to be done to the outputs to score them."""
    notes = []
    if empty := sum(score.empty for score in scores):
        notes.append(f"{empty} of {len(scores)} outputs are empty, and count as silence.")
    if rates := [score.sample_rate for score in scores if score.sample_rate]:
        notes.append(f"{len(rates)} of {len(scores)} outputs are resampled from {name_some(sorted(set(rates)))} Hz.")
    # The runner keeps the tail that it flushes from a stream, which is no fault of the system's.
    changes = {-1: "padded"} if info and info.frame_times else {-1: "padded", 1: "trimmed"}
    for sign, what in changes.items():
        # Resampling rounds a length by a sample or two.
        if extras := [sign * score.extra_samples for score in scores if sign * score.extra_samples > 2]:
            most_s = max(extras) / SAMPLE_RATE
            notes.append(f"{len(extras)} of {len(scores)} outputs are {what}, by up to {most_s:.3f} s.")
    return notes


def describe_missing(missing: Sequence[str], why: str = "") -> list[str]:
    return [f"Partial: {len(missing)} items have no output ({name_some(missing)}){why}."] if missing else []


def bandwidth_hz(stems: Stems, output: Samples) -> int | None:
    """Above this, the output's share of its power is 25 dB under the target's. Only for a wide-band target."""
    if stems.item.narrowband or stems.item.target_absent:
        return None
    starts = np.flatnonzero(stems.target_active[:-1]) * FRAME
    starts = starts[:: len(starts) // _MOST_FRAMES + 1].tolist()
    if not starts:
        return None
    target = stems.signal("mixture" if stems.from_labels else "target")
    ours, theirs = (_power_above(np.stack([each[at : at + _FFT_LENGTH] for at in starts])) for each in (output, target))
    if not ours[0] or theirs[np.searchsorted(_HZ, _WIDE_FROM_HZ)] <= _LEAST_WIDE_SHARE * theirs[0]:
        return None
    lacking = _HZ[ours / ours[0] < _MISSING * theirs / theirs[0]]
    return int(lacking.min(initial=SAMPLE_RATE / 2))


def _power_above(frames: Samples) -> np.ndarray:
    power = np.square(np.abs(np.fft.rfft(frames * _TAPER, norm="forward"))).sum(axis=0, dtype=np.float64)
    return np.cumsum(power[::-1])[::-1][-len(_HZ) :]


def describe_bandwidth(scores: Sequence[ItemScore]) -> list[Remark]:
    widths = [score.bandwidth_hz for score in scores if score.bandwidth_hz]
    narrow = [width for width in widths if width < _REMARKABLE_HZ]
    if 2 * len(narrow) <= len(widths):
        return []
    text = (
        f"The outputs' bandwidth is about {np.median(narrow) / 1_000:.1f} kHz, on {len(narrow)} of {len(widths)} "
        "items whose target is wide-band. Leaks and selectivity are measured below 3.4 kHz, and do not show this loss."
    )
    return [Remark(text, "narrow_band")]


def describe_copies(scores: Sequence[ItemScore]) -> list[Remark]:
    """At any gain or delay. A mixture that was clean already is no evidence."""
    copies = [
        score.id
        for score in scores
        if score.tallies.get("si_sdr", (0, 1))[0] >= CEILING_DB
        and score.tallies.get("si_sdr_improvement", (0, 1))[0] >= _COPY_IMPROVEMENT_DB
    ]
    if not copies:
        return []
    text = (
        f"{len(copies)} of {len(scores)} outputs match target.wav to {CEILING_DB:g} dB or better "
        f"({name_some(copies, 4)}). Check that the system reads only mixture.wav and sample.wav."
    )
    # An honest gate gives the target exactly on the odd item that has no overlap and no noise.
    return [Remark(text, "copies_target" if len(copies) > _MANY_COPIES * len(scores) else None)]


def describe_timing(scores: Sequence[ItemScore], build: Build) -> list[Remark]:
    """The two faults of timing that are not undone."""

    def notable(some: Sequence[ItemScore]) -> bool:
        some_s, all_s = (sum(build[score.id].duration_s for score in group) for group in (some, scores))
        return some_s > _NOTABLE_SHARE * all_s

    remarks = []
    if notable(late := [score for score in scores if score.delay_past_limit_s]):
        late_s = float(np.median([score.delay_past_limit_s or 0 for score in late]))
        text = (
            f"{len(late)} of {len(scores)} outputs are about {abs(late_s):.2f} s {'late' if late_s > 0 else 'early'}, "
            "and only a delay of up to 1 s is undone, so their scores mean little. Take the delay off the files."
        )
        remarks.append(Remark(text, "delay_past_limit"))
    if notable(drifting := [score for score in scores if score.drift_ppm]):
        ppm = float(np.median([score.drift_ppm or 0 for score in drifting]))
        text = (
            f"{len(drifting)} of {len(scores)} outputs drift against their input: they get about "
            f"{abs(ppm) * 0.06:.1f} ms {'later' if ppm > 0 else 'earlier'} each minute ({abs(ppm):,.0f} ppm). Drift is "
            "not undone, and lowers SI-SDR most. Look for a wrong sample rate, or frames that are lost or repeated."
        )
        remarks.append(Remark(text, "drifts"))
    return remarks
