"""Where scores are kept: one folder per system, holding `run.json` and `items.jsonl`."""

import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
import xxhash
from filelock import FileLock

from rightvoice.dataset.items import Build
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.scoring.store.records import SCORES_FORMAT_VERSION, ItemScore, Run, Scores, migrated
from rightvoice.system_info import SYSTEM_INFO, SystemInfo
from rightvoice.util.files import UnreadableFile, digest, file_digest, read_json, write_bytes, write_json
from rightvoice.util.overwrite import check_replaceable
from rightvoice.util.store import Store

RUN = "run.json"
ITEMS = "items.jsonl"
RESCORE = "Run `rightvoice score` for this system again"

_PLAIN = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._+-]{0,78}[A-Za-z0-9_+-])?")
# Windows' device names, and names that a report's own files may take in the same folder.
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|.*\.(html|csv|json|md|tex|svg|lock)", re.IGNORECASE)


def scores_root(build: Build, scores_dir: Path | None = None) -> Path:
    if scores_dir is None:
        return build.home / "scores"
    root = Path(scores_dir).expanduser().absolute()
    if build.shipped_scores and root.resolve() in (build.root.resolve(), build.shipped_scores.resolve()):
        raise RightVoiceError(
            f"--scores {scores_dir}", "the set's own files are there", "Leave it out, or name another"
        )
    return root


def system_folder(root: Path, name: str) -> Path:
    """A name is the user's text. A plain one is its own folder; any other gets a safe one that no other name has.

    >>> system_folder(Path("scores"), "my-model_v1.2").name, system_folder(Path("scores"), "../a b").name[:4]
    ('my-model_v1.2', 'a-b~')
    """
    if not name.strip() or not name.isprintable():
        raise RightVoiceError(f"the system name {name!r}", "it is empty or has control characters", "Choose another")
    if _PLAIN.fullmatch(name) and not _RESERVED.fullmatch(name):
        return root / name
    readable = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:40]
    return root / f"{readable or 'system'}~{digest(name, length=10)}"


def work_folder(root: Path, name: str) -> Path:
    """A system's per-item results. Deleting it costs only time."""
    return system_folder(root, name) / "work"


def output_digests(root: Path, name: str) -> Store:
    """Of a system's output files, by item id."""
    return Store(work_folder(root, name) / "digests")


def check_ours(root: Path, name: str) -> None:
    """Refuses a folder whose two files are not scores. Beside per-item results, they are ours even when damaged."""
    folder = system_folder(root, name)
    ours = bool(published_run(root, name)) or any(work_folder(root, name).glob("items-*"))
    check_replaceable([folder / RUN, folder / ITEMS], lambda _: ours, "Move it away, or use another name or --scores")


def publishing(root: Path, name: str) -> FileLock:
    """Held while a system's two files are replaced."""
    work_folder(root, name).mkdir(parents=True, exist_ok=True)
    return FileLock(work_folder(root, name) / "publish.lock")


def list_systems(root: Path) -> list[str]:
    """The names of the scored systems, sorted."""
    names = {path.parent: _read_run(path).system for path in root.glob(f"*/{RUN}")}
    return sorted(name for folder, name in names.items() if system_folder(root, name) == folder)


def load_run(root: Path, name: str) -> Run | None:
    """`None` for a system that has not been scored."""
    path = system_folder(root, name) / RUN
    if not path.is_file():
        return None
    run = _read_run(path)
    if run.system != name:
        raise RightVoiceError(
            path, f"it holds the scores of {run.system!r}, not of {name!r}", "Use that name, or move the folder away"
        )
    return run


def published_run(root: Path, name: str) -> Run | None:
    """As `load_run`, for a scoring that is about to replace it: a damaged file is as good as none."""
    try:
        return load_run(root, name)
    except UnreadableFile:
        return None


def published_scores(root: Path, name: str) -> Scores | None:
    """The same, with the items."""
    if published_run(root, name):
        with suppress(RightVoiceError):
            return load_scores(root, name)
    return None


def load_scores(root: Path, name: str) -> Scores:
    run = load_run(root, name)
    if run is None:
        scored = list_systems(root)
        others = f"scored so far: {name_some(scored)}" if scored else "nothing is scored yet"
        raise RightVoiceError(root, f"{name!r} has no scores here ({others})", "Score it with `rightvoice score`")
    path = system_folder(root, name) / ITEMS
    if not path.is_file():
        raise RightVoiceError(path, "the file is missing", RESCORE)
    data = path.read_bytes()
    try:
        lines = msgspec.json.Decoder(ItemScore).decode_lines(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise RightVoiceError(path, f"the file is damaged ({error})", RESCORE) from None
    items = {item.id: item for item in lines}
    expected = len(lines) if run.item_count is None else run.item_count
    if not len(items) == len(lines) == expected:
        repeats = "" if len(items) == len(lines) else f" in {len(lines)} lines"
        raise RightVoiceError(path, f"it has {len(items)} items{repeats}, and {RUN} expects {expected}", RESCORE)
    if run.items_digest and run.items_digest != _lines_digest(data):
        cause = f"its {len(lines)} lines are not the {expected} that {RUN} was saved with: at least one was changed"
        raise RightVoiceError(path, cause, RESCORE)
    return Scores(migrated(_with_later_probe(root, run, items)), items)


def _with_later_probe(root: Path, run: Run, items: dict[str, ItemScore]) -> Run:
    """`probe` writes beside the outputs. What it found after scoring counts if they are still the ones scored."""
    if not (run.info and (folder := outputs_folder(root, run))):
        return run
    with suppress(RightVoiceError, OSError):
        found_ms = read_json(folder / SYSTEM_INFO, SystemInfo, RESCORE).look_ahead_ms
        if found_ms not in (None, run.info.look_ahead_ms):
            digests = output_digests(root, run.system)
            if all(_is_scored_output(folder / f"{item.id}.wav", item, digests) for item in items.values()):
                return msgspec.structs.replace(run, info=msgspec.structs.replace(run.info, look_ahead_ms=found_ms))
    return run


def _is_scored_output(path: Path, item: ItemScore, digests: Store) -> bool:
    return digests.of_file(item.id, path, str, partial(file_digest, path)) == item.output_digest


def save_scores(root: Path, scores: Scores) -> Scores:
    """Returns them as they will be read back."""
    folder = system_folder(root, scores.run.system)
    data = msgspec.json.Encoder().encode_lines(list(scores.items.values()))
    run = msgspec.structs.replace(scores.run, item_count=len(scores.items), items_digest=_lines_digest(data))
    write_bytes(folder / ITEMS, data)
    write_json(folder / RUN, run)
    return Scores(run, scores.items)


def _lines_digest(data: bytes) -> str:
    """Whatever the line ends: git changes them on Windows."""
    return xxhash.xxh3_64_hexdigest(b"".join(data.splitlines()))


def outputs_path(root: Path, name: str, folder: Path) -> str:
    """`Run.outputs` for a folder. It is relative, so that the two can be moved together."""
    try:
        return Path(os.path.relpath(folder.resolve(), system_folder(root, name).resolve())).as_posix()
    except ValueError:  # on another drive
        return folder.resolve().as_posix()


def outputs_folder(root: Path, run: Run) -> Path | None:
    """The folder that a run's outputs were read from. It may have gone since."""
    if run.outputs is None:
        return None
    return Path(os.path.normpath(system_folder(root, run.system).resolve() / run.outputs))


def _read_run(path: Path) -> Run:
    return read_json(path, Run, RESCORE, newest_format=SCORES_FORMAT_VERSION)
