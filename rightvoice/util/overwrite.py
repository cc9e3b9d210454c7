"""The one rule for files that share a folder with a user's own: no command replaces a file that it did not write.

A folder's `.rightvoice/written/` has the digest of each such file, so one that was edited since is the user's too.
Where there is no such record, `recognise` may know the file by its content, as it must for those of earlier releases.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rightvoice.errors import RightVoiceError
from rightvoice.util.files import atomic, digest, file_digest
from rightvoice.util.store import Store

Recognise = Callable[[Path], bool]
MOVE_IT = "Move it away, or name another folder"


def is_ours(path: Path, recognise: Recognise | None = None) -> bool:
    """Whether an existing file may be replaced or deleted."""
    if not path.is_file():
        return False
    if written := _written(path):
        return file_digest(path) in written
    return recognise is not None and recognise(path)


def check_replaceable(paths: Iterable[Path], recognise: Recognise | None = None, remedy: str = MOVE_IT) -> None:
    """Call it with all of a command's files before writing any, so that a refusal leaves the folder as it was."""
    for path in paths:
        if os.path.lexists(path) and not is_ours(path, recognise):
            cause = "it was changed after rightvoice wrote it" if _written(path) else "rightvoice did not write it"
            raise RightVoiceError(path, f"{cause}, so it is not replaced", remedy)


@contextmanager
def replacing(
    path: Path, recognise: Recognise | None = None, remedy: str = MOVE_IT, *, record: bool = True
) -> Iterator[Path]:
    """As `atomic`, under the rule. A lone file that `recognise` always knows needs no `record` beside it."""
    check_replaceable([path], recognise, remedy)
    with atomic(path) as scratch:
        yield scratch
        if record:
            # The present content stays on record, since the command may be stopped before it is replaced.
            present = [file_digest(path)] if path.is_file() else []
            _records(path).keep(_name(path), [*present, file_digest(scratch)])


def write_ours(path: Path, content: str | bytes, recognise: Recognise | None = None, remedy: str = MOVE_IT) -> None:
    with replacing(path, recognise, remedy) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def _written(path: Path) -> list[str] | None:
    return _records(path).find(_name(path), list[str])


def _records(path: Path) -> Store:
    return Store(path.parent / ".rightvoice" / "written", must_keep=True)


def _name(path: Path) -> str:
    return digest(ascii(path.name))
