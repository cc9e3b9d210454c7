"""Each item's own delay: found below a sample and undone, or named where it is not."""

import dataclasses

import numpy as np
import pytest
import soxr
from support import planted_changes as planted

from rightvoice.scoring.metrics.si_sdr import si_sdr
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs.find import FunctionOutputs
from rightvoice.scoring.pipeline.delay import Delay, find_delay, shifted
from rightvoice.scoring.pipeline.measure import as_scored, score_array
from rightvoice.scoring.pipeline.score import score_system
from rightvoice.util.jobs import Workers

MASK = planted.mask(None)


@pytest.fixture(scope="module")
def clips(speech_build):
    """One for each codec that the set has, since a codec moves the mixture against the target."""
    present = [item for item in speech_build if item.kind == "clip" and not item.target_absent]
    return dataclasses.replace(speech_build, items=tuple({item.buckets["codec"]: item for item in present}.values()))


@pytest.fixture
def score(clips, tmp_path):
    def run(output, **options):
        asked = ScoreOptions(words=False, scores_dir=tmp_path, **options)
        return score_system(clips, "mine", FunctionOutputs(output), asked, Workers(1))

    return run


def delay_of(item, output):
    return find_delay(np.float32(output), item.audio("mixture"), item.audio("target"))


def late(samples, count):
    return shifted(samples, -count, len(samples))


def with_its_own_waveform(samples):
    """Noise that follows the level of each band, as a crude vocoder makes."""
    spectra = np.abs(np.fft.rfft(samples.reshape(-1, 80)))
    return np.fft.irfft(spectra * np.exp(2j * np.pi * np.random.default_rng(0).random(spectra.shape))).ravel()


@pytest.mark.parametrize("delay", [-16_000, -3, 0, 1, 1_040, 16_000])
@pytest.mark.parametrize("scale", [-1, 1e-15, 1e15])
def test_a_whole_delay_is_found_exactly(toy, delay, scale):
    assert delay_of(toy[0], scale * late(toy[0].audio("target"), delay)) == Delay(delay)


def test_an_undelayed_output_shows_no_delay(clips):
    for item in clips:
        target, partner = item.audio("target"), item.audio("partner")
        noisy = planted.noise_costing(6)(item, MASK(item))
        late_leak = target + late(partner, 8_000)
        for output in (item.audio("mixture"), target, partner, target + partner / 10, MASK(item), noisy, late_leak):
            assert delay_of(item, output) in (Delay(0), None)


def test_an_undelayed_output_is_not_touched(clips, score):
    scores = score(MASK, gain_db=0)
    for item in clips:
        assert np.array_equal(as_scored(item, FunctionOutputs(MASK), scores), MASK(item))
        assert scores.items[item.id].tallies["si_sdr"][0] == pytest.approx(si_sdr(MASK(item), item.audio("target")))


@pytest.mark.parametrize("change", [planted.late_by(0.4), planted.late_by(512 / 3), planted.late_by_up_to(20)])
def test_a_delay_that_nobody_hears_costs_nothing(clips, score, change):
    output = planted.chain(MASK, change)
    scores = score(output)
    assert scores.run.flags == ()
    for item in clips:
        tallies = scores.items[item.id].tallies
        assert tallies["si_sdr"][0] == pytest.approx(si_sdr(MASK(item), item.audio("target")), abs=0.2)
        assert score_array(item, output(item), gain_db=scores.run.gain_db).tallies == tallies


def test_the_system_keeps_one_delay_and_its_spread(clips, score):
    delays = dict(zip(clips, (100, 300, 5_000), strict=False))
    scores = score(lambda item: late(MASK(item), delays.get(item, 300)))
    assert (scores.run.delay_samples, scores.run.delay_range_samples) == (300, (100, 5_000))
    assert [scores.delay_of(item.id) for item in delays] == [100, 300, 5_000]


def test_an_output_that_shows_no_delay_takes_the_systems(clips, score):
    scores = score(lambda item: late(MASK(item), 640) * (item != clips[0]))
    assert (scores.items[clips[0].id].delay_samples, scores.delay_of(clips[0].id)) == (None, 640)


def test_a_given_delay_holds_for_every_item(clips, score, pooled):
    output = planted.chain(MASK, planted.late_by(40))
    found, given = score(output), score(output, delay_samples=0)
    assert pooled(given, "si_sdr") < 0 < pooled(found, "si_sdr")
    assert "given_calibration" in given.run.flags and given.run.delay_range_samples is None


@pytest.mark.parametrize("delay", [0, 1_000])
def test_a_system_that_makes_its_own_waveform_is_aligned_by_its_level(clips, delay):
    for item in clips:
        found = delay_of(item, late(with_its_own_waveform(item.audio("target")), delay))
        assert found == Delay(pytest.approx(delay, abs=48 * bool(delay)))


def test_noise_and_silence_show_no_delay(clips):
    noise = np.random.default_rng(0).normal(0, 0.1, len(clips[0].audio("mixture")))
    assert [delay_of(clips[0], output) for output in (noise, 0 * noise, noise[:0], 0 * noise + 0.1)] == [None] * 4


def test_a_delay_past_the_limit_is_named_and_not_undone(score, pooled):
    scores = score(lambda item: late(MASK(item), 24_000))
    assert scores.run.flags == ("delay_past_limit",) and "about 1.50 s late" in scores.run.warnings[0]
    assert pooled(scores, "si_sdr") < -10


@pytest.mark.parametrize("ppm", [50, -1_000])
def test_drift_is_named(score, ppm):
    scores = score(lambda item: soxr.resample(MASK(item), 16_000, 16_000 * (1 + ppm / 1e6)))
    assert "drifts" in scores.run.flags
    assert [item.drift_ppm for item in scores.items.values()] == [pytest.approx(ppm, rel=0.1)] * len(scores.items)


def test_a_blend_of_the_input_and_a_late_output_does_not_drift():
    """The late part grows louder, so the undelayed one wins the first blocks and loses the last."""
    mixture = np.random.default_rng(0).normal(0, 0.1, 160_000).astype(np.float32)
    late = np.r_[np.zeros(160, np.float32), mixture[:-160]]
    share = np.repeat(np.float32([0.05, 0.95]), 80_000)
    found = find_delay((1 - share) * mixture + share * late, mixture)
    assert found.drift_ppm is None and found.samples in (0, 160)
