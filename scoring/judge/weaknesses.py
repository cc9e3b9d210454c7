"""The buckets in which a system's output is worst. Evidence comes before extremes."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from scipy import special

from rightvoice.dataset.buckets import NOT_APPLICABLE
from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.stats.coverage import Coverage
from rightvoice.scoring.stats.intervals import ALPHA, FEWEST_ITEMS, Estimate
from rightvoice.scoring.stats.units import Estimates, estimates

# What a weak bucket is looked for in: of each row, the first metric that the system has. None is an improvement over
# the mixture, which is least where the mixture is best.
LOOKED_FOR_IN = (
    ("target_word_recall", "target_lost_rate"),
    ("wrong_voice_partner_rate", "wrong_voice_rate", "leak_events_per_min"),
    ("wrong_voice_bystander_rate",),
    ("estoi", "si_sdr"),
)
FEWER_BYSTANDERS = (("bystander", "none"), ("voices", "target and partner"))
# A shortfall counts from twice the metric's margin, or from this where it has none.
LEAST_SHARE = 0.02


class Weakness(Struct, frozen=True):
    """`sure` says that the bucket is worse beyond chance. If not, it is only extreme, and has few items.

    `overall` is of all the clips or, unless `of_all`, of those that the bucket applies to.
    """

    key: str
    bucket: str
    label: str
    cell: Estimate
    overall: Estimate
    of_all: bool
    sure: bool = True

    @property
    def shortfall(self) -> float:
        return METRICS[self.key].improvement((self.overall.value or 0.0) - (self.cell.value or 0.0))


def weaknesses(
    run: Coverage, overall: Estimates, buckets: Mapping[str, Mapping[str, Estimates]]
) -> tuple[Weakness, ...]:
    """For each kind, the bucket that is worst beyond chance, the surest first. Failing any, an extreme thin one."""
    # Some buckets do not apply to absent items. Held against those too, every label would look weak or none would.
    baselines = {
        bucket: _where_it_applies(run, bucket) for bucket, labels in buckets.items() if NOT_APPLICABLE in labels
    }
    found, extreme = [], []
    for choices in LOOKED_FOR_IN:
        key = next((key for key in choices if overall[key].value is not None), None)
        searched = list(_searched(key, overall, buckets, baselines)) if key else []
        if not key or not searched:
            continue
        # Among many buckets, one is outside its 95% interval by chance, so the intervals are stretched.
        stretch = float(special.ndtri(1 - ALPHA / 2 / len(searched)) / special.ndtri(1 - ALPHA / 2))
        least = 2 * margin if (margin := METRICS[key].margin) else LEAST_SHARE
        short = [one for one in searched if one.shortfall >= least]
        if sure := [one for one in short if _sure_shortfall(one, stretch) > 0]:
            found.append(max(sure, key=lambda one: _sure_shortfall(one, stretch)))
        extreme += [one for one in short if one.cell.thin and _oddness(one) > stretch]
    if found or not extreme:
        return tuple(sorted(found, key=_oddness, reverse=True))
    return (replace(max(extreme, key=_oddness), sure=False),)


def _where_it_applies(run: Coverage, bucket: str) -> Estimates:
    rows = [unit.kind == "clip" and unit.buckets.get(bucket, NOT_APPLICABLE) != NOT_APPLICABLE for unit in run.units]
    return estimates(run.table.rows(np.array(rows)))


def _searched(
    key: str, overall: Estimates, buckets: Mapping[str, Mapping[str, Estimates]], baselines: Mapping[str, Estimates]
) -> Iterator[Weakness]:
    for bucket, labels in buckets.items():
        baseline = baselines.get(bucket, overall)[key]
        for label, cells in labels.items():
            diluted = METRICS[key].pools_voices and (bucket, label) in FEWER_BYSTANDERS
            if label != NOT_APPLICABLE and cells[key].value is not None and not diluted:
                yield Weakness(key, bucket, label, cells[key], baseline, of_all=baseline.n == overall[key].n)


def _sure_shortfall(one: Weakness, stretch: float) -> float:
    """What is left of the shortfall at the kind end of the bucket's stretched interval."""
    kindest = one.cell.high if METRICS[one.key].better == "higher" else one.cell.low
    if kindest is None or one.cell.n < FEWEST_ITEMS:
        return 0.0
    return one.shortfall - stretch * METRICS[one.key].improvement(kindest - (one.cell.value or 0.0))


def _oddness(one: Weakness) -> float:
    """The shortfall over the 95% range of as many items drawn at random. A few items cannot give their own."""
    half_width = ((one.overall.high or 0.0) - (one.overall.low or 0.0)) / 2
    others = one.overall.n if one.label == "long" else one.overall.n - one.cell.n
    return one.shortfall * math.sqrt(one.cell.n / others) / half_width if others > 0 and half_width else 0.0
