"""Files that are either whole or absent, typed JSON, and the cache folder."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
import platformdirs
import xxhash

from rightvoice.errors import RightVoiceError

T = TypeVar("T")
PARTIAL_SUFFIX = ".partial"


def cache_dir() -> Path:
    """Where corpora, models and word timings are kept. Nothing in it names its own path, so it can be moved."""
    return Path(os.environ.get("RIGHTVOICE_CACHE") or platformdirs.user_cache_dir("rightvoice")).expanduser()


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path to make a file or folder at; it takes `path`'s place only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        yield scratch
        if scratch.is_dir() and path.is_dir():
            shutil.rmtree(path)
        scratch.replace(path)
    finally:
        remove(scratch)


def write_bytes(path: Path, data: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, value: object, *, indent: int = 1) -> None:
    """Write structs, dataclasses or plain values. `indent=0` gives one line."""
    encoded = msgspec.json.encode(value)
    write_bytes(path, (msgspec.json.format(encoded, indent=indent) if indent else encoded) + b"\n")


class UnreadableFile(RightVoiceError):
    """A file of ours is missing or damaged, so making it again mends it."""


class _Versioned(msgspec.Struct):
    format_version: int = 0


def read_json(path: Path, kind: type[T], remedy: str, *, newest_format: int | None = None) -> T:
    """With `newest_format`, a file from a later release is refused before its other fields are looked at."""
    try:
        data = path.read_bytes()
        if newest_format and (version := msgspec.json.decode(data, type=_Versioned).format_version) > newest_format:
            raise RightVoiceError(path, f"its format {version} is newer than this release reads", "Upgrade rightvoice")
        return msgspec.json.decode(data, type=kind)
    except FileNotFoundError:
        raise UnreadableFile(path, "the file is missing", remedy) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UnreadableFile(path, f"the file is damaged ({error})", remedy) from None
    except RecursionError:
        raise UnreadableFile(path, "the file is damaged (its JSON is nested too deeply)", remedy) from None


def digest(*values: object, length: int = 16) -> str:
    """A stable hexadecimal digest of JSON-like values."""
    return hashlib.sha256(msgspec.json.encode(values, order="sorted")).hexdigest()[:length]


def file_digest(path: Path, algorithm: str = "xxh3_128") -> str:
    """Of the file's bytes, in hexadecimal. Name one of hashlib's algorithms where others publish the digest."""
    with path.open("rb") as file:
        if algorithm == "xxh3_128":
            return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def spreadsheet_text(text: str) -> str:
    """Keep a CSV cell from being run as a formula.

    >>> spreadsheet_text("=1+1")
    "'=1+1"
    """
    return f"'{text}" if text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@")) else text
