"""A detector's equal-error rate, with a 95% interval.

At any threshold, the equal-error rate lies between the miss rate and the false-alarm rate. So their intervals bound
it, and the tightest bounds over all thresholds are its interval. That errs on the wide side.
"""

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from rightvoice.scoring.metrics.detection import det_curve, equal_error_rate
from rightvoice.scoring.stats.intervals import DECIMALS, Estimate, Floats, TallyTable, pool

# The bounds are tightest near where the two rates cross, so only this many thresholds on each side are tried.
_NEARBY = 60


def pool_equal_error(table: TallyTable, column: int, absent: NDArray[np.bool_]) -> Estimate:
    """`column` has each item's level. The count is of the rarer kind of item, on which the estimate mostly rests."""
    measured = table.denominators[:, column] > 0
    sides = table.rows(measured & ~absent), table.rows(measured & absent)
    present_db, absent_db = (side.numerators[:, column] / side.denominators[:, column] for side in sides)
    if not len(present_db) or not len(absent_db):
        return Estimate()
    curve = det_curve(present_db, absent_db)
    crossing = int(np.searchsorted(curve.miss_rates - curve.false_alarm_rates, 0))
    thresholds = curve.thresholds_db[max(crossing - _NEARBY, 0) : crossing + _NEARBY]
    misses, alarms = (
        _rates(present_db[:, None] < thresholds, sides[0]),
        _rates(absent_db[:, None] >= thresholds, sides[1]),
    )
    value = round(equal_error_rate(present_db, absent_db), DECIMALS)
    low = max(min(miss.low or 0.0, alarm.low or 0.0) for miss, alarm in zip(misses, alarms, strict=True))
    high = min(max(miss.high or 1.0, alarm.high or 1.0) for miss, alarm in zip(misses, alarms, strict=True))
    return replace(
        min(misses[0], alarms[0], key=lambda one: one.n), value=value, low=min(low, value), high=max(high, value)
    )


def _rates(wrong: NDArray[np.bool_], side: TallyTable) -> list[Estimate]:
    errors: Floats = wrong.astype(np.float64)
    return pool(TallyTable(errors, np.ones_like(errors), side.readers), ["share"] * errors.shape[1])
