"""What a report or a comparison rests on: the build, its counts and its sources."""

from collections.abc import Sequence

from msgspec import Struct

from rightvoice.dataset.items import Build, Item
from rightvoice.dataset.manifest import SourceInfo
from rightvoice.errors import counted
from rightvoice.scoring.metrics.basis import not_measured
from rightvoice.scoring.stats.coverage import Scope, scope_of


class BuildSummary(Struct, frozen=True, kw_only=True):
    """Counts are of the items in the report's scope. `seed` is `None` for a set that was not built here.

    `resampled` is what every count of `readers` counts. For an imported set, `rests_on` says in sentences how it is
    scored, and `not_measured` has each metric and control that it cannot have, with the reason.
    """

    id: str
    seed: int | None
    scope: Scope
    synthetic: bool
    sources: dict[str, SourceInfo]
    clips: int
    long: int
    absent: int
    swap_triples: int
    readers: int | None
    intervals: str
    resampled: str = "reader"
    rests_on: tuple[str, ...] = ()
    not_measured: dict[str, str] = {}


def summarise_build(build: Build, *, quick: bool) -> BuildSummary:
    items = build.select(quick=quick)
    kinds = [item.kind for item in items]
    return BuildSummary(
        id=build.id,
        seed=build.seed,
        scope=scope_of(build, quick=quick),
        synthetic=build.synthetic,
        sources=dict(build.sources),
        clips=kinds.count("clip"),
        long=kinds.count("long"),
        absent=sum(item.target_absent and item.kind != "swap" for item in items),
        swap_triples=kinds.count("swap") // 3,
        readers=len({cluster for item in items for cluster in item.clusters}) or None,
        intervals=_intervals_rest_on(build, items),
        resampled=build.resampled,
        rests_on=build.notes,
        not_measured=not_measured(build),
    )


def _intervals_rest_on(build: Build, items: Sequence[Item]) -> str:
    if len(recordings := {item.recording for item in items}) == 1 and None not in recordings:
        return "There is one recording, so 95% intervals hold for that recording alone."
    if build.resampled == "speaker":
        return "95% intervals resample speakers in both roles."
    if build.resampled != "reader":
        return f"95% intervals resample {build.resampled}s. They are too narrow if speakers recur among them."
    unknown = sum(not item.clusters for item in items)
    caution = "They are too narrow if those readers recur."
    if unknown == len(items):
        return f"The readers are unknown, so 95% intervals take items as independent. {caution}"
    if not any(item.partner_readers for item in items):
        return f"95% intervals resample target readers only, as the partners are unknown. {caution}"
    both = "95% intervals resample readers in both roles"
    return (
        f"{both}; with readers unknown, {counted(unknown, 'item')} count singly. {caution}" if unknown else f"{both}."
    )
