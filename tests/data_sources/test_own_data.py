from dataclasses import replace

import pytest
from support.mock_corpora import hiss, plain_zip, reverbdb, write_tree

from rightvoice.data_sources.clip_details import open_licence
from rightvoice.data_sources.corpora import common_voice
from rightvoice.data_sources.load import load_noise, load_rooms, load_speech, load_timelines
from rightvoice.data_sources.records import Reader, Room, TalkSpurt, Utterance
from rightvoice.errors import RightVoiceError

SOUND = hiss(0.1)
SPEAKERS = {"007/a.wav": SOUND, "007/day 2/b.FLAC": SOUND, "Zoë/a.wav": SOUND, "Zoë/._a.wav": "", "Zoë/c.ape": ""}


def test_speaker_folders(tmp_path):
    texts = {
        "007/a.txt": "Hello,\r\nthere".encode("utf-16"),
        "transcripts.csv": "file,text\nZoë\\a,Good day",
        "Speakers.csv": "Speaker;Gender\n7;M\nzoe\u0308;Woman",
    }
    speech = load_speech(write_tree(tmp_path, SPEAKERS | texts))
    assert speech.name == "speaker folders"
    assert speech.readers == (Reader("007", "male", "all"), Reader("Zoë", "female", "all"))
    assert speech.utterances == (
        Utterance("007/a", "007", "", "007/a.wav", "Hello, there"),
        Utterance("007/day 2/b", "007", "day 2", "007/day 2/b.FLAC", None),
        Utterance("Zoë/a", "Zoë", "", "Zoë/a.wav", "Good day"),
    )
    assert speech.left_out == {"Zoë/c.ape": "its format is not read"}


def test_an_archive_of_a_folder_loads_as_the_folder(tmp_path):
    write_tree(tmp_path, {"voices.zip": plain_zip({f"voices/{name}": data for name, data in SPEAKERS.items()})})
    speech = load_speech(write_tree(tmp_path / "voices", SPEAKERS))
    assert replace(load_speech(tmp_path / "voices.zip"), root=speech.root) == speech


def test_a_borrowed_reader_does_not_make_a_folder_librispeech(tmp_path):
    speech = load_speech(write_tree(tmp_path, SPEAKERS | {"84/121/84-121-0001.flac": SOUND}))
    assert (speech.name, len(speech.readers)) == ("speaker folders", 3)


@pytest.mark.parametrize("name", ["84/121/84-121-000{}.flac", "84/121/84_121_000001_00000{}.wav", "DR1/FABC0/SA{}.wav"])
def test_own_speakers_that_a_corpus_outnumbers_are_named(tmp_path, capsys, name):
    corpus = {name.format(number): SOUND for number in (1, 2)}
    load_speech(write_tree(tmp_path / "pure", corpus))
    assert "will not be used" not in capsys.readouterr().err
    assert len(load_speech(write_tree(tmp_path / "mixed", corpus | {"ann/a.wav": SOUND})).utterances) == 2
    assert "1 audio file named otherwise will not be used: ann/a.wav" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("load", "files", "cause"),
    [
        (load_speech, {"notes.txt": ""}, "it holds no audio"),
        (load_speech, {"a.wav": SOUND}, "not in sub-folders"),
        (load_speech, {"wav/ann/a.wav": SOUND, "wav/bob/a.wav": SOUND}, "makes one speaker"),
        (load_speech, {"ann/a.ape": ""}, "no audio that can be read"),
        (load_speech, SPEAKERS | {"speakers.csv": "speaker,sex\n007,1"}, "line 2: the sex is '1'"),
        (load_speech, SPEAKERS | {"speakers.csv": "speaker,sex\n007,F\n7,M"}, "line 3: line 2 describes 007"),
        (load_speech, SPEAKERS | {"speakers.csv": "speaker,sex\nann,F"}, "no speaker it names"),
        (load_speech, SPEAKERS | {"speakers.xlsx": ""}, "Save it as speakers.csv"),
        (load_speech, SPEAKERS | {"transcripts.csv": "file,text\na.wav,Hi"}, "a.wav could be 007/a.wav, Zoë/a.wav"),
        (load_timelines, {"a.txt": ""}, r"no \*.rttm"),
        (load_timelines, {"a.rttm": ""}, "nobody speaks"),
        (load_timelines, {"a.rttm": "\nSPEAKER a 1 2 -1 <NA> <NA> x <NA> <NA>"}, "line 2: its duration is '-1'"),
        (load_timelines, {"a.rttm": "SPEAKER a 1 nan 1 <NA> <NA> x <NA> <NA>"}, "its start is 'nan'"),
        (load_timelines, {"a.rttm": "SPEAKER a 1 0 1 <NA> <NA> <NA> <NA> <NA>"}, "names no speaker"),
        (load_timelines, {"a.rttm": "0.5 1.5 ann"}, "is not an RTTM line"),
        (load_timelines, {"m.A.words.xml": "<cut"}, "not well-formed XML"),
        (load_rooms, {"a.wav": "text"}, "no usable room response"),
        (load_rooms, {"a.wav": SOUND, "rirs.csv": "file,room\na.wav,"}, "line 2: a.wav has no room"),
        (load_noise, {"a.wav": SOUND, "clips.csv": "file,licence\na.wav,CC BY-SA"}, "1 because its licence"),
        (load_noise, {"a.wav": SOUND, "clips.csv": "file,kind\na.wav,song"}, "line 2: the kind is 'song'"),
        (load_noise, {"a.wav": SOUND, "clips.csv": "a.wav,CC0"}, "names the column file"),
    ],
)
def test_mistakes_are_named(tmp_path, load, files, cause):
    with pytest.raises(RightVoiceError, match=cause):
        load(write_tree(tmp_path, files))


