"""Ties scores to the set's audio. Stems with hashes must match them, and a score keeps a digest of any others."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rightvoice.dataset.items import Build, Item, checked_pcm
from rightvoice.errors import RightVoiceError, counted, name_some
from rightvoice.scoring.store.records import Scores
from rightvoice.util.files import digest, file_digest
from rightvoice.util.jobs import Workers
from rightvoice.util.store import Store, stamp_of

SCORED_STEMS = ("mixture", "target", "partner", "target_early", "bystander", "background")
_OTHER_AUDIO = "the set's audio is not what it was scored on"
# By stem: the file's stamp when it was found to match, and the hash that it matched.
_Matched = dict[str, tuple[str | None, str]]


def check_stems(items: Sequence[Item], root: Path, workers: Workers) -> dict[str, Item]:
    """Refuses a changed stem before any work. The items come back by id, able to read their stems without hashing."""
    store, states, unknown = _store(root), {}, []
    for item in items:
        hashed = [stem for stem in SCORED_STEMS if stem in item.hashes]
        state = states[item.id] = {stem: (stamp_of(item.path(stem)), item.hashes[stem]) for stem in hashed}
        matched = store.find(item.id, _Matched) or {}
        if stems := [stem for stem in hashed if state[stem][0] is None or matched.get(stem) != state[stem]]:
            unknown.append((item, stems))
    # Hashing is some ten times as fast as scoring.
    team = workers.if_worth_starting(sum(item.duration_s for item, _ in unknown) / 10)
    for (item, _), _ in team.map(_check, unknown, "Checking stems", lambda task: task[0].duration_s):
        store.keep(item.id, states[item.id])
    return {
        item.id: replace(item, _stamps={stem: stamp for stem, (stamp, _) in states[item.id].items()}) for item in items
    }


def audio_digest(item: Item, root: Path | None) -> str:
    """Of all the item's stems: their hashes, or else their files, whose digests are remembered under `root`."""
    return digest(dict(item.hashes) or _file_digests(item, item.stems, root), length=12)


def why_stale(build: Build, root: Path | None, scores: Scores) -> str | None:
    """Why the scores are not of the set's audio as it is now, if they are not.

    Stems with hashes cannot change unnoticed. Nothing can be said of other stems under scorer 1.
    """
    signature = scores.run.signature
    if signature.build_id != build.id:
        return f"its scores are of build {signature.build_id[:40]}, and {build.root} is build {build.id}"
    stored = {key: score.audio_digest for key, score in scores.items.items() if score.audio_digest}
    if changed := [item.id for item in build if item.id in stored and stored[item.id] != audio_digest(item, root)]:
        return f"{_OTHER_AUDIO}, in {counted(len(changed), 'item')} ({name_some(changed, 4)})"
    # Scorer 2 kept one digest of the whole set.
    if whole := signature.settings.get("stems"):
        files = {key: own for item in build for key, own in _file_digests(item, SCORED_STEMS, root).items()}
        if whole != digest(files, length=10):
            return _OTHER_AUDIO
    return None


def _file_digests(item: Item, stems: Sequence[str], root: Path | None) -> dict[str, str]:
    digests = {}
    for stem in filter(item.has, stems):
        key, path = f"{item.id}/{stem}", item.path(stem)
        if not path.is_file():
            raise RightVoiceError(path, "the file is missing", item.remedy)
        digests[key] = _store(root).of_file(key, path, str, partial(file_digest, path)) if root else file_digest(path)
    return digests


def _store(root: Path) -> Store:
    """Every system shares it."""
    return Store(root / ".stems")


def _check(task: tuple[Item, list[str]]) -> None:
    item, stems = task
    for stem in stems:
        checked_pcm(item, stem)
