"""Source files that are not what they seem: noise among RIRs, copies, and very long recordings."""

import json
import shutil
import tracemalloc

import numpy as np
import pytest
import soundfile
from support import made_up

from rightvoice.audio import read_audio, to_pcm, to_samples
from rightvoice.builder.material.decoded import read_source
from rightvoice.builder.material.noise_bank import make_noise_bank
from rightvoice.builder.material.pauses import describe_parts
from rightvoice.builder.material.rirs import as_planned, read_rir
from rightvoice.builder.material.room_bank import make_room_bank
from rightvoice.builder.material.speech_bank import make_speech_bank
from rightvoice.builder.material.stretches import clip_stretches
from rightvoice.data_sources.load import load_sources
from rightvoice.data_sources.records import Meeting, Noise, NoiseClip, Room, Rooms, TalkSpurt
from rightvoice.dataset.build_folder import open_build, read_dry_index
from rightvoice.util.jobs import Workers

RATE = made_up.RATE


def room_bank(folder):
    files = tuple(sorted(path.name for path in folder.iterdir()))
    return make_room_bank(Rooms("rooms", folder, (Room("room", files),)), Workers(1))


def test_what_is_not_a_response_is_left_out_with_the_reason(tmp_path):
    rng = np.random.default_rng(0)
    made_up.write_rir(tmp_path / "a.wav", rng, 0.3)
    made_up.write_rir(tmp_path / "cut-short-stairs.wav", rng, 1.9, duration_s=1)
    soundfile.write(tmp_path / "dry.wav", np.r_[0.5, np.zeros(RATE)], RATE)
    shutil.copy(tmp_path / "a.wav", tmp_path / "b.wav")
    soundfile.write(tmp_path / "hum.wav", rng.normal(0, 0.1, 3 * RATE), RATE)
    knock = soundfile.read(tmp_path / "a.wav")[0]
    soundfile.write(tmp_path / "knocks.wav", np.r_[knock[: RATE // 2], knock], RATE)
    assert room_bank(tmp_path).left_out == {
        "b.wav": "a copy of a.wav",
        "hum.wav": "not an impulse response: it does not die away",
        "knocks.wav": "not an impulse response: it swells again",
    }


@pytest.mark.parametrize("rt60_s", [0.25, 0.8])
@pytest.mark.parametrize("floor_db", [-60, -70, -90])
def test_a_noisy_tail_is_not_reverberation(tmp_path, rt60_s, floor_db):
    made_up.write_rir(tmp_path / "a.wav", np.random.default_rng(0), rt60_s, duration_s=2, floor_db=floor_db)
    bank = room_bank(tmp_path)
    assert bank.facts["a.wav"].rt60_s == pytest.approx(rt60_s, rel=0.2)
    used = as_planned(read_rir(tmp_path / "a.wav"), bank.rir(bank.rooms[0], "a.wav"))
    assert 0.4 * rt60_s < len(used) / RATE < 1.3 * rt60_s


def test_one_of_each_utterance_is_used(flags, tmp_path):
    speech = shutil.copytree(flags[1], tmp_path / "speech")
    own = speech / "reader0"
    (own / "000.wav").rename(own / "000_mic1.wav")
    soundfile.write(own / "000_mic2.wav", read_audio(own / "000_mic1.wav")[100:] * 0.7, RATE)
    shutil.copy(own / "001.wav", own / "backup.wav")
    shutil.copy(own / "002.wav", speech / "reader1/misfiled.wav")
    soundfile.write(own / "quieter.flac", read_audio(own / "003.wav") / 2, RATE)
    sources = load_sources(speech, flags[3], None, None, need_rooms=False, need_noise=False, assume_yes=False)
    bank = make_speech_bank(sources.speech, Workers(1))
    assert len(bank.recordings) == 40
    assert bank.left_out == {
        "reader0/000_mic2": "another microphone's take of reader0/000_mic1",
        "reader0/backup": "a copy of reader0/001",
        "reader1/misfiled": "a copy of reader0/002",
        "reader0/quieter": "a copy of reader0/003",
    }


def test_one_of_each_noise_clip_is_used(tmp_path):
    for name in ("a.wav", "b.flac"):
        soundfile.write(tmp_path / name, np.random.default_rng(0).integers(-999, 999, RATE, dtype=np.int16), RATE)
    clips = tuple(NoiseClip(name, "noise", "hiss", 1.0, "", "", "") for name in ("a.wav", "b.flac"))
    assert make_noise_bank(Noise("noise", tmp_path, clips, {}), Workers(1)).left_out == {"b.flac": "a copy of a.wav"}


def test_a_long_recording_costs_what_is_used_of_it(cli, flags, tmp_path):
    speech = made_up.write_speech(tmp_path / "speech", readers=3, utterances=1, duration_s=600)
    path = speech / "reader0/000.wav"
    for reader in speech.iterdir():
        (reader / "000.txt").write_text("a whole chapter " * 1000)
    tracemalloc.start()
    parts = describe_parts(path)[1].parts
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < path.stat().st_size / 2
    source = read_audio(path)
    assert all(np.abs(source[to_samples(part.within_s[0]) :][:800]).max() < 0.001 for part in parts)

    out = tmp_path / "out"
    assert cli("build", "--seed", 1, *flags, "--speech", speech, "--clips", 2, "--jobs", 1, "--out", out).exit_code == 0
    index = read_dry_index(out)
    assert sum(entry.duration_s for entry in index.values()) < 450
    assert "chapter " not in json.dumps([(out / "manifest.jsonl").read_text(), *map(str, index.values())])
    for phrase in (phrase for item in open_build(out) for phrase in item.row.sample.phrases):
        entry, (start, end) = index[phrase.utterance], map(to_samples, phrase.within_s)
        copy = read_audio(out / entry.file)[to_samples(entry.offset_s) :][: to_samples(entry.duration_s)]
        assert np.array_equal(copy, read_audio(speech / entry.reader / "000.wav")[start:end])


def test_a_stretch_looks_only_at_the_turns_near_it():
    segments = tuple(TalkSpurt("AB"[turn % 2], 4.0 * turn, 4.0 * turn + 4.5) for turn in range(4000))
    stretches = clip_stretches([Meeting("day", segments)])
    assert len(stretches) > 500
    for each in stretches[::25]:
        reaching = [one for one in segments if one.end_s > each.start_s and one.start_s < each.start_s + 30]
        assert list(segments[slice(*each.near)]) == reaching


@pytest.mark.parametrize(
    ("subtype", "rate", "peak", "sample_bytes"),
    [("PCM_16", 16_000, 1, 2), ("PCM_24", 16_000, 1, 4), ("PCM_16", 24_000, 1, 4), ("FLOAT", 16_000, 3, 4)],
)
def test_speech_is_kept_in_16_bits_only_where_nothing_is_lost(tmp_path, subtype, rate, peak, sample_bytes):
    path = tmp_path / "speech.wav"
    noise = np.random.default_rng(0).uniform(-peak, peak, rate)
    soundfile.write(path, noise.round() if subtype == "FLOAT" else noise, rate, subtype)
    samples, source = read_audio(path), read_source(path, None)
    assert source.nbytes == sample_bytes * len(samples) and source.mean == samples.mean()
    assert np.array_equal(source.cut(100, 900), samples[100:900]) and np.array_equal(source.pcm(), to_pcm(samples))
