"""Telling that the target is absent from the output's level, apart from any one threshold (Delcroix et al., 2022).

A detector takes the target to be present where an item's `output_level_db` reaches its threshold. It misses a present
item that is below, and gives a false alarm on an absent item that is not.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class DetCurve(NamedTuple):
    """For each level that an item has, from the lowest, and last for an infinite threshold."""

    thresholds_db: NDArray[np.float64]
    miss_rates: NDArray[np.float64]
    false_alarm_rates: NDArray[np.float64]


def det_curve(present_db: ArrayLike, absent_db: ArrayLike) -> DetCurve:
    """There must be items of both kinds."""
    present, absent = np.sort(present_db), np.sort(absent_db)
    thresholds = np.append(np.union1d(present, absent), np.inf)
    below = [np.searchsorted(levels, thresholds) / len(levels) for levels in (present, absent)]
    return DetCurve(thresholds, below[0], 1 - below[1])


def equal_error_rate(present_db: ArrayLike, absent_db: ArrayLike) -> float:
    """Where the two rates cross, on the line between the curve's points. Levels that are all alike give a half.

    >>> equal_error_rate([0, -3], [-40]), equal_error_rate([0, 0], [0])
    (0.0, 0.5)
    >>> equal_error_rate([0, -9, -3, -1], [-40, -2, -30, -20])
    0.25
    """
    _, misses, false_alarms = det_curve(present_db, absent_db)
    return float(np.interp(0, misses - false_alarms, misses))
