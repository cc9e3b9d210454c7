"""Per-item results, saved as they come.

Each scoring appends to a file of its own, so shards never write to the same one, and a line torn by a crash is only
ever the last of its file. An entry is found by item id and a digest of all that it was computed from.
"""

import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import msgspec

from rightvoice.util.files import write_bytes


class OfOutput(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def output_digest(self) -> str: ...


Entry = TypeVar("Entry", bound=OfOutput)

_STALE_PER_ITEM = 2


class Journal(Generic[Entry]):
    def __init__(self, folder: Path, kind: type[Entry]) -> None:
        self.folder = folder
        self.entries: dict[tuple[str, str], Entry] = {}
        self._decoder: msgspec.json.Decoder[Entry] = msgspec.json.Decoder(kind)
        self._own = self._new_file()
        self._sizes: dict[Path, int] = {}
        self.refresh()

    def refresh(self) -> None:
        """Take in what other processes have written."""
        for path in sorted(self.folder.glob("*.jsonl")):
            try:
                if path != self._own and self._sizes.get(path) != path.stat().st_size:
                    self._read(path)
            except FileNotFoundError:
                continue  # tidied away since the listing

    def add(self, entry: Entry) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._own.open("ab") as file:
            file.write(msgspec.json.encode(entry) + b"\n")
        self.entries[entry.id, entry.output_digest] = entry

    def tidy(self, digests: Mapping[str, str]) -> None:
        """Once results of outputs that have since changed outnumber the rest well, keep each item's current one."""
        if len(self.entries) <= (1 + _STALE_PER_ITEM) * len({item_id for item_id, _ in self.entries}):
            return
        self.entries = {key: entry for key, entry in self.entries.items() if digests.get(key[0], key[1]) == key[1]}
        write_bytes(self._new_file(), msgspec.json.Encoder().encode_lines(list(self.entries.values())))
        for path in (*self._sizes, self._own):
            path.unlink(missing_ok=True)

    def _new_file(self) -> Path:
        return self.folder / f"{int(time.time())}-{uuid.uuid4().hex[:12]}.jsonl"

    def _read(self, path: Path) -> None:
        data = path.read_bytes()
        self._sizes[path] = len(data)
        for line in data.splitlines():
            try:
                entry = self._decoder.decode(line)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                continue  # that item is scored again
            self.entries[entry.id, entry.output_digest] = entry
