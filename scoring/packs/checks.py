"""Whether a pack's scores are sound, and are of this build's audio by a scorer that this release knows."""

import math
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import asdict

from rightvoice.dataset.items import Build
from rightvoice.dataset.manifest import Measured
from rightvoice.errors import RightVoiceError, counted, name_some
from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.packs.pack_file import PACK_AGAIN, Pack, hashes_digest
from rightvoice.scoring.stats.coverage import scope_of
from rightvoice.scoring.store.records import SCORER_VERSION, ItemScore, Scores, Tally
from rightvoice.scoring.store.stems import why_stale
from rightvoice.scoring.views.display.terminal import printable

# No scoring comes near it, and sums of squares stay finite.
_LARGEST_NUMBER = 1e12
_LONGEST_NAME = 500
_ROUNDING = 1e-6
# Of a metric that names no limits of its own.
_UNIT_LIMITS: dict[str, tuple[float, float]] = {
    "share": (0, 1),
    **dict.fromkeys(("ratio", "per_min", "windows_per_min"), (0, math.inf)),
}
# Without AVX2, a coded mixture's level moves by up to about 0.1 dB, and the other measures stay as they are.
_LEVEL_TOLERANCE_DB = 0.5
# Of seconds and shares.
_OTHER_TOLERANCE = 0.02


def check_pack(build: Build, path: Path, pack: Pack) -> list[str]:
    """Returns the ids of the items whose samples are only rounded otherwise."""
    if fault := next(_faults(pack), None):
        raise RightVoiceError(path, f"the file is damaged ({fault})", PACK_AGAIN)
    rounded, changed = _differing_items(build, pack)
    if found := list(_differences(build, pack, changed)):
        causes, remedies = zip(*found, strict=True)
        raise RightVoiceError(path, printable("; ".join(causes))[:1000], ". ".join(remedies))
    return rounded


def _faults(pack: Pack) -> Iterator[str]:
    run, ids = pack.run, {item.id for item in pack.items}
    if not ids:
        yield "it has no scores"
    if len(ids) != len(pack.items) or ids != pack.audio.keys():
        yield "its items are repeated, or are not those that it has hashes for"
    if not run.system.strip() or not run.system.isprintable() or len(run.system) > _LONGEST_NAME:
        yield "its system has no usable name"
    if max(map(abs, (run.delay_samples, run.gain_db, *(run.delay_range_samples or ())))) > _LARGEST_NUMBER:
        yield "it has a number that no scoring gives"
    for item in pack.items:
        if what := next(_impossible(item), None):
            yield printable(f"it has a number that no scoring gives: {what[:40]} of {item.id[:40]}")


def _impossible(item: ItemScore) -> Iterator[str]:
    """The names of the values that cannot be."""
    for tallies in (item.tallies, item.v1, *(part for labels in item.parts.values() for part in labels.values())):
        yield from (key for key, tally in tallies.items() if not _possible(key, tally))
    for key, values in item.observations.items():
        yield from (key for value in values if not _possible(key, (value, 1)))
    others = [item.delay_samples, item.delay_past_limit_s, item.drift_ppm, item.swap_level_db, item.extra_samples]
    others += [time_s for word in item.words for time_s in (word.start_s, word.end_s)]
    if any(abs(number or 0) > _LARGEST_NUMBER for number in others):
        yield "a time or level"


def _possible(key: str, tally: Tally) -> bool:
    total, count = tally
    if count < 0 or max(abs(total), count) > _LARGEST_NUMBER or abs(total) > _LARGEST_NUMBER * count > 0:
        return False
    if not (count and (metric := METRICS.get(key))):
        return True
    low, high = metric.limits or _UNIT_LIMITS.get(metric.unit, (-math.inf, math.inf))
    # A model's opinion score can stray a little off its scale.
    slack = (high - low) / 20 if metric.unit == "score" else _ROUNDING
    return low - slack <= total / count <= high + slack


def _differences(build: Build, pack: Pack, changed: list[str]) -> Iterator[tuple[str, str]]:
    """Each with its remedy."""
    signature = pack.run.signature
    if (version := signature.scorer_version) > SCORER_VERSION:
        yield f"it is by scorer {version}, and this release has scorer {SCORER_VERSION}", "Upgrade rightvoice"
    if signature.build_id != build.id:
        yield (
            f"it is of build {signature.build_id[:40]}, and {build.root} is build {build.id}",
            "Name its build with --build: the same sources, seed and options make it",
        )
        return
    here = {item.id for item in build}
    remedy = "Copy the build that it was scored on, or score the system on yours"
    if changed:
        cause = (
            f"the build id is the same, but the audio differs in {len(changed)} of {counted(len(pack.audio), 'item')}"
        )
        yield f"{cause} ({name_some(changed, 4)})", remedy
    unknown = [item_id[:40] for item_id in pack.audio if item_id not in here]
    # A quick build shares its id with the full one.
    if unknown and (scope_of(build, quick=False) == "full" or len(unknown) == len(pack.audio)):
        yield f"it has {counted(len(unknown), 'item')} that this build lacks ({name_some(unknown, 4)})", remedy
    # Nothing is remembered among the scores, where a refused pack must leave no trace.
    if stale := why_stale(build, None, Scores(pack.run, {item.id: item for item in pack.items})):
        yield stale, remedy


def _differing_items(build: Build, pack: Pack) -> tuple[list[str], list[str]]:
    """The ids of the items whose hashes differ: those that rounding explains, and the others.

    Earlier releases rendered other last bits, which differed between processors too, and Opus and AMR then make other
    errors of the same size. So the hashes differ, while what the builder measured stays nearly the same.
    """
    rounded: list[str] = []
    changed: list[str] = []
    for item in build:
        if item.id in pack.audio and pack.audio[item.id] != hashes_digest(item):
            theirs = pack.measured.get(item.id)
            (rounded if item.measured and theirs and _alike(item.measured, theirs) else changed).append(item.id)
    return rounded, changed


def _alike(ours: Measured, theirs: Measured) -> bool:
    for name, own in asdict(ours).items():
        other = getattr(theirs, name)
        tolerance = _LEVEL_TOLERANCE_DB if name.endswith("_db") else _OTHER_TOLERANCE
        if own != other and (own is None or other is None or abs(own - other) > tolerance):
            return False
    return True
