"""Whether a folder of outputs can be scored, and if not, everything that is wrong with it at once."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from rightvoice.audio import SAMPLE_RATE
from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.scoring.outputs.find import FolderOutputs, Found, OutputFile, Source, find_outputs
from rightvoice.scoring.outputs.read import Decoded, check_header, file_digest
from rightvoice.scoring.store.records import ItemScore
from rightvoice.system_info import SYSTEM_INFO, SystemInfo
from rightvoice.util.digest_memo import DigestMemo, stamp_of
from rightvoice.util.files import read_json
from rightvoice.util.jobs import Workers

_MOST_FAULTS_SHOWN = 10
# Starting worker processes takes as long as handling this much audio without a recogniser.
_WORTH_WORKERS_S = 1_800
_OWNER = ".rightvoice/owner.json"


class _MadeOn(msgspec.Struct):
    """What the scorer needs of the runner's record."""

    build_id: str


@dataclass(frozen=True)
class Inventory:
    """The outputs that are there, by item id, with digests of their content."""

    sources: Mapping[str, Source]
    digests: Mapping[str, str]
    info: SystemInfo | None = None
    warnings: tuple[str, ...] = ()
    faults: Mapping[str, RightVoiceError] = field(default_factory=dict)


@dataclass(frozen=True)
class Checked:
    """What `check` found in outputs that can be scored."""

    count: int
    missing: tuple[str, ...]
    notes: tuple[str, ...]


def check_outputs(
    build: Build,
    outputs: FolderOutputs,
    *,
    quick: bool = False,
    allow_missing: bool = False,
    workers: Workers | None = None,
) -> Checked:
    """Read every output as scoring would. Raises if any cannot be scored."""
    items = build.select(quick=quick)
    inventory = take_inventory(build, outputs, items, required=[] if allow_missing else items)
    files = check_contents(inventory, items, (), workers or Workers(jobs=1))
    missing = tuple(item.id for item in items if item.id not in inventory.sources)
    notes = (*inventory.warnings, *describe_missing(missing, inventory.info), *describe_files(files, inventory.info))
    return Checked(len(files), missing, notes)


def take_inventory(
    build: Build,
    outputs: FolderOutputs,
    items: Sequence[Item],
    required: Sequence[Item],
    memo: DigestMemo | None = None,
) -> Inventory:
    """Find and digest the outputs of `items`. A file that its header condemns is not read, and gets a fault."""
    found = find_outputs(outputs.folder, [item.id for item in build])
    for folder in sorted({outputs.folder, *(path.parent for path in found.files.values())}):
        _refuse_another_builds(folder, build)
    info_path = outputs.folder / SYSTEM_INFO
    info = read_json(info_path, SystemInfo, "Delete it, or run the system again") if info_path.is_file() else None
    missing = [item.id for item in required if item.id not in found.files]
    if missing or not any(item.id in found.files for item in items):
        raise _missing_error(build, outputs, missing or [item.id for item in items], found, info)
    sources, digests, faults = {}, {}, {}
    for item in items:
        if path := found.files.get(item.id):
            try:
                digests[item.id] = _digest(path, item, memo)
                sources[item.id] = OutputFile(path, outputs.channel)
            except RightVoiceError as fault:
                faults[item.id] = fault
    mixed = f"The outputs are named in several ways ({name_some(found.patterns, 4)}): check that they are one system's."
    return Inventory(sources, digests, info, (mixed,) if len(found.patterns) > 1 else (), faults)


def check_contents(
    inventory: Inventory, items: Sequence[Item], known: Container[tuple[str, str]], workers: Workers
) -> list[ItemScore]:
    """Decode the files whose id and digest are not `known` to be sound. Returns what they are like, without scores."""
    faults = {item.id: inventory.faults[item.id] for item in items if item.id in inventory.faults}
    tasks = [
        (item, source)
        for item in items
        if isinstance(source := inventory.sources.get(item.id), OutputFile)
        and (item.id, inventory.digests[item.id]) not in known
    ]
    files = []
    # Reading is some twenty times as fast as scoring.
    team = worth_starting(workers, sum(item.duration_s for item, _ in tasks) / 20)
    for (item, _), result in team.map(_inspect, tasks, "Checking outputs"):
        if isinstance(result, RightVoiceError):
            faults[item.id] = result
        else:
            files.append(result)
    if faults:
        raise _all_faults([faults[item.id] for item in items if item.id in faults])
    return files


def worth_starting(workers: Workers, audio_s: float) -> Workers:
    """This process alone, if the work would be over before others had started."""
    return Workers(jobs=1) if audio_s < _WORTH_WORKERS_S and not workers.scheduler else workers


