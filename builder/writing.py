"""Writes a blueprint into a folder, item by item, so that a killed build resumes and shards can share the work."""

import csv
import io
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import get_args

import msgspec
from msgspec.structs import asdict, replace

from rightvoice.audio import pcm_hash, to_samples, write_pcm
from rightvoice.builder.blueprint import EDITION, Blueprint
from rightvoice.builder.dry import reels_holding, write_reel
from rightvoice.builder.exclusion import clips_in, uses_of, utterances_in
from rightvoice.builder.material.speech_bank import SpeechBank
from rightvoice.builder.plan.labels import label_buckets
from rightvoice.builder.render.stems import SourceFiles, render
from rightvoice.data_sources.records import Sources
from rightvoice.dataset.build_folder import read_build_info
from rightvoice.dataset.manifest import BUILD_INFO, DRY_INDEX, MANIFEST, SELECTION, BuildInfo, Kind, Plan, Row
from rightvoice.errors import RightVoiceError
from rightvoice.util.files import (
    PARTIAL_SUFFIX,
    UnreadableFile,
    atomic,
    remove,
    spreadsheet_text,
    write_bytes,
    write_json,
)
from rightvoice.util.jobs import Workers
from rightvoice.util.overwrite import check_replaceable, write_ours
from rightvoice.util.progress import notify

ROW_FILE = "row.json"
ATTRIBUTION = "attribution.csv"
CREDIT_COLUMNS = ("file", "kind", "label", "uploader", "licence", "url")
OPENINGS: dict[str, bytes | tuple[bytes, ...]] = {
    SELECTION: b'{\n "left_out": {\n  "speech"',
    ATTRIBUTION: f"{','.join(CREDIT_COLUMNS)}\n".encode(),
    MANIFEST: tuple(f'{{"id":"{kind}-'.encode() for kind in get_args(Kind)),
}
WAV_HEADER_BYTES = 44
FIRST_EDITION = "To build edition 1, install rightvoice at commit 82e8720"
NEW_FOLDER = "Choose a new folder with --out"


def write_build(root: Path, blueprint: Blueprint, workers: Workers, *, quick: bool) -> bool:
    """Returns whether the build is now whole: it is not while other shards have work left."""
    root = root.absolute()
    stored = _claim(root, blueprint.info)
    quick = quick and stored.rendered != "all"
    plans = [plan for plan in blueprint.plans if not quick or plan.quick or plan.kind == "swap"]
    reels = reels_holding(utterances_in(plans), blueprint.materials.speech)

    own_plans, own_reels = workers.share(plans), workers.share(reels)
    _clear_scratch(root / "items", {plan.id for plan in own_plans})
    _clear_scratch(root / "dry", {Path(reel.file).stem for reel in own_reels})
    todo = sorted((plan for plan in own_plans if not _finished_row(root, plan)), key=_rendering_order)
    if len(todo) < len(own_plans):
        notify(f"{len(own_plans) - len(todo)} of {len(own_plans)} items are already there.")
    _check_disk(root, todo)
    _render_items(root, todo, blueprint, workers)
    lacking = [reel for reel in own_reels if not (root / reel.file).is_file()]
    speech_root = blueprint.sources.speech.root.absolute()
    for _ in workers.map(partial(write_reel, root, speech_root), lacking, "Copying clean speech", unit="file"):
        pass

    rows = [_finished_row(root, plan) for plan in plans]
    if not all(rows) or not all((root / reel.file).is_file() for reel in reels):
        return False
    if uneven := _uneven_triples(filter(None, rows)):
        _render_items(root, [plan for plan in plans if plan.swap and plan.swap.triple in uneven], blueprint, workers)
        rows = [_finished_row(root, plan) for plan in plans]
    write_json(root / DRY_INDEX, dict(entry for reel in reels for entry in reel.index()), indent=0)
    selection = msgspec.json.encode(blueprint.selection | {"uses": uses_of(blueprint)})
    write_ours(root / SELECTION, msgspec.json.format(selection, indent=1) + b"\n", _opens_as_ours)
    write_ours(root / ATTRIBUTION, _attribution(plans, blueprint), _opens_as_ours)
    write_bytes(root / MANIFEST, msgspec.json.Encoder().encode_lines(rows))
    write_json(
        root / BUILD_INFO, replace(blueprint.info, rendered="all" if len(plans) == len(blueprint.plans) else "quick")
    )
    return True


def check_folder(root: Path, edition: int | None = None) -> None:
    """That this release can build that edition there. Cheap, so it is asked before any source is fetched or read."""
    if edition == 1:
        raise RightVoiceError("--edition 1", "this release no longer builds it", FIRST_EDITION)
    if edition not in (None, EDITION):
        raise RightVoiceError("--edition", "there is no such edition", f"Choose {EDITION}")
    if not (root / BUILD_INFO).exists():
        if any(root.glob("[!.]*")):
            raise RightVoiceError(root, "it holds files that are not a rightvoice build", NEW_FOLDER)
        return
    try:
        begun = read_build_info(root)
    except UnreadableFile as error:
        cause = f"it is damaged, or is not that of a rightvoice build: {error.cause}"
        raise RightVoiceError(root / BUILD_INFO, cause, NEW_FOLDER) from None
    if begun.edition == 1:
        cause = f"it holds a build of edition 1 ({begun.build_id}), which this release scores but cannot add to"
        raise RightVoiceError(root, cause, f"{FIRST_EDITION}. {NEW_FOLDER} for edition {EDITION}")
    # A finished build's manifest is ours however it was damaged: building again is how it is mended.
    tables = (SELECTION, ATTRIBUTION, MANIFEST) if begun.rendered == "none" else (SELECTION, ATTRIBUTION)
    check_replaceable([root / name for name in tables], _opens_as_ours)


