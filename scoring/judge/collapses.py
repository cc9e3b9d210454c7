"""Items that work in one system and fail outright in the other. A mean over all items hides a few of these.

If the two systems are alike, such an item is as likely to be either's, so the counts are put to a sign test.
"""

from collections.abc import Collection, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from scipy import special

from rightvoice.scoring.judge.findings import COLLAPSE_SHARE, Finding
from rightvoice.scoring.stats.intervals import ALPHA, Floats, TallyTable
from rightvoice.scoring.stats.units import KEYS, Mask

FALL_DB = 10.0
# Under this, SI-SDR has about as much error as target, and selectivity favours no voice.
WORKING_DB = 1.0
# An item is garbled when it loses this much of its ESTOI, and at least half of it.
GARBLED_BY = 0.3
# A fall in SI-SDR that costs less ESTOI than this may be a filter or a new phase.
AUDIBLE_FALL = 0.1


class Collapse(Struct, frozen=True):
    """`metric` is the key of the one that shows the failure."""

    id: str
    metric: str


class Collapses(Struct, frozen=True, kw_only=True):
    """Of `n` items with the target present, those that fail outright in B alone, and those that do in A alone."""

    collapsed: tuple[Collapse, ...]
    recovered: tuple[Collapse, ...]
    n: int
    margin: float | None
    p_value: float | None
    p_adjusted: float | None = None
    finding: Finding | None = None

    @property
    def net_rate(self) -> float:
        return (len(self.collapsed) - len(self.recovered)) / max(self.n, 1)

    def judged(self, p_adjusted: float | None) -> "Collapses":
        if p_adjusted is None or self.margin is None:
            return self
        clear = p_adjusted < ALPHA and abs(self.net_rate) >= self.margin
        finding: Finding = "unclear" if not clear else "worse" if self.net_rate > 0 else "better"
        return replace(self, p_adjusted=p_adjusted, finding=finding)


def find_collapses(
    ids: Sequence[str], a: TallyTable, b: TallyTable, deciding: Collection[str], margin: float | None
) -> Collapses:
    """With a p-value if there are enough of them to reach a finding. A metric that does not decide names none."""
    with np.errstate(invalid="ignore"):
        in_a, in_b = (dict(zip(KEYS, (one.numerators / one.denominators).T, strict=True)) for one in (a, b))
    fell, rose = _failures(in_a, in_b, deciding), _failures(in_b, in_a, deciding)
    # An item that fails in both, each in its own way, is neither.
    collapsed, recovered = (
        tuple(Collapse(ids[row], own[row]) for row in sorted(own.keys() - other.keys()))
        for own, other in ((fell, rose), (rose, fell))
    )
    changed = len(collapsed) + len(recovered)
    testable = margin is not None and _sign_test(0, changed) < ALPHA * COLLAPSE_SHARE
    p_value = _sign_test(min(len(collapsed), len(recovered)), changed) if testable else None
    return Collapses(collapsed=collapsed, recovered=recovered, n=len(ids), margin=margin, p_value=p_value)


def _sign_test(fewer: int, count: int) -> float:
    """
    >>> _sign_test(0, 9), _sign_test(2, 4)
    (0.00390625, 1.0)
    """
    return min(1.0, round(2 * float(special.bdtr(fewer, count, 0.5)), 15))


def _failures(before: dict[str, Floats], after: dict[str, Floats], deciding: Collection[str]) -> dict[int, str]:
    """The rows that fail `after` and not `before`, each with the key of the first metric that shows it.

    A value that an item lacks is NaN, which fails every comparison.
    """

    def began(key: str) -> Mask:
        return (before[key] < 0.5) & (after[key] >= 0.5)

    def fall(*keys: str) -> Floats:
        """The least, over a metric's references."""
        return np.asarray(np.fmin.reduce([before[key] - after[key] for key in keys if key in before]))

    def stopped_working(*keys: str) -> Mask:
        was, now = (np.fmax.reduce([values[key] for key in keys]) for values in (before, after))
        return np.asarray((fall(*keys) >= FALL_DB) & (now < WORKING_DB) & (was >= WORKING_DB))

    less_intelligible = fall("estoi", "estoi_early")
    # Each has the metric that shows it, and the one that must decide for it to count.
    failures = (
        ("confusion_rate", "confusion_rate", began("confusion_rate") & (fall("selectivity_db") >= FALL_DB)),
        ("muted_rate", "target_lost_rate", began("muted_rate")),
        ("selectivity_db", "selectivity_db", stopped_working("selectivity_db")),
        ("estoi", "estoi", less_intelligible >= np.maximum(GARBLED_BY, before["estoi"] / 2)),
        ("si_sdr", "si_sdr", stopped_working("si_sdr", "si_sdr_early") & ~(less_intelligible < AUDIBLE_FALL)),
    )
    return {
        row: key for key, needs, rows in failures[::-1] if needs in deciding for row in np.flatnonzero(rows).tolist()
    }
