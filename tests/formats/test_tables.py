import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rightvoice.errors import RightVoiceError
from rightvoice.formats.tables import read_table

PLAIN = 'file,room name\na.wav,"Café, east"\nb.wav,hall\n'
ROWS = [("a.wav", "Café, east"), ("b.wav", "hall")]


def read(folder, content):
    path = folder / "table.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return [(row["file"], row["room"]) for row in read_table(path, {"file": ("path",)}, {"room": ("room_name",)})]


@pytest.mark.parametrize(
    "content",
    [
        *(PLAIN.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        "sep=;\nfile;room\na.wav;Café, east\nb.wav;hall",
        'Rooms, 2026\nFile\n\n,ROOM ,Path,,\n1,"Café, east" , a.wav,,\n,,,,\n\n2,hall,b.wav',
        'file\troom\n# a remark\na.wav\t"Café, east"\nfile\troom\nb.wav\thall\t\n',
        "| file | room |\n|---|---|\n| a.wav | Café, east |\n| b.wav | hall |",
    ],
)
def test_one_table_saved_in_many_ways(tmp_path, content):
    assert read(tmp_path, content) == ROWS


def test_a_stray_quote_between_tabs_swallows_no_row(tmp_path):
    assert read(tmp_path, 'file\troom\na\t"open\nb\tshut"\n') == [("a", '"open'), ("b", 'shut"')]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no line near the top names the column file"),
        (b"PK\3\4\x14\0\0\0", "it is a workbook"),
        ("file,room,Room\n", "line 1: two columns are called room"),
        ("file,room\na,Café, east", "line 2: the row has 3 cells and the header 2"),
        ('file,room\na,"open\nb,hall', "line 2: .*never closed"),
        ('file,room\na,"open\nb,"hall"', "line 2: the row cannot be read"),
    ],
)
def test_what_cannot_be_read_one_way_is_refused(tmp_path, content, cause):
    with pytest.raises(RightVoiceError, match=cause):
        read(tmp_path, content)


CELL = st.text('ab é,;|"\n', max_size=6).map(lambda text: f"x{text}x")


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(CELL, CELL), max_size=4), st.sampled_from(",;|"), st.sampled_from([0, csv.QUOTE_ALL]))
def test_whatever_the_csv_module_writes_comes_back(tmp_path_factory, rows, delimiter, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("file", "room"), *rows])
    assert read(tmp_path_factory.mktemp("table"), text.getvalue()) == rows


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text("abcXYZ 019_-.éüßñŁź€“”请说ありがとうПривет", min_size=1, max_size=12), min_size=1, max_size=5))
def test_utf_8_is_never_taken_for_anything_else(tmp_path_factory, names):
    rows = [(f"{number}.wav", f"x{name}x") for number, name in enumerate(names)]
    assert read(tmp_path_factory.mktemp("table"), "file,room\n" + "\n".join(map(",".join, rows))) == rows
