"""The median SI-SDR of a column of items, its 95% interval over readers, and the paired difference of two.

A median cannot be jackknifed: leaving an item out moves it by one step or not at all. Each function here therefore
hands `intervals` a mean that stands for it.
"""

from dataclasses import replace

import numpy as np
from msgspec.structs import replace as with_fields
from scipy import special

from rightvoice.scoring.metrics.si_sdr import CEILING_DB, FLOOR_DB
from rightvoice.scoring.stats.intervals import DECIMALS, Estimate, Floats, TallyTable, difference, pool


def median_value(table: TallyTable, column: int) -> float | None:
    values = _column(table, column)[1]
    return round(float(np.median(values)), DECIMALS) if len(values) else None


def pool_median(table: TallyTable, column: int) -> Estimate:
    """Woodruff's interval: that of the share of items below the median, read off the sorted values."""
    items, values = _column(table, column)
    if not len(values):
        return Estimate()
    lower_middle = np.sort(values)[(len(values) - 1) // 2]
    below, tied = values < lower_middle, values == lower_middle
    half = below + tied * (len(values) / 2 - below.sum()) / tied.sum()
    share = pool(replace(items, numerators=half[:, None]), ["share"])[0]
    # Five items or fewer bound nothing, and the interval is then the metric's whole range.
    ranked = [FLOOR_DB, *np.sort(values).round(DECIMALS).tolist(), CEILING_DB]
    rank = min(int((share.low or 0.0) * len(values) + 0.5), (len(values) + 1) // 2)
    return with_fields(share, value=median_value(table, column), low=ranked[rank], high=ranked[-1 - rank])


def median_difference(a: TallyTable, b: TallyTable, column: int) -> tuple[Estimate, float]:
    """B's median minus A's, and the p-value (NaN where undefined). Both must define the same items.

    The interval is that of Harrell and Davis's smooth medians, stretched if need be to hold the plain difference.
    """
    (items, values_a), (_, values_b) = _column(a, column), _column(b, column)
    if not len(values_a):
        return Estimate(), np.nan
    pseudo_a, pseudo_b = (replace(items, numerators=_pseudo_values(each)[:, None]) for each in (values_a, values_b))
    (smooth,), (p_value,) = difference(pseudo_a, pseudo_b, ["db"])
    value = round(float(np.median(values_b) - np.median(values_a)), DECIMALS) + 0.0
    if smooth.low is None or smooth.high is None:
        return with_fields(smooth, value=value), np.nan
    widest = CEILING_DB - FLOOR_DB
    low, high = max(min(smooth.low, value), -widest), min(max(smooth.high, value), widest)
    return with_fields(smooth, value=value, low=low, high=high), float(p_value)


def _column(table: TallyTable, column: int) -> tuple[TallyTable, Floats]:
    """The items that define the column, as a table of one column of ones, and their values."""
    defined = np.flatnonzero(table.denominators[:, column] > 0)
    ones = np.ones((len(defined), 1))
    values = table.numerators[defined, column] / table.denominators[defined, column]
    return TallyTable(ones, ones, table.readers[defined]), values


def _pseudo_values(values: Floats) -> Floats:
    """Values whose mean is the smooth median, and moves as it does when one of them is left out."""
    count, order = len(values), np.argsort(values, kind="stable")
    if count < 2:
        return values
    ranked, weights = values[order], _weights(count - 1)
    left_out = np.r_[0, np.cumsum(weights * ranked[:-1])] + np.r_[np.cumsum((weights * ranked[1:])[::-1])[::-1], 0]
    pseudo = np.empty(count)
    pseudo[order] = _weights(count) @ ranked + (count - 1) * (left_out.mean() - left_out)
    return pseudo


def _weights(count: int) -> Floats:
    return np.diff(special.betainc((count + 1) / 2, (count + 1) / 2, np.arange(count + 1) / count))
