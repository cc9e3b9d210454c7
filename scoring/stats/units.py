"""From a build and its scores to the tables that statistics pools. A unit is a clip, a long file or a swap triple."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rightvoice.dataset.buckets import bucket_order, label_order
from rightvoice.dataset.items import Item
from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.metrics.selectivity import triple_tallies
from rightvoice.scoring.stats.equal_error import OutputLevels, pool_equal_error
from rightvoice.scoring.stats.intervals import Estimate, TallyTable, pool, reader_matrix, within
from rightvoice.scoring.stats.median import Quantile, pool_quantiles
from rightvoice.scoring.store.records import ItemScore, Scores, Tallies

KEYS = tuple(METRICS)
METRIC_UNITS = tuple(metric.unit for metric in METRICS.values())
SWAP_KEYS = tuple(key for key in KEYS if METRICS[key].of_triples)
LEVEL_KEY = "output_level_db"
# A quantile is taken when pooling. Each has the column that it is taken of, its share and its limits.
QUANTILES = {
    key: Quantile(KEYS.index(one.quantile[0]), one.quantile[1], one.limits)
    for key, one in METRICS.items()
    if one.quantile and one.limits
}

Estimates = dict[str, Estimate]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Unit:
    """A triple goes by the id of its first item."""

    id: str
    kind: Literal["clip", "long", "swap"]
    readers: tuple[str, ...]
    buckets: Mapping[str, str]
    tallies: Tallies
    observations: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    target_absent: bool = False


def scored(scores: Scores, items: Sequence[Item]) -> list[Item]:
    """Those of the items that have a score. One that failed has none."""
    return [item for item in items if item.id in scores.items and scores.items[item.id].error is None]


def units_of(items: Sequence[Item], scores: Mapping[str, ItemScore]) -> list[Unit]:
    """The units of scored items. A triple that lacks one of its three items is left out."""
    units = []
    triples: dict[int, dict[str, Item]] = defaultdict(dict)
    # A cluster that holds every item cannot be left out, and the copies of one excerpt would then count as independent.
    one_cluster = bool(items) and bool(set.intersection(*(set(item.clusters) for item in items)))
    for item in items:
        if item.swap:
            triples[item.swap.triple][item.swap.role] = item
        elif item.kind != "swap":
            score = scores[item.id]
            own = score.tallies, score.observations, item.target_absent
            excerpt = (f"excerpt {item.added.excerpt}",) if item.added and one_cluster else ()
            units.append(Unit(item.id, item.kind, item.clusters + excerpt, item.buckets, *own))
    for triple in triples.values():
        if len(triple) == 3:
            tallies = triple_tallies(*(scores[triple[role].id] for role in ("a", "b", "absent")))
            readers = tuple(reader for item in triple.values() for reader in item.clusters)
            units.append(Unit(triple["a"].id, "swap", readers, {}, tallies))
    return units


def tally_table(units: Sequence[Unit]) -> TallyTable:
    """A column per metric of the catalogue. A tally that is not finite, or is over nothing, is undefined."""
    tallies = np.array([[unit.tallies.get(key, (0.0, 0.0)) for key in KEYS] for unit in units], dtype=np.float64)
    tallies = tallies.reshape(len(units), len(KEYS), 2)
    tallies[~(np.isfinite(tallies).all(axis=2) & (tallies[..., 1] > 0))] = 0
    observed = {key for unit in units for key in unit.observations if key in METRICS}
    observations = {KEYS.index(key): [unit.observations.get(key, ()) for unit in units] for key in observed}
    return TallyTable(tallies[..., 0], tallies[..., 1], reader_matrix([unit.readers for unit in units]), observations)


def estimates(table: TallyTable, *, swap: bool = False) -> Estimates:
    pooled = dict(zip(KEYS, pool(table, METRIC_UNITS), strict=True))
    pooled |= zip(QUANTILES, pool_quantiles(table, list(QUANTILES.values())), strict=True)
    return {key: within(METRICS[key].limits, cell) for key, cell in pooled.items() if swap or key not in SWAP_KEYS}


def detection_levels(units: Sequence[Unit], kind: str) -> tuple[OutputLevels, OutputLevels]:
    """Of the clips or the long files: the output's level where the target is present, and where it is absent."""

    def levels(*, absent: bool) -> OutputLevels:
        own = [one for one in units if (one.kind, one.target_absent) == (kind, absent) and LEVEL_KEY in one.tallies]
        return OutputLevels(np.array([one.tallies[LEVEL_KEY][0] for one in own]), [one.readers for one in own])

    return levels(absent=False), levels(absent=True)


def detection_estimates(units: Sequence[Unit], kind: str) -> Estimates:
    """No one item has this metric, as it sets those with the target against those without."""
    return {"absent_eer": pool_equal_error(*detection_levels(units, kind))}


def is_long(units: Sequence[Unit]) -> Mask:
    return np.array([unit.kind == "long" for unit in units], dtype=bool)


def bucket_cells(units: Sequence[Unit]) -> Iterator[tuple[str, str, Mask]]:
    """Each bucket and label with its clips, in the order of a report. Long files are only in `duration`."""
    members: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, unit in enumerate(units):
        if unit.kind != "swap":
            labels = {"duration": unit.kind, **unit.buckets} if unit.kind == "clip" else {"duration": "long"}
            for bucket, label in labels.items():
                members[bucket][label].append(row)
    for bucket in sorted(members, key=bucket_order):
        for label in sorted(members[bucket], key=lambda label: label_order(bucket, label)):
            chosen = np.zeros(len(units), dtype=bool)
            chosen[members[bucket][label]] = True
            yield bucket, label, chosen
