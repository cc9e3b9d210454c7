"""Which items the listening page plays."""

import math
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
    """Each next item is the one whose labels have been heard least, among those the most systems were scored on."""
    systems = [one for one in scores if not is_control(one)]
    times_scored = Counter(item.id for one in systems for item in scored(one, build.items))
    waiting = [item for item in build if item.kind != "swap"] or list(build)
    heard: Counter[tuple[str, str]] = Counter()
    chosen: list[Item] = []

    def merit(item: Item) -> tuple[int, float]:
        return times_scored[item.id], sum(1 / (1 + heard[label]) ** 2 for label in item.buckets.items())

    while waiting and len(chosen) < count:
        chosen.append(max(waiting, key=merit))
        heard.update(chosen[-1].buckets.items())
        enough_long = sum(item.kind == "long" for item in chosen) >= MOST_LONG_FILES
        waiting = [item for item in waiting if item is not chosen[-1] and not (enough_long and item.kind == "long")]
    return sorted(chosen, key=lambda item: item.index)


def worst_items(build: Build, scores: Scores, count: int, oracle: Scores | None = None) -> list[Item]:
    """Wrong speaker or muted first; then, if `ranks_by_words`, by its own wrong words a minute; then by the signal."""
    reference = oracle if ranks_by_words(build, scores, oracle) else None

    def badness(item: Item) -> tuple[bool, float, float]:
        score = scores.items[item.id]
        values = item_values(score)
        faults = count_faults(judge(score.words, reference.items[item.id].words)).total() if reference else 0
        return (
            any(values.get(key) for key in OUTRIGHT_FAILURES),
            faults / item.duration_s,
            -_gained_db(values, keeps_waveform="not_waveform_preserving" not in scores.run.flags),
        )

    ranked = sorted(_ranked_items(build, scores), key=badness, reverse=True)
    spare = {item.id for item in [item for item in ranked if item.kind == "long"][MOST_LONG_FILES:]}
    return [item for item in ranked if item.id not in spare][:count]


def ranks_by_words(build: Build, scores: Scores, oracle: Scores | None) -> bool:
    """Only if the oracle has words for every item: one without would be charged with the recogniser's errors."""
    oracle, items = heard_alike(scores, oracle), _ranked_items(build, scores)
    return oracle is not None and has_words(scores) and len(scored(oracle, items)) == len(items)


def _ranked_items(build: Build, scores: Scores) -> list[Item]:
    return [item for item in scored(scores, build.items) if item.kind != "swap"]


def _gained_db(values: Mapping[str, float], *, keeps_waveform: bool) -> float:
    """The least of the item's measures in dB."""
    # A mixture that is clean already has no failure tally, and nothing to gain: SI-SDR itself speaks for it.
    waveform = "si_sdr_improvement" if "failure_rate" in values else "si_sdr"
    keys = ("selectivity_db", "absent_suppression_db", *([waveform] if keeps_waveform else []))
    # The SDR of a target with that share cut out. Where there is no clean stem, nothing else shows such cuts.
    kept_db = -db(lost) if (lost := values.get("target_lost_rate")) else math.inf
    return min([kept_db, *(values[key] for key in keys if key in values)])
