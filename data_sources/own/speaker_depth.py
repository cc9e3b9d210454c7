"""Which folders are speakers. `<speaker>/<session>/<audio>` and `<region>/<speaker>/<audio>` look the same."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from posixpath import basename

from rightvoice.data_sources.own.tables import speaker_key, speaker_keys
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.util.progress import notify
from rightvoice.util.tables import TableRow, fold

GROUP_NAME = re.compile(
    r"(train(ing)?|dev|test|eval|val|valid(ation)?)(clean|other|set)?\d*|(fe)?males?|(wo)?men|(dr|region|dialect)\d+"
)


def folders_at(depth: int, audio: Sequence[str]) -> list[str]:
    """The folders with audio in or under them. Those at the top have depth 1."""
    return sorted({"/".join(steps[:depth]) for file in audio if len(steps := file.split("/")) > depth})


def speaker_depth(root: Path, audio: Sequence[str], rows: Sequence[TableRow]) -> int:
    """The depth whose folders the table of speakers lists most fully. With no table it is the top."""
    if not rows:
        _doubt_the_top(root, audio)
        return 1
    listed = {speaker_key(row["speaker"]) for row in rows}

    def listed_share(depth: int) -> float:
        folders = folders_at(depth, audio)
        named = [found[0] for folder in folders if (found := [key for key in speaker_keys(folder) if key in listed])]
        # Sessions called 1 and 2 under every speaker are not the speakers 1 and 2.
        return len(set(named)) / len(folders)

    depth = max(range(1, max((file.count("/") for file in audio), default=0) + 1), key=listed_share, default=1)
    names = Counter(map(basename, folders_at(depth, audio)))
    if repeated := [name for name, count in names.items() if count > 1]:
        notify(
            f"{root}: several folders are called {name_some(repeated, 3)}, and each is taken as another speaker. "
            "If they are one person, join them."
        )
    return depth


def _doubt_the_top(root: Path, audio: Sequence[str]) -> None:
    top, below = folders_at(1, audio), folders_at(2, audio)
    parents = Counter(folder.partition("/")[0] for folder in below)
    if len(top) < 2 or not below:
        return
    settle = f"add speakers.csv, with the header `speaker` and a speaker's folder on each row, such as {below[0]}"
    if all(GROUP_NAME.fullmatch(fold(name)) for name in parents) and len(parents) == len(top):
        raise RightVoiceError(
            root,
            f"{name_some(top, 3)} look like groups of speakers, and each would be taken as one person",
            f"Name the folder that holds the speakers' folders, or {settle}",
        )
    if len(below) > len(parents):
        notify(
            f"{root}: each of {name_some(top, 3)} is taken as one person, and its sub-folders as sessions. "
            f"If the sub-folders are different people, {settle}."
        )
