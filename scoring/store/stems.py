"""Ties scores to the set's audio. Stems with hashes must match them; the digest of any others joins the signature."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rightvoice.dataset.items import Build, Item, checked_pcm
from rightvoice.util.files import digest, file_digest
from rightvoice.util.jobs import Workers
from rightvoice.util.store import Store, stamp_of

SCORED_STEMS = ("mixture", "target", "partner", "target_early", "bystander", "background")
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


def stems_digest(build: Build, root: Path | None) -> str | None:
    """Of a set without hashes, whose id does not cover every stem. The files' digests are remembered under `root`."""
    digests = {}
    for item in (item for item in build if not item.hashes):
        for stem in filter(item.has, SCORED_STEMS):
            key, path = f"{item.id}/{stem}", item.path(stem)
            make = partial(file_digest, path)
            digests[key] = _store(root).of_file(key, path, str, make) if root else make()
    return digest(digests, length=10) if digests else None


def _store(root: Path) -> Store:
    """Every system shares it."""
    return Store(root / ".stems")


def _check(task: tuple[Item, list[str]]) -> None:
    item, stems = task
    for stem in stems:
        checked_pcm(item, stem)
