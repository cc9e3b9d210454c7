"""Which items the listening page plays."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from rightvoice.dataset.items import Build, Item
from rightvoice.scoring.controls import is_control
from rightvoice.scoring.stats.coverage import item_values
from rightvoice.scoring.stats.units import scored
from rightvoice.scoring.store.records import Scores

OUTRIGHT_FAILURES = ("confusion_rate", "muted_rate")
FAULT_MARKS = ("partner", "bystander", "invented", "lost")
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


def worst_items(build: Build, scores: Scores, count: int) -> list[Item]:
    """Wrong speaker or muted first; then by words leaked, invented or lost a minute; then by the least dB gained."""
    keeps_waveform = "not_waveform_preserving" not in scores.run.flags

    def badness(item: Item) -> tuple[bool, float, float]:
        score = scores.items[item.id]
        values = item_values(score)
        return (
            any(values.get(key) for key in OUTRIGHT_FAILURES),
            sum(word.mark in FAULT_MARKS for word in score.words) / item.duration_s,
            -_gained_db(values, keeps_waveform=keeps_waveform),
        )

    ranked = sorted((item for item in scored(scores, build.items) if item.kind != "swap"), key=badness, reverse=True)
    spare = {item.id for item in [item for item in ranked if item.kind == "long"][MOST_LONG_FILES:]}
    return [item for item in ranked if item.id not in spare][:count]


def _gained_db(values: Mapping[str, float], *, keeps_waveform: bool) -> float:
    # A mixture that is clean already has no failure tally, and nothing to gain: SI-SDR itself speaks for it.
    waveform = "si_sdr_improvement" if "failure_rate" in values else "si_sdr"
    keys = ("selectivity_db", "absent_suppression_db", *([waveform] if keeps_waveform else []))
    return min((values[key] for key in keys if key in values), default=math.inf)
