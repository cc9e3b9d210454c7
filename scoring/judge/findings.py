"""Paired differences, and whether each is better, worse or unclear within one family of tests.

A difference is a finding when it reaches its metric's margin and survives Holm's correction.
"""

import math
from collections.abc import Collection, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from rightvoice.scoring.metrics.catalogue import Metric
from rightvoice.scoring.stats.intervals import ALPHA, FEWEST_ITEMS, Estimate, TallyTable, difference, holm, within
from rightvoice.scoring.stats.median import quantile_difference, quantile_value

Finding = Literal["better", "worse", "unclear"]
Doubt = Literal[
    "equal",
    "under_margin",
    "references_disagree",
    "waveform_only",
    "threshold_only",
    "volume_only",
    "chance",
    "many_tests",
]
# The test of collapses has few events to go on, so it takes this part of its family's 5%.
COLLAPSE_SHARE = 1 / 3


class Difference(Struct, frozen=True, kw_only=True):
    """B minus A, with its own 95% interval, on the items where both have the metric.

    `p_adjusted` allows for the other tests of its family. It and `finding` are `None` where no test was made.
    """

    a: float | None
    b: float | None
    value: float | None
    low: float | None
    high: float | None
    n: int
    readers: int | None
    thin: bool
    p_value: float | None
    p_adjusted: float | None = None
    finding: Finding | None = None
    why_unclear: Doubt | None = None


Differences = dict[str, Difference]
_UNMEASURED = Difference(a=None, b=None, p_value=None, **asdict(Estimate()))


def differences(a: TallyTable, b: TallyTable, metrics: Sequence[Metric]) -> Differences:
    """The tables have the same rows, and a column for each metric."""
    a, b = a.only(b.denominators > 0), b.only(a.denominators > 0)
    keys = [metric.key for metric in metrics]
    if not a.denominators.any():
        return dict.fromkeys(keys, _UNMEASURED)
    estimates, p_values = difference(a, b, [metric.unit for metric in metrics])
    found = {}
    for metric, of_a, of_b, gap, p_value in zip(metrics, a.values, b.values, estimates, p_values.tolist(), strict=True):
        if metric.quantile and metric.limits:
            column, share = keys.index(metric.quantile[0]), metric.quantile[1]
            of_a, of_b = quantile_value(a, column, share), quantile_value(b, column, share)
            gap, p_value = quantile_difference(a, b, column, share, metric.limits)
        if metric.limits:
            widest = metric.limits[1] - metric.limits[0]
            gap = within((-widest, widest), gap)
        found[metric.key] = Difference(a=of_a, b=of_b, p_value=None if math.isnan(p_value) else p_value, **asdict(gap))
    return found


def with_findings(
    family: Sequence[Differences], metrics: Collection[Metric], collapse_p: float | None = None
) -> tuple[list[Differences], float | None]:
    """The same tables with a finding for each metric that has a margin and items enough, and `collapse_p` adjusted."""
    tests = [
        (place, metric)
        for place, table in enumerate(family)
        for metric in metrics
        if metric.margin is not None and metric.key in table and _can_test(table[metric.key])
    ]
    p_values = [max(cell.p_value or 0.0 for cell in readings(family[place], metric)) for place, metric in tests]
    weights = [1.0] * len(tests)
    if collapse_p is not None:
        p_values.append(collapse_p)
        weights.append(max(len(tests), 1) * COLLAPSE_SHARE / (1 - COLLAPSE_SHARE))
    adjusted = holm(p_values, weights)
    judged = [dict(table) for table in family]
    for (place, metric), p_adjusted in zip(tests, adjusted, strict=False):
        cell = family[place][metric.key]
        doubt = _doubt(metric, readings(family[place], metric), p_adjusted)
        finding: Finding = "unclear" if doubt else "better" if metric.improvement(cell.value) > 0 else "worse"
        judged[place][metric.key] = replace(cell, p_adjusted=p_adjusted, finding=finding, why_unclear=doubt)
    return judged, None if collapse_p is None else adjusted[-1]


def readings(table: Differences, metric: Metric) -> list[Difference]:
    """A metric's difference, and the same against its second reference where the scores have one."""
    second = table.get(metric.second_reference or "")
    return [table[metric.key], *([second] if second and second.n else [])]


def _can_test(cell: Difference) -> bool:
    return cell.n >= FEWEST_ITEMS and cell.p_value is not None


def _doubt(metric: Metric, cells: Sequence[Difference], p_adjusted: float) -> Doubt | None:
    improvements = [metric.improvement(cell.value) for cell in cells]
    if not any(improvements):
        return "equal"
    directions = {(one > 0) - (one < 0) if abs(one) >= (metric.margin or 0.0) else 0 for one in improvements}
    if directions == {0}:
        return "under_margin"
    if len(directions) > 1:
        return "references_disagree"
    if p_adjusted < ALPHA:
        return None
    return "many_tests" if all((cell.p_value or 0.0) < ALPHA for cell in cells) else "chance"
