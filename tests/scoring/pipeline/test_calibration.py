"""A system's one gain, and what its outputs show to be wrong."""

import numpy as np
import pytest

from rightvoice.audio import amplitude, resample
from rightvoice.scoring.metrics.stems import Stems
from rightvoice.scoring.pipeline.calibrate import estimate_calibration
from rightvoice.scoring.pipeline.evidence import gather_evidence
from rightvoice.scoring.pipeline.measure import score_array


def calibrate(build, system):
    return estimate_calibration([gather_evidence(Stems(item), np.float32(system(item))) for item in build])


def test_a_dc_offset_sets_no_gain(toy):
    assert calibrate(toy, lambda item: np.full(96_000, 1e-4)) is None


@pytest.mark.parametrize("delay", [-16_000, -3, 0, 1, 1_040, 16_000])
@pytest.mark.parametrize("scale", [-1, 1e-15, 1e15])
def test_delay_and_gain_are_found(toy, delay, scale):
    def system(item):
        return scale * np.pad(item.audio("target"), 16_000)[16_000 - delay :][:96_000]

    found = calibrate(toy.items[:4], system)
    assert (found.delay_samples, found.flags) == (delay, ())
    assert found.gain_db == pytest.approx(20 * np.log10(abs(scale)), abs=0.01)


def test_a_delay_that_varies_is_reported(toy):
    found = calibrate(toy, lambda item: np.pad(item.audio("target"), (100 * item.index, 0)))
    assert "delay varies" in found.warnings[0]


def test_a_gain_set_by_a_few_boosted_items_is_reported(toy):
    found = calibrate(toy, lambda item: item.audio("mixture") * (8 if item.index < 2 else 1))
    assert "most are 18 dB quieter" in found.warnings[0]


@pytest.mark.parametrize("size", [lambda x: np.abs(x).max(), np.std])
def test_normalising_each_file_is_flagged(toy, size):
    assert calibrate(toy, lambda item: item.audio("mixture") / size(item.audio("mixture"))).flags == (
        "normalised_per_file",
    )


@pytest.mark.parametrize("rate", [16_000, 48_000])
@pytest.mark.parametrize("gain", [30, 10_000])
def test_clipping_is_named_and_not_taken_for_normalising(toy, gain, rate):
    found = calibrate(toy, lambda item: resample(resample(item.audio("target") * gain, 16_000, rate).clip(-1, 1), rate))
    assert "clipped" in found.warnings[0] and "normalised_per_file" not in found.flags


@pytest.mark.parametrize("peak", [0.001, 1, 1.5, 10_000])
def test_a_loud_or_quiet_output_is_not_clipped(toy, peak):
    loudest = max(np.abs(item.audio("target")).max() for item in toy)
    assert calibrate(toy, lambda item: item.audio("target") * peak / loudest).warnings == ()


def test_clipping_that_came_with_the_mixture_is_not_the_systems(toy):
    stems = Stems(toy[0])
    stems.mixture.clip(-0.02, 0.02, out=stems.mixture)
    assert gather_evidence(stems, stems.mixture / 2).clipped_share == 0
    assert gather_evidence(Stems(toy[0]), stems.mixture / 2).clipped_share > 0.1


@pytest.mark.parametrize(("floor_db", "named"), [(-30, True), (-50, False)])
def test_a_steady_noise_floor_is_named_if_it_spoils_silence(toy, floor_db, named):
    hiss = np.random.default_rng(0).normal(0, amplitude(toy[9].input_level_db + floor_db), 96_000)
    warnings = calibrate(toy, lambda item: (item.audio("target") + hiss) / 10).warnings
    assert ["steady noise floor" in warning and "-30 dB" in warning for warning in warnings] == [True] * named
    assert score_array(toy[9], hiss).tallies["absent_silent_rate"][0] != named


def test_a_quiet_voice_is_no_noise_floor(toy):
    assert calibrate(toy, lambda item: item.audio("target") + 0.03 * item.audio("partner")).warnings == ()
