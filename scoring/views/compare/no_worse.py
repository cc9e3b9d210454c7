"""Whether B is shown to be no worse than A: the burden of proof is the other way round from a verdict's."""

import math
from collections.abc import Iterator, Sequence

from rightvoice.errors import counted
from rightvoice.scoring.metrics.catalogue import COLLAPSE_KEY, METRICS, gain
from rightvoice.scoring.stats.intervals import FEWEST_ITEMS
from rightvoice.scoring.views.compare.findings import Margins, readings
from rightvoice.scoring.views.compare.records import Collapses, Difference, Differences, NoWorse
from rightvoice.scoring.views.display.numbers import quantity, scale, symbol


def no_worse(
    clips: Differences,
    long: Differences,
    collapses: Collapses,
    margins: Margins,
    *,
    faults: Sequence[str],
    same: bool,
    unbounded: Sequence[str] = (),
) -> NoWorse:
    """`faults` rule it out, whatever the intervals. `same` says that the two scorings are equal on every item.

    The metrics in `unbounded` count only through `faults`.
    """
    if faults:
        return NoWorse(False, tuple(faults))
    tables = {"": clips, " on long files": long}
    counts = {
        where: max((table[key].n for key in margins if key in table), default=0) for where, table in tables.items()
    }
    if max(counts.values()) < FEWEST_ITEMS:
        return NoWorse(False, (f"Too few items to show it: a deciding metric needs {FEWEST_ITEMS} shared items.",))
    if same:
        return NoWorse(True, ("The two have the same scores on every item.",))

    reasons, showable = [], {}
    for where, table in tables.items():
        # No set has long files enough to bound a rate, so beside clips they are held to their values.
        by_value = table is long and counts[""] >= FEWEST_ITEMS
        for key in (key for key in margins if key in table and table[key].n and key not in unbounded):
            cells = readings(table, key)
            loss, bound = min(-gain(key, cell.value) for cell in cells), min(_worst(key, cell) for cell in cells)
            title, allowed = METRICS[key].title + where, _amount(key, margins[key])
            if loss > margins[key]:
                reasons.append(f"{title} is worse by {_amount(key, loss)}, and the margin is {allowed}.")
            elif bound > margins[key] and not by_value:
                could_be = f"it could be worse by {_amount(key, bound)}, and " if bound < math.inf else ""
                reasons.append(
                    f"{title}: too few items ({table[key].n}) to show it; {could_be}the margin is {allowed}."
                )
                showable[key] = bound
    reasons += _collapsed(collapses)
    if showable:
        flags = " ".join(f"--margin {key}={_flag_value(key, bound)}" for key, bound in showable.items())
        reasons.append(f"Score more items, or accept what these can show: {flags}")
    if reasons:
        return NoWorse(False, tuple(reasons))
    on_long = ("On long files, so does each value.",) if counts[""] >= FEWEST_ITEMS and counts[" on long files"] else ()
    keys = " and ".join(unbounded)
    but = (f"Left out, and only not found worse: {keys}. Name one in --margin to bound it.",) if keys else ()
    return NoWorse(True, ("The bad end of each 95% interval lies within its margin.", *on_long, *but))


def _worst(key: str, cell: Difference) -> float:
    """The largest loss that the interval leaves open."""
    if cell.n < FEWEST_ITEMS or cell.low is None or cell.high is None:
        return math.inf
    return max(-gain(key, cell.low), -gain(key, cell.high))


def _collapsed(collapses: Collapses) -> Iterator[str]:
    if collapses.margin is not None and collapses.net_rate > collapses.margin:
        yield (
            f"{counted(len(collapses.collapsed), 'item')} of {collapses.n} collapsed and {len(collapses.recovered)} "
            f"recovered, and the margin ({COLLAPSE_KEY}) is {quantity('share', collapses.margin)}."
        )


def _amount(key: str, difference: float) -> str:
    return quantity(key, difference).replace("%", " points")


def _flag_value(key: str, bound: float) -> str:
    """Rounded up, so that it would pass."""
    if bound * scale(key) > (99 if symbol(key) == "%" else 1e6):
        return "off"
    return f"{math.floor(bound * scale(key) * 10 + 1) / 10:g}{'%' * (symbol(key) == '%')}"
