"""The one place where the bytes of a user's file become text."""

import io
import json
import re
from pathlib import Path
from typing import Any

import chardet

from rightvoice.errors import RightVoiceError

ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_INVISIBLE = re.compile("[\ufeff\u200b\x1a\0]")
_NOT_SPACE = re.compile(r"\S")


class NotText(RightVoiceError):
    """Such as a workbook, or audio."""


def read_text(path: Path) -> str:
    """Every line ends in a line feed, however it was saved, and invisible marks are gone."""
    data = path.read_bytes()
    found = chardet.detect(data, include_encodings=ENCODINGS, max_bytes=len(data) + 1)
    if found["encoding"] is None:
        raise NotText(path, "it is not text", "Save it as plain text in UTF-8")
    return _INVISIBLE.sub("", io.TextIOWrapper(io.BytesIO(data), found["encoding"], errors="replace").read())


def read_lines(path: Path) -> list[str]:
    return read_text(path).removesuffix("\n").split("\n")


def read_json_values(path: Path) -> list[Any]:
    """One value for JSON, and one for each line of JSON Lines."""
    text, decoder, values, end = read_text(path), json.JSONDecoder(), [], 0
    try:
        while start := _NOT_SPACE.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise RightVoiceError(path, f"it is not valid JSON ({error})", "Export it again") from None
    return values
