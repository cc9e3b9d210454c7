"""The one place where the bytes of a user's file become text."""

import io
import re
from pathlib import Path

from charset_normalizer import from_path

from rightvoice.errors import RightVoiceError
from rightvoice.util.progress import notify

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_INVISIBLE = re.compile("[\ufeff\u200b\x1a\0]")


def read_text(path: Path) -> str:
    """Every line ends in a line feed, however it was saved, and invisible marks are gone."""
    # Tables look like noise to the library's test for prose, so that test may rank encodings but not refuse them.
    match = from_path(path, cp_isolation=ENCODINGS, threshold=1.0, preemptive_behaviour=False).best()
    if match is None:
        raise RightVoiceError(path, "it is not text in UTF-8, UTF-16 or Windows-1252", "Save it as UTF-8")
    if match.encoding == "cp1252" and not str(match).isascii():
        notify(f"{path} is read as Windows-1252. If it is meant to be UTF-8, it has a damaged byte: save it again.")
    return _INVISIBLE.sub("", io.StringIO(str(match), newline=None).read())


def read_lines(path: Path) -> list[str]:
    return read_text(path).removesuffix("\n").split("\n")
