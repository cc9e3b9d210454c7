"""Whether each deciding metric is better, worse or unclear, within one family of tests."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from rightvoice.scoring.metrics.catalogue import gain
from rightvoice.scoring.stats.intervals import ALPHA, FEWEST_ITEMS, holm
from rightvoice.scoring.views.compare.records import Difference, Differences, Doubt, Finding

# The captured target holds the room's late echoes, so removing them lowers SI-SDR; keeping them lowers the other.
SECOND_REFERENCE = {"si_sdr": "si_sdr_early"}
# The test of collapses has few events to go on, so it takes this part of its family's 5%.
COLLAPSE_SHARE = 1 / 3

Margins = Mapping[str, float]


def judge(
    family: Sequence[Differences], margins: Margins, collapse_p: float | None = None
) -> tuple[list[Differences], float | None]:
    """The same tables with a finding for each deciding metric that has items enough, and `collapse_p` adjusted."""
    tests = {
        (place, key): max(one.p_value or 0.0 for one in readings(table, key))
        for place, table in enumerate(family)
        for key, cell in table.items()
        if key in margins and cell.n >= FEWEST_ITEMS and cell.p_value is not None
    }
    p_values, weights = list(tests.values()), [1.0] * len(tests)
    if collapse_p is not None:
        p_values.append(collapse_p)
        weights.append(max(len(tests), 1) * COLLAPSE_SHARE / (1 - COLLAPSE_SHARE))
    adjusted = holm(p_values, weights)
    judged = [dict(table) for table in family]
    for (place, key), p_adjusted in zip(tests, adjusted, strict=False):
        cell = family[place][key]
        doubt = _doubt(key, readings(family[place], key), margins[key], p_adjusted)
        finding: Finding = "unclear" if doubt else "better" if gain(key, cell.value) > 0 else "worse"
        judged[place][key] = replace(cell, p_adjusted=p_adjusted, finding=finding, why_unclear=doubt)
    return judged, None if collapse_p is None else adjusted[-1]


def readings(table: Differences, key: str) -> list[Difference]:
    """A metric's difference, and the same against its second reference where the scores have one."""
    return [table[key], *(table[other] for other in [SECOND_REFERENCE.get(key)] if other and table[other].n)]


def _doubt(key: str, cells: Sequence[Difference], margin: float, p_adjusted: float) -> Doubt | None:
    gains = [gain(key, cell.value) for cell in cells]
    if not any(gains):
        return "equal"
    directions = {(one > 0) - (one < 0) if abs(one) >= margin else 0 for one in gains}
    if directions == {0}:
        return "under_margin"
    if len(directions) > 1:
        return "references_disagree"
    if p_adjusted < ALPHA:
        return None
    return "many_tests" if all((cell.p_value or 0.0) < ALPHA for cell in cells) else "chance"
