"""Diagnosed systems among each other, on the items that they share: the ranking, and the order by each recogniser."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from rightvoice.dataset.items import Build
from rightvoice.scoring.diagnosis.records import DistanceRanking, Place, RecogniserOrder, StageResult
from rightvoice.scoring.diagnosis.subset import reader_of
from rightvoice.scoring.stats.intervals import Floats

# By system, then by stage.
Results = Mapping[str, Mapping[str, StageResult]]


@dataclass(frozen=True)
class _Field:
    """`tallies` is systems by items by keys by (sum, count)."""

    systems: list[str]
    ids: list[str]
    keys: list[str]
    tallies: Floats
    left_out: dict[str, str]

    def means(self, kept: Sequence[bool] | None = None) -> Floats:
        totals = (self.tallies if kept is None else self.tallies[:, np.array(kept)]).sum(axis=1)
        return totals[..., 0] / totals[..., 1]


def ranking(build: Build, results: Results, name: str) -> DistanceRanking | None:
    """Of the systems that were measured as `name` was, without those that failed the gate."""
    failed = {system for system, own in results.items() if "gate" in own and own["gate"].status == "alarm"}
    field = _field(results, name, "rank", dict.fromkeys(failed, "it failed the gate"))
    if field is None:
        return None
    if not field.systems:
        return DistanceRanking(places=(), left_out=field.left_out, items=0, readers=0, stability=None)
    from scipy.stats import rankdata  # slow to import, and most reports rank nothing

    distances, readers = field.means(), [reader_of(build[item_id]) for item_id in field.ids]
    distinct = sorted(set(readers))
    without = [field.means([reader != left for reader in readers]) for left in distinct] if len(distinct) > 1 else []
    # The first row is with all readers. Ties share the mean of their ranks under an encoder, and the better place.
    mean_ranks = rankdata([distances, *without], axis=1).mean(axis=2)
    places = rankdata(mean_ranks, "min", axis=1)
    rows = [
        Place(
            system=system,
            place=int(places[0, row]),
            mean_rank=float(mean_ranks[0, row]),
            best=int(places[:, row].min()),
            worst=int(places[:, row].max()),
            distances=dict(zip(field.keys, distances[row].round(6).tolist(), strict=True)),
            gate="passed" if "gate" in results[system] else "not_run",
        )
        for row, system in enumerate(field.systems)
    ]
    return DistanceRanking(
        places=tuple(sorted(rows, key=lambda place: (place.place, place.system))),
        left_out=field.left_out,
        items=len(field.ids),
        readers=len(distinct),
        stability=float(np.mean((places[1:] == places[0]).all(axis=1))) if without and len(rows) > 1 else None,
    )


def recogniser_order(results: Results, name: str) -> RecogniserOrder | None:
    field = _field(results, name, "second_recogniser", {})
    if field is None:
        return None
    rates = zip(field.systems, field.means().round(6).tolist(), strict=True)
    wer = {system: (first, second) for system, (first, second) in sorted(rates, key=lambda row: (row[1], row[0]))}
    turned = tuple((a, b) for a, b in combinations(wer, 2) if wer[a][0] < wer[b][0] and wer[a][1] > wer[b][1])
    holds = not turned if len(wer) > 1 else None
    return RecogniserOrder(wer=wer, reversed_pairs=turned, holds=holds, left_out=field.left_out, items=len(field.ids))


def _field(results: Results, name: str, stage: str, barred: Mapping[str, str]) -> _Field | None:
    measured = {system: own[stage] for system, own in results.items() if stage in own}
    if name not in measured:
        return None
    systems, left_out = [], {}
    shared = set(measured[name].per_item)
    for system in sorted(measured, key=lambda system: (-len(shared & measured[system].per_item.keys()), system)):
        if system in barred:
            left_out[system] = barred[system]
        elif measured[system].settings != measured[name].settings:
            left_out[system] = "it was measured with other models"
        elif not shared & measured[system].per_item.keys():
            left_out[system] = "it was measured on other items"
        else:
            systems.append(system)
            shared &= measured[system].per_item.keys()
    ids = sorted(shared)
    keys = list(measured[name].per_item[ids[0]])
    tallies = [[[measured[system].per_item[item_id][key] for key in keys] for item_id in ids] for system in systems]
    return _Field(systems, ids, keys, np.array(tallies, dtype=np.float64), dict(sorted(left_out.items())))
