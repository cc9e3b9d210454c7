"""A pack on disk: one JSON object under gzip. It is no archive, so it names no file, and reading it runs nothing."""

import gzip
import zlib
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from rightvoice.dataset.items import Item
from rightvoice.dataset.manifest import Measured
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.store.records import SCORES_FORMAT_VERSION, ItemScore, Run
from rightvoice.scoring.views.display.terminal import printable
from rightvoice.util.files import digest
from rightvoice.util.overwrite import replacing

PACK_FORMAT_VERSION = 1
# Of the JSON. The full set with words needs about a tenth of this.
LARGEST_MB = 128
# Decoding takes far more memory than the text does. Real scores of that size stay below these, by the mark counted.
_MOST_MARKS = {b"{": 1_000_000, b"[": 5_000_000, b",": 16_000_000}
PACK_AGAIN = "Ask for it to be made again with `rightvoice pack`"
_GZIP = b"\x1f\x8b"


class Pack(Struct, frozen=True, kw_only=True):
    """`audio` has a digest of each item's stems, by id. `measured` has the manifest's measures of a simulated item."""

    format: Literal["rightvoice-pack"] = "rightvoice-pack"
    format_version: int = PACK_FORMAT_VERSION
    run: Run
    audio: dict[str, str]
    measured: dict[str, Measured] = {}
    items: tuple[ItemScore, ...]


class _RunHead(Struct):
    format_version: int = 0


class _PackHead(Struct):
    format: str = ""
    format_version: int = 0
    run: msgspec.Raw = msgspec.Raw(b"{}")


def hashes_digest(item: Item) -> str:
    return digest(dict(item.hashes), length=12)


def write_pack(path: Path, pack: Pack) -> None:
    """The same scores give the same bytes."""
    data = msgspec.json.encode(pack)
    if len(data) > LARGEST_MB * 2**20 or _too_many_entries(data):
        cause = f"its scores are more than a pack may hold ({LARGEST_MB} MB)"
        raise RightVoiceError(pack.run.system, cause, "Copy its run.json and items.jsonl instead")
    with replacing(path, _empty_or_pack, "Choose another --out", record=False) as scratch:
        scratch.write_bytes(gzip.compress(data, mtime=0))


def _empty_or_pack(path: Path) -> bool:
    if not path.stat().st_size:
        return True
    with path.open("rb") as file:
        try:
            return gzip.GzipFile(fileobj=file).read(64).startswith(b'{"format":"rightvoice-pack"')
        except (gzip.BadGzipFile, EOFError, zlib.error):
            return False


def read_pack(path: Path) -> Pack:
    data = _unzipped(path)
    try:
        head = msgspec.json.decode(data, type=_PackHead)
        if head.format != "rightvoice-pack":
            raise _not_a_pack(path)
        _refuse_newer(path, "its format", head.format_version, PACK_FORMAT_VERSION)
        stored = msgspec.json.decode(head.run, type=_RunHead)
        _refuse_newer(path, "its scores' format", stored.format_version, SCORES_FORMAT_VERSION)
        return msgspec.json.decode(data, type=Pack)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise RightVoiceError(path, f"the file is damaged ({printable(str(error))[:200]})", PACK_AGAIN) from None


def _unzipped(path: Path) -> bytes:
    if not path.is_file():
        raise RightVoiceError(path, "there is no such file", "Name a file that `rightvoice pack` wrote")
    most = LARGEST_MB * 2**20
    with path.open("rb") as file:
        if file.read(len(_GZIP)) != _GZIP:
            raise _not_a_pack(path)
        file.seek(0)
        try:
            data = None if path.stat().st_size > most else gzip.GzipFile(fileobj=file).read(most + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise RightVoiceError(path, "the file is cut short or damaged", "Copy or download it again") from None
    if data is None or len(data) > most:
        raise RightVoiceError(path, f"it holds over {LARGEST_MB} MB, which no pack does", PACK_AGAIN)
    if _too_many_entries(data):
        raise RightVoiceError(path, "it holds more entries than any pack does", PACK_AGAIN)
    if not data.lstrip().startswith(b"{"):
        raise _not_a_pack(path)
    return data


def _too_many_entries(data: bytes) -> bool:
    return any(data.count(mark) > most for mark, most in _MOST_MARKS.items())


def _not_a_pack(path: Path) -> RightVoiceError:
    return RightVoiceError(path, "it is not a pack", "Name a file that `rightvoice pack` wrote")


def _refuse_newer(path: Path, what: str, version: int, newest: int) -> None:
    if version > newest:
        raise RightVoiceError(path, f"{what} {version} is newer than this release reads", "Upgrade rightvoice")
