"""Metrics against the items' measured conditions, and the trade-off of detecting an absent target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from rightvoice.dataset.buckets import CONDITIONS
from rightvoice.dataset.items import Item
from rightvoice.scoring.metrics.detection import det_curve
from rightvoice.scoring.stats.coverage import Coverage
from rightvoice.scoring.stats.intervals import FEWEST_ITEMS, THIN_ITEMS
from rightvoice.scoring.stats.units import Estimates, detection_levels, estimates

MOST_POINTS = 6
# A condition that was set to so few values, as the added level is, has a point for each.
MOST_SET_VALUES = 12


class CurvePoint(Struct, frozen=True):
    """The items whose condition lies from `least` to `most`. `at` is their median."""

    at: float
    least: float
    most: float
    estimates: Estimates


@dataclass(frozen=True)
class Bin:
    values: tuple[float, ...]
    ids: frozenset[str]


Curves = dict[str, tuple[CurvePoint, ...]]


def condition_bins(items: Sequence[Item]) -> dict[str, list[Bin]]:
    """From the set alone, so that every system's points are of the same items. One bin makes no curve."""
    alike = [item for item in items if item.kind == "clip"] or [item for item in items if item.kind == "long"]
    bins = {
        key: _bins({item.id: item.conditions[key] for item in alike if key in item.conditions}) for key in CONDITIONS
    }
    return {key: own for key, own in bins.items() if len(own) > 1}


def condition_curves(run: Coverage, bins: Mapping[str, Sequence[Bin]]) -> Curves:
    def point(one: Bin) -> CurvePoint:
        cells = estimates(run.table.rows(np.array([unit.id in one.ids for unit in run.units], dtype=bool)))
        at = round(float(np.median(one.values)), 4)
        return CurvePoint(at, min(one.values), max(one.values), {key: cell for key, cell in cells.items() if cell.n})

    return {key: tuple(map(point, own)) for key, own in bins.items()} if run.units else {}


def detection_curve(run: Coverage) -> tuple[tuple[float, float], ...]:
    """The corners of the DET curve as (false alarm rate, miss rate), from the lowest threshold."""
    present, absent = detection_levels(run.units, "long" if run.of_long_files else "clip")
    if not (present.readers and absent.readers):
        return ()
    _, misses, false_alarms = det_curve(present.db, absent.db)
    points = np.column_stack([false_alarms, misses])
    # A point between two steps along one axis is no corner.
    on_a_straight = np.r_[False, (points[:-2] == points[2:]).any(axis=1), False]
    return tuple((false_alarm, miss) for false_alarm, miss in points[~on_a_straight].round(6).tolist())


def _bins(values: Mapping[str, float]) -> list[Bin]:
    """Of about as many items each. Equal values stay together."""
    if not values:
        return []
    ids, measured = np.array(list(values)), np.array(list(values.values()))
    distinct, counts = np.unique(measured, return_counts=True)
    if len(distinct) <= MOST_SET_VALUES and counts.min() >= FEWEST_ITEMS:
        edges = distinct[1:]
    else:
        count = min(MOST_POINTS, len(values) // (2 * THIN_ITEMS))
        edges = np.quantile(measured, np.arange(1, count) / max(count, 1))
    places = np.searchsorted(edges, measured, side="right")
    return [
        Bin(tuple(measured[places == place].tolist()), frozenset(ids[places == place].tolist()))
        for place in np.unique(places)
    ]
