import json

import pytest

from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Word
from rightvoice.scoring.words.formats import read_transcripts, write_transcripts

WORDS = {"a": [Word("hello", 1.0, 1.5), Word("café", 2.0, 2.25)], "b": []}
CTM = "a 1 1.0 0.5 Hello,\na 1 2.0 0.25 café\nb 1 0 0 @\n"


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8"):
        (tmp_path / "words").write_bytes(text.encode(encoding))
        return read_transcripts(tmp_path / "words", {"a": 30, "b": 30}, "en")

    return read_text


@pytest.mark.parametrize("name", ["words.ctm", "words.json"])
def test_what_is_written_is_read_by_us_and_by_meeteval(tmp_path, name):
    write_transcripts(tmp_path / name, WORDS)
    assert read_transcripts(tmp_path / name, {"a": 30, "b": 30}, "en") == WORDS
    io, text = pytest.importorskip("meeteval").io, (tmp_path / name).read_text(encoding="utf-8")
    segments = io.CTM.parse(text).to_seglst() if name.endswith(".ctm") else io.SegLST(json.loads(text))
    assert [(s["words"], float(s["end_time"])) for s in segments if s["words"]] == [("hello", 1.5), ("café", 2.25)]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CTM.replace("\n", "\r\n"), "utf-8-sig"),
        (CTM.replace(" ", "\t"), "utf-16"),
        (f";; made by hand\n\n{CTM}a 1 3 0.2 <unk>\na 1 4 1 [noise]", "utf-8"),
        (CTM.replace("\n", " 0.93 lex spk1\n"), "utf-8"),
        (CTM.replace("a 1", "out/a.wav A"), "utf-8"),
    ],
)
def test_ctm_as_tools_write_it(read, text, encoding):
    assert read(text, encoding) == WORDS


def test_a_segment_shares_its_time_among_its_words(read):
    segment = {"session_id": "a", "start_time": "1.0", "end_time": 2, "words": "Oh, ten!", "speaker": 0}
    assert read(json.dumps([segment])) == read(json.dumps(segment)) == {"a": [Word("oh", 1, 1.4), Word("ten", 1.4, 2)]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a 1 1.0 hello", "line 1: it has 4 fields"),
        ("\na 1 1,5 0.5 hello", "line 2: '1,5' is not a time"),
        ("a 1 nan 0.5 hello", "not a time"),
        ("a 1 1500 300 hello", "not within the 30 s"),
        ("a 1 20 900 hello", "not within the 30 s"),
        ("a 1 2 -1 hello", "not within"),
        ("a 1 1 1 new york", "not a confidence"),
        ("a 1 1 1 x\na 2 1 1 x", "two channels"),
        ("c 1 1 1 hello", "not in this build: c"),
        ("", "names no recording"),
        ("[1]", "segment 1: it lacks"),
        ('[{"session_id": "a", "words": "x"}]', "lacks start_time, end_time"),
        ('[{"session_id": "a"', "not SegLST"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(RightVoiceError, match=message):
        read(text)
