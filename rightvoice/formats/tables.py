"""Tables as people and spreadsheets save them.

The delimiter and the header's place are found, not assumed. Columns are matched by name, whatever their
case, spacing or order. What can be read in more than one way is an error that names the line.
"""

import csv
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from rightvoice.errors import RightVoiceError
from rightvoice.formats.text import NotText, read_lines

Columns = Mapping[str, Sequence[str]]

DELIMITERS = ("\t", ",", ";", "|")
HEADER_WITHIN_LINES = 50
LONGEST_CELL_LINES = 50
TABLE_SUFFIXES = (".csv", ".tsv")
WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")
FILE_HEADERS = ("filename", "path", "filepath", "fname", "audio", "wav", "clip")
QUOTED = re.compile(r'"((?:[^"]|"")*)"')


@dataclass(frozen=True)
class TableRow:
    """The asked columns of one row. A column that the table lacks reads as empty, and is not `in` the row.

    `unused` has the headers of the other columns.
    """

    path: Path
    line: int
    cells: dict[str, str]
    unused: tuple[str, ...] = ()

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    @property
    def where(self) -> str:
        return f"{self.path}, line {self.line}"

    def error(self, cause: str, remedy: str) -> RightVoiceError:
        return RightVoiceError(self.where, cause, remedy)


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    cells: list[str]


def has_columns(path: Path, required: Columns) -> bool:
    try:
        return _find_header(read_lines(path), required) is not None
    except NotText:
        return False


def read_table(path: Path, required: Columns, optional: Columns | None = None) -> Iterator[TableRow]:
    """Each row's named columns. A column's name maps to the other headers it may have, the likeliest first."""
    try:
        lines = read_lines(path)
    except NotText:
        raise NotText(path, "it is a workbook, or otherwise not text", "Save it as CSV") from None
    header = _find_header(lines, required)
    if header is None:
        raise RightVoiceError(
            path,
            f"no line near the top names the column{'s' * (len(required) > 1)} {', '.join(required)}",
            "Start the table with a header row, its cells separated by commas, semicolons or tabs",
        )
    places = _places(header.cells, {**required, **(optional or {})})
    keys = [fold(cell) for cell in header.cells]
    if twice := [header.cells[at] for at in places.values() if keys.count(keys[at]) > 1]:
        raise RightVoiceError(f"{path}, line {header.line}", f"two columns are called {twice[0]}", "Rename one")
    unused = tuple(cell for at, cell in enumerate(header.cells) if cell and at not in places.values())
    for line, cells in _records(path, islice(enumerate(lines, 1), header.line, None), header):
        row = TableRow(path, line, {name: cells[at] if at < len(cells) else "" for name, at in places.items()}, unused)
        if any(cells[len(header.cells) :]):
            raise row.error(
                f"the row has {len(cells)} cells and the header {len(header.cells)}",
                f"Put double quotes around any cell that holds {header.delimiter!r}",
            )
        if fold("".join(row.cells.values())) and cells != header.cells:
            yield row


def fold(text: str) -> str:
    """A header or a keyword without its case, spacing and punctuation.

    >>> fold(" Source URL") == fold("source_url")
    True
    """
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def name_key(name: str) -> str:
    """The same for all the ways a name gets typed: any case, spacing or Unicode form, with or without a full stop."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


def _find_header(lines: Sequence[str], required: Columns) -> _Header | None:
    """The line near the top that names the required columns. A title of one cell yields to a wider line."""
    narrow = None
    for number, line in islice(enumerate(lines, 1), HEADER_WITHIN_LINES):
        headers = [_Header(number, delimiter, _cells(line[:10_000], delimiter)) for delimiter in DELIMITERS]
        if fitting := [header for header in headers if len(_places(header.cells, required)) == len(required)]:
            widest = max(fitting, key=lambda header: len(header.cells))
            if sum(map(bool, widest.cells)) > 1:
                return widest
            narrow = narrow or widest
    return narrow


def _places(header: Sequence[str], columns: Columns) -> dict[str, int]:
    keys = [fold(cell) for cell in header]
    places = {}
    for name, others in columns.items():
        if found := [keys.index(key) for key in map(fold, (name, *others)) if key in keys]:
            places[name] = found[0]
    return places


def _records(path: Path, lines: Iterator[tuple[int, str]], header: _Header) -> Iterator[tuple[int, list[str]]]:
    delimiter, width = header.delimiter, len(header.cells)
    for number, line in lines:
        if line.startswith("#") and line.count(delimiter) < width - 1:
            continue
        # Corpora write tab-separated text with no quoting at all, so a stray quote there must not swallow rows.
        if delimiter == "\t" and line.count("\t") == width - 1:
            yield number, [_unquote(cell.strip()) for cell in line.split("\t")]
            continue
        try:
            yield number, _cells(_whole_record(line, lines, delimiter), delimiter)
        except csv.Error as error:
            raise RightVoiceError(
                f"{path}, line {number}", f"the row cannot be read ({error})", 'Close each quote, or write it as ""'
            ) from None


def _whole_record(line: str, lines: Iterator[tuple[int, str]], delimiter: str) -> str:
    """A quoted cell may hold line breaks."""
    if not _ends_inside_quotes(line, delimiter):
        return line
    for _, following in islice(lines, LONGEST_CELL_LINES):
        line += "\n" + following
        if not _ends_inside_quotes(line, delimiter):
            # A stray quote is closed by the next row's opening one, which only the strict reader notices.
            next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True))
            return line
    raise csv.Error("a quote is never closed")


def _cells(record: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([record], delimiter=delimiter, skipinitialspace=True)) if '"' in record else None
    return [cell.strip() for cell in cells or record.split(delimiter)]


def _ends_inside_quotes(record: str, delimiter: str) -> bool:
    """Only an open quote makes the reader go on to a second line."""
    if '"' not in record:
        return False
    reader = csv.reader([record, ""], delimiter=delimiter, skipinitialspace=True)
    next(reader)
    return reader.line_num > 1


def _unquote(cell: str) -> str:
    quoted = QUOTED.fullmatch(cell)
    return quoted[1].replace('""', '"').strip() if quoted else cell
