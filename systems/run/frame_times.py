"""How long a streaming system's frames took: small enough to keep for each item, and pooled over all their frames."""

from collections import Counter
from collections.abc import Sequence
from statistics import median

import numpy as np
from msgspec import Struct

from rightvoice.system_info import FrameTimes

# Times are counted in bins, each this much wider than the last, from the shortest time up.
BIN_RATIO = 1.02
SHORTEST_S = 1e-6


class StreamTimes(Struct, frozen=True, kw_only=True):
    """One item's. `held_s` is the most audio that the system had taken and not yet given back, after any frame.

    `flushed_s` is the silence that it was fed after the item, whose frames are not counted in `bins`.
    """

    frame_s: float
    enrollment_s: float
    bins: dict[int, int]
    worst_s: float
    missed: int
    held_s: float
    flushed_s: float


def binned(times_s: Sequence[float]) -> dict[int, int]:
    bins = np.rint(np.log(np.maximum(times_s, SHORTEST_S) / SHORTEST_S) / np.log(BIN_RATIO))
    return dict(sorted(Counter(bins.astype(int).tolist()).items()))


def missed_deadlines(times_s: Sequence[float], frame_s: float) -> int:
    """A frame is due when the next arrives. Frames queue behind a stall, as on a call, until the system catches up.

    >>> missed_deadlines([1, 40, 1, 1, 1, 1], frame_s=10)
    4
    """
    behind_s, missed = 0.0, 0
    for time_s in times_s:
        behind_s = max(0.0, behind_s + time_s - frame_s)
        missed += behind_s > SHORTEST_S
    return missed


def pooled_times(items: Sequence[StreamTimes]) -> FrameTimes | None:
    bins = sum((Counter(item.bins) for item in items), Counter[int]())
    if not bins:
        return None
    worst_s, ordered = max(item.worst_s for item in items), sorted(bins)
    running = np.cumsum([bins[each] for each in ordered])

    def percentile_ms(share: float) -> float:
        return _ms(min(worst_s, SHORTEST_S * BIN_RATIO ** ordered[np.searchsorted(running, share * bins.total())]))

    return FrameTimes(
        frame_ms=round(1000 * items[0].frame_s, 3),
        enrollment_ms=_ms(median(item.enrollment_s for item in items)),
        p50_ms=percentile_ms(0.5),
        p99_ms=percentile_ms(0.99),
        worst_ms=_ms(worst_s),
        missed_deadline_rate=sum(item.missed for item in items) / bins.total(),
        held_ms=round(1000 * max(item.held_s for item in items), 3),
    )


def _ms(seconds: float) -> float:
    return float(f"{1000 * seconds:.3g}")
