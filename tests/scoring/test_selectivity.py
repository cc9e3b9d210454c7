"""Levels, selectivity and what rests on them, on buzzing voices whose levels are planted."""

import dataclasses

import numpy as np
import pytest
import soundfile

from rightvoice.audio import SAMPLE_RATE, amplitude
from rightvoice.recogniser.base import Word
from rightvoice.scoring.metrics.item_score import score_item
from rightvoice.scoring.metrics.selectivity import triple_tallies
from rightvoice.scoring.metrics.si_sdr import si_sdr
from rightvoice.scoring.metrics.stems import Stems
from rightvoice.scoring.metrics.words import ReferenceTranscript, SpokenWord
from rightvoice.scoring.pipeline.measure import score_array
from rightvoice.scoring.store.records import ItemScore


def at_levels(item, target_db, partner_db):
    return amplitude(target_db) * item.audio("target") + amplitude(partner_db) * item.audio("partner")


def rates(tallies):
    return {key: count / total for key, (count, total) in tallies.items()}


def values(item, output, **calibration):
    return rates(score_array(item, output, **calibration).tallies)


@pytest.mark.parametrize(
    ("target_db", "partner_db", "selectivity_db", "confused", "muted"),
    [
        (0, -15, 15, 0, 0),
        (-12, -27, 15, 0, 0),
        (-5, 0, -5, 0, 0),
        (-7, 0, -7, 1, 0),
        (-35, -25, 0, 0, 0),
        (-55, -55, 0, 0, 1),
    ],
)
def test_selectivity_is_the_difference_of_the_two_levels(toy, target_db, partner_db, selectivity_db, confused, muted):
    found = values(toy[0], at_levels(toy[0], target_db, partner_db))
    assert (found["target_level_db"], found["selectivity_db"]) == pytest.approx((target_db, selectivity_db), abs=0.3)
    assert (found["confusion_rate"], found["muted_rate"]) == (confused, muted)


def test_an_absent_item_has_no_level_to_be_judged_against(toy):
    assert not {"selectivity_db", "target_level_db", "muted_rate", "partner_suppression_db"} & {
        *values(toy[9], toy[9].audio("mixture"))
    }


@pytest.mark.parametrize("volume_db", [-15, -2.9, 10, 40])
@pytest.mark.parametrize("partner_db", [-18, -22])
def test_leaks_and_suppression_are_the_same_at_any_volume(toy, volume_db, partner_db):
    plain, changed = (values(toy[0], at_levels(toy[0], gain_db, gain_db + partner_db)) for gain_db in (0, volume_db))
    for key in ("selectivity_db", "leak_events_per_min", "partner_suppression_db", "target_lost_rate"):
        assert changed[key] == pytest.approx(plain[key], abs=1e-3)


def test_turning_up_brings_back_no_lost_speech(toy):
    output = toy[0].audio("target")
    output[SAMPLE_RATE:] *= amplitude(-22)
    lost = values(toy[0], output)["target_lost_rate"]
    assert lost > 0.5 and values(toy[0], output * amplitude(15))["target_lost_rate"] == lost


def test_a_loud_moment_hides_no_leak_and_wins_no_swap(toy):
    output = toy[0].audio("mixture")
    output[16_000:19_200] *= amplitude(40)
    assert values(toy[0], output)["leak_events_per_min"] == pytest.approx(300)
    assert score_array(dataclasses.replace(toy[0], kind="swap"), output).swap_right is False


@pytest.mark.parametrize("delay", [-16_000, 16_000])
def test_what_a_delayed_system_has_not_put_out_counts_in_no_metric(toy, delay):
    mixture = toy[0].audio("mixture")
    found = values(toy[0], np.pad(mixture, 16_000)[16_000 - delay :][: len(mixture)], delay_samples=delay)
    assert (found["target_lost_rate"], found["leak_events_per_min"]) == (0, pytest.approx(300))
    for key in ("selectivity_db", "target_level_db", "partner_suppression_db", "si_sdr_improvement"):
        assert found[key] == pytest.approx(0, abs=0.01)
    absent = toy[9].audio("mixture")
    late = np.pad(absent, (16_000, 0))[: len(absent)]
    assert values(toy[9], late, delay_samples=16_000)["absent_suppression_db"] == 0


