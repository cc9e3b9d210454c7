"""The profile: has the voice's pitch, steadiness or bandwidth changed? These are alarms, never a rank.

A difference is scaled by the band that the clean readers span. Half a band takes a middling reader outside it.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from msgspec import Struct

from rightvoice.audio import Samples, samples_hash
from rightvoice.dataset.items import Item
from rightvoice.errors import counted
from rightvoice.scoring.diagnosis.case import Case, at_speaking_level, cache_entry, joined
from rightvoice.scoring.diagnosis.departures import (
    CleanAndOutput,
    Trait,
    against_clean,
    against_readers,
    paired,
    reader_spread,
    without_voice,
)
from rightvoice.scoring.diagnosis.job import CannotRun, DiagnosisJob, status_of, worst_alarms
from rightvoice.scoring.diagnosis.measures import voice_measures
from rightvoice.scoring.diagnosis.measures.voice_measures import Values
from rightvoice.scoring.diagnosis.records import Measure, StageResult
from rightvoice.scoring.views.display.numbers import SHARE
from rightvoice.util.extras import is_installed, missing_extra

LIMIT_BANDS = 0.5
TRAITS = {
    "pitch": Trait("Median pitch", "st", 1.0),
    "pitch_range": Trait("Pitch range", "st", 1.0),
    "jitter": Trait("Jitter", SHARE, 0.003),
    "shimmer": Trait("Shimmer", SHARE, 0.01),
    "harmonics_to_noise": Trait("Harmonics-to-noise", "dB", 1.0),
    "bandwidth": Trait("Bandwidth", "Hz", 500.0),
    "dnsmos_signal": Trait("DNSMOS signal", "MOS", 0.2, -1),
    "dnsmos_background": Trait("DNSMOS background", "MOS", 0.2, -1),
    "dnsmos_overall": Trait("DNSMOS overall", "MOS", 0.2, -1),
}
# Named after the extras that they need, but for the first.
_PARTS: dict[str, Callable[[Samples], Values]] = {
    "bandwidth": voice_measures.bandwidth,
    "praat": voice_measures.periodicity,
    "dnsmos": voice_measures.dnsmos,
}
_OPTIONAL = {"praat": "Pitch, jitter, shimmer and harmonics-to-noise (Praat is GPL-3)", "dnsmos": "DNSMOS"}


class Profiles(Struct, frozen=True):
    """Of the target speaking alone. `reader` is of the dry phrases."""

    clean: Values = {}
    output: Values = {}
    reader: Values = {}
    narrowband: bool = False


def run(job: DiagnosisJob) -> StageResult:
    missing = {part: missing_extra(part, title) for part, title in _OPTIONAL.items() if not is_installed(part)}
    parts = [part for part in _PARTS if part not in missing]
    profiles = job.each("profile", parts, Profiles, partial(_measure, parts))
    profiles = {item: own for item, own in profiles.items() if own.clean}
    if not profiles:
        raise CannotRun("In none of the items does the target speak alone for a second. Diagnose more items.")
    measures = {key: one for key in TRAITS if (one := _compare(key, profiles)).difference.n}
    measures["no_voice"] = without_voice({item: not own.output for item, own in profiles.items()})
    narrow = sum(own.narrowband for own in profiles.values())
    status = status_of(measures.values())
    return StageResult(
        status="unclear" if status == "no_alarm" and (missing or len(measures) == 1) else status,
        alarms={key: against_clean(measures[key]) for key in worst_alarms(measures, _magnitude)},
        notes=(f"Bandwidth skips {counted(narrow, 'narrowband item')}.",) if narrow else (),
        not_run=tuple(map(str, missing.values())),
        measures=measures,
    )


def _compare(key: str, profiles: Mapping[Item, Profiles]) -> Measure:
    trait = TRAITS[key]
    pairs = {
        item: CleanAndOutput(own.clean[key], own.output[key])
        for item, own in profiles.items()
        if key in own.clean and key in own.output and not (key == "bandwidth" and own.narrowband)
    }
    spread = reader_spread((item, (own.reader[key], 1)) for item, own in profiles.items() if key in own.reader)
    width = spread.band[1] - spread.band[0] if spread else 0.0
    return against_readers(paired(trait.title, trait.unit, pairs), trait, spread, width, LIMIT_BANDS)


def _magnitude(measure: Measure) -> float:
    return float("inf") if measure.scaled is None else abs(measure.scaled)


def _measure(parts: Sequence[str], case: Case) -> Profiles:
    def profile(track: Samples) -> Values:
        speech = at_speaking_level(joined(track, case.alone_spans))
        values: Values = {}
        for part in parts:
            entry = cache_entry(part, samples_hash(speech))
            values |= case.cache.value(entry, dict[str, float], partial(_PARTS[part], speech))
        return values

    if not case.alone_spans:
        return Profiles()
    clean = profile(case.clean)
    output = profile(case.output) if case.keeps_voice(case.alone_spans) else {}
    # A set made elsewhere has no dry speech, so its clean targets give the scale.
    fallback = {key: value for key, value in clean.items() if not (key == "bandwidth" and case.narrowband)}
    return Profiles(clean, output, fallback if case.dry is None else profile(case.dry), case.narrowband)
