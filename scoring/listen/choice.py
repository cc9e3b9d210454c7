"""Which items the listening page plays."""

from collections import Counter
from collections.abc import Sequence

from rightvoice.dataset.items import Build, Item
from rightvoice.scoring.stats.units import scored
from rightvoice.scoring.store.records import ItemScore, Scores
from rightvoice.system_info import CONTROL_NAMES

FAULT_MARKS = ("partner", "bystander", "invented", "lost")
# A long file is 20 MB a track, and would be the worst item by its length alone.
MOST_LONG_FILES = 1


def across_buckets(build: Build, scores: Sequence[Scores], count: int) -> list[Item]:
    """Each next item is the one whose labels have been heard least, among those the most systems were scored on."""
    systems = [one for one in scores if one.run.system not in CONTROL_NAMES]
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
    """Worst first: by words leaked, invented or lost a minute, then by how little was gained over the mixture."""

    def badness(item: Item) -> tuple[float, float]:
        score = scores.items[item.id]
        return sum(word.mark in FAULT_MARKS for word in score.words) / item.duration_s, -_gained_db(score)

    ranked = sorted((item for item in scored(scores, build.items) if item.kind != "swap"), key=badness, reverse=True)
    spare = {item.id for item in [item for item in ranked if item.kind == "long"][MOST_LONG_FILES:]}
    return [item for item in ranked if item.id not in spare][:count]


def _gained_db(score: ItemScore) -> float:
    # A mixture that is clean already has no failure tally, and nothing to gain: SI-SDR itself speaks for it.
    present = "si_sdr_improvement" if "failure_rate" in score.tallies else "si_sdr"
    total, items = score.tallies.get(present) or score.tallies.get("absent_suppression_db") or (0.0, 1.0)
    return total / items
