"""One short call, as each tool exports it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rightvoice.data_sources.recordings.own_labels import read_labels
from rightvoice.errors import RightVoiceError
from rightvoice.formats.labels import read_label_file
from rightvoice.formats.timed_text import UNSCORED

SEGMENTS = [("Zoë", 1.5, 3.0, "Note: it's due"), ("B", 62.0, 63.25, "R&D")]
WORDS = [(0, 1.5, 2.0, "Good"), (0, 2.0, 3.0, "morning."), (1, 62.0, 63.25, "Hi")]
TIMES = ("00:00:01,500 --> 00:00:03,000", "00:01:02,000 --> 00:01:03,250")


@pytest.fixture
def read(tmp_path):
    def read_content(name, content, encoding="utf-8"):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content, indent=1), encoding)
        labels = read_label_file(tmp_path / name).labels
        assert {label.recording for label in labels} == {"call"}
        return sorted((label[:4] for label in labels), key=lambda label: label[1])

    return read_content


def srt(*texts, times=TIMES):
    return "".join(f"{n}\n{span}\n{text}\n\n" for n, (span, text) in enumerate(zip(times, texts, strict=True), 1))


def textgrid(*tiers, short=False):
    fields = [("xmin", 0), ("xmax", 70), "tiers? <exists>", ("size", len(tiers)), "item []:"]
    for number, (name, *marks) in enumerate(tiers, 1):
        kind, keys = (
            ("IntervalTier", ("xmin", "xmax", "text")) if len(marks[0]) == 3 else ("TextTier", ("number", "mark"))
        )
        fields += [
            f"item [{number}]:",
            ("class", kind),
            ("name", name),
            ("xmin", 0),
            ("xmax", 70),
            ("size", len(marks)),
        ]
        for at, mark in enumerate(marks, 1):
            fields += [f"intervals [{at}]:", *zip(keys, mark, strict=True)]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
    for field in fields:
        if isinstance(field, tuple):
            value = '"{}"'.format(field[1].replace('"', '""')) if isinstance(field[1], str) else field[1]
            lines.append(str(value) if short else f"    {field[0]} = {value} ")
        elif not short:
            lines.append(field)
    return "\n".join(lines)


TIERS = (("Zoë", (0, 1.5, ""), SEGMENTS[0][1:]), ("bell", (5, "ding")), ("B", SEGMENTS[1][1:], (63.25, 70, " ")))
VTT = """WEBVTT - a call

NOTE made by: a tool

first
00:01.500 --> 00:03.000 align:start
<v.loud Zoë>Note: <i>it</i>'s
<00:02.500>due</v>

01:02.000 --> 01:03.250
<v B>R&amp;D
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("call.vtt", VTT),
        ("call.srt", srt("[Zoë]: Note: it's due", "[B]: R&D")),
        ("call.SRT", srt("Zoë: Note: it's\ndue", "B: <b>R&D</b>").replace("\n\n", "\n")),
        ("call.txt", "1,5\t3,0\tZoë: Note: it's due\n\\\t100\t900\n7\t7\ta point\n62\t63.25\tB: R&D\n"),
        ("call.aud", "1.5\t3.0\t[[Zoë]]Note: it's due\n62\t63.25\t[[B]]R&D"),
        ("call.TextGrid", textgrid(*TIERS)),
        ("call.TextGrid", textgrid(*TIERS, short=True)),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_segments_with_speakers(read, name, content, encoding):
    assert read(name, content, encoding) == SEGMENTS


