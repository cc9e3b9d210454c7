"""The median, or another quantile, of a column; its 95% interval over readers; and the paired difference of two.

An item has one value, such as its SI-SDR, or several, such as a delay for each turn. A quantile cannot be jackknifed:
leaving an item out moves it by one step or not at all. Each function here therefore hands `intervals` a mean that
stands for it, summed by item, since the values of one item are not independent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy import special

from rightvoice.scoring.metrics.si_sdr import CEILING_DB, FLOOR_DB
from rightvoice.scoring.stats.intervals import DECIMALS, Estimate, Floats, TallyTable, difference, pool

Limits = tuple[float, float]


class Quantile(NamedTuple):
    column: int
    share: float = 0.5
    limits: Limits = (FLOOR_DB, CEILING_DB)


@dataclass(frozen=True)
class _Values:
    """`rows` are the table's that define the column, and `owners` is each value's place among them."""

    values: Floats
    owners: NDArray[np.intp]
    rows: NDArray[np.intp]

    def sums(self, stand_ins: Floats) -> tuple[Floats, Floats]:
        """For each of the rows, the sum of its values' stand-ins, and their number."""
        return np.bincount(self.owners, stand_ins).astype(np.float64), np.bincount(self.owners).astype(np.float64)

    def mean_of(self, stand_ins: Floats, table: TallyTable) -> TallyTable:
        sums, counts = self.sums(stand_ins)
        return TallyTable(sums[:, None], counts[:, None], table.readers[self.rows])


def quantile_value(table: TallyTable, column: int, share: float = 0.5) -> float | None:
    values = _column(table, column).values
    return round(float(np.quantile(values, share)), DECIMALS) if len(values) else None


def pool_quantiles(table: TallyTable, wanted: Sequence[Quantile]) -> list[Estimate]:
    """Woodruff's interval: that of the share of values below the quantile, read off the sorted values."""
    columns = [_column(table, one.column) for one in wanted]
    below, counts = np.zeros((2, len(table.numerators), len(wanted)))
    for number, (one, found) in enumerate(zip(wanted, columns, strict=True)):
        if len(found.values):
            below[found.rows, number], counts[found.rows, number] = found.sums(_below(found.values, one.share))
    shares = pool(TallyTable(below, counts, table.readers), ["share"] * len(wanted))
    return [_read_off(found.values, one, part) for one, found, part in zip(wanted, columns, shares, strict=True)]


def _below(values: Floats, share: float) -> Floats:
    """1 for each value under the quantile. Those at it get what brings the mean to `share`."""
    pivot = np.quantile(values, share, method="inverted_cdf")
    below, tied = values < pivot, values == pivot
    return below + tied * (len(values) * share - below.sum()) / tied.sum()


def _read_off(values: Floats, quantile: Quantile, part: Estimate) -> Estimate:
    if not len(values):
        return Estimate()
    # Too few items bound nothing, and the interval then reaches the end of the metric's range.
    ranked = [float(quantile.limits[0]), *np.sort(values).round(DECIMALS).tolist(), float(quantile.limits[1])]
    under, over = (int(outside * len(values) + 0.5) for outside in (part.low or 0.0, 1 - (part.high or 1.0)))
    value = round(float(np.quantile(values, quantile.share)), DECIMALS)
    return replace(part, value=value, low=min(ranked[under], value), high=max(ranked[-1 - over], value))


def quantile_difference(
    a: TallyTable, b: TallyTable, column: int, share: float = 0.5, limits: Limits = (FLOOR_DB, CEILING_DB)
) -> tuple[Estimate, float]:
    """B's quantile minus A's, and the p-value (NaN where undefined). Both must define the same items.

    The interval is that of Harrell and Davis's smooth quantiles, stretched if need be to hold the plain difference.
    """
    of_a, of_b = _column(a, column), _column(b, column)
    if not len(of_a.values):
        return Estimate(), np.nan
    pseudo_a, pseudo_b = (each.mean_of(_pseudo_values(each.values, share), a) for each in (of_a, of_b))
    (smooth,), (p_value,) = difference(pseudo_a, pseudo_b, ["db"])
    value = round(float(np.quantile(of_b.values, share) - np.quantile(of_a.values, share)), DECIMALS) + 0.0
    if smooth.low is None or smooth.high is None:
        return replace(smooth, value=value), np.nan
    widest = limits[1] - limits[0]
    low, high = max(min(smooth.low, value), -widest), min(max(smooth.high, value), widest)
    return replace(smooth, value=value, low=low, high=high), float(p_value)


def _column(table: TallyTable, column: int) -> _Values:
    """Of the items that define the column. One with no observations has its tally's value."""
    defined = np.flatnonzero(table.denominators[:, column] > 0)
    values = table.numerators[defined, column] / table.denominators[defined, column]
    owners = np.arange(len(defined))
    if len(defined) and (observed := table.observations.get(column)):
        by_item = [observed[row] or (value,) for row, value in zip(defined.tolist(), values, strict=True)]
        values, owners = np.concatenate(by_item, dtype=np.float64), owners.repeat([len(own) for own in by_item])
    return _Values(values, owners, defined)


def _pseudo_values(values: Floats, share: float) -> Floats:
    """Values whose mean is the smooth quantile, and moves as it does when one of them is left out."""
    count, order = len(values), np.argsort(values, kind="stable")
    if count < 2:
        return values
    ranked, weights = values[order], _weights(count - 1, share)
    left_out = np.r_[0, np.cumsum(weights * ranked[:-1])] + np.r_[np.cumsum((weights * ranked[1:])[::-1])[::-1], 0]
    pseudo = np.empty(count)
    pseudo[order] = _weights(count, share) @ ranked + (count - 1) * (left_out.mean() - left_out)
    return pseudo


def _weights(count: int, share: float) -> Floats:
    return np.diff(special.betainc((count + 1) * share, (count + 1) * (1 - share), np.arange(count + 1) / count))
