"""Stems that are too long to hold, and stems that were taken before the device."""

import dataclasses
import itertools
import tracemalloc

import numpy as np
import pytest
import soundfile
from scipy import signal
from support import labelled
from support import planted_changes as planted

import rightvoice
from rightvoice.audio import SAMPLE_RATE, amplitude, to_pcm
from rightvoice.dataset.trials import Label
from rightvoice.scoring.metrics import selectivity, stems, vad
from rightvoice.scoring.metrics.item_score import score_item
from rightvoice.scoring.metrics.stems import Stems
from rightvoice.scoring.metrics.turns import causes_in, score_turns
from rightvoice.scoring.pipeline.calibrate import estimate_gain
from rightvoice.scoring.pipeline.check import gather_evidence


@pytest.fixture(scope="module")
def clips(speech_build):
    """The two with a bystander that have the least noise."""
    present = [item for item in speech_build if item.kind == "clip" and not item.target_absent]
    ranked = sorted(present, key=lambda item: (not item.has("bystander"), -item.conditions.get("snr_db", 99)))
    return dataclasses.replace(speech_build, items=tuple(ranked[:2]))


@pytest.mark.parametrize("from_labels", [False, True])
def test_reading_in_parts_changes_no_value(clips, from_labels, tmp_path, monkeypatch):
    item = labelled.without_stems(clips, tmp_path)[0] if from_labels else clips[0]
    item, output = dataclasses.replace(item, kind="long"), planted.mask(10)(clips[0])

    def tallies():
        own = Stems(item)
        found = score_item(own, output, 40).tallies | score_turns(vad.VadSettings(), (), own, output, 40).tallies
        return {key: count / total for key, (count, total) in found.items()}

    whole = tallies()
    monkeypatch.setattr(stems, "LONGEST_FRAMES", 1_000)
    monkeypatch.setattr(stems, "_READ_AT_ONCE", 50_000)
    monkeypatch.setattr(selectivity, "_WINDOWS_AT_ONCE", 17)
    monkeypatch.setattr(vad, "_BLOCK", 300 * 512)
    monkeypatch.setattr(Stems, "audio", None)
    assert tallies() == pytest.approx(whole)


@pytest.mark.slow
def test_a_long_recording_takes_less_memory_than_its_output(clips, tmp_path):
    item, repeats = clips[0], 120
    for stem in item.stems:
        soundfile.write(tmp_path / item.files[stem], np.tile(to_pcm(item.audio(stem)), repeats), SAMPLE_RATE)
    output = np.tile(planted.mask(10)(item), repeats)
    item = dataclasses.replace(item, kind="long", duration_s=30 * repeats, folder=tmp_path, hashes={})
    tracemalloc.start()
    try:
        assert score_item(Stems(item), output, 0).tallies["selectivity_db"][0] == pytest.approx(10, abs=1.5)
        assert tracemalloc.get_traced_memory()[1] < output.nbytes
    finally:
        tracemalloc.stop()


def through_a_device(samples):
    """An AGC that adds 4 to 12 dB, and a telephone band that turns the phase."""
    gains = 10 ** ((8 + 4 * np.sin(np.arange(len(samples)) / SAMPLE_RATE)) / 20)
    return signal.sosfilt(signal.butter(6, (300, 3_400), "bandpass", fs=SAMPLE_RATE, output="sos"), samples * gains)


@pytest.fixture(scope="module")
def published(clips, tmp_path_factory):
    """The first clip as the published set would hold it, and a function that mixes its voices at other levels."""
    item, folder = clips[0], tmp_path_factory.mktemp("published")
    voices = {stem: item.audio(stem) / 4 for stem in ("target", "partner", "bystander")}
    noise = item.audio("background") / 4 if item.has("background") else 0

    def mixed(partner_db, bystander_db):
        others = amplitude(partner_db) * voices["partner"] + amplitude(bystander_db) * voices["bystander"]
        return through_a_device(voices["target"] + others + amplitude(partner_db) * noise)

    five = {
        "mixture": mixed(0, 0),
        "target": voices["target"],
        "partner": voices["partner"],
        "sample": item.audio("sample"),
    }
    five["others"] = five["mixture"] - five["target"] - five["partner"]
    for stem, samples in five.items():
        soundfile.write(folder / f"{stem}.wav", samples, SAMPLE_RATE)
    facts = {"files": {stem: f"{stem}.wav" for stem in five}, "hashes": {}, "separate_background": False}
    return dataclasses.replace(item, folder=folder, stems_before_device=True, **facts), mixed


@pytest.mark.parametrize("down_db", [0, 6, 15])
def test_a_planted_suppression_is_read_through_the_device(published, down_db):
    item, mixed = published
    found = rightvoice.score_item(item, mixed(-down_db, -down_db))
    assert (found["selectivity_db"], found["partner_suppression_db"]) == pytest.approx((down_db, down_db), abs=1)
    assert found["target_lost_rate"] == found["target_muffled_rate"] == 0
    assert min(found["target_measurable_share"], found["leak_measurable_share"]) > 0.4


@pytest.mark.parametrize("down_db", [0, 15, 200])
def test_the_devices_gain_and_phase_are_not_taken_for_the_systems(published, down_db):
    item, mixed = published
    evidence = gather_evidence(Stems(item), np.float32(mixed(-down_db, -down_db) / 2))
    assert estimate_gain([evidence] * 3) == (pytest.approx(-6, abs=0.5), [])


def test_the_target_before_and_after_the_device_are_both_flawless(published):
    item, mixed = published
    for output in (item.audio("target"), mixed(-200, -200)):
        found = rightvoice.score_item(item, output)
        assert found["selectivity_db"] > 25 and found["activity_f1"] > 0.9
        assert found["target_lost_rate"] == 0 and found["target_muffled_rate"] < 0.02


def test_a_bystander_with_no_stem_is_another_voice(published):
    item, mixed = published
    leaky = mixed(-200, 0)
    assert rightvoice.score_item(item, leaky)["selectivity_db"] < 15
    tallies = score_turns(vad.VadSettings(), causes_in([item]), Stems(item), np.float32(leaky), 0).tallies
    assert tallies["false_barge_ins_bystander_per_min"][0] >= 0.7 * tallies["false_barge_ins_per_min"][0] > 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["stems", "labels", "before the device"])
@pytest.mark.parametrize("length", [100, 511, 3_200, 7_001, 16_123])
def test_short_or_silent_items_give_finite_values(toy, tmp_path, kind, length):
    stems_of_kind = ("mixture",) if kind == "labels" else ("mixture", "target", "partner")
    labels = (Label("a", "target", 0, length / SAMPLE_RATE),) if kind == "labels" else ()
    facts = {"files": {stem: f"{stem}.wav" for stem in stems_of_kind}, "stems_before_device": kind.startswith("before")}
    item = dataclasses.replace(
        toy[0], kind="long", duration_s=length / SAMPLE_RATE, folder=tmp_path, labels=labels, **facts
    )
    for silent, delay in itertools.product(((), ("mixture",), stems_of_kind), (0, 16_000, -5_000)):
        for stem in stems_of_kind:
            samples = toy[0].audio(stem)[40_000:][:length] * (stem not in silent)
            soundfile.write(tmp_path / f"{stem}.wav", samples, SAMPLE_RATE)
        own, output = Stems(item), toy[0].audio("target")[40_000:][:length]
        tallies = (
            score_item(own, output, delay).tallies | score_turns(vad.VadSettings(), (), own, output, delay).tallies
        )
        assert np.isfinite(list(tallies.values())).all()
        assert np.isfinite(gather_evidence(own, output).levels_db).all()
