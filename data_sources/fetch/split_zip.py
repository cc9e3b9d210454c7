"""Reading a zip that is split into `.z01`, `.z02`, ... and a last `.zip`, which `zipfile` refuses.

The pieces are read in place as one run of bytes. Record layouts follow PKWARE's APPNOTE, sections 4.3 and 4.5.3.
"""

import struct
import zlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile

CHUNK_BYTES = 1 << 20
END = struct.Struct("<4sHHHHIIH")
END_64_LOCATOR = struct.Struct("<4sIQI")
END_64 = struct.Struct("<4s12xIIQQQQ")
ENTRY = struct.Struct("<4s4xHH4xIIIHHHH2xII")
LOCAL_HEADER = struct.Struct("<4s22xHH")
ENCRYPTED, UTF8_NAME = 0x1, 0x800


@dataclass(frozen=True)
class Entry:
    name: str
    mode: int
    flags: int
    method: int
    crc: int
    packed_size: int
    size: int
    position: int


def count_pieces(last: Path) -> int:
    """How many files the zip that ends with `last` is made of."""
    tail, at = _end_record(last)
    locator = tail[max(at - END_64_LOCATOR.size, 0) : at]
    if locator.startswith(b"PK\6\7"):
        return max(END_64_LOCATOR.unpack(locator)[3], 1)
    return END.unpack_from(tail, at)[1] + 1


def _end_record(last: Path) -> tuple[bytes, int]:
    with last.open("rb") as file:
        file.seek(max(last.stat().st_size - END_64_LOCATOR.size - END.size - 0xFFFF, 0))
        tail = file.read()
    at = tail.rfind(b"PK\5\6", 0, max(len(tail) - END.size + 4, 0))
    if at < 0:
        raise BadZipFile("the zip's end record is missing")
    return tail, at


class SplitZip:
    def __init__(self, pieces: Sequence[Path]) -> None:
        self._pieces = pieces
        self._starts = [0, *accumulate(piece.stat().st_size for piece in pieces)]

    def entries(self) -> Iterator[Entry]:
        listing, at = self._directory(), 0
        while at < len(listing):
            fields = ENTRY.unpack_from(listing, at)
            mark, flags, method, crc, packed, size, name_size, extra_size, comment_size, piece, mode, offset = fields
            if mark != b"PK\1\2":
                raise BadZipFile("the list of entries is damaged")
            name_end = at + ENTRY.size + name_size
            name = listing[at + ENTRY.size : name_end]
            size, packed, offset, piece = _widen(listing[name_end : name_end + extra_size], size, packed, offset, piece)
            text = name.decode("utf-8" if flags & UTF8_NAME else "cp437")
            yield Entry(text, mode >> 16, flags, method, crc, packed, size, self._position(piece, offset))
            at = name_end + extra_size + comment_size

    def read(self, entry: Entry) -> Iterator[bytes]:
        if entry.flags & ENCRYPTED or entry.method not in (ZIP_STORED, ZIP_DEFLATED):
            raise BadZipFile(f"{entry.name} is encrypted, or packed by a method other than deflate")
        mark, name_size, extra_size = LOCAL_HEADER.unpack(self._bytes(entry.position, LOCAL_HEADER.size))
        if mark != b"PK\3\4":
            raise BadZipFile(f"{entry.name} is not where the list of entries says")
        chunks = self._chunks(entry.position + LOCAL_HEADER.size + name_size + extra_size, entry.packed_size)
        crc = size = 0
        for chunk in _inflate(chunks) if entry.method == ZIP_DEFLATED else chunks:
            crc, size = zlib.crc32(chunk, crc), size + len(chunk)
            if size > entry.size:
                break
            yield chunk
        if (crc, size) != (entry.crc, entry.size):
            raise BadZipFile(f"{entry.name} fails its CRC")

    def _directory(self) -> bytes:
        tail, at = _end_record(self._pieces[-1])
        _, _, piece, _, _, size, offset, _ = END.unpack_from(tail, at)
        locator = tail[max(at - END_64_LOCATOR.size, 0) : at]
        if locator.startswith(b"PK\6\7"):
            position = self._position(*END_64_LOCATOR.unpack(locator)[1:3])
            _, _, piece, _, _, size, offset = END_64.unpack(self._bytes(position, END_64.size))
        return self._bytes(self._position(piece, offset), size)

    def _position(self, piece: int, offset: int) -> int:
        if piece >= len(self._pieces):
            raise BadZipFile(f"it refers to piece {piece + 1} of {len(self._pieces)}")
        return self._starts[piece] + offset

    def _bytes(self, position: int, size: int) -> bytes:
        return b"".join(self._chunks(position, size))

    def _chunks(self, position: int, size: int) -> Iterator[bytes]:
        end = position + size
        while position < end:
            piece = min(bisect_right(self._starts, position), len(self._pieces)) - 1
            with self._pieces[piece].open("rb") as file:
                file.seek(position - self._starts[piece])
                chunk = file.read(min(end - position, CHUNK_BYTES))
            if not chunk:
                raise BadZipFile("a piece is cut short")
            position += len(chunk)
            yield chunk


def _widen(extra: bytes, size: int, packed: int, offset: int, piece: int) -> tuple[int, ...]:
    """A field that is all ones has its value in the zip64 extra block."""
    values = [size, packed, offset, piece]
    while len(extra) >= 4:
        kind, length = struct.unpack_from("<HH", extra)
        if kind == 1:
            full = [place for place, ones in enumerate([0xFFFFFFFF] * 3 + [0xFFFF]) if values[place] == ones]
            wide = struct.unpack_from("<" + "".join("QQQI"[place] for place in full), extra, 4)
            for place, value in zip(full, wide, strict=True):
                values[place] = value
        extra = extra[4 + length :]
    return tuple(values)


def _inflate(chunks: Iterator[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    for chunk in chunks:
        while chunk and not inflater.eof:
            yield inflater.decompress(chunk, 8 * CHUNK_BYTES)
            chunk = inflater.unconsumed_tail
    yield inflater.flush()
