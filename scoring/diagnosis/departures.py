"""How far the output departs from the clean target, how sure that is, and how far readers are from each other."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from rightvoice.dataset.items import Item
from rightvoice.scoring.diagnosis.records import Measure, Verdict
from rightvoice.scoring.diagnosis.subset import reader_of
from rightvoice.scoring.stats.intervals import Estimate, TallyTable, pool, reader_matrix
from rightvoice.scoring.store.records import Tally
from rightvoice.scoring.views.display.numbers import SHARE, quantity

FEWEST_READERS = 3
BAND_PERCENTILES = (5, 95)
MOST_WITHOUT_VOICE = 0.25


class CleanAndOutput(Struct, frozen=True, array_like=True):
    """Sums over the same `count` things, in the clean target and in the output."""

    clean: float
    output: float
    count: float = 1.0


@dataclass(frozen=True)
class Trait:
    """`least` is the smallest difference worth an alarm. `direction` is -1 where only a fall is one."""

    title: str
    unit: str
    least: float
    direction: int = 0


@dataclass(frozen=True)
class ReaderSpread:
    """Of the readers' means: the band that the middle 90% span, and their standard deviation."""

    band: tuple[float, float]
    deviation: float


def pooled(tallies: Mapping[Item, Tally], unit: str = "db") -> Estimate:
    """With the report's intervals over readers. The unit `db` stands for any plain mean."""
    counted = {item: tally for item, tally in tallies.items() if tally[1] > 0}
    if not counted:
        return Estimate()
    values = np.array(list(counted.values()), dtype=np.float64)
    readers = reader_matrix([item.clusters for item in counted])
    return pool(TallyTable(values[:, :1], values[:, 1:], readers), [unit])[0]


def paired(title: str, unit: str, pairs: Mapping[Item, CleanAndOutput], *, bounded: bool = False) -> Measure:
    """`bounded` values lie from 0 to 1, so two of them differ by at most one, however few the items."""
    count = sum(pair.count for pair in pairs.values())
    difference = pooled({item: (pair.output - pair.clean, pair.count) for item, pair in pairs.items()})
    if bounded and difference.low is not None and difference.high is not None:
        difference = replace(difference, low=max(difference.low, -1.0), high=min(difference.high, 1.0))
    return Measure(
        title=title,
        unit=unit,
        clean=round(sum(pair.clean for pair in pairs.values()) / count, 6) if count else None,
        output=round(sum(pair.output for pair in pairs.values()) / count, 6) if count else None,
        difference=difference,
    )


def reader_spread(tallies: Iterable[tuple[Item, Tally]]) -> ReaderSpread | None:
    """`None` with under three readers."""
    totals: dict[str, list[Tally]] = defaultdict(list)
    for item, tally in tallies:
        if tally[1] > 0:
            totals[reader_of(item)].append(tally)
    if len(totals) < FEWEST_READERS:
        return None
    means = [sum(total for total, _ in own) / sum(count for _, count in own) for own in totals.values()]
    low, high = np.percentile(means, BAND_PERCENTILES).round(6).tolist()
    return ReaderSpread((low, high), float(np.std(means, ddof=1)))


def verdict(difference: Estimate, limit: float, direction: int = 0) -> Verdict | None:
    """An alarm is a difference of at least `limit` whose interval excludes zero. `direction` 1 or -1 takes one side.

    >>> [verdict(Estimate(*each), 1) for each in ((2, 1, 3), (2, -1, 5), (0.5, 0.4, 0.6), (-2, -3, -1))]
    ['alarm', 'unclear', 'no_alarm', 'alarm']
    """
    if difference.value is None:
        return None
    if (difference.value * direction if direction else abs(difference.value)) < limit:
        return "no_alarm"
    sure = difference.low is not None and difference.high is not None and difference.low * difference.high > 0
    return "alarm" if sure else "unclear"


def without_voice(silent: Mapping[Item, bool]) -> Measure:
    """An output with no voice cannot be measured, and must not pass for that."""
    share = pooled({item: (float(its), 1) for item, its in silent.items()}, "share")
    found = verdict(share, MOST_WITHOUT_VOICE)
    return Measure(
        title="Items with no voice", unit=SHARE, clean=0, output=share.value, difference=share, verdict=found
    )


def against_readers(measure: Measure, trait: Trait, spread: ReaderSpread | None, unit: float, limit: float) -> Measure:
    """Judge at `limit` units of reader spread. Where readers hardly differ, `trait.least` is the smallest alarm."""
    difference = measure.difference
    if spread is None or difference.value is None:
        found = verdict(difference, trait.least, trait.direction)
        return replace(measure, verdict="unclear" if found == "alarm" else found)
    unit = max(unit, trait.least / limit)
    found = verdict(difference, limit * unit, trait.direction)
    return replace(measure, band=spread.band, scaled=round(difference.value / unit, 3) + 0.0, verdict=found)


def against_clean(measure: Measure) -> str:
    output, clean = quantity(measure.unit, measure.output), quantity(measure.unit, measure.clean)
    bands = f" ({abs(measure.scaled):.1f} bands)" if measure.scaled else ""
    return f"{measure.title}: {output}, against {clean} in the clean target{bands}."
