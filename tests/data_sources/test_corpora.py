import csv
import os
import shutil
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from support import mock_corpora as mocks

from rightvoice.data_sources.corpora import fsd50k
from rightvoice.data_sources.load import load_noise, load_rooms, load_speech, load_timelines
from rightvoice.data_sources.records import NoiseClip, Reader, TalkSpurt
from rightvoice.errors import RightVoiceError


def talk_by_millisecond(meeting):
    grid = defaultdict(lambda: np.zeros(3_000_000, dtype=bool))
    for segment in meeting.segments:
        grid[segment.speaker][round(segment.start_s * 1000) : round(segment.end_s * 1000)] = True
    return grid


def test_the_ami_parser_reproduces_the_rttms(data):
    meetings = load_timelines(data / "ami").meetings
    rttms = {path.stem: path for path in (data / "ami_rttm").rglob("*.rttm")}
    references = {meeting.id: load_timelines(rttms[meeting.id]).meetings[0] for meeting in meetings}
    assert len(meetings) == 24
    (differing,) = [
        meeting
        for meeting in meetings
        if tuple(replace(segment, backchannel=None) for segment in meeting.segments) != references[meeting.id].segments
    ]
    # There a comma is timed 10 ms before the end of its word, and the RTTM follows the comma.
    assert differing.id == "TS3009c"
    ours, theirs = talk_by_millisecond(differing), talk_by_millisecond(references[differing.id])
    assert sum(np.count_nonzero(ours[speaker] ^ theirs[speaker]) for speaker in {*ours, *theirs}) == 50
    for meeting in meetings:
        has_acts = meeting.id.startswith(("ES", "IS", "TS", "IB4003"))
        assert {segment.backchannel for segment in meeting.segments} == ({True, False} if has_acts else {None})


def test_a_segment_is_a_backchannel_only_if_all_its_words_are(tmp_path):
    words = """<w nite:id="a" starttime="1" endtime="1.2">mm</w><w nite:id="b" starttime="1.2" endtime="1.5">hmm</w>
        <w nite:id="c" starttime="1.5" endtime="9" punc="true">.</w><vocalsound nite:id="d" starttime="2" endtime="3"/>
        <w nite:id="e" starttime="4" endtime="4.2">yeah</w><w nite:id="f" starttime="4.2" endtime="5">but</w>
        <w nite:id="g">untimed</w><w nite:id="h" starttime="7" endtime="6">backwards</w>"""
    act = '<dact><nite:pointer href="t#id(ami_da_{})"/><nite:child href="w#{}"/></dact>'
    acts = act.format(1, "id(a)..id(c)") + act.format(1, "id(e)") + act.format(11, "id(f)")
    files = {"words/m.A.words.xml": words, "dialogueActs/m.A.dialog-act.xml": acts}
    mocks.write_tree(tmp_path, {name: f"<nite:root {mocks.NITE}>{text}</nite:root>" for name, text in files.items()})
    for folder in (tmp_path, tmp_path / "words"):
        timelines = load_timelines(folder)
        assert timelines.meetings[0].segments == (TalkSpurt("A", 1, 1.5, True), TalkSpurt("A", 4, 5, False))
        assert timelines.name == "NXT annotations"


def test_real_folders_load_as_they_are(data):
    speech, rooms, noise = load_speech(data / "speech"), load_rooms(data / "rooms"), load_noise(data / "noise")
    assert (speech.name, len(speech.readers), len(speech.utterances)) == ("LibriSpeech", 24, 711)
    assert sum(reader.sex == "female" for reader in speech.readers) == 12
    assert all(utterance.transcript for utterance in speech.utterances)
    assert (len(rooms.rooms), sum(len(room.files) for room in rooms.rooms)) == (14, 32)
    assert (len(noise.clips), list(noise.left_out.values())) == (85, ["it holds a voice"] * 4)
    assert load_speech(data / "speech" / "LibriSpeech") == speech
    subset = load_speech(data / "speech" / "LibriSpeech" / "test-clean")
    assert subset.readers == tuple(reader for reader in speech.readers if reader.subset == "test")


def test_folders_load_alike_in_any_listing_order(corpus, monkeypatch):
    def load():
        return load_speech(corpus.speech), load_rooms(corpus.rooms), load_noise(corpus.noise)

    class Backwards(list):
        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

    forwards, scandir = load(), os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: Backwards(list(scandir(folder))[::-1]))
    assert load() == forwards


