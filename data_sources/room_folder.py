"""A user's folder of measured room responses."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from rightvoice.data_sources.folders import audio_files
from rightvoice.data_sources.records import Room, Rooms
from rightvoice.tables import read_table


def load(root: Path, files: Sequence[str]) -> Rooms:
    rooms: dict[str, list[str]] = defaultdict(list)
    if "rirs.csv" in files:
        for row in read_table(root / "rirs.csv", {"file": (), "room": ()}, {"collection": ()}):
            rooms["/".join(filter(None, (row["collection"], row["room"])))].append(row["file"])
    else:
        for file in audio_files(files):
            rooms[file.rpartition("/")[0] or file].append(file)
    return Rooms("room folder", root, tuple(Room(room, tuple(sorted(rooms[room]))) for room in sorted(rooms)))
