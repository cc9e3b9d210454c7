"""The one place where the bytes of a user's file become text."""

import io
import re
from pathlib import Path

import chardet

from rightvoice.util.progress import notify

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_PLAIN = b"\t\n\r" + bytes(range(32, 127))
_INVISIBLE = re.compile("[\ufeff\u200b\x1a\0]")


def read_text(path: Path) -> str:
    """Every line ends in a line feed, however it was saved, and invisible marks are gone."""
    data = path.read_bytes()
    encoding = "utf-8"
    # Plain ASCII, which most corpora are, needs no guess. UTF-16 can look like it, but for its control codes.
    if data.translate(None, _PLAIN):
        encoding = chardet.detect(data, include_encodings=ENCODINGS, max_bytes=len(data) + 1)["encoding"] or encoding
    if encoding.endswith("1252") and not data.isascii():
        notify(f"{path} is read as Windows-1252. If it is meant to be UTF-8, it has a damaged byte: save it again.")
    text = io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace").read()
    if "\ufffd" in text:
        notify(f"{path} has damaged characters when read as {encoding}. Save it again as UTF-8.")
    return _INVISIBLE.sub("", text)


def read_lines(path: Path) -> list[str]:
    return read_text(path).removesuffix("\n").split("\n")
