"""Finding a table in a user's folder, and the files and speakers that its rows mean."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from rightvoice.data_sources.folders import without_suffix
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.formats.tables import TABLE_SUFFIXES, WORKBOOK_SUFFIXES, Columns, TableRow, has_columns, name_key
from rightvoice.util.progress import notify


def find_table(root: Path, files: Sequence[str], stem: str, columns: Columns) -> Path | None:
    """The top-level table called `stem`, or else the one that has these columns."""
    top = [file for file in files if "/" not in file]
    tables = [file for file in top if file.lower().endswith(TABLE_SUFFIXES)]
    found = [file for file in tables if without_suffix(file).lower() == stem]
    found = found or [file for file in tables if has_columns(root / file, columns)]
    if len(found) > 1:
        raise RightVoiceError(root, f"{name_some(found)} could each be the table", f"Keep one, as {stem}.csv")
    for file in top:
        if not found and file.lower().endswith(WORKBOOK_SUFFIXES) and without_suffix(file).lower() == stem:
            raise RightVoiceError(root / file, "workbooks are not read", f"Save it as {stem}.csv")
    return root / found[0] if found else None


def rows_by_file(rows: Iterable[TableRow], files: Sequence[str]) -> dict[str, TableRow]:
    """Each file's row. A cell may give the whole relative path or an unambiguous end of it, with or without suffix."""
    endings: dict[str, list[str]] = defaultdict(list)
    whole: dict[str, list[str]] = defaultdict(list)
    for file in files:
        for key in (_path_key(file), _path_key(without_suffix(file))):
            whole[key].append(file)
            for ending in path_endings(key)[1:]:
                endings[ending].append(file)

    def candidates(cell: str) -> list[str]:
        key = _path_key(cell)
        if re.match(r"/|[a-z]:/", key):
            return next((whole[ending] for ending in path_endings(key)[1:] if ending in whole), [])
        return whole.get(key) or endings.get(key, [])

    return _assign(rows, "file", candidates)


def rows_by_speaker(rows: Iterable[TableRow], speakers: Iterable[str]) -> dict[str, TableRow]:
    """Each speaker's row, also after a spreadsheet has turned `007` into `7` or `7.0`."""
    by_key: dict[str, list[str]] = defaultdict(list)
    for speaker in speakers:
        for key in speaker_keys(speaker):
            by_key[key].append(speaker)
    return _assign(rows, "speaker", lambda cell: by_key.get(speaker_key(cell), []))


def _assign(rows: Iterable[TableRow], column: str, candidates: Callable[[str], list[str]]) -> dict[str, TableRow]:
    assigned: dict[str, TableRow] = {}
    strays = []
    for row in rows:
        found = candidates(row[column])
        if row[column] in found:
            found = [row[column]]
        if len(found) > 1:
            raise row.error(f"{row[column]} could be {name_some(found, 3)}", "Write it in full")
        if not found:
            strays.append(row)
        elif (first := assigned.setdefault(found[0], row)).cells | {column: ""} != row.cells | {column: ""}:
            raise row.error(f"line {first.line} describes {found[0]} otherwise", "Keep one of the two rows")
    if strays:
        names = name_some((f"{row[column]!r} (line {row.line})" for row in strays), 3)
        if not assigned:
            raise RightVoiceError(
                strays[0].path, f"no {column} it names is in the folder: {names}", "Correct the names"
            )
        notify(f"{strays[0].path}: no {column} in the folder matches {names}.")
    return assigned


def _path_key(path: str) -> str:
    return name_key(path).replace("\\", "/").removeprefix("./")


def path_endings(path: str) -> list[str]:
    """The whole path, and then ever less of it, down to its last name."""
    steps = path.split("/")
    return ["/".join(steps[start:]) for start in range(len(steps))]


def speaker_keys(folder: str) -> list[str]:
    """A table may give a speaker's folder by its path, or by its name alone."""
    return list(dict.fromkeys((speaker_key(folder), speaker_key(folder.rpartition("/")[2]))))


def speaker_key(name: str) -> str:
    number = re.fullmatch(r"'?0*(\d+)(?:[.,]0+)?", name)
    return number[1] if number else _path_key(name).rstrip("/")
