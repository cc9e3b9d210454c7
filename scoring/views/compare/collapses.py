"""Items that work in one system and fail outright in the other. A mean over all items hides a few of these.

If the two systems are alike, such an item is as likely to be either's, so the counts are put to a sign test.
"""

from collections.abc import Sequence

from msgspec.structs import replace
from scipy import special

from rightvoice.dataset.items import Item
from rightvoice.scoring.stats.coverage import item_values
from rightvoice.scoring.stats.intervals import ALPHA
from rightvoice.scoring.store.records import Scores
from rightvoice.scoring.views.compare.findings import COLLAPSE_SHARE, Margins
from rightvoice.scoring.views.compare.records import Collapse, Collapses, Finding

FALL_DB = 10.0
# Under this, SI-SDR has about as much error as target, and selectivity favours no voice.
WORKING_DB = 1.0
_SI_SDRS = ("si_sdr", "si_sdr_early")

Values = dict[str, float]


def find_collapses(items: Sequence[Item], a: Scores, b: Scores, deciding: Margins, margin: float | None) -> Collapses:
    """With a p-value if there are enough of them to reach a finding. A metric that does not decide names none."""
    present = [item.id for item in items if item.kind != "swap" and not item.target_absent]
    collapsed, recovered = [], []
    for item_id in present:
        in_a, in_b = item_values(a.items[item_id]), item_values(b.items[item_id])
        fell, rose = _failure(in_a, in_b, deciding), _failure(in_b, in_a, deciding)
        # An item that fails in both, each in its own way, is neither.
        if fell and not rose:
            collapsed.append(Collapse(item_id, fell))
        elif rose and not fell:
            recovered.append(Collapse(item_id, rose))
    changed = len(collapsed) + len(recovered)
    testable = margin is not None and _sign_test(0, changed) < ALPHA * COLLAPSE_SHARE
    p_value = _sign_test(min(len(collapsed), len(recovered)), changed) if testable else None
    return Collapses(
        collapsed=tuple(collapsed), recovered=tuple(recovered), n=len(present), margin=margin, p_value=p_value
    )


def judged(found: Collapses, p_adjusted: float | None) -> Collapses:
    if p_adjusted is None or found.margin is None:
        return found
    clear = p_adjusted < ALPHA and abs(found.net_rate) >= found.margin
    finding: Finding = "unclear" if not clear else "worse" if found.net_rate > 0 else "better"
    return replace(found, p_adjusted=p_adjusted, finding=finding)


def _sign_test(fewer: int, count: int) -> float:
    """
    >>> _sign_test(0, 9), _sign_test(2, 4)
    (0.00390625, 1.0)
    """
    return min(1.0, round(2 * float(special.bdtr(fewer, count, 0.5)), 15))


def _failure(before: Values, after: Values, deciding: Margins) -> str | None:
    """The key of the metric that shows the item failing `after` and not `before`."""
    both = before.keys() & after.keys()

    def began(key: str) -> bool:
        return key in both and before[key] < 0.5 <= after[key]

    def fell(key: str) -> bool:
        return key in both and before[key] - after[key] >= FALL_DB

    if "confusion_rate" in deciding and began("confusion_rate") and fell("selectivity_db"):
        return "confusion_rate"
    if "target_lost_rate" in deciding and began("muted_rate"):
        return "muted_rate"
    for keys in (("selectivity_db",), _SI_SDRS):
        measured = [key for key in keys if key in both]
        if keys[0] in deciding and measured and all(map(fell, measured)):
            was, now = (max(values[key] for key in measured) for values in (before, after))
            if now < WORKING_DB <= was:
                return keys[0]
    return None
