"""A detector's equal-error rate, with a 95% interval.

At any threshold, the equal-error rate lies between the miss rate and the false-alarm rate. So their intervals bound
it, and the tightest bounds over all thresholds are its interval. That errs on the wide side.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from rightvoice.scoring.metrics.detection import det_curve, equal_error_rate
from rightvoice.scoring.stats.intervals import DECIMALS, Estimate, Floats, TallyTable, pool, reader_matrix

# The bounds are tightest near where the two rates cross, so only this many thresholds on each side are tried.
_NEARBY = 60


class OutputLevels(NamedTuple):
    """Some items' output levels, and each item's readers."""

    db: Floats
    readers: Sequence[Sequence[str]]


def pool_equal_error(present: OutputLevels, absent: OutputLevels) -> Estimate:
    """The count is of the rarer kind of item, on which the estimate mostly rests."""
    if not (present.readers and absent.readers):
        return Estimate()
    curve = det_curve(present.db, absent.db)
    gaps = curve.miss_rates - curve.false_alarm_rates
    crossing = int(np.searchsorted(gaps, 0))
    # Where levels tie, as a gate's do, no threshold is near the crossing. A coin toss between two of them is on it.
    toss = np.array([gaps[crossing], -gaps[crossing - 1]]) / (gaps[crossing] - gaps[crossing - 1])
    nearby = curve.thresholds_db[max(crossing - _NEARBY, 0) : crossing + _NEARBY]

    def share_below(levels: OutputLevels) -> Floats:
        tossed = (levels.db[:, None] < curve.thresholds_db[crossing - 1 : crossing + 1]) @ toss
        return np.column_stack([levels.db[:, None] < nearby, tossed])

    misses, alarms = _rates(share_below(present), present), _rates(1 - share_below(absent), absent)
    value = round(equal_error_rate(present.db, absent.db), DECIMALS)
    low = max(min(miss.low or 0.0, alarm.low or 0.0) for miss, alarm in zip(misses, alarms, strict=True))
    high = min(max(miss.high or 1.0, alarm.high or 1.0) for miss, alarm in zip(misses, alarms, strict=True))
    return replace(
        min(misses[0], alarms[0], key=lambda one: one.n), value=value, low=min(low, value), high=max(high, value)
    )


def _rates(errors: Floats, side: OutputLevels) -> list[Estimate]:
    return pool(TallyTable(errors, np.ones_like(errors), reader_matrix(side.readers)), ["share"] * errors.shape[1])