def test_a_missing_folder_names_its_flag(tmp_path):
    with pytest.raises(RightVoiceError, match=r"no such folder\. Correct --rooms"):
        load_rooms(tmp_path / "nowhere")


def test_common_voice(tmp_path, monkeypatch):
    genders = {"a": "male_masculine", "b": "male", "c": "female_feminine", "d": ""}
    rows = [
        f'{client * 128}\tcommon_voice_de_{client}{number}.mp3\t"Ja, sagte er\t2\t{gender}'
        for client, gender in genders.items()
        for number in range({"a": 2, "b": 4, "c": 2, "d": 5}[client])
    ]
    files = {f"clips/{row.split()[1]}": "" for row in rows if "_c1" not in row}
    release = write_tree(tmp_path / "cv-corpus" / "de", files)
    monkeypatch.setattr(common_voice, "MOST_READERS", 2)
    monkeypatch.setattr(common_voice, "MOST_CLIPS_EACH", 3)
    loaded = []
    for order in (rows, rows[::-1]):
        (release / "validated.tsv").write_text("\n".join(["client_id\tpath\tsentence\tup_votes\tgender", *order]))
        loaded.append(load_speech(tmp_path))
    speech = loaded[0]
    assert loaded[1] == speech
    assert speech.name == "Common Voice"
    assert speech.readers == (Reader("b" * 16, "male", "all"), Reader("c" * 16, "female", "all"))
    assert [each.id[-2:] for each in speech.utterances] == ["b0", "b1", "b2", "c0"]
    assert speech.utterances[0].transcript == '"Ja, sagte er'
    assert speech.left_out == {"common_voice_de_c1": "the file is missing"}


@pytest.mark.parametrize(
    ("line", "recording", "speaker"),
    [
        ("SPEAKER a 1 0.5 1.25 <NA> <NA> ann <NA> <NA>", "a", "ann"),
        ("speaker\ta\t1\t0,5\t1,25\t<NA>\t<NA>\tann\t0.9", "a", "ann"),
        ("SPEAKER a 1 0.5 1.25 <NA> <NA> ann ;; a remark", "a", "ann"),
        ("SPEAKER call 2 1 0.5 1.25 <NA> <NA> Speaker 1 <NA> <NA>", "call 2", "Speaker 1"),
        ("SPEAKER a 1 0.5 1.25 <NA> <NA> Speaker 1 <NA>", "a", "Speaker 1"),
        ("SPEAKER call 2 1 0.5 1.25 <NA> <NA> ann <NA>", "call 2", "ann"),
        ("SPEAKER a 1 0.5 1.25 <NA> <NA> ann 0.9 <NA>", "a", "ann"),
    ],
)
def test_rttm_dialects(tmp_path, line, recording, speaker):
    write_tree(tmp_path, {"x.RTTM": f";; made by hand\nSPKR-INFO a 1 <NA> <NA> <NA> unknown ann <NA>\n{line}\n"})
    (meeting,) = load_timelines(tmp_path / "x.RTTM").meetings
    assert (meeting.id, meeting.segments) == (recording, (TalkSpurt(speaker, 0.5, 1.75),))


