import json
import os
import shutil

import av
import numpy as np
import pytest
from support.mock_corpora import hiss, write_tree

from rightvoice.audio import read_audio, read_channels
from rightvoice.data_sources.load import load_noise, load_rooms, load_speech
from rightvoice.errors import RightVoiceError

SOUND = hiss(0.1)
LATIN_1 = os.fsdecode(b"caf\xe9")


def encode(path, channels, rate=16_000, codec="aac"):
    path.parent.mkdir(parents=True, exist_ok=True)
    layout = ("mono", "stereo")[len(channels) - 1]
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, layout=layout, bit_rate=3 * rate * len(channels))
        frame = av.AudioFrame.from_ndarray(np.array(channels, dtype=np.float32), "fltp", layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.fixture
def odd_names(tmp_path):
    try:
        (tmp_path / f".{LATIN_1}").touch()
    except OSError:
        pytest.skip("this file system has only UTF-8 names")


@pytest.mark.parametrize(("name", "codec"), [("a: b.m4a", "aac"), ("lossless.M4A", "alac"), ("a.webm", "libopus")])
def test_each_channel_is_decoded_at_its_level_and_time(tmp_path, name, codec):
    time_s = np.arange(48_000) / 48_000
    sent = np.array([0.5 * np.sin(2000 * time_s**2 + 900 * time_s), 0.2 * np.sin(3000 * time_s)])
    channels, rate = read_channels(encode(tmp_path / name, sent, 48_000, codec))
    assert (rate, channels.dtype) == (48_000, np.float32)
    # A shift of one sample would give 0.009.
    assert np.median(np.abs(channels[:48_000] - sent.T), axis=0).max() < 0.005
    assert load_noise(tmp_path).clips[0].duration_s == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("content", ["", "text", "ffconcat version 1.0\nfile other.wav\n"])
def test_what_is_not_audio_is_refused_and_a_playlist_is_not_followed(tmp_path, content):
    write_tree(tmp_path, {"a.m4a": content, "other.wav": SOUND})
    with pytest.raises(RightVoiceError, match="it is not audio"):
        read_channels(tmp_path / "a.m4a")
    assert load_noise(tmp_path).left_out == {"a.m4a": "it cannot be read as audio"}


def test_a_recording_beside_its_conversion_counts_once(tmp_path, capsys):
    write_tree(tmp_path, {"ann/a.m4a": "", "ann/a.sph": "", "ann/a.wav": SOUND, "bob/b.wav": SOUND})
    assert [each.file for each in load_speech(tmp_path).utterances] == ["ann/a.wav", "bob/b.wav"]
    assert not capsys.readouterr().err
    assert len(load_noise(write_tree(tmp_path, {"clips.csv": "file\na\nb"})).clips) == 2


@pytest.mark.parametrize("load", [load_speech, load_rooms, load_noise])
def test_audio_that_is_dropped_is_named(tmp_path, capsys, odd_names, load):
    load(write_tree(tmp_path, dict.fromkeys(("a/a.wav", "b/b.wav", "b/c.ape", f"b/{LATIN_1}.wav"), SOUND)))
    notices = capsys.readouterr().err
    assert "its format is not read: b/c.ape" in notices
    assert r"its name is not UTF-8: b/caf\xe9.wav" in notices
    with pytest.raises(RightVoiceError, match="its name is not UTF-8"):
        load(tmp_path.joinpath("a").rename(tmp_path / LATIN_1))


def test_a_build_from_m4a_in_regions_with_a_name_that_is_not_utf_8(cli, corpus, tmp_path, odd_names):
    speech, voices = load_speech(corpus.speech), tmp_path / "voices"
    for number, reader in enumerate(speech.readers[:3]):
        audio = [read_audio(speech.root / each.file) for each in speech.utterances if each.reader == reader.id]
        for part, samples in enumerate(np.array_split(np.concatenate(audio)[: 60 * 16_000], 4)):
            path = encode(voices / f"region{number % 2}/{reader.id}/{part}.m4a", [samples])
    shutil.copy(path, path.with_stem(LATIN_1))
    write_tree(voices, {"speakers.csv": f"speaker\n{reader.id}"})
    noise = encode(tmp_path / "noise/fan.m4a", np.random.default_rng(0).normal(0, 0.05, (1, 80_000))).parent
    (tmp_path / "recipe.toml").write_text("[background]\nnoise = 1\n")
    sources = ["--speech", voices, "--noise", noise, "--timelines", corpus.timelines, "--rooms", corpus.rooms]
    flags = ["--clips", 2, "--long", 0, "--recipe", tmp_path / "recipe.toml", "--no-words", "--jobs", 1]
    built = cli("build", "--seed", 1, *sources, *flags, "--out", tmp_path / "set")
    assert built.exit_code == 0, built.stderr
    assert cli("verify", "--build", tmp_path / "set").exit_code == 0
    assert "fan.m4a" in (tmp_path / "set/attribution.csv").read_text()
    left_out = json.loads((tmp_path / "set/selection.json").read_text())["left_out"]["speech"]
    assert left_out[rf"region0/{reader.id}/caf\xe9.m4a"] == "its name is not UTF-8"
