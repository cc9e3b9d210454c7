"""A system's outputs: files in a folder, or a function of the item."""

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np

from rightvoice.audio import AUDIO_SUFFIXES
from rightvoice.dataset.items import Item
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.outputs.read import Decoded, checked_array, decode

MOST_FILES = 200_000
RUN_LOG = "runs.jsonl"
_DEEPEST = 3
_OTHER_SUFFIXES = (".m4a", ".aac", ".webm", ".mka", ".wma", ".amr", ".caf", ".w64", ".au")
_INPUT_NAMES = frozenset({"mixture", "mix", "sample"})
_TOKEN = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class FolderOutputs:
    """One audio file per item. `channel` counts from 0."""

    folder: Path
    channel: int | None = None


@dataclass(frozen=True)
class FunctionOutputs:
    """`function` gives an item's output as mono samples at 16 kHz. It runs in this process, unless it is a control's.

    Only a control may take a control's name.
    """

    function: Callable[[Item], object]
    control: bool = False

    def read(self, item: Item) -> Decoded:
        return Decoded(checked_array(item, self.function(item)))


@dataclass(frozen=True)
class OutputFile:
    path: Path
    channel: int | None

    def read(self, item: Item) -> Decoded:
        return decode(self.path, item, self.channel)


class Abstention:
    """The system chose to return nothing, and its log says so."""

    def read(self, item: Item) -> Decoded:
        return Decoded(np.zeros(0, dtype=np.float32))


class _LogLine(msgspec.Struct):
    id: str = ""
    status: str = ""


Outputs = FolderOutputs | FunctionOutputs
Source = OutputFile | Abstention | FunctionOutputs


@dataclass(frozen=True)
class Found:
    """`files` has each id's one output. `unused` are the other audio files, relative to the folder."""

    files: dict[str, Path]
    unused: tuple[str, ...]
    patterns: tuple[str, ...]

    def near_matches(self, item_id: str) -> list[str]:
        holding = [name for name in self.unused if item_id.casefold() in name.casefold()]
        return holding or difflib.get_close_matches(f"{item_id}.wav", self.unused[:5_000], n=1, cutoff=0.5)


def find_outputs(folder: Path, ids: Sequence[str]) -> Found:
    """`<id>.wav` wins. Failing that, the one file whose path holds the id, such as `<id>_model.wav`.

    A way of naming that competes with another for any item is never used, so that a gap among one system's files is
    not filled with another's, or with the inputs.
    """
    if not folder.is_dir():
        raise RightVoiceError(folder, "there is no such folder", "Name the folder of outputs with --outputs")
    names = sorted(islice(_audio_files(folder, "", _DEEPEST), MOST_FILES + 1))
    if len(names) > MOST_FILES:
        raise RightVoiceError(folder, f"it holds over {MOST_FILES:,} audio files", "Name the folder of one system")
    names = [name for name in names if name.lower().endswith(AUDIO_SUFFIXES)] or names
    by_folded = {item_id.casefold(): item_id for item_id in ids}
    exact = set(ids)
    candidates: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for name in names:
        stem = name.rpartition(".")[0]
        if named := ((stem, "<id>") if stem in exact else _named_item(stem, by_folded)):
            candidates[named[0]].append((named[1], name))
    winners = {item_id: _preferred(files) for item_id, files in candidates.items()}
    contested = {
        pattern
        for item_id, files in candidates.items()
        for pattern, name in files
        if pattern != "<id>" and winners[item_id] != [(pattern, name)]
    }
    chosen = {item_id: files[0] for item_id, files in winners.items() if len(files) == 1}
    chosen = {item_id: file for item_id, file in chosen.items() if file[0] not in contested}
    used = {name for _, name in chosen.values()}
    return Found(
        files={item_id: folder / name for item_id, (_, name) in chosen.items()},
        unused=tuple(name for name in names if name not in used),
        patterns=tuple(sorted({pattern for pattern, _ in chosen.values()})),
    )


def abstentions(folder: Path) -> set[str]:
    """The ids whose last status is `abstained` in the log that Crele's runners append to. A line may be torn."""
    statuses = {}
    if (folder / RUN_LOG).is_file():
        with (folder / RUN_LOG).open("rb") as log:
            for line in log:
                with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                    entry = msgspec.json.decode(line, type=_LogLine)
                    statuses[entry.id] = entry.status
    return {item_id for item_id, status in statuses.items() if status == "abstained"}


def _audio_files(folder: Path, prefix: str, depth: int) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name == "__MACOSX":
                continue
            path = Path(entry.path)
            # A link that leads nowhere is kept, so that it is named as that.
            if entry.name.lower().endswith(AUDIO_SUFFIXES + _OTHER_SUFFIXES) and (path.is_file() or not path.exists()):
                yield prefix + entry.name
            elif depth > 1 and os.access(path, os.R_OK | os.X_OK) and path.is_dir():
                yield from _audio_files(path, f"{prefix}{entry.name}/", depth - 1)


def _named_item(stem: str, ids: Mapping[str, str]) -> tuple[str, str] | None:
    """The longest id that stands in a path as whole words, and the path with `<id>` in its place."""
    folded = stem.casefold()
    tokens = list(_TOKEN.finditer(folded))
    stretches = (folded[first.start() : last.end()] for n, first in enumerate(tokens) for last in tokens[n:])
    longest = max((stretch for stretch in stretches if stretch in ids), key=len, default=None)
    return None if longest is None else (ids[longest], folded.replace(longest, "<id>"))


def _preferred(files: list[tuple[str, str]]) -> list[tuple[str, str]]:
    plain = [file for file in files if file[0] == "<id>"]
    if plain:
        return plain
    return [file for file in files if not _INPUT_NAMES.intersection(_TOKEN.findall(file[0]))] or files
