"""Ties a scoring to its stems. A build's must be the manifest's; those of a set made elsewhere join the signature."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rightvoice.dataset.items import Build, Item, checked_pcm
from rightvoice.scoring.outputs.check import worth_starting
from rightvoice.scoring.outputs.read import file_digest
from rightvoice.util.digest_memo import DigestMemo, stamp_of
from rightvoice.util.files import digest
from rightvoice.util.jobs import Workers

SCORED_STEMS = ("mixture", "target", "partner", "target_early", "bystander", "background")
# In the scores' folder, where every system shares it.
_MEMO = ".stems.json"


def check_stems(items: Sequence[Item], root: Path, workers: Workers) -> dict[str, Item]:
    """Refuses a changed stem before any work. The items come back by id, able to read their stems without hashing."""
    memo = DigestMemo(root / _MEMO)
    stamps = {item.id: {stem: stamp_of(item.path(stem)) for stem in _hashed_stems(item)} for item in items}
    unknown = []
    for item in items:
        hashes = item.hashes
        own = [stem for stem, stamp in stamps[item.id].items() if memo.recall(_key(item, stem), stamp) != hashes[stem]]
        unknown += [(item, own)] if own else []
    # Hashing is some ten times as fast as scoring.
    team = worth_starting(workers, sum(item.duration_s for item, _ in unknown) / 10)
    try:
        for (item, stems), _ in team.map(_check, unknown, "Checking stems", lambda task: task[0].duration_s):
            for stem in stems:
                memo.remember(_key(item, stem), stamps[item.id][stem], item.hashes[stem])
    finally:
        memo.save()
    return {item.id: replace(item, _stamps=stamps[item.id]) for item in items}


def stems_digest(build: Build, root: Path) -> str | None:
    """Of a set made elsewhere, whose id does not cover every stem. The id stays, because stored scores carry it."""
    if build.info or build.imported:
        return None
    memo, digests = DigestMemo(root / _MEMO), {}
    for item in build:
        for stem in filter(item.has, SCORED_STEMS):
            key, stamp = _key(item, stem), stamp_of(item.path(stem))
            if (known := memo.recall(key, stamp)) is None:
                memo.remember(key, stamp, known := file_digest(item.path(stem)))
            digests[key] = known
    memo.save()
    return digest(digests, length=10)


def _hashed_stems(item: Item) -> list[str]:
    return [stem for stem in item.hashes if stem in SCORED_STEMS]


def _key(item: Item, stem: str) -> str:
    return f"{item.id}/{stem}"


def _check(task: tuple[Item, list[str]]) -> None:
    item, stems = task
    for stem in stems:
        checked_pcm(item, stem)