@pytest.fixture
def libritts(tmp_path):
    for files in mocks.libritts_r(0).values():
        mocks.write_tree(tmp_path, files)
    return tmp_path / "LibriTTS_R"


def test_libritts_r(libritts):
    speech = load_speech(libritts / "dev-clean")
    assert speech.name == "LibriTTS-R"
    assert speech.readers == (Reader("11", "male", "dev"), Reader("12", "female", "dev"))
    assert speech.left_out == {mocks.FAILED_UTTERANCE: "its restoration failed"}
    assert [utterance.transcript for utterance in speech.utterances] == ['"Number two'] * 11


def test_a_tree_is_called_libritts_r_only_on_evidence(libritts, capsys):
    shutil.rmtree(libritts.parent / "libritts_r_failed_speech_restoration_examples")
    assert load_speech(libritts).name == "LibriTTS-R"
    assert "failed restorations are not left out" in capsys.readouterr().err
    (libritts / "README_libritts_r.txt").unlink()
    assert load_speech(libritts).name == "LibriTTS"
    (libritts / "README_libritts.txt").unlink()
    assert load_speech(libritts).name == "LibriTTS or LibriTTS-R"


def test_two_copies_of_a_tree_are_refused(libritts):
    shutil.copytree(libritts, libritts.with_name("copy"))
    with pytest.raises(RightVoiceError, match="is there twice"):
        load_speech(libritts.parent)


def test_a_reverbdb_room_is_one_microphone_and_one_take_per_position(tmp_path):
    rooms = load_rooms(mocks.write_tree(tmp_path, mocks.reverbdb())).rooms
    assert [room.id for room in rooms] == [
        f"VUT_FIT_{room}/MicID01/0{mic}" for room in ("L207", "Q301") for mic in (1, 2)
    ]
    assert rooms[1].files == tuple(
        f"VUT_FIT_L207/MicID01/{position}/02/RIR/IR_sweep_15s_45Hzto22kHz_FS16kHz.v00.wav"
        for position in ("SpkID01_20170901_S", "SpkID04_20170902_S", "SpkID05_20170903_S")
    )


def test_fsd50k_says_why_it_leaves_a_clip_out(tmp_path):
    parts = mocks.fsd50k()
    with pytest.raises(RightVoiceError, match=r"Unpack FSD50K\.ground_truth\.zip"):
        load_noise(mocks.write_tree(tmp_path, parts["eval"]))
    noise = load_noise(mocks.write_tree(tmp_path, parts["ground_truth"] | parts["metadata"]))
    assert noise.clips[2] == NoiseClip(
        "FSD50K.eval_audio/103.wav",
        "music",
        "Keyboard_(musical)",
        6.0,
        "user 103",
        "CC BY 3.0",
        "https://freesound.org/s/103/",
    )
    reasons = ["licence", "licence", "voice", "voice", "not a passage", "not a passage", "voice", "too short"]
    assert all(word in reason for word, reason in zip(reasons, noise.left_out.values(), strict=True))
    with pytest.raises(RightVoiceError, match=r"line 2: '1\.01E\+02' is not a clip's number"):
        load_noise(mocks.write_tree(tmp_path, {"FSD50K.ground_truth/eval.csv": "fname,labels\n1.01E+02,Rain"}))


def test_fsd50k_rules_on_the_real_tables(data, tmp_path):
    tables = data / "noise" / "fsd50k"
    ids = [391277, 411438, 425681, 369908, 426761, 388470, 425443, 417608, 408310, 400097]
    mocks.write_tree(tmp_path, {f"FSD50K.eval_audio/{id}.wav": mocks.hiss(6, rate=8000) for id in ids})
    for folder in tables.iterdir():
        (tmp_path / folder.name).symlink_to(folder)
    kept = [clip.url.split("/")[-2] for clip in load_noise(tmp_path).clips]
    assert kept == ["388470", "391277", "400097", "411438"]

    with (tables / "FSD50K.ground_truth" / "eval.csv").open() as table:
        labels = [row["labels"].split(",") for row in csv.DictReader(table)]
    assert {label for each in labels for label in each} > fsd50k.VOICE_LABELS | fsd50k.TUNED_LABELS
    passed = {label for each in labels if not fsd50k.has_voice(each, fsd50k.ClipInfo()) for label in each}
    spoken = (
        "speech",
        "singing",
        "chatter",
        "crowd",
        "cheer",
        "laugh",
        "whisper",
        "shout",
        "scream",
        "cough",
        "crying",
    )
    assert not [label for label in passed if any(word in label.lower() for word in spoken)]
