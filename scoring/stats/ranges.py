"""Keeping an interval inside what its metric can be. The truth lies there, so no coverage is lost."""

from msgspec.structs import replace

from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.stats.intervals import Estimate


def in_range(key: str, estimate: Estimate, *, of_difference: bool = False) -> Estimate:
    """
    >>> in_range("si_sdr", Estimate(48.0, 41.0, 55.0)).high
    50.0
    """
    limits = METRICS[key].limits
    if limits is None or estimate.value is None or estimate.low is None or estimate.high is None:
        return estimate
    least, most = (limits[0] - limits[1], limits[1] - limits[0]) if of_difference else limits
    low, high = max(estimate.low, float(least)), min(estimate.high, float(most))
    return replace(estimate, low=min(low, estimate.value), high=max(high, estimate.value))
