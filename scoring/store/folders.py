"""Where scores are kept: one folder per system, holding `run.json` and `items.jsonl`."""

import os
import re
from pathlib import Path

import msgspec

from rightvoice.dataset.items import Build
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.scoring.store.records import SCORES_FORMAT_VERSION, ItemScore, Run, Scores
from rightvoice.util.files import UnreadableFile, digest, read_json, write_bytes, write_json

RUN = "run.json"
ITEMS = "items.jsonl"
RESCORE = "Run `rightvoice score` for this system again"

_PLAIN = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._+-]{0,78}[A-Za-z0-9_+-])?")
# Windows' device names, and names that a report's own files may take in the same folder.
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|.*\.(html|csv|json|md|tex|svg|lock)", re.IGNORECASE)


def scores_root(build: Build, scores_dir: Path | None = None) -> Path:
    return build.root / "scores" if scores_dir is None else Path(scores_dir).expanduser().absolute()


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


def load_scores(root: Path, name: str) -> Scores:
    run = load_run(root, name)
    if run is None:
        scored = list_systems(root)
        others = f"scored so far: {name_some(scored)}" if scored else "nothing is scored yet"
        raise RightVoiceError(root, f"{name!r} has no scores here ({others})", "Score it with `rightvoice score`")
    path = system_folder(root, name) / ITEMS
    if not path.is_file():
        raise RightVoiceError(path, "the file is missing", RESCORE)
    try:
        items = msgspec.json.Decoder(ItemScore).decode_lines(path.read_bytes())
    except msgspec.DecodeError as error:
        raise RightVoiceError(path, f"the file is damaged ({error})", RESCORE) from None
    if run.item_count is not None and run.item_count != len(items):
        raise RightVoiceError(path, f"it has {len(items)} items, and {RUN} expects {run.item_count}", RESCORE)
    return Scores(run, {item.id: item for item in items})


def save_scores(root: Path, scores: Scores) -> None:
    folder = system_folder(root, scores.run.system)
    write_bytes(folder / ITEMS, msgspec.json.Encoder().encode_lines(list(scores.items.values())))
    write_json(folder / RUN, msgspec.structs.replace(scores.run, item_count=len(scores.items)))


def outputs_folder(root: Path, run: Run) -> Path | None:
    """The folder that a run's outputs were read from. It may have gone since."""
    if run.outputs is None:
        return None
    return Path(os.path.normpath(system_folder(root, run.system).resolve() / run.outputs))


def _read_run(path: Path) -> Run:
    return read_json(path, Run, RESCORE, newest_format=SCORES_FORMAT_VERSION)
