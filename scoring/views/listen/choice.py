"""Which items the listening page plays."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence

from rightvoice.audio import db
from rightvoice.dataset.items import Build, Item
from rightvoice.scoring.stats.coverage import item_values
from rightvoice.scoring.stats.units import scored
from rightvoice.scoring.store.records import Scores, is_control
from rightvoice.scoring.views.listen.faults import count_faults, has_words, heard_alike, judge

OUTRIGHT_FAILURES = ("confusion_rate", "muted_rate")
# A long file is 20 MB a track, and would be the worst item by its length alone.
MOST_LONG_FILES = 1


def across_buckets(build: Build, scores: Sequence[Scores], count: int) -> list[Item]:
    """Each next item is the one whose labels have been heard least, among those the most systems were scored on.

    Before any system is scored, untouched calls come first: they are the reference, which the user must check.
    """
    systems = [one for one in scores if not is_control(one)]
    times_scored = Counter(item.id for one in systems for item in scored(one, build.items))
    waiting = [item for item in build if item.kind != "swap"] or list(build)
    heard: Counter[tuple[str, str]] = Counter()
    chosen: list[Item] = []

    def merit(item: Item) -> tuple[int, bool, float]:
        untouched = not systems and item.added is not None and item.added.kind == "none"
        return times_scored[item.id], untouched, sum(1 / (1 + heard[label]) ** 2 for label in item.buckets.items())

    while waiting and len(chosen) < count:
        chosen.append(max(waiting, key=merit))
        heard.update(chosen[-1].buckets.items())
        enough_long = sum(item.kind == "long" for item in chosen) >= MOST_LONG_FILES
        waiting = [item for item in waiting if item is not chosen[-1] and not (enough_long and item.kind == "long")]
    return sorted(chosen, key=lambda item: item.index)


def worst_items(build: Build, scores: Scores, count: int, oracle: Scores | None = None) -> list[Item]:
    """Wrong speaker or muted first; then, if `ranks_by_words`, by its own wrong words a minute; then by the signal.

    An item with no signal measure takes the place among the others that its wrong words a minute give it.
    """
    reference = oracle if ranks_by_words(build, scores, oracle) else None
    items = _ranked_items(build, scores)
    values = {item: item_values(scores.items[item.id]) for item in items}
    keeps_waveform = "not_waveform_preserving" not in scores.run.flags
    loss_db = {item: -_weakest_db(values[item], keeps_waveform=keeps_waveform) for item in items}

    def faults_per_s(item: Item) -> float:
        excuses = reference.items[item.id].words if reference else ()
        return count_faults(judge(scores.items[item.id].words, excuses)).total() / item.duration_s

    measured = {item: value for item, value in loss_db.items() if value > -math.inf}
    faults = {item: faults_per_s(item) for item in items}
    by_words, by_signal = _shares_below(faults), _shares_below(measured)

    def badness(item: Item) -> tuple[bool, float, float]:
        outright = any(values[item].get(key) for key in OUTRIGHT_FAILURES)
        return outright, faults[item] if reference else 0, by_signal.get(item, by_words[item])

    ranked = sorted(items, key=badness, reverse=True)
    spare = {item.id for item in [item for item in ranked if item.kind == "long"][MOST_LONG_FILES:]}
    return [item for item in ranked if item.id not in spare][:count]


def ranks_by_words(build: Build, scores: Scores, oracle: Scores | None) -> bool:
    """Only if the oracle has words for every item: one without would be charged with the recogniser's errors."""
    oracle, items = heard_alike(scores, oracle), _ranked_items(build, scores)
    return oracle is not None and has_words(scores) and len(scored(oracle, items)) == len(items)


def _ranked_items(build: Build, scores: Scores) -> list[Item]:
    return [item for item in scored(scores, build.items) if item.kind != "swap"]


def _shares_below(values: Mapping[Item, float]) -> dict[Item, float]:
    ordered = sorted(values.values())
    return {item: bisect_left(ordered, value) / len(ordered) for item, value in values.items()}


def _weakest_db(values: Mapping[str, float], *, keeps_waveform: bool) -> float:
    """The least of the item's measures in dB."""
    # A mixture that is clean already has no failure tally, and nothing to gain: SI-SDR itself speaks for it.
    waveform = "si_sdr_improvement" if "failure_rate" in values else "si_sdr"
    keys = ("selectivity_db", "absent_suppression_db", *([waveform] if keeps_waveform else []))
    # The SDR of a target with that share cut out. Where there is no clean stem, nothing else shows such cuts.
    kept_db = -db(lost) if (lost := values.get("target_lost_rate")) else math.inf
    return min([kept_db, *(values[key] for key in keys if key in values)])
