"""Tables and text files as people and spreadsheets save them.

The encoding, the delimiter and the header's place are found, not assumed. Columns are matched by name, whatever their
case, spacing or order. What cannot be read one way only is an error that names the line.
"""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rightvoice.errors import RightVoiceError, name_some

DELIMITERS = (",", "\t", ";", "|")
HEADER_WITHIN_ROWS = 50
MARKED_ENCODINGS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


@dataclass(frozen=True)
class TableRow:
    """The asked columns of one row. A column that the table lacks reads as empty."""

    path: Path
    line: int
    cells: Mapping[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def error(self, cause: str, remedy: str) -> RightVoiceError:
        return RightVoiceError(f"{self.path}, line {self.line}", cause, remedy)


def read_text(path: Path) -> str:
    """UTF-8, UTF-16 or Windows-1252 text, with `\\n` for every kind of line end."""
    data = path.read_bytes()
    encoding = next((name for mark, name in MARKED_ENCODINGS if data.startswith(mark)), "utf-8")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")


def read_table(
    path: Path, required: Mapping[str, Sequence[str]], optional: Mapping[str, Sequence[str]] | None = None
) -> list[TableRow]:
    """Read the named columns. Each maps to the other headers it may have, the likeliest first."""
    text = read_text(path)
    for delimiter in DELIMITERS:
        rows = _split(text, delimiter)
        for line, header in rows:
            places = _find_columns(header, {**required, **(optional or {})})
            if set(required) <= set(places):
                return [
                    TableRow(path, line, {name: cells[at] for name, at in places.items() if at < len(cells)})
                    for line, cells in rows
                    if any(cells)
                ]
            if line > HEADER_WITHIN_ROWS:
                break
    raise RightVoiceError(path, f"no header row names {name_some(required)}", "Add one")


def _split(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, [cell.strip() for cell in cells]


def _find_columns(header: Sequence[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    keys = [fold(cell) for cell in header]
    places = {}
    for name, others in columns.items():
        if found := [keys.index(fold(spelling)) for spelling in (name, *others) if fold(spelling) in keys]:
            places[name] = found[0]
    return places


def fold(text: str) -> str:
    """A header or a keyword without its case, spacing and punctuation.

    >>> fold(" Source URL") == fold("source_url")
    True
    """
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())