def test_words_that_are_not_yet_put_out_are_neither_lost_nor_suppressed(toy):
    said = [
        ("one", 1, "target"),
        ("two", 3, "partner"),
        ("three", 4.9, "target"),
        ("four", 5.3, "partner"),
        ("five", 5.6, "target"),
    ]
    words = tuple(SpokenWord(text, start_s, start_s + 0.3, role, role) for text, start_s, role in said)
    reference = ReferenceTranscript(words, ((3, 3.5), (5.3, 5.6)), (), 6)
    heard = [Word("one", 1, 1.3), Word("two", 3, 3.3), Word("through", 4.9, 5)]
    stems = Stems(toy[0])
    score = score_item(stems, stems.mixture, 16_000, (reference, heard))
    expected = {"target_word_recall": 1, "wrong_voice_rate": 1, "wrong_voice_per_min": 120, "invented_per_min": 0}
    assert {key: rates(score.tallies)[key] for key in expected} == pytest.approx(expected)
    assert score.tallies["target_wer"] == (1, 1) and "lost" not in {word.mark for word in score.words}
    assert score_item(stems, stems.mixture, 0, (reference, heard)).tallies["target_word_recall"] == (1, 3)


def test_a_long_file_shows_where_the_wrong_speaker_took_over_at_any_volume(toy, tmp_path):
    target, partner = (np.tile(toy[0].audio(stem), 15) for stem in ("target", "partner"))
    for name, samples in {"target": target, "partner": partner, "mixture": target + partner}.items():
        soundfile.write(tmp_path / f"{name}.wav", samples, SAMPLE_RATE)
    item = dataclasses.replace(toy[0], kind="long", duration_s=90, folder=tmp_path)
    output = np.where(np.arange(len(target)) < 60 * SAMPLE_RATE, target, partner)
    for volume_db in (0, -15):
        score = score_array(item, output * amplitude(volume_db))
        first, then = map(rates, score.parts["elapsed"].values())
        assert (first["confusion_rate"], first["leak_events_per_min"]) == (0, 0) and first["selectivity_db"] > 25
        assert (then["confusion_rate"], then["leak_events_per_min"]) == (1, pytest.approx(300))


@pytest.mark.parametrize(
    ("a_db", "b_db", "talkers_db", "passed", "pair"),
    [
        ((0, -7), (0, -7), -21, 1, 1),
        ((0, -5), (0, -30), -60, 0, 0),
        ((0, -30), (0, -30), -19, 0, 1),
        ((-15, -30), (-15, -30), -30, 0, 1),
        ((15, 0), (15, 0), -6, 1, 1),
        ((0, -30), (-15, -30), -30, 0, 1),
        ((-25, -15), (0, -30), -60, 0, 0),
        ((-25, -55), (0, -30), -60, 0, 0),
    ],
)
def test_a_triple_is_judged_by_its_own_levels(toy, a_db, b_db, talkers_db, passed, pair):
    items = (dataclasses.replace(toy[index], kind="swap") for index in (0, 1, 9))
    scores = [
        score_array(item, at_levels(item, *levels))
        for item, levels in zip(items, (a_db, b_db, (0, talkers_db)), strict=True)
    ]
    assert triple_tallies(*scores) == {"swap_pass_rate": (passed, 1), "swap_pair_rate": (pair, 1)}


@pytest.mark.parametrize("silent", [True, False])
def test_a_triple_of_scorer_version_1_keeps_its_findings(silent):
    scores = [ItemScore(id="", output_digest="", swap_right=right) for right in (True, True, silent)]
    assert triple_tallies(*scores) == {"swap_pass_rate": (silent, 1), "swap_pair_rate": (1, 1)}


@pytest.mark.parametrize("offset", [1e-4, 0.05, 0.3, 1000])
def test_a_constant_is_no_estimate_and_no_reference(toy, offset):
    target = toy[0].audio("target")
    constant = np.full_like(target, offset)
    assert (si_sdr(constant, target), si_sdr(target, constant)) == (-30, None)
