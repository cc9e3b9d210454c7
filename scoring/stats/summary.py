"""What a report or a comparison rests on: the build, its counts and its sources."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from rightvoice.dataset.items import Build, Item
from rightvoice.dataset.manifest import SourceInfo
from rightvoice.errors import counted
from rightvoice.scoring.metrics.basis import not_measured
from rightvoice.scoring.stats.coverage import Scope, scope_of
from rightvoice.scoring.stats.units import readers_of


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
    resampled: Literal["reader", "speaker", "recording"] = "reader"
    rests_on: tuple[str, ...] = ()
    not_measured: dict[str, str] = {}


def summarise_build(build: Build, *, quick: bool) -> BuildSummary:
    items = build.select(quick=quick)
    kinds = [item.kind for item in items]
    summary = BuildSummary(
        id=build.id,
        seed=build.info.seed if build.info else None,
        scope=scope_of(build, quick=quick),
        synthetic=bool(build.info and build.info.synthetic),
        sources=build.info.sources if build.info else {},
        clips=kinds.count("clip"),
        long=kinds.count("long"),
        absent=sum(item.target_absent and item.kind != "swap" for item in items),
        swap_triples=kinds.count("swap") // 3,
        readers=len({reader for item in items for reader in readers_of(item)}) or None,
        intervals=_intervals_rest_on(items),
    )
    if (imported := build.imported) is None:
        return summary
    if imported.global_speakers:
        intervals = "95% intervals resample speakers in both roles."
    else:
        intervals = "95% intervals resample recordings. They are too narrow if speakers recur among them."
    if len({item.trial.recording for item in items if item.trial}) == 1:
        intervals = "There is one recording, so 95% intervals hold for that recording alone."
    return replace(
        summary,
        sources={"recordings": SourceInfo(imported.source, imported.request, imported.recordings)},
        intervals=intervals,
        resampled="speaker" if imported.global_speakers else "recording",
        rests_on=build.notes,
        not_measured=not_measured(build),
    )


def _intervals_rest_on(items: Sequence[Item]) -> str:
    unknown = sum(not readers_of(item) for item in items)
    caution = "They are too narrow if those readers recur."
    if unknown == len(items):
        return f"The readers are unknown, so 95% intervals take items as independent. {caution}"
    if not any(item.partner_readers for item in items):
        return f"95% intervals resample target readers only, as the partners are unknown. {caution}"
    both = "95% intervals resample readers in both roles"
    return (
        f"{both}; with readers unknown, {counted(unknown, 'item')} count singly. {caution}" if unknown else f"{both}."
    )