def test_rttm_files_that_share_a_recording(tmp_path):
    line = "SPEAKER m 1 {} 1 <NA> <NA> {} <NA> <NA>\n".format
    ann = line(1, "ann") + line(0, "ann")
    write_tree(tmp_path, {"ann.rttm": ann, "copy.rttm": ann, "bob.rttm": line(1, "bob")})
    assert [each.segments for each in load_timelines(tmp_path).meetings] == [
        (TalkSpurt("ann", 0, 2), TalkSpurt("bob", 1, 2))
    ]
    write_tree(tmp_path, {"bob.rttm": line(5, "ann")})
    assert [each.id for each in load_timelines(tmp_path).meetings] == ["m (ann.rttm)", "m (bob.rttm)"]


def test_rooms_with_no_table(tmp_path):
    files = {"hall/a.wav": SOUND, "hall/b.wav": SOUND, "hall/broken.wav": "", "loose.wav": SOUND}
    rooms = load_rooms(write_tree(tmp_path, files))
    assert rooms.rooms == (Room("hall", ("hall/a.wav", "hall/b.wav")), Room("loose.wav", ("loose.wav",)))


def test_a_room_typed_in_several_ways_is_one_room(tmp_path):
    table = "file,room\na,Büro 1.1\nb,BU\u0308RO  1.1.\nc,Büro 11"
    rooms = load_rooms(write_tree(tmp_path, {f"{name}.wav": SOUND for name in "abc"} | {"rirs.csv": table}))
    assert rooms.rooms == (Room("Büro 1.1", ("a.wav", "b.wav")), Room("Büro 11", ("c.wav",)))


def test_a_table_says_which_microphones_share_a_physical_room(tmp_path):
    table = "file,room,physical room\na,left,Hall\nb,right,hall\nc,left,Attic\nd,Porch,"
    rooms = load_rooms(write_tree(tmp_path, {f"{name}.wav": SOUND for name in "abcd"} | {"rirs.csv": table})).rooms
    assert {room.files[0][0]: room.place for room in rooms} == {"a": "Hall", "b": "Hall", "c": "Attic", "d": "Porch"}


def test_reverbdbs_microphones_share_their_physical_room(tmp_path):
    rooms = load_rooms(write_tree(tmp_path, reverbdb("top/"))).rooms
    assert [room.place for room in rooms] == ["VUT_FIT_L207", "VUT_FIT_L207", "VUT_FIT_Q301", "VUT_FIT_Q301"]
    assert len({room.place for room in load_rooms(tmp_path / "top" / "VUT_FIT_L207").rooms}) == 1


def test_noise_with_no_table(tmp_path, capsys):
    files = dict.fromkeys(("fan.wav", "music/waltz.wav", "speech/news.wav", "street/PeopleTalking.wav"), SOUND)
    noise = load_noise(write_tree(tmp_path, files))
    assert [(clip.label, clip.kind, clip.licence) for clip in noise.clips] == [
        ("fan", "noise", "unknown"),
        ("music", "music", "unknown"),
    ]
    assert list(noise.left_out) == ["speech/news.wav", "street/PeopleTalking.wav"]
    assert "recorded as unknown" in capsys.readouterr().err


def test_a_licence_table_is_heeded_whatever_it_is_called(tmp_path):
    table = """Filename,License,License URL,Kind
        /elsewhere/a.wav,CC BY,https://creativecommons.org/licenses/by/4.0/,Music
        b.wav,CC BY,https://creativecommons.org/licenses/by-nc/4.0/,noise
        c.wav,,,noise
        d.wav,CC0,,speech"""
    noise = load_noise(write_tree(tmp_path, {f"{name}.wav": SOUND for name in "abcde"} | {"credits.csv": table}))
    assert [(clip.file, clip.kind, clip.licence) for clip in noise.clips] == [("a.wav", "music", "CC BY 4.0")]
    assert len(noise.left_out) == 4


@pytest.mark.parametrize(
    "text",
    [
        "CC BY-NC",
        "CC BY-SA 4.0",
        "cc-by-nd",
        "Attribution Noncommercial",
        "not CC0",
        "",
        "http://creativecommons.org/licenses/by-nc/3.0/",
        "http://creativecommons.org/licenses/sampling+/1.0/",
    ],
)
def test_other_licences_are_not_allowed(text):
    assert open_licence(text) is None