def import_renderer() -> None:
    """For `Workers.warm_up`: this takes a worker seconds."""
    import pyroomacoustics  # noqa: F401


def _opens_as_ours(path: Path) -> bool:
    """For a table of which there is no record, as earlier releases kept none."""
    with path.open("rb") as file:
        return file.read(100).startswith(OPENINGS[path.name])


def _render_items(root: Path, plans: Sequence[Plan], blueprint: Blueprint, workers: Workers) -> None:
    tasks = [(plan, source_files(plan, blueprint.sources, blueprint.materials.speech)) for plan in plans]
    for _ in workers.map(partial(_write_item, root), tasks, "Rendering", cost=lambda task: task[0].duration_s):
        pass


def _uneven_triples(rows: Iterable[Row]) -> set[int]:
    """Those whose items do not share one mixture, as when a release that rounded otherwise rendered some of them."""
    mixtures = {(row.swap.triple, row.hashes["mixture.wav"]) for row in rows if row.swap}
    return {triple for triple, count in Counter(triple for triple, _ in mixtures).items() if count > 1}


def _rendering_order(plan: Plan) -> tuple[float, list[str]]:
    """Long files first, or one keeps a single worker busy at the end. Then by readers, whose speech stays decoded."""
    return -plan.duration_s, sorted(voice.reader for voice in plan.voices if voice.role != "bystander")


def _claim(root: Path, info: BuildInfo) -> BuildInfo:
    check_folder(root)
    if not (root / BUILD_INFO).exists():
        write_json(root / BUILD_INFO, info)
    stored = read_build_info(root)
    if stored.build_id != info.build_id:
        fields = ("seed", "counts", "sources", "recipe", "versions")
        differing = ", ".join(name for name in fields if getattr(stored, name) != getattr(info, name)) or "plans"
        raise RightVoiceError(
            root,
            f"it holds a different build ({stored.build_id}, seed {stored.seed}), with other {differing}",
            "Choose another folder with --out, or delete this one",
        )
    return stored


def _check_disk(root: Path, plans: Sequence[Plan]) -> None:
    needed = sum(2 * to_samples(plan.duration_s) * (6 + bool(plan.bystander_readers)) for plan in plans)
    free = shutil.disk_usage(root).free
    if needed > free:
        cause = f"the build needs {needed / 1e9:.1f} GB more, and {free / 1e9:.1f} GB is free"
        raise RightVoiceError(root, cause, "Free some space, choose another --out, or pass --quick")


def _clear_scratch(folder: Path, names: set[str]) -> None:
    """What a killed run left half written. Another shard's scratch may be in use, so only our own names go."""
    for path in folder.glob(f".*{PARTIAL_SUFFIX}"):
        if path.name.split(".")[1] in names:
            remove(path)


def source_files(plan: Plan, sources: Sources, bank: SpeechBank) -> SourceFiles:
    recordings = bank.recordings
    speech, rooms, noise = (
        Path(each.root if each else "").absolute() for each in (sources.speech, sources.rooms, sources.noise)
    )
    return SourceFiles({each: speech / recordings[each].utterance.file for each in utterances_in([plan])}, rooms, noise)


def _write_item(root: Path, task: tuple[Plan, SourceFiles]) -> None:
    plan, files = task
    rendered = render(plan, files)
    hashes = {f"{name}.wav": pcm_hash(pcm) for name, pcm in rendered.stems.items()}
    row = Row(**asdict(plan), measured=rendered.measured, buckets=label_buckets(plan, rendered.measured), hashes=hashes)
    # File by file, since a user may keep their own in the folder. The row comes last, and says that all are there.
    folder = root / "items" / plan.id
    for path in (folder / ROW_FILE, *folder.glob(f".*{PARTIAL_SUFFIX}")):
        remove(path)
    for name, pcm in rendered.stems.items():
        with atomic(folder / f"{name}.wav") as scratch:
            write_pcm(scratch, pcm)
    write_bytes(folder / ROW_FILE, msgspec.json.encode(row))


def _finished_row(root: Path, plan: Plan) -> Row | None:
    """The item's row, if all its files are there at their full size: a power cut can leave them short."""
    folder = root / "items" / plan.id
    with suppress(OSError, msgspec.DecodeError):
        row = msgspec.json.decode((folder / ROW_FILE).read_bytes(), type=Row)
        durations_s = {name: plan.sample.duration_s if name == "sample.wav" else plan.duration_s for name in row.hashes}
        if all(
            (folder / name).stat().st_size == WAV_HEADER_BYTES + 2 * to_samples(s) for name, s in durations_s.items()
        ):
            return row
    return None


def _attribution(plans: Sequence[Plan], blueprint: Blueprint) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(CREDIT_COLUMNS)
    for file in sorted(clips_in(plans)):
        clip = blueprint.materials.noise.clips[file]
        writer.writerow(spreadsheet_text(getattr(clip, column)) for column in CREDIT_COLUMNS)
    return text.getvalue()
