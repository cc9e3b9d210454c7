"""A user's folder of measured room impulse responses (RIRs)."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from rightvoice.data_sources.folders import audio_files, duration_s
from rightvoice.data_sources.own.tables import find_table, rows_by_file
from rightvoice.data_sources.records import PLACE_MARK, Room, Rooms
from rightvoice.errors import name_some
from rightvoice.formats.tables import FILE_HEADERS, TableRow, name_key, read_table
from rightvoice.util.progress import notify

COLUMNS = {"file": (*FILE_HEADERS, "rir"), "room": ("room_id", "room_name")}
LONGEST_RIR_S = 30.0


def load(root: Path, files: Sequence[str]) -> Rooms:
    """A table groups files into rooms. With none, a sub-folder is a room, and a loose file is a room of its own."""
    audio = audio_files(files)
    if audio and (table := find_table(root, files, "rirs", COLUMNS)):
        rows = rows_by_file(read_table(table, COLUMNS, {"collection": (), "physical_room": ()}), audio)
        room_of = _listed_rooms({file: rows[file] for file in audio if file in rows})
        if unlisted := [file for file in audio if file not in rows]:
            notify(f"{table}: it has no row for {name_some(unlisted, 3)}, left out.")
    else:
        room_of = {file: file.rpartition("/")[0] or file for file in audio}
    rooms: dict[str, list[str]] = defaultdict(list)
    unfit = []
    for file, room in room_of.items():
        if 0 < duration_s(root / file) <= LONGEST_RIR_S:
            rooms[room].append(file)
        else:
            unfit.append(file)
    if unfit:
        notify(f"{root}: left out as unreadable, empty or over {LONGEST_RIR_S:g} s: {name_some(unfit, 3)}.")
    return Rooms("room folder", root, tuple(Room(room, tuple(rooms[room])) for room in sorted(rooms)))


def _listed_rooms(rows: dict[str, TableRow]) -> dict[str, str]:
    """Each file's room. A name typed in two ways is one room, called as its first file has it."""
    spellings: dict[tuple[str, ...], str] = {}

    def spelling(*cells: str) -> str:
        names = [" ".join(cell.split()) for cell in cells if cell]
        return spellings.setdefault(tuple(map(name_key, names)), "/".join(names))

    room_of = {}
    for file, row in rows.items():
        if not row["room"]:
            raise row.error(f"{row['file']} has no room", "Name the room in every row")
        if row["physical_room"]:
            place = spelling(row["collection"], row["physical_room"])
            room_of[file] = spelling(place + PLACE_MARK + row["room"])
        else:
            room_of[file] = spelling(row["collection"], row["room"])
    return room_of
