"""Adding a pack's scores to a build's own."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from rightvoice.dataset.items import Build
from rightvoice.errors import RightVoiceError, counted, name_some
from rightvoice.scoring.packs.checks import check_pack
from rightvoice.scoring.packs.pack_file import read_pack
from rightvoice.scoring.packs.packing import within
from rightvoice.scoring.stats.coverage import coverage, differences
from rightvoice.scoring.store import folders
from rightvoice.scoring.store.records import CONTROL_DIGEST, Run, Scores, is_control, migrated
from rightvoice.system_info import is_control_name
from rightvoice.util.files import write_bytes

_RENAME = "Give it another name with --system"
_ROUNDED = (
    "It was scored on a copy of this build whose samples are rounded otherwise, as on another kind of CPU. "
    "Scored on this copy, its figures could differ slightly."
)


@dataclass(frozen=True)
class Unpacked:
    """`notes` are what its user must know: what was replaced or left out, and what it is not ranked beside."""

    scores: Scores
    notes: tuple[str, ...]


def unpack_scores(
    build: Build, root: Path, path: Path, *, name: str | None = None, overwrite: bool = False
) -> Unpacked:
    pack = read_pack(path)
    rounded = check_pack(build, path, pack)
    # `within` also drops whatever the pack says of folders, so no later command can be led by it.
    scores = _named(within(build, Scores(migrated(pack.run), {item.id: item for item in pack.items})), name)
    notes = []
    if rounded:
        notes.append(_ROUNDED)
        warnings = tuple(dict.fromkeys((*scores.run.warnings, _ROUNDED)))
        scores = Scores(replace(scores.run, warnings=warnings), scores.items)
    if beyond := len(pack.items) - len(scores.items):
        notes.append(
            f"{counted(beyond, 'item')} beyond the quick subset are left out: unpack it on the full build for those."
        )
    folder = folders.system_folder(root, scores.run.system)
    folders.check_ours(root, scores.run.system)
    if any((folder / file).exists() for file in (folders.RUN, folders.ITEMS)):
        local = folders.published_scores(root, scores.run.system)
        if local and within(build, local) == scores:
            return Unpacked(local, ("These scores were here already, so nothing has changed.",))
        if not overwrite and not (local and _adds_words(local, scores)):
            cause = f"{scores.run.system} has other scores here"
            remedy = "Pass --overwrite" if is_control(scores) else f"{_RENAME}, or pass --overwrite"
            raise RightVoiceError(folder, cause, f"{remedy} to replace them")
        notes.append(f"They replace the scores that {scores.run.system} had here.")
    notes += _not_ranked(build, root, scores)
    _publish(root, scores)
    return Unpacked(scores, tuple(notes))


def _named(scores: Scores, name: str | None) -> Scores:
    run = scores.run
    name = run.system if name is None else name
    control = is_control(scores) and all(item.output_digest == CONTROL_DIGEST for item in scores.items.values())
    if control and name != run.system:
        cause = f"the pack is of the control {run.system}, which would be ranked as a system under another name"
        raise RightVoiceError(f"--system {name}", cause, "Leave --system out")
    if not control and is_control_name(name):
        raise RightVoiceError(name, "that is a control's name, and the pack is of a system", _RENAME)
    return Scores(replace(run, system=name), scores.items)


def _adds_words(local: Scores, scores: Scores) -> bool:
    """`report` scores the controls without words unasked, and such a scoring is no loss."""
    return (
        is_control(local)
        and local.run.signature.recogniser is None
        and scores.run.signature.recogniser is not None
        and local.items.keys() <= {item.id for item in scores.items.values() if not item.error}
        and set(local.run.with_metrics) <= set(scores.run.with_metrics)
    )


def _not_ranked(build: Build, root: Path, scores: Scores) -> Iterator[str]:
    own = coverage(build, scores, quick=False)
    if own.missing:
        yield f"It has no score for {counted(len(own.missing), 'item')}, so it is not ranked beside whole runs."
    reasons: dict[str, list[str]] = {}
    for run in _other_systems(root, scores.run):
        if changes := differences(scores.run.signature, run.signature):
            reasons.setdefault(f"its {'; its '.join(changes)}", []).append(run.system)
        elif coverage(build, Scores(run, {}), quick=False).scope != own.scope and not own.control:
            reasons.setdefault("one is of the quick subset, so use `rightvoice report --quick`", []).append(run.system)
    for reason, names in reasons.items():
        yield f"It will not be {'compared with' if own.control else 'ranked beside'} {name_some(names, 4)}: {reason}."


def _other_systems(root: Path, own: Run) -> Iterator[Run]:
    # Another system's damaged file is no reason to refuse this one.
    with suppress(RightVoiceError):
        for name in folders.list_systems(root):
            scores = None if name == own.system else folders.published_scores(root, name)
            if scores and not is_control(scores) and scores.run.signature.build_id == own.signature.build_id:
                yield scores.run


def _publish(root: Path, scores: Scores) -> None:
    """A new system appears whole or not at all. One that is replaced keeps `work/`, so scoring it again is quick."""
    folder = folders.system_folder(root, scores.run.system)
    root.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".unpacking-", dir=root) as scratch:
        folders.save_scores(Path(scratch), scores)
        staged = Path(scratch) / folder.name
        if not folder.exists():
            staged.rename(folder)
            return
        items = folder / folders.ITEMS
        with folders.publishing(root, scores.run.system):
            before = items.read_bytes() if items.is_file() else None
            try:
                for file in (folders.ITEMS, folders.RUN):
                    (staged / file).replace(folder / file)
            except BaseException:
                if before is not None and (staged / folders.RUN).exists():
                    write_bytes(items, before)
                raise