def test_subtitles_that_name_a_speaker_once_or_never_or_show_a_cue_again(read):
    assert [label[0] for label in read("call.srt", srt("[speaker 0]\nyes", "and no"))] == ["speaker 0"] * 2
    assert [label[::3] for label in read("call.srt", srt("Note: yes", "no"))] == [("", "Note: yes"), ("", "no")]
    assert [label[0] for label in read("call.srt", srt("[A]: yes", "no"))] == ["A", UNSCORED]
    again = srt("[A]: <u>oh</u> no", "[A]: oh <u>no</u>", times=("0:01,0 --> 0:02,0", "0:02,0 --> 0:03,0"))
    assert read("call.srt", again) == [("A", 1, 3, "oh no")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("call.txt", "1.000000\t2.000000\tagent\n3.000000\t4.000000\tAnna Berg\n5\t6\tagent"),
        ("call.TextGrid", textgrid(("speaker", (1, 2, "agent"), (3, 4, "Anna Berg"), (5, 6, "agent")))),
        (
            "call.TextGrid",
            textgrid(("agent", (1, 2, "x"), (2, 5, "silent"), (5, 6, "x")), ("Anna Berg", (3, 4, "sounding"))),
        ),
    ],
)
def test_labels_that_only_say_who_speaks(read, name, content):
    assert read(name, content) == [("agent", 1, 2, None), ("Anna Berg", 3, 4, None), ("agent", 5, 6, None)]


def test_an_aligners_textgrid_gives_its_words(read):
    tiers = (("A - words", (1, 2, 'say "1"'), (2, 3, "so")), ("A - phones", (1, 1.5, "S"), (1.5, 2, "EY"), (2, 3, "S")))
    assert read("call.TextGrid", textgrid(*tiers)) == [("A", 1, 2, 'say "1"'), ("A", 2, 3, "so")]


def deepgram(*channels):
    def words(own):
        return [{"word": "x", "punctuated_word": text, "start": a, "end": b, "speaker": who} for who, a, b, text in own]

    return {"metadata": {}, "results": {"channels": [{"alternatives": [{"words": words(own)}]} for own in channels]}}


def aws_items(words, **fields):
    items = [
        {"type": "pronunciation", "start_time": str(a), "end_time": str(b), "alternatives": [{"content": text}]}
        | {key: form.format(who) for key, form in fields.items()}
        for who, a, b, text in words
    ]
    return [*items, {"type": "punctuation", "alternatives": [{"content": "."}]}]


def aws(**results):
    return {"jobName": "x", "results": {"transcripts": [], "items": aws_items(WORDS), **results}}


def assemblyai(**names):
    words = [
        {"text": text, "start": int(a * 1000), "end": int(b * 1000), "speaker": None}
        | {k: v[who] for k, v in names.items()}
        for who, a, b, text in WORDS
    ]
    return {"audio_url": "", "words": words}


WHISPERX = {
    "segments": [
        {
            "start": 1.5,
            "end": 3,
            "speaker": "S0",
            "words": [{"word": "Good"}, {"word": " morning.", "start": 2, "end": 3}],
        },
        {"start": 62, "end": 63.25, "speaker": "S1", "text": " Hi"},
    ]
}
SIDES = [{"channel_label": f"ch_{n}", "items": aws_items([w for w in WORDS if w[0] == n])} for n in (0, 1)]
CALL_ANALYTICS = [
    {
        "ParticipantRole": ("AGENT", "CUSTOMER")[who],
        "Items": [
            {"Type": "pronunciation", "Content": text, "BeginOffsetMillis": a * 1000, "EndOffsetMillis": b * 1000}
        ],
    }
    for who, a, b, text in WORDS
]


