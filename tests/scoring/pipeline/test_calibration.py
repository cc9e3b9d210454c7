"""A system's one gain, and what its outputs show to be wrong."""

import numpy as np
import pytest
from support import planted_changes as planted

from rightvoice.audio import amplitude, resample
from rightvoice.scoring.metrics.stems import Stems
from rightvoice.scoring.pipeline.calibrate import estimate_gain
from rightvoice.scoring.pipeline.check import gather_evidence
from rightvoice.scoring.pipeline.measure import score_array


def calibrate(build, system):
    return estimate_gain([gather_evidence(Stems(item), np.float32(system(item))) for item in build])


def flags(build, system):
    return [remark.flag for remark in calibrate(build, system)[1]]


def test_a_dc_offset_sets_no_gain(toy):
    assert calibrate(toy, lambda item: np.full(96_000, 1e-4)) == (None, [])


@pytest.mark.parametrize("scale", [-1, 1e-15, 1e15])
def test_the_gain_is_found(toy, scale):
    gain_db, remarks = calibrate(toy.items[:4], lambda item: scale * item.audio("target"))
    assert (gain_db, remarks) == (pytest.approx(20 * np.log10(abs(scale)), abs=0.01), [])


def test_a_tenth_of_the_targets_windows_do_not_move_the_gain(toy):
    gain_db, _ = calibrate(toy, planted.chain(planted.mixture, planted.target_windows_turned(0.1, 19)))
    assert gain_db == pytest.approx(0, abs=0.5)


def test_a_gain_set_by_a_few_boosted_items_is_reported(toy):
    _, (remark,) = calibrate(toy, lambda item: item.audio("mixture") * (8 if item.index < 2 else 1))
    assert "most are 18 dB quieter" in remark.text and remark.flag == "uneven_gain"


@pytest.mark.parametrize("size", [lambda x: np.abs(x).max(), np.std])
def test_normalising_each_file_is_flagged(toy, size):
    assert flags(toy, lambda item: item.audio("mixture") / size(item.audio("mixture"))) == ["normalised_per_file"]


@pytest.mark.parametrize("rate", [16_000, 48_000])
@pytest.mark.parametrize("gain", [30, 10_000])
def test_clipping_is_named_and_not_taken_for_normalising(toy, gain, rate):
    found = flags(toy, lambda item: resample(resample(item.audio("target") * gain, 16_000, rate).clip(-1, 1), rate))
    assert "clipped" in found and "normalised_per_file" not in found


@pytest.mark.parametrize("peak", [0.001, 1, 1.5, 10_000])
def test_a_loud_or_quiet_output_is_not_clipped(toy, peak):
    loudest = max(np.abs(item.audio("target")).max() for item in toy)
    assert calibrate(toy, lambda item: item.audio("target") * peak / loudest)[1] == []


def test_clipping_that_came_with_the_mixture_is_not_the_systems(toy):
    stems = Stems(toy[0])
    stems.mixture.clip(-0.02, 0.02, out=stems.mixture)
    assert gather_evidence(stems, stems.mixture / 2).clipped_share == 0
    assert gather_evidence(Stems(toy[0]), stems.mixture / 2).clipped_share > 0.1


@pytest.mark.parametrize(("floor_db", "named"), [(-30, True), (-50, False)])
def test_a_steady_noise_floor_is_named_if_it_spoils_silence(toy, floor_db, named):
    hiss = np.random.default_rng(0).normal(0, amplitude(toy[9].input_level_db + floor_db), 96_000)
    _, remarks = calibrate(toy, lambda item: (item.audio("target") + hiss) / 10)
    assert ["steady noise floor" in text and "-30 dB" in text for text, _ in remarks] == [True] * named
    assert score_array(toy[9], hiss).tallies["absent_silent_rate"][0] != named


def test_a_quiet_voice_is_no_noise_floor(toy):
    assert calibrate(toy, lambda item: item.audio("target") + 0.03 * item.audio("partner"))[1] == []
