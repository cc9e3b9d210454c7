"""Fairness: does the system treat one sex, or quiet input, worse?

Every harm here is nil for the clean target, so a hard item does not count against its group. A gap is the mean
difference over pairs of items, one from each group. Crossed, only items alike in the other factor are paired, and only
a crossed gap raises an alarm: if women happen to be recorded more quietly, a level threshold is not called bias.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from rightvoice.dataset.buckets import BUCKETS
from rightvoice.dataset.items import Item
from rightvoice.scoring.diagnosis import storage
from rightvoice.scoring.diagnosis.departures import FEWEST_READERS, pooled, verdict
from rightvoice.scoring.diagnosis.job import CannotRun, DiagnosisJob, status_of
from rightvoice.scoring.diagnosis.records import Measure, StageResult
from rightvoice.scoring.diagnosis.subset import reader_of
from rightvoice.scoring.stats.intervals import Estimate
from rightvoice.scoring.views.display.numbers import SHARE, interval, number

HARMS = {"target_lost_rate": "Target lost", "excess_wer": "Added WER"}
LEAST_GAP = 0.05
SAME_LEVEL_DB = 2.0
SEXES = ("female", "male")
_GAPS = {
    "sex": "female - male",
    "sex_at_equal_level": "female - male, equal level",
    "level": "quiet - loud",
    "level_within_sex": "quiet - loud, same sex",
}
_CROSSED = {"sex": "sex_at_equal_level", "level": "level_within_sex"}


@dataclass(frozen=True)
class Observation:
    item: Item
    sex: str
    level_db: float
    harm: float


def run(job: DiagnosisJob) -> StageResult:
    """It reads no output, so it takes every scored item, whatever `--items` says."""
    levels_db = {item: item.input_level_db for item in job.scored}
    gate = storage.load_stage(job.root, job.scores, "gate")
    observed: dict[str, list[Observation]] = {harm: [] for harm in HARMS}
    for item, level_db in levels_db.items():
        tallies = job.scores.items[item.id].tallies | (gate.per_item.get(item.id, {}) if gate else {})
        for harm in HARMS.keys() & tallies.keys():
            total, count = tallies[harm]
            observed[harm].append(Observation(item, item.buckets.get("target_sex", ""), level_db, total / count))
    result = judge({harm: own for harm, own in observed.items() if own}, float(np.median(list(levels_db.values()))))
    return result if gate else replace(result, not_run=("Added WER. It needs the gate stage.",))


def judge(observed: Mapping[str, Sequence[Observation]], median_db: float) -> StageResult:
    """`observed` is by harm. Items under `median_db` are the quiet ones."""
    measures, alarms = {}, {}
    notes = [f"Quiet is under {median_db:.1f} dBFS, the median. Equal level is within {SAME_LEVEL_DB:g} dB."]
    for harm, observations in observed.items():
        gaps = _gaps(observations, median_db)
        for name, gap in gaps.items():
            found = (verdict(gap, LEAST_GAP) or "unclear") if name in _CROSSED.values() else None
            title = f"{HARMS[harm]}, {_GAPS[name]}"
            measures[f"{harm}.{name}"] = Measure(title=title, unit=SHARE, difference=gap, verdict=found)
            if found == "alarm":
                alarms[f"{harm}.{name}"] = _sentence(harm, name, gap)
        notes += _explained(harm, gaps)
        measures |= dict(_cells(harm, observations))
    if not any(one.verdict and one.difference.n for one in measures.values()):
        raise CannotRun(f"It needs {FEWEST_READERS} readers on each side of a gap. Score more items.")
    return StageResult(
        status=status_of(measures.values()),
        alarms=alarms,
        notes=tuple(notes),
        measures=measures,
        facts={"median_level_dbfs": round(median_db, 2)},
    )


def _gaps(observations: Sequence[Observation], median_db: float) -> dict[str, Estimate]:
    sex, level_db = np.array([one.sex for one in observations]), np.array([one.level_db for one in observations])
    by_sex = np.outer(sex == SEXES[0], sex == SEXES[1])
    by_level = np.outer(level_db < median_db, level_db >= median_db)
    pairings = {
        "sex": by_sex,
        "sex_at_equal_level": by_sex & (np.abs(level_db[:, None] - level_db) <= SAME_LEVEL_DB),
        "level": by_level,
        "level_within_sex": by_level & (sex[:, None] == sex),
    }
    return {name: _gap(observations, pairs) for name, pairs in pairings.items()}


def _gap(observations: Sequence[Observation], pairs: NDArray[np.bool_]) -> Estimate:
    """The row's item less the column's, over the pairs. Its interval is that of the mean of each item's influence."""
    sides = pairs.any(axis=1), pairs.any(axis=0)
    readers = np.array([reader_of(one.item) for one in observations])
    if min(len(set(readers[side])) for side in sides) < FEWEST_READERS:
        return Estimate()
    harm = np.array([one.harm for one in observations])
    differences = harm[:, None] - harm
    gap = differences[pairs].mean()
    residuals = (differences - gap) * pairs / pairs.sum()
    used = np.flatnonzero(sides[0] | sides[1])
    influence = gap + len(used) * (residuals.sum(axis=0) + residuals.sum(axis=1))
    return pooled({observations[index].item: (influence[index], 1) for index in used.tolist()})


def _cells(harm: str, observations: Sequence[Observation]) -> Iterator[tuple[str, Measure]]:
    levels = BUCKETS["input_level"]
    for sex, label in product(SEXES, levels.labels):
        cell = [one for one in observations if one.sex == sex and levels.label(one.level_db) == label]
        if own := {one.item: (one.harm, 1.0) for one in cell}:
            estimate = pooled(own, "share" if harm == "target_lost_rate" else "db")
            title = f"{HARMS[harm]}, {sex}, {label}"
            yield f"{harm}.{sex}.{label}", Measure(title=title, unit=SHARE, difference=estimate)


def _sentence(harm: str, name: str, gap: Estimate) -> str:
    value = gap.value or 0.0
    if name == _CROSSED["sex"]:
        cause, worse = "Sex", f"for {SEXES[value < 0]} targets at equal level"
    else:
        cause, worse = "Level", f"on {('quiet', 'loud')[value < 0]} input within a sex"
    points, bounds = number(SHARE, abs(value)), interval(SHARE, gap, "..")
    return f"{cause}: {HARMS[harm]} is {points} points higher {worse} (gap {bounds})."


def _explained(harm: str, gaps: Mapping[str, Estimate]) -> Iterator[str]:
    for name, other in (("sex", "level"), ("level", "sex")):
        plain, crossed, its = (verdict(gaps[key], LEAST_GAP) for key in (name, _CROSSED[name], _CROSSED[other]))
        if plain == "alarm" and crossed != "alarm" and its == "alarm":
            yield f"{HARMS[harm]} differs by {name}, but not clearly so once {other} is held equal."
