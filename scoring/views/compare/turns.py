"""Turn-taking metrics are paired only where both sides have them from one VAD. The rest compare in any case."""

from msgspec.structs import replace

from rightvoice.scoring.metrics.catalogue import TURN_KEYS
from rightvoice.scoring.store.records import Scores


def why_turns_are_not_paired(a: Scores, b: Scores) -> str | None:
    both = f"{a.run.system} and {b.run.system}"
    if lacking := [one.run.system for one in (a, b) if not has_turns(one)]:
        return f"Turn-taking is not compared. To add it, score {' and '.join(lacking)} again with --with turns."
    if a.run.signature.vad != b.run.signature.vad:
        return (
            f"Turn-taking is not compared: {both} had different VAD settings ({a.run.signature.vad} against "
            f"{b.run.signature.vad}). Score one again with the other's --vad."
        )
    return None


def has_turns(scores: Scores) -> bool:
    return any(key in item.tallies for item in scores.items.values() for key in TURN_KEYS)


def without_turns(scores: Scores) -> Scores:
    items = {
        item_id: replace(item, tallies={key: own for key, own in item.tallies.items() if key not in TURN_KEYS})
        for item_id, item in scores.items.items()
    }
    return Scores(replace(scores.run, signature=scores.run.signature.with_vad(None)), items)
