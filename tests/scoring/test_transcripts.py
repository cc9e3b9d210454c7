import json

import pytest

from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.text import normalise_timed
from rightvoice.scoring.words.formats import check_export, read_transcripts, write_transcripts

WORDS = {"a": [Word("hello", 1.0, 1.5), Word("café", 2.0, 2.25)], "b": []}
CTM = "a 1 1.0 0.5 Hello,\na 1 2.0 0.25 café\nb 1 0 0 @\n"


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8"):
        (tmp_path / "words").write_bytes(text.encode(encoding))
        given = read_transcripts(tmp_path / "words", {"a": 30, "b": 30})
        return {item_id: normalise_timed(words, "en") for item_id, words in given.items()}

    return read_text


@pytest.mark.parametrize("name", ["words.ctm", "words.json"])
def test_what_is_written_is_read_by_us_and_by_meeteval(tmp_path, name):
    write_transcripts(tmp_path / name, WORDS)
    assert read_transcripts(tmp_path / name, {"a": 30, "b": 30}) == WORDS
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
        (CTM.replace("a 1", "flat/a_mixture.wav 1").replace("b 1", "b_mixture_enhanced 1"), "utf-8"),
        ("".join(reversed(CTM.splitlines(keepends=True))), "utf-8"),
        (CTM.replace("Hello,", "hello(2)"), "utf-8"),
        (CTM.replace("café", "<i>caf&eacute;</i>"), "utf-8"),
        (CTM + "".join(f"a 1 5 1 {mark}\n" for mark in ("%HESITATION", "(%bcack)", "{breath}", "!SIL")), "utf-8"),
    ],
)
def test_ctm_as_tools_write_it(read, text, encoding):
    assert read(text, encoding) == WORDS


def test_an_export_replaces_only_an_earlier_export(tmp_path):
    for words in (WORDS, {"a": []}):
        write_transcripts(tmp_path / "ours.ctm", words)
    (tmp_path / "theirs.ctm").write_text(CTM, encoding="utf-8")
    for attempt in (check_export, lambda path: write_transcripts(path, WORDS)):
        with pytest.raises(RightVoiceError, match="did not write it"):
            attempt(tmp_path / "theirs.ctm")
    assert (tmp_path / "theirs.ctm").read_text(encoding="utf-8") == CTM


def test_the_first_alternative_is_taken(read):
    tokens = "<ALT_BEGIN> we <ALT_BEGIN> are <ALT> were <ALT_END> <ALT> <ALT_BEGIN> weir <ALT_END> <ALT_END> here"
    lines = [f"a 1 * * {t}" if t[0] == "<" else f"a 1 {n} 0.5 {t}" for n, t in enumerate(tokens.split())]
    lines += [f"b 1 * * {t}" for t in ("<ALT_BEGIN>", "@", "<ALT>", "@", "<ALT_END>")]
    assert read("\n".join(lines)) == {"a": [Word("we", 1, 1.5), Word("are", 3, 3.5), Word("here", 12, 12.5)], "b": []}


def test_a_word_that_ends_just_before_it_starts_is_kept(read):
    assert read("a 1 1 0.5 salt\na 1 2 -0.02 and")["a"] == [Word("salt", 1, 1.5), Word("and", 2, 2)]


def test_a_hallucination_at_one_instant_is_not_a_file_without_times(read):
    assert len(read("a 1 1 1 x\n" + "b 1 29.9 0 you\n" * 4)["b"]) == 4


@pytest.mark.parametrize(("language", "text", "said"), [("en-US", "2nd", "second"), ("zh-CN", "說話", "说 话")])
def test_a_region_is_no_other_language(tmp_path, language, text, said):
    write_transcripts(tmp_path / "words.ctm", {"a": [Word(text, 1, 2)]})
    words = normalise_timed(read_transcripts(tmp_path / "words.ctm", {"a": 30})["a"], language)
    assert [word.text for word in words] == said.split()


@pytest.mark.parametrize(("end_s", "warned"), [(3, False), (30, True)])
def test_long_segments_are_warned_of(read, capsys, end_s, warned):
    read(json.dumps([{"session_id": "a", "start_time": 0, "end_time": end_s, "words": "one two"}]))
    assert ("guessed times" in capsys.readouterr().err) == warned


def test_a_segment_shares_its_time_among_its_words(read):
    segment = {"session_id": "a", "start_time": "1.0", "end_time": 2, "words": "Oh, ten!", "speaker": 0}
    assert read(json.dumps([segment])) == read(json.dumps(segment)) == {"a": [Word("oh", 1, 1.4), Word("ten", 1.4, 2)]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a 1 1.0 hello", "line 1: it has 4 fields"),
        ("\na 1 soon 0.5 hello", "line 2: its start is 'soon', which is not a time"),
        ("a 1 nan 0.5 hello", "not a time"),
        ("a 1 1500 300 hello", "not within the 30 s"),
        ("a 1 20 900 hello", "not within the 30 s"),
        ("a 1 2 -1 hello", "ends at 1 s, before it starts at 2 s"),
        ("a 1 1 1 new york", "not a confidence"),
        ("a 1 1 1 x\na 2 1 1 x", "two channels"),
        ("c 1 1 1 hello", "not in this build: c"),
        ("a_sample 1 1 1 hello", "not in this build: a_sample"),
        ("a_one 1 1 1 x\na_two 1 1 1 x", "a_one and a_two both name a"),
        ("a 1 0 0 x\nb 1 0 0 y", "no times for the words of a"),
        ("a 1 0 30 x\na 1 0 30 y", "no times"),
        ("a 1 1 1 x\nb 1 -1 0 x\nb 1 -1 0 y\nb 1 -1 0 z", "no times for the words of b"),
        ('[{"session_id": "a", "start_time": 0, "end_time": 0, "words": "x y"}]', "no times"),
        ("a 1 * * <ALT_BEGIN>\na 1 1 1 x", "has no <ALT_END>"),
        ("a 1 * * <ALT>", "line 1: <ALT> has no <ALT_BEGIN>"),
        ("", "names no recording"),
        ("[1]", "segment 1: it has no session_id"),
        ('[{"session_id": "a", "words": "x"}]', "no start time"),
        ('[{"session_id": "a", "start_time": 0, "end_time": 1}]', "it has no words"),
        ('[{"session_id": "a"', "not valid JSON"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(RightVoiceError, match=message):
        read(text)
