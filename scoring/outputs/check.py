"""Whether a folder of outputs can be scored, and if not, everything that is wrong with it at once."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec

from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.scoring.outputs.find import (
    Abstention,
    FolderOutputs,
    Found,
    OutputFile,
    Source,
    abstentions,
    find_outputs,
)
from rightvoice.scoring.outputs.read import Decoded, check_header
from rightvoice.scoring.outputs.remarks import describe_files, describe_missing, file_facts
from rightvoice.scoring.store.records import ItemScore, Scores
from rightvoice.system_info import SYSTEM_INFO, SystemInfo
from rightvoice.util.files import file_digest, read_json
from rightvoice.util.jobs import Workers
from rightvoice.util.store import Store

T = TypeVar("T")

# In place of the digest of an output that the system chose not to give.
ABSTAINED = "abstained"
_MOST_FAULTS_SHOWN = 10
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
    # Reading is some twenty times as fast as scoring.
    team = (workers or Workers(jobs=1)).if_worth_starting(sum(item.duration_s for item in items) / 20)
    files = [file for _, file in read_each(inventory, items, _described, team)]
    missing = tuple(item.id for item in items if item.id not in inventory.sources)
    partial_run = describe_missing(missing, _failures(missing, inventory.info))
    notes = (*inventory.warnings, *partial_run, *describe_files(files, inventory.info))
    return Checked(len(files), missing, notes)


def take_inventory(
    build: Build,
    outputs: FolderOutputs,
    items: Sequence[Item],
    required: Sequence[Item],
    remembered: Store | None = None,
) -> Inventory:
    """Find and digest the outputs of `items`. A file that its header condemns is not read, and gets a fault."""
    found = find_outputs(outputs.folder, [item.id for item in build])
    for folder in sorted({outputs.folder, *(path.parent for path in found.files.values())}):
        _refuse_another_builds(folder, build)
    info_path = outputs.folder / SYSTEM_INFO
    info = read_json(info_path, SystemInfo, "Delete it, or run the system again") if info_path.is_file() else None
    abstained = abstentions(outputs.folder)
    answered = found.files.keys() | abstained
    missing = [item.id for item in required if item.id not in answered]
    if missing or not any(item.id in answered for item in items):
        raise _missing_error(build, outputs, missing or [item.id for item in items], answered, found, info)
    sources: dict[str, Source] = {}
    digests, faults = {}, {}
    for item in items:
        if item.id in abstained:
            sources[item.id], digests[item.id] = Abstention(), ABSTAINED
        elif path := found.files.get(item.id):
            try:
                make = partial(_digest, path, item)
                digests[item.id] = remembered.of_file(item.id, path, str, make) if remembered else make()
                sources[item.id] = OutputFile(path, outputs.channel)
            except RightVoiceError as fault:
                faults[item.id] = fault
    mixed = f"The outputs are named in several ways ({name_some(found.patterns, 4)}): check that they are one system's."
    return Inventory(sources, digests, info, (mixed,) if len(found.patterns) > 1 else (), faults)


def read_each(
    inventory: Inventory, items: Sequence[Item], look: Callable[[Item, Decoded], T], workers: Workers
) -> Iterator[tuple[Item, T]]:
    """What `look` finds in each item's output, if it has one. Then the faults of all are raised at once."""
    faults = dict(inventory.faults)
    tasks = [(item, inventory.sources[item.id]) for item in items if item.id in inventory.sources]
    for (item, _), result in workers.map(partial(_read, look), tasks, "Checking outputs"):
        if isinstance(result, RightVoiceError):
            faults[item.id] = result
        else:
            yield item, result
    if found := [faults[item.id] for item in items if item.id in faults]:
        raise _all_faults(found)


def scored_sources(build: Build, folder: Path, scores: Scores, items: Sequence[Item]) -> dict[str, Source]:
    """The outputs of those items that are still in the folder as they were scored."""
    try:
        inventory = take_inventory(build, FolderOutputs(folder, scores.run.channel), items, required=())
    except RightVoiceError:
        return {}
    scored = {key: score.output_digest for key, score in scores.items.items()}
    return {key: source for key, source in inventory.sources.items() if inventory.digests[key] == scored.get(key)}


def _refuse_another_builds(folder: Path, build: Build) -> None:
    """Every build has a clip-0000 of 30 s, so nothing else would show the mistake."""
    path = folder / _OWNER
    if path.is_file() and (made_on := read_json(path, _MadeOn, "Delete it").build_id) != build.id:
        raise RightVoiceError(
            folder,
            f"`rightvoice run` made these outputs on build {made_on}, and {build.root} is build {build.id}",
            "Name their build with --build, or run the system on this one",
        )


def _digest(path: Path, item: Item) -> str:
    if path.is_symlink() and not path.exists():
        raise RightVoiceError(path, f"it is a link to {path.readlink()}, which is missing", "Make the link again")
    check_header(path, item)
    return file_digest(path)


def _read(look: Callable[[Item, Decoded], T], task: tuple[Item, Source]) -> T | RightVoiceError:
    item, source = task
    try:
        decoded = source.read(item)
    except RightVoiceError as fault:
        return fault
    return look(item, decoded)


def _described(item: Item, decoded: Decoded) -> ItemScore:
    return ItemScore(id=item.id, output_digest="", **file_facts(item, decoded))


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
    build: Build,
    outputs: FolderOutputs,
    missing: Sequence[str],
    answered: Set[str],
    found: Found,
    info: SystemInfo | None,
) -> RightVoiceError:
    cause = f"{len(missing)} of the outputs are missing: {name_some(missing)}{_failures(missing, info)}"
    if near := [name for item_id in missing[:3] for name in found.near_matches(item_id)]:
        cause += f". Near matches that cannot be taken with certainty: {name_some(dict.fromkeys(near), 6)}"
    remedy = "Write one <id>.wav for each (an empty file means silence)"
    if all(item.id in answered for item in build.select(quick=True)):
        remedy += ", or pass --quick: that subset is whole"
    elif answered:
        remedy += ", or pass --allow-missing for a run labelled partial"
    return RightVoiceError(outputs.folder, cause, remedy)
