"""Labels of real recordings, as people have them."""

import csv
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rightvoice.data_sources.recordings.own_labels import read_labels
from rightvoice.errors import RightVoiceError

SEEDED = settings(derandomize=True, max_examples=25, deadline=None, database=None)
WORDS = st.lists(st.sampled_from(["yes", "it's", "naïve", "4,9", '"so"', "a;b", "=1", "你好"]), min_size=1, max_size=4)
LABELS = st.lists(
    st.tuples(
        st.sampled_from(["call1", "réunion-2"]),
        st.sampled_from(["Zoë", "spk_0", "007"]),
        st.integers(0, 7_200_000),
        st.integers(1, 20_000),
        WORDS.map(" ".join),
    ).map(lambda row: (row[0], row[1], row[2] / 1000, (row[2] + row[3]) / 1000, row[4])),
    min_size=1,
    max_size=8,
    unique_by=lambda row: row[:4],
)


def read(path):
    return sorted((name, *label[:4]) for name, own in read_labels(path).items() for label in own)


def written(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


@SEEDED
@given(LABELS, st.sampled_from(",;\t"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.permutations(range(5)))
def test_every_format_gives_the_same_labels(tmp_path_factory, rows, delimiter, encoding, order):
    folder = tmp_path_factory.mktemp("labels")
    with (folder / "a.csv").open("w", encoding=encoding, newline="") as file:
        table = [("Recording", "Speaker", "Start (s)", "End (s)", "Text"), *rows]
        csv.writer(file, delimiter=delimiter).writerows([row[at] for at in order] for row in table)
    keys = ("session_id", "speaker", "start_time", "end_time", "words")
    seglst = json.dumps([dict(zip(keys, row, strict=True)) for row in rows])
    stm = "".join(f"{name} 1 {who} {start} {end} <O,F0,male> {text}\n" for name, who, start, end, text in rows)
    rttm = "".join(
        f"SPEAKER {n} 1 {start} {end - start:.3f} <NA> <NA> {who} <NA> <NA>\n" for n, who, start, end, _ in rows
    )

    for path in (folder / "a.csv", written(folder, "a.json", seglst), written(folder, "a.stm", stm)):
        assert read(path) == sorted(rows)
    assert read(written(folder, "a.rttm", rttm)) == sorted((*row[:4], None) for row in rows)


@settings(SEEDED, max_examples=120)
@given(
    st.sampled_from(["a.csv", "a.stm", "a.rttm", "a.json"]),
    st.sampled_from(
        ["", "recording,speaker,start,end\n", "SPEAKER a 1 ", '[{"session_id":"a","speaker":1,"start_time":']
    ),
    st.lists(st.sampled_from([*' ,\n"{}[]:1a-', "1e999", "nan", "<NA>", "9" * 400, "null", "}]"]), max_size=14),
)
def test_any_text_is_read_or_refused(tmp_path_factory, name, opening, pieces):
    try:
        labels = read(written(tmp_path_factory.mktemp("labels"), name, opening + "".join(pieces)))
    except RightVoiceError as error:
        assert name in error.subject
    else:
        assert labels and all(0 <= start_s <= end_s < 1e6 for _, _, start_s, end_s, _ in labels)


@pytest.mark.parametrize(
    "text",
    [
        "file,spk,start_ms,end_ms,word\ncall.wav,A,62500,63000,yes",
        'file,spk,start,end,word\ncall,A,"0,062.5",63,yes',
        "session;speaker;begin;duration;words\ncall;A;62,5;0,5;yes",
        "speaker\tstart time\tend time\ttranscript\nA\t00:01:02.500\t1:03\t[cough] yes\nB\t1\t2\t[noise]",
    ],
)
def test_times_and_headers_as_tools_write_them(tmp_path, text):
    assert read(written(tmp_path, "call.csv", text)) == [("call", "A", 62.5, 63.0, "yes")]


def test_stm_conventions(tmp_path):
    text = ";; a comment\nc 1 A 0 2 (%hesitation) { ok / okay } (so)\nc 1 inter_segment_gap 2 3\nc 1 A 3 4 [laughter]\n"
    assert read(written(tmp_path, "a.stm", text)) == [("c", "A", 0, 2, "ok so"), ("c", "A", 3, 4, "")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "recording,speaker,text\nc,A,yes", "a.csv: it has no times"),
        ("a.csv", "recording,speaker,start,end\nc,A,1,2\nc,A,,3", "line 3: it has no start time"),
        ("a.csv", "recording,speaker,start,end\nc,A,5,2", "line 2: it ends at 2 s, before it starts"),
        ("a.csv", "recording,speaker,start,end\nc,,1,2", "line 2: it names no speaker"),
        ("a.json", '[{"session_id": "c", "speaker": "A", "words": "yes"}]', "segment 1: it has no start time"),
        ("a.stm", "c 1 A yes it is", "line 1: its start is 'yes'"),
        ("a.docx", "", "not one that is read. Give CSV"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, name, text, message):
    with pytest.raises(RightVoiceError, match=message):
        read(written(tmp_path, name, text))


def test_a_folder_joins_speakers_and_prefers_text(tmp_path):
    written(tmp_path, "all.rttm", "SPEAKER c 1 0 9 <NA> <NA> A <NA> <NA>\nSPEAKER d 1 0 9 <NA> <NA> A <NA> <NA>")
    written(tmp_path, "a.stm", "c 1 A 0 2 good morning")
    written(tmp_path, "b.stm", "c 2 B 2 3 hello")
    written(tmp_path, "people.csv", "speaker,age\nA,40")
    assert read(tmp_path) == [("c", "A", 0, 2, "good morning"), ("c", "B", 2, 3, "hello"), ("d", "A", 0, 9, None)]

    written(tmp_path, "a2.stm", "c 1 A 0 2 good evening")
    with pytest.raises(RightVoiceError, match=r"a2\.stm: it labels A in c otherwise than a\.stm"):
        read(tmp_path)


def test_a_name_is_one_speaker_in_every_recording_however_it_is_typed(tmp_path):
    text = "call,speaker,start,end,text\nc,Zoë,0,1,a&nbsp;b\nc,Zoe\u0308,1,2,e\u0301\nd,ZOË,0,1,x\nd,Zoë,2,3,y"
    labels = read(written(tmp_path, "a.csv", text))
    assert [(label[1], label[4]) for label in labels] == [("Zoë", text) for text in ("a b", "é", "x", "y")]