def with_file_facts(score: ItemScore, item: Item, decoded: Decoded) -> ItemScore:
    if not len(decoded.samples):
        return msgspec.structs.replace(score, empty=True)
    return msgspec.structs.replace(
        score,
        sample_rate=None if decoded.sample_rate == SAMPLE_RATE else decoded.sample_rate,
        extra_samples=round((len(decoded.samples) / decoded.sample_rate - item.duration_s) * SAMPLE_RATE),
    )


def describe_files(scores: Sequence[ItemScore], info: SystemInfo | None) -> list[str]:
    """What had to be done to the outputs to score them."""
    notes = []
    if empty := sum(score.empty for score in scores):
        notes.append(f"{empty} of {len(scores)} outputs are empty, and count as silence.")
    if rates := [score.sample_rate for score in scores if score.sample_rate]:
        notes.append(f"{len(rates)} of {len(scores)} outputs are resampled from {name_some(sorted(set(rates)))} Hz.")
    # The runner keeps the tail that it flushes from a stream, which is no fault of the system's.
    changes = {-1: "padded"} if info and info.frame_times else {-1: "padded", 1: "trimmed"}
    for sign, what in changes.items():
        # Resampling rounds a length by a sample or two.
        if extras := [sign * score.extra_samples for score in scores if sign * score.extra_samples > 2]:
            most_s = max(extras) / SAMPLE_RATE
            notes.append(f"{len(extras)} of {len(scores)} outputs are {what}, by up to {most_s:.3f} s.")
    return notes


def describe_missing(missing: Sequence[str], info: SystemInfo | None) -> list[str]:
    if not missing:
        return []
    return [f"Partial: {len(missing)} items have no output ({name_some(missing)}){_failures(missing, info)}."]


def _refuse_another_builds(folder: Path, build: Build) -> None:
    """Every build has a clip-0000 of 30 s, so nothing else would show the mistake."""
    path = folder / _OWNER
    if path.is_file() and (made_on := read_json(path, _MadeOn, "Delete it").build_id) != build.id:
        raise RightVoiceError(
            folder,
            f"`rightvoice run` made these outputs on build {made_on}, and {build.root} is build {build.id}",
            "Name their build with --build, or run the system on this one",
        )


def _digest(path: Path, item: Item, memo: DigestMemo | None) -> str:
    stamp = stamp_of(path) if memo else None
    if memo and (known := memo.recall(item.id, stamp)):
        return known
    check_header(path, item)
    digest = file_digest(path)
    if memo:
        memo.remember(item.id, stamp, digest)
    return digest


def _inspect(task: tuple[Item, OutputFile]) -> ItemScore | RightVoiceError:
    item, source = task
    try:
        return with_file_facts(ItemScore(id=item.id, output_digest=""), item, source.read(item))
    except RightVoiceError as fault:
        return fault


def _all_faults(faults: list[RightVoiceError]) -> RightVoiceError:
    if len(faults) == 1:
        return faults[0]
    lines = [f"\n  {fault}" for fault in faults[:_MOST_FAULTS_SHOWN]]
    if len(faults) > _MOST_FAULTS_SHOWN:
        lines.append(f"\n  and {len(faults) - _MOST_FAULTS_SHOWN} more.")
    return RightVoiceError(f"{len(faults)} outputs", "they cannot be scored", f"Mend each of these:{''.join(lines)}")


def _failures(missing: Sequence[str], info: SystemInfo | None) -> str:
    failures = info.failures if info else {}
    reasons = [f"{item_id} ({' '.join(failures[item_id].split())[:200]})" for item_id in missing if item_id in failures]
    return f". The system failed on {name_some(reasons, 4)}" if reasons else ""


def _missing_error(
    build: Build, outputs: FolderOutputs, missing: Sequence[str], found: Found, info: SystemInfo | None
) -> RightVoiceError:
    cause = f"{len(missing)} of the outputs are missing: {name_some(missing)}{_failures(missing, info)}"
    if near := [name for item_id in missing[:3] for name in found.near_matches(item_id)]:
        cause += f". Near matches that cannot be taken with certainty: {name_some(dict.fromkeys(near), 6)}"
    remedy = "Write one <id>.wav for each (an empty file means silence)"
    if all(item.id in found.files for item in build.select(quick=True)):
        remedy += ", or pass --quick: that subset is whole"
    elif found.files:
        remedy += ", or pass --allow-missing for a run labelled partial"
    return RightVoiceError(outputs.folder, cause, remedy)
