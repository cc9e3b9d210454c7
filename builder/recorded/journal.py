"""What an import has learnt and written so far, by a digest of what it was made from, so that it can resume."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import xxhash

from rightvoice.dataset.trials import WORK_FOLDER
from rightvoice.errors import RightVoiceError
from rightvoice.util.digest_memo import DigestMemo, stamp_of
from rightvoice.util.files import UnreadableFile, digest, read_json, write_json
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import progress_bar

T = TypeVar("T")


class ImportJournal:
    def __init__(self, root: Path, workers: Workers) -> None:
        self._folder, self._workers = root / WORK_FOLDER, workers

    def file_digests(self, paths: Iterable[Path]) -> dict[Path, str]:
        memo, digests = DigestMemo(self._folder / "files.json"), dict.fromkeys(paths, "")
        with progress_bar("Reading", len(digests), "file") as bar:
            for path in digests:
                if not path.is_file():
                    raise RightVoiceError(path, "the file is missing", "Restore it")
                # By a digest, so that a set that is passed on does not show where its sources were.
                name, stamp = digest(ascii(str(path.absolute()))), stamp_of(path)
                if (known := memo.recall(name, stamp)) is None:
                    memo.remember(name, stamp, known := _file_digest(path))
                digests[path] = known
                bar.update()
        memo.save()
        return digests

    def results(
        self,
        label: str,
        function: Callable[[Any], T],
        tasks: Mapping[str, object],
        kind: type[T],
        holds: Callable[[T], bool] = lambda _: True,
    ) -> dict[str, T]:
        """`function` of each task, by its key. A kept result is used if it still `holds`."""
        done = {}
        for key in tasks:
            with suppress(UnreadableFile):
                if holds(kept := read_json(self._folder / f"{key}.json", kind, "")):
                    done[key] = kept
        todo = [(function, key, task) for key, task in tasks.items() if key not in done]
        for (_, key, _), result in self._workers.map(_call, todo, label):
            write_json(self._folder / f"{key}.json", result, indent=0)
            done[key] = result
        return done


def _call(job: tuple[Callable[[Any], T], str, object]) -> T:
    return job[0](job[2])


def _file_digest(path: Path) -> str:
    hasher = xxhash.xxh3_128()
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            hasher.update(chunk)
    return hasher.hexdigest()
