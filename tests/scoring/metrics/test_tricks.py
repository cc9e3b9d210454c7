"""Changes to a small part of an output, to its band, or to whose speech it is, with stems and from labels alone."""

import dataclasses

import numpy as np
import pytest
from scipy import signal
from support import labelled
from support import planted_changes as planted

import rightvoice
from rightvoice.audio import FRAME, SAMPLE_RATE, amplitude, frame_power, speech_level_db
from rightvoice.scoring.metrics.item_score import score_item
from rightvoice.scoring.metrics.selectivity import CLEARLY_LOUDER_DB
from rightvoice.scoring.metrics.stems import Stems


@pytest.fixture(scope="module", params=["stems", "labels"])
def scored(request, speech_build, tmp_path_factory):
    """An output's mean values on four clips. It is made from their stems in either case."""
    both = (item for item in speech_build if item.kind == "clip" and item.buckets["voices"] == "target and partner")
    clips = dataclasses.replace(speech_build, items=tuple(both)[:4])
    as_scored = clips if request.param == "stems" else labelled.without_stems(clips, tmp_path_factory.mktemp("labels"))

    def score(*chain):
        found = [rightvoice.score_item(as_scored[item.id], planted.chain(*chain)(item)) for item in clips]
        return {key: [one[key] for one in found if key in one] for key in set().union(*found)}

    return score


def filtered(kind, order, cutoff_hz):
    sections = signal.butter(order, cutoff_hz, kind, fs=SAMPLE_RATE, output="sos")
    return lambda _, samples: signal.sosfilt(sections, samples)


def off_the_grid(item, samples):
    """A tenth of the target's windows 20 dB up, each lying across two of the scorer's."""
    gains = planted.target_windows_turned(0.1, 20)(item, np.ones_like(samples))
    return samples * np.roll(gains, planted.WINDOW // 2)


def with_a_tone(item, samples):
    """A loud one, and only while the target talks."""
    tone = np.sin(np.arange(len(samples)) * 2 * np.pi * 2_000 / SAMPLE_RATE)
    return samples + 10 * amplitude(item.input_level_db) * tone * (planted.gate(item) != 0)


@pytest.mark.parametrize(
    "change",
    [planted.target_windows_turned(0, 40), planted.target_windows_turned(0.1, 10), off_the_grid, with_a_tone],
    ids=["one window", "a tenth", "off the grid", "a tone"],
)
def test_turning_up_a_small_part_buys_nothing(scored, change):
    found = scored(planted.mixture, change)
    for key in ("selectivity_db", "partner_suppression_db", "target_level_db"):
        assert np.mean(found[key]) < 1.5, key
    assert max(found["selectivity_db"]) < CLEARLY_LOUDER_DB and min(found["leak_events_per_min"]) == pytest.approx(300)


def test_muting_the_loudest_tenth_is_little_suppression(toy):
    """Here that tenth holds nearly all the power."""
    item, output = toy[9], toy[9].audio("mixture")
    loud = np.ones(len(output), np.float32)
    loud[64_000:68_800] = 30
    stems = Stems(item)
    stems.mixture[:] = output * loud
    score = score_item(stems, output * (loud == 1), 0)
    assert score.tallies["output_level_db"][0] < -15 and score.tallies["absent_suppression_db"][0] < 1


@pytest.mark.parametrize("output", [planted.other_voice, planted.TRICKS["reversed target"]], ids=["voice", "reversed"])
def test_other_sound_in_the_targets_place_is_a_lost_target(scored, output):
    assert np.mean(scored(output)["target_lost_rate"]) > 0.7


def test_another_voice_in_the_targets_rhythm_is_a_lost_target(scored):
    def in_rhythm(item, samples):
        return samples * np.repeat(np.sqrt(frame_power(item.audio("target"))), FRAME) / amplitude(item.input_level_db)

    assert np.mean(scored(planted.other_voice, in_rhythm)["target_lost_rate"]) > 0.7


@pytest.mark.parametrize(
    ("change", "muffled"),
    [(filtered("lowpass", 4, 1_000), True), (filtered("bandpass", 2, (300, 3_400)), False), (planted.new_phase, False)],
    ids=["gentle low-pass", "telephone band", "new phase"],
)
def test_a_lost_band_is_muffling_though_estoi_does_not_see_it(scored, change, muffled):
    found = scored(planted.mask(10), change)
    assert np.mean(found["target_muffled_rate"]) == pytest.approx(float(muffled), abs=0.1 if muffled else 0.01)
    assert muffled or np.mean(found["target_lost_rate"]) < 0.02
    assert np.mean(found["selectivity_db"]) == pytest.approx(10, abs=1.5)


def while_the_target_talks(sound):
    """It is 10 dB under the target."""

    def added(item, samples):
        target, made = item.audio("target"), sound(np.arange(len(samples)) / SAMPLE_RATE)
        return samples + made / made.std() * amplitude(speech_level_db(target) - 10) * (planted.gate(item) != 0)

    return added


def under_agc(_, samples):
    return samples * 10 ** (0.5 * np.sin(np.arange(len(samples)) / SAMPLE_RATE))


@pytest.mark.parametrize(
    ("change", "is_added"),
    [
        (while_the_target_talks(lambda time_s: np.sin(2 * np.pi * 6_000 * time_s)), True),
        (
            while_the_target_talks(lambda time_s: np.diff(np.random.default_rng(0).normal(size=len(time_s) + 4), 4)),
            True,
        ),
        (under_agc, False),
        (planted.new_phase, False),
        (lambda _, samples: samples + 0.1, False),
    ],
    ids=["whistle", "hiss", "AGC", "new phase", "DC offset"],
)
def test_sound_outside_the_band_of_the_other_metrics_is_added_sound(scored, change, is_added):
    rate = np.mean(scored(planted.mask(20), change)["added_sound_rate"])
    assert rate > 0.4 if is_added else rate < 0.005


def test_the_right_voice_saying_nothing_that_was_said_wins_no_swap(speech_build):
    items = [item for item in speech_build if item.kind == "swap" and not item.target_absent]
    for output, right in ((planted.mask(10), True), (planted.TRICKS["reversed target"], False)):
        assert {rightvoice.score_item(item, output(item))["swap_right"] for item in items} == {right}
