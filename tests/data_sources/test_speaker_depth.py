import pytest
from support.mock_corpora import hiss, write_tree

from rightvoice.data_sources.load import load_speech
from rightvoice.data_sources.records import Reader, Utterance
from rightvoice.errors import RightVoiceError

SOUND = hiss(0.1)
REGIONS = dict.fromkeys(("north/ann/a.wav", "north/ann/day 2/b.wav", "north/bob/a.wav", "south/cy/a.wav"), SOUND)


def speakers(folder, files):
    return [reader.id for reader in load_speech(write_tree(folder, files)).readers]


def test_timit(tmp_path):
    audio = (
        "TRAIN/DR1/FABC0/SA1.WAV",
        "TRAIN/DR1/FABC0/SA1.WAV.wav",
        "TRAIN/DR1/MDEF0/SX9.WAV",
        "test/dr2/mghi1/si7.wav",
    )
    write_tree(tmp_path, dict.fromkeys(audio, SOUND) | {"TRAIN/DR1/FABC0/SA1.TXT": "0 1600 12 men came.\n"})
    speech = load_speech(tmp_path)
    assert speech.readers == (
        Reader("FABC0", "female", "train"),
        Reader("MDEF0", "male", "train"),
        Reader("MGHI1", "male", "test"),
    )
    assert speech.utterances[0] == Utterance("FABC0/SA1", "FABC0", "", audio[0], "12 men came.")
    assert list(speech.left_out) == [audio[1]]
    assert load_speech(tmp_path / "TRAIN").readers == speech.readers[:2]


def test_sub_folders_are_sessions_and_the_doubt_is_named(tmp_path, capsys):
    assert speakers(tmp_path, REGIONS) == ["north", "south"]
    assert "If the sub-folders are different people, add speakers.csv" in capsys.readouterr().err
    assert speakers(tmp_path, {"speakers.csv": "speaker,sex\nnorth,f\nsouth,m"}) == ["north", "south"]
    assert not capsys.readouterr().err


@pytest.mark.parametrize("table", ["speaker\nnorth/ann", "speaker\nnorth\\bob\\", "id;gender\nAnn;f\nbob;m\ncy;m"])
def test_a_table_names_the_deeper_folders(tmp_path, table):
    speech = load_speech(write_tree(tmp_path, REGIONS | {"speakers.csv": table, "north/loose.wav": SOUND}))
    assert [(each.reader, each.chapter) for each in speech.utterances] == [
        ("north/ann", ""),
        ("north/ann", "day 2"),
        ("north/bob", ""),
        ("south/cy", ""),
    ]
    assert speech.left_out == {"north/loose.wav": "it is not in a speaker's folder"}


def test_numbered_sessions_do_not_pass_for_numbered_speakers(tmp_path):
    files = {f"{speaker}/{session}/a.wav": SOUND for speaker in "123" for session in "12"}
    assert speakers(tmp_path, files | {"speakers.csv": "speaker,sex\n1,f\n2,m"}) == ["1", "2", "3"]


@pytest.mark.parametrize("groups", [("train", "test"), ("Female", "Male"), ("DR1", "DR2"), ("dev-clean", "dev-other")])
def test_folders_that_are_plainly_groups_are_refused_until_a_table_settles_it(tmp_path, groups):
    with pytest.raises(RightVoiceError, match=r"look like groups of speakers.*speakers\.csv"):
        speakers(tmp_path, {f"{group}/{name}/a.wav": SOUND for group, name in zip(groups, "ab", strict=True)})
    assert len(speakers(tmp_path, {"speakers.csv": "speaker\na"})) == 2
