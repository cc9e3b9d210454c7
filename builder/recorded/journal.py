"""What an import has learnt and written so far, by a digest of what it was made from, so that it can resume."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from rightvoice.dataset.trials import WORK_FOLDER
from rightvoice.errors import RightVoiceError
from rightvoice.util.files import digest, file_digest
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import progress_bar
from rightvoice.util.store import Store

T = TypeVar("T")


class ImportJournal:
    def __init__(self, root: Path, workers: Workers) -> None:
        self._store, self._workers = Store(root / WORK_FOLDER, must_keep=True), workers

    def claim(self) -> AbstractContextManager[bool]:
        """False if another import is at work in the folder."""
        return self._store.claim("import", wait=False)

    @property
    def has_written(self) -> bool:
        """Whether an import came as far as writing a manifest here."""
        return bool(self._store.find("written", bool))

    def note_writing(self) -> None:
        self._store.keep("written", True)

    def file_digests(self, paths: Iterable[Path]) -> dict[Path, str]:
        digests = dict.fromkeys(paths, "")
        with progress_bar("Reading", len(digests), "file") as bar:
            for path in digests:
                if not path.is_file():
                    raise RightVoiceError(path, "the file is missing", "Restore it")
                # By a digest, so that a set that is passed on does not show where its sources were.
                name = digest(ascii(str(path.absolute())))
                digests[path] = self._store.of_file(name, path, str, partial(file_digest, path))
                bar.update()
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
        done = {key: kept for key in tasks if (kept := self._store.find(key, kind)) is not None and holds(kept)}
        todo = [(function, key, task) for key, task in tasks.items() if key not in done]
        for (_, key, _), result in self._workers.map(_call, todo, label):
            self._store.keep(key, result)
            done[key] = result
        return done


def _call(job: tuple[Callable[[Any], T], str, object]) -> T:
    return job[0](job[2])
