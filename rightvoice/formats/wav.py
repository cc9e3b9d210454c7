"""Where a WAV file's audio really lies.

libsndfile believes the header. A program that writes to a pipe, or is killed, leaves a size there that is 0, stale or a
placeholder, and libsndfile then returns nothing or too little: a leaking system would earn perfect silence. It also
reads a file that was cut off without a word.
"""

import struct
from dataclasses import dataclass
from typing import BinaryIO

# Writers that cannot seek put a size just under 2 GiB or 4 GiB.
_LEAST_PLACEHOLDER = 0x7FFF0000
_MOST_CHUNKS = 1_000
_LONGEST_FORMAT = 1_024
_LONGEST_TRAILER = 128  # an ID3v1 tag
_LONGEST_PADDING = 2**15  # a recorder may fill its last cluster with zeros
_TAGS = (b"LIST", b"id3 ", b"ID3\x02", b"ID3\x03", b"ID3\x04", b"APETAGEX")


@dataclass(frozen=True)
class WavLayout:
    """`size` is the bytes of audio that are there, and `promised` is how many the header gives, if it gives any."""

    format_chunk: bytes
    offset: int
    size: int
    promised: int | None

    @property
    def duration_s(self) -> float:
        """From the byte rate; 0 if the header has none."""
        (bytes_per_s,) = struct.unpack_from("<I", self.format_chunk, 8)
        return self.size / bytes_per_s if bytes_per_s else 0.0


def read_layout(file: BinaryIO, file_size: int) -> WavLayout | None:
    """`None` if this is not a little-endian WAV or RF64 file with a format and a data chunk."""
    file.seek(0)
    start = file.read(12)
    if start[:4] not in (b"RIFF", b"RF64", b"BW64") or start[8:] != b"WAVE":
        return None
    format_chunk, long_size, position = b"", None, 12
    for _ in range(_MOST_CHUNKS):
        file.seek(position)
        head = file.read(8)
        if len(head) < 8:
            break
        name, size = struct.unpack("<4sI", head)
        position += 8
        if name == b"fmt " and 16 <= size <= _LONGEST_FORMAT:
            format_chunk = file.read(size + size % 2)
        elif name == b"ds64":
            long_size = int.from_bytes(file.read(16)[8:], "little")
        elif name == b"data" and format_chunk:
            declared = long_size if size == 0xFFFFFFFF and long_size is not None else size
            return _data_layout(file, format_chunk, position, declared, file_size)
        position += size + size % 2
    return None


def _data_layout(file: BinaryIO, format_chunk: bytes, offset: int, declared: int, file_size: int) -> WavLayout:
    there = file_size - offset
    if there and declared in (file_size, file_size - 8):  # some writers count the header too
        declared = there
    if declared > there:
        return WavLayout(format_chunk, offset, there, None if declared >= _LEAST_PLACEHOLDER else declared)
    ends = {offset + declared, offset + declared + declared % 2}  # not every writer pads an odd size
    padded = declared and _is_padding(file, offset + declared, file_size)
    if padded or any(_is_metadata(file, end, file_size) for end in ends):
        return WavLayout(format_chunk, offset, declared, declared)
    return WavLayout(format_chunk, offset, there, None)


def _is_padding(file: BinaryIO, position: int, file_size: int) -> bool:
    file.seek(position)
    rest = file_size - position
    return rest <= _LONGEST_TRAILER or (rest <= _LONGEST_PADDING and not any(file.read()))


def _is_metadata(file: BinaryIO, position: int, file_size: int) -> bool:
    """Whether whole chunks run from here to the end of the file, or to a tag."""
    for _ in range(_MOST_CHUNKS):
        file.seek(position)
        head = file.read(8)
        if len(head) < 8 or head.startswith(_TAGS):
            return True
        name, size = struct.unpack("<4sI", head)
        if not all(32 <= byte < 127 for byte in name) or position + 8 + size > file_size:
            return False
        position += 8 + size + size % 2
    return False
