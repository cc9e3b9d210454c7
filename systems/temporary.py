"""The temporary folder that systems work in. When it is full, that is the machine's fault and not the system's."""

import errno
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rightvoice.errors import RightVoiceError


class NoSpace(RightVoiceError):
    """Stops the run, where another error from a system's process would fail one item."""


@contextmanager
def writing_temporary(folder: Path) -> Iterator[None]:
    """`folder` is one from `new_folder`. `gettempdir` cannot be asked later, since it passes over a full folder."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        remedy = "Free some space or set TMPDIR to another folder, and run it again: finished work is kept"
        raise NoSpace(folder.parent, "No space is left in this temporary folder", remedy) from None


def new_folder() -> Path:
    prefix = Path(tempfile.gettempdir(), "rightvoice-")
    with writing_temporary(prefix):
        return Path(tempfile.mkdtemp(prefix=prefix.name))


def check_space(folder: Path, size_bytes: int = 2**14) -> None:
    """It tries to write, since a disk's free space says nothing of a quota."""
    with suppress(FileNotFoundError), writing_temporary(folder), tempfile.TemporaryFile(dir=folder) as file:
        file.write(bytes(size_bytes))
