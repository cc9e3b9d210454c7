"""Which items are diagnosed. The choice depends on the build alone, so all systems get the same ones."""

from collections import Counter
from collections.abc import Sequence

from rightvoice.dataset.items import Build, Item
from rightvoice.util.streams import stream


def reader_of(item: Item) -> str:
    """An item whose reader is unknown counts as a reader of its own."""
    return item.target_reader or item.id


def with_target(build: Build, *, quick: bool) -> list[Item]:
    """Swap triples would repeat a mixture, and an absent target has no voice to keep."""
    return [item for item in build.select(quick=quick) if item.kind != "swap" and not item.target_absent]


def balanced(items: Sequence[Item], count: int | None, build_id: str) -> list[Item]:
    """Every reader once before any twice, with the sexes in turn. A larger count only adds items."""
    if count is None:
        return list(items)
    seen: Counter[object] = Counter()
    order: dict[str, tuple[int, int, int]] = {}
    for item in sorted(items, key=lambda item: stream(0, build_id, item.id, "diagnose").random()):
        lap = seen[reader_of(item)]
        of_sex = (lap, item.buckets.get("target_sex"))
        order[item.id] = (lap, seen[of_sex], len(order))
        seen.update([reader_of(item), of_sex])
    chosen = set(sorted(order, key=order.__getitem__)[:count])
    return [item for item in items if item.id in chosen]