@pytest.mark.parametrize(
    ("document", "name"),
    [
        (WHISPERX, ("S0", "S1")),
        (deepgram(WORDS), ("0", "1")),
        (deepgram(WORDS[:2], [(0, *WORDS[2][1:])]), ("0 on channel 0", "0 on channel 1")),
        (assemblyai(speaker="AB"), ("A", "B")),
        (assemblyai(channel="12"), ("channel 0", "channel 1")),
        (assemblyai(), ("", "")),
        (aws(items=aws_items(WORDS, speaker_label="spk_{}")), ("spk_0", "spk_1")),
        (
            aws(speaker_labels={"segments": [{"items": aws_items(WORDS, speaker_label="spk_{}")[:-1]}]}),
            ("spk_0", "spk_1"),
        ),
        (aws(channel_labels={"channels": SIDES}), ("channel 0", "channel 1")),
        ({"Transcript": CALL_ANALYTICS}, ("AGENT", "CUSTOMER")),
    ],
)
def test_the_words_of_each_recogniser(read, document, name):
    assert read("call.json", document) == [(name[who], *rest) for who, *rest in WORDS]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("call.json", {"monologues": []}, "it is JSON, but not of a kind that is read. Give CSV.*Deepgram"),
        ("call.json", '{"segments": [', "it is not valid JSON"),
        ("call.json", {"audio_url": "", "status": "queued", "words": None}, "Give the whole response"),
        ("call.eaf", "<xml/>", "not one that is read. Give CSV.*TextGrid"),
        ("call.txt", "Hello, this is a bank.", "not one that is read. Give CSV"),
        ("call.srt", "1\n00:00:01,000 --> \nyes", "line 2: it lacks a time"),
        ("call.TextGrid", textgrid(*TIERS)[:-40], "not a whole TextGrid"),
    ],
)
def test_what_is_not_read_is_named(read, name, content, message):
    with pytest.raises(RightVoiceError, match=message):
        read(name, content)


def test_a_folder_with_one_transcript_in_several_formats(tmp_path):
    files = {
        "json": json.dumps(WHISPERX),
        "vtt": VTT,
        "srt": srt("a", "b"),
        "tsv": "start\tend\ttext\n1\t2\ta",
        "txt": "a",
    }
    for suffix, content in files.items():
        (tmp_path / f"call.{suffix}").write_text(content, "utf-8")
    assert [label.text for label in read_labels(tmp_path)["call"]] == [word[3] for word in WORDS]
    with pytest.raises(RightVoiceError, match=r"does not say who speaks.*--channel"):
        read_labels(tmp_path / "call.srt")


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.sampled_from(
        [("vtt", VTT), ("TextGrid", textgrid(*TIERS, short=True)), ("txt", "1\t2\tA: a\n3\t4\tB: b")]
        + [("json", json.dumps(each)) for each in (WHISPERX, deepgram(WORDS), aws(), assemblyai(channel="12"))]
    ),
    st.floats(0, 1),
    st.integers(0, 12),
    st.sampled_from(["", '"', "\n", "-1", "null", "[]", "1e999", " --> "]),
)
def test_a_damaged_export_is_read_or_refused(tmp_path_factory, export, place, length, inserted):
    suffix, text = export
    at, path = int(place * len(text)), tmp_path_factory.getbasetemp() / f"damaged.{suffix}"
    path.write_text(text[:at] + inserted + text[at + length :], "utf-8")
    try:
        labels = read_label_file(path).labels
    except RightVoiceError as error:
        assert path.name in error.subject
    else:
        assert all(0 <= label.start_s <= label.end_s < 1e6 for label in labels)


@pytest.mark.parametrize("form", ["{}: {}", "[{}]: {}"])
def test_a_cue_with_a_line_for_each_speaker(read, form):
    first = "\n".join([form.format("A", "Yes"), form.format("B", "No, and"), "note: never"])
    assert read("call.srt", srt(first, form.format("B", "Bye"))) == [
        ("A", 1.5, 3.0, "Yes"),
        ("B", 1.5, 3.0, "No, and note: never"),
        ("B", 62.0, 63.25, "Bye"),
    ]


def test_several_responses_in_one_file_are_refused(read):
    response = json.dumps({"segments": [{"start": 0, "end": 1, "text": "Hi", "speaker": "A"}]})
    with pytest.raises(RightVoiceError, match="2 of a recogniser's responses"):
        read("call.jsonl", f"{response}\n{response}\n")
