"""Whether a system is clearly better than the two ways of doing nothing: passing the mixture on, and silence."""

from collections.abc import Sequence

from rightvoice.scoring.metrics.catalogue import METRICS, RANKED_BY, gain
from rightvoice.scoring.stats.coverage import Coverage
from rightvoice.scoring.stats.intervals import FEWEST_ITEMS, TallyTable, difference
from rightvoice.scoring.stats.units import KEYS, METRIC_UNITS, is_long, tally_table, units_of

DOING_NOTHING = ("mixture", "silence")
# A gain that is sure and yet smaller than this is none.
LEAST_GAIN = {"ratio": 0.01, "db": 0.5}


def not_clearly_better_than(run: Coverage, runs: Sequence[Coverage]) -> dict[str, str]:
    """Each such control among `runs`, with the key of the metric that says so. Items are paired."""
    controls = {other.name: other for other in runs if other.control}
    found = {name: _doubted_on(run, controls[name]) for name in DOING_NOTHING if name in controls}
    return {name: key for name, key in found.items() if key}


def _doubted_on(run: Coverage, control: Coverage) -> str | None:
    scored = {item.id for item in control.items}
    items = [item for item in run.items if item.id in scored and item.kind != "swap"]
    units = units_of(items, run.scores.items)
    chosen = is_long(units) if is_long(units).all() else ~is_long(units)
    own, floor = tally_table(units).rows(chosen), tally_table(units_of(items, control.scores.items)).rows(chosen)
    if run.signature.recogniser != control.signature.recogniser:
        floor = _with_known_wer(floor, own, silent=control.name == "silence")
    gaps, _ = difference(floor.only(own.denominators > 0), own.only(floor.denominators > 0), METRIC_UNITS)
    for key in RANKED_BY:
        if (gap := gaps[KEYS.index(key)]).n:
            sure = gap.n >= FEWEST_ITEMS and min(gain(key, gap.low), gain(key, gap.high)) > 0
            return None if sure and gain(key, gap.value) >= LEAST_GAIN[METRICS[key].unit] else key
    return None


def _with_known_wer(control: TallyTable, own: TallyTable, *, silent: bool) -> TallyTable:
    """Silence loses every word, whatever the recogniser. The mixture's WER is unknown without the system's."""
    numerators, denominators = control.numerators.copy(), control.denominators.copy()
    column = KEYS.index("target_wer")
    numerators[:, column] = denominators[:, column] = own.denominators[:, column] * silent
    return TallyTable(numerators, denominators, control.readers)
