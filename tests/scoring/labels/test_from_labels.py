"""Planted outputs on real recordings, with and without a channel for each speaker."""

import dataclasses

import numpy as np
import pytest
import soundfile
from support import labelled

import rightvoice
from rightvoice.audio import SAMPLE_RATE, amplitude, doubled, to_samples
from rightvoice.scoring.metrics import stems
from rightvoice.scoring.metrics.catalogue import NEED_STEM
from rightvoice.scoring.metrics.stems import StemsExcerpt
from rightvoice.scoring.outputs.find import OutputFile
from rightvoice.scoring.pipeline.check import gather_evidence


def changed(samples, start_s, end_s, gain_db):
    samples = samples.copy()
    samples[to_samples(start_s) : to_samples(end_s)] *= amplitude(gain_db)
    return samples


@pytest.fixture
def first(channels, mixed_down):
    """An item with no stems whose target speaks first, and its two channels."""
    item = next(item for item in mixed_down if item.labels[0].role == "target")
    return item, channels[item.id].audio("target"), channels[item.id].audio("partner")


@pytest.mark.parametrize("down_db", [0, 10, 25])
def test_selectivity_is_the_planted_amount(first, down_db):
    item, target, partner = first
    values = rightvoice.score_item(item, target + amplitude(-down_db) * partner)
    passed = (0.01 + amplitude(-down_db)) / 1.01  # with the crosstalk
    assert values["selectivity_db"] == pytest.approx(-20 * np.log10(passed), abs=0.2)
    assert values["partner_suppression_db"] == pytest.approx(-20 * np.log10(passed), abs=0.2)
    assert (values["confusion_rate"], values["target_lost_rate"]) == (0, 0)
    assert values["leak_events_per_min"] == pytest.approx(300 * (down_db < 20))
    assert not values.keys() & set(NEED_STEM)


def test_the_other_channel_is_the_wrong_speaker(first):
    item, _, partner = first
    values = rightvoice.score_item(item, partner)
    assert (values["confusion_rate"], values["target_lost_rate"]) == (1, 1)


def test_a_lost_turn_is_its_share_of_the_time_alone(first):
    """The target is alone for 2 s, and then for 1.25 s up to the collar."""
    item, target, _ = first
    values = rightvoice.score_item(item, changed(target, 0, 3, -40))
    assert values["target_lost_rate"] == pytest.approx(2 / 3.25, abs=0.03)


def test_overlap_is_seen_with_stems_and_not_without(first, channels):
    item, target, partner = first
    gated = target + changed(changed(partner, 0, 8, -99), 9, 12, -99)
    from_labels, with_stems = (
        [rightvoice.score_item(one, output)["selectivity_db"] for output in (target, gated)]
        for one in (item, channels[item.id])
    )
    assert from_labels[1] == pytest.approx(from_labels[0], abs=0.01)
    assert with_stems[1] < with_stems[0] - 15


def test_removing_noise_in_a_labels_pauses_loses_nothing(first, monkeypatch):
    item, target, _ = first
    clean = changed(target, 1, 2, -200)
    noise = np.random.default_rng(0).normal(0, 0.004, len(clean)).astype(np.float32)
    monkeypatch.setattr(type(item), "audio", lambda *_: clean + noise)
    values = rightvoice.score_item(item, clean)
    assert values["target_lost_rate"] == 0
    assert 0.3 < values["target_measurable_share"] < 0.8


def test_with_channels_every_signal_metric_applies_despite_crosstalk(channels):
    item = channels[0]
    values = rightvoice.score_item(item, item.audio("target"))
    assert values["si_sdr"] == values["si_sdr_overlap"] == 50
    assert values["partner_suppression_db"] == pytest.approx(40, abs=0.5)
    assert values["activity_f1"] == 1


def test_delay_and_gain_are_found_without_stems(channels, mixed_down, tmp_path):
    late = {item.id: amplitude(-12) * np.pad(item.audio("target"), (37, 0)) for item in channels}
    scores = rightvoice.score(mixed_down, "late", late, words=False, scores_dir=tmp_path, jobs=1)
    assert (scores.run.delay_samples, scores.run.flags) == (37, ())
    assert scores.run.gain_db == pytest.approx(-12, abs=0.2)
    overall = rightvoice.report(mixed_down, scores).systems["late"].overall
    assert (overall["absent_silent_rate"].value, overall["swap_pass_rate"].value) == (1, 1)


def test_a_long_recording_is_calibrated_where_its_target_talks(first, monkeypatch):
    item, target, _ = first
    monkeypatch.setattr(stems, "LONGEST_FRAMES", 250)
    part = StemsExcerpt(item)
    assert np.array_equal(part.mixture, item.audio("mixture")[to_samples(6.5) : to_samples(9)])
    assert np.array_equal(part.audio("target"), part.mixture) and not part.audio("partner")[: to_samples(1.5)].any()
    evidence = gather_evidence(part, part.cut(changed(target, 6, 12, -6)), 0)
    assert max(evidence.gains_db) == pytest.approx(-6, abs=0.3)


def test_an_output_for_a_published_8_khz_set_keeps_its_whole_band(first, tmp_path):
    item = dataclasses.replace(first[0], labels=(), native_rate=8000)
    samples = np.random.default_rng(0).normal(0, 0.1, round(item.duration_s * SAMPLE_RATE / 2)).astype(np.float32)
    soundfile.write(tmp_path / "out.wav", samples, 8000, subtype="FLOAT")
    assert np.array_equal(OutputFile(tmp_path / "out.wav", None).read(item).at_16k(), doubled(samples))


def test_labels_rank_the_ladder_as_stems_do(speech_build, tmp_path):
    clips = [item for item in speech_build if item.kind == "clip" and item.buckets["voices"] == "target and partner"]
    build = dataclasses.replace(speech_build, items=tuple(clips[:3]))
    names = [name for name in labelled.RUNGS if name != "wrong speaker"]
    scored = labelled.scored_both_ways(build, tmp_path, names)
    assert labelled.spearman([values["selectivity_db"] for values in both] for _, *both in scored) >= 0.9
