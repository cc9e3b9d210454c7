"""ESTOI equals pystoi's, and is there for every output of an item that has a target."""

import dataclasses

import numpy as np
import pytest
from support import planted_changes as planted

import rightvoice
from rightvoice.audio import SAMPLE_RATE
from rightvoice.scoring.metrics.intelligibility import estoi

OUTPUTS = {
    "mixture": planted.mixture,
    "low-pass": planted.TRICKS["low-pass"],
    "muted in places": planted.chain(planted.mask(10), planted.HARMFUL["mute"]),
    "digital silence in places": lambda item: item.audio("target") * (np.arange(480_000) % 32_000 < 16_000),
}


@pytest.fixture(scope="module")
def clips(speech_build):
    return [item for item in speech_build if item.kind == "clip" and not item.target_absent]


@pytest.mark.parametrize(("name", "narrowband"), [*zip(OUTPUTS, (True, False, True, False), strict=True)])
def test_a_clips_estoi_is_pystois(clips, name, narrowband):
    stoi = pytest.importorskip("pystoi").stoi
    item = next(item for item in clips if item.narrowband == narrowband)
    output = OUTPUTS[name](item)
    np.random.seed(0)  # pystoi draws random numbers where the output is all zeros
    theirs = stoi(item.audio("target"), output, SAMPLE_RATE, extended=True)
    assert rightvoice.score_item(item, output)["estoi"] == pytest.approx(theirs, abs=0.002)


@pytest.mark.filterwarnings("ignore:Not enough STFT frames")
@pytest.mark.parametrize("length", [6_553, 6_554, 6_555, 6_759, 8_192, 51_611, 51_815])
def test_its_frames_are_pystois_at_any_length(length):
    stoi = pytest.importorskip("pystoi").stoi
    reference, noise = np.random.default_rng(length).normal(size=(2, length)).astype(np.float32)
    theirs = stoi(reference, reference + noise, SAMPLE_RATE, extended=True)
    assert estoi(reference, reference + noise) == (None if theirs == 1e-5 else pytest.approx(theirs, abs=1e-5))


@pytest.mark.parametrize("scale", [0, 1e-4])
def test_silence_and_what_is_too_faint_to_hear_score_0(toy, scale):
    assert rightvoice.score_item(toy[0], scale * toy[0].audio("target"))["estoi"] == 0


def test_an_absent_item_has_none(toy):
    assert "estoi" not in rightvoice.score_item(toy[9], toy[9].audio("mixture"))


def test_the_tail_that_a_delayed_system_has_not_put_out_does_not_count(toy):
    late = np.pad(toy[0].audio("partner"), (SAMPLE_RATE, 0))[:96_000]
    item = dataclasses.replace(toy[0], files={**toy[0].files, "target": "partner.wav", "partner": "target.wav"})
    assert rightvoice.score_item(item, late, delay_samples=SAMPLE_RATE)["estoi"] == pytest.approx(1, abs=0.001)


def test_removing_reverberation_wins_against_the_early_target_what_it_loses_against_the_whole(clips):
    item = max(clips, key=lambda item: item.conditions.get("rt60_s", 0))
    whole, early = (rightvoice.score_item(item, item.audio(stem)) for stem in ("target", "target_early"))
    assert (whole["estoi"], early["estoi_early"]) == pytest.approx((1, 1), abs=1e-4)
    assert early["estoi"] == pytest.approx(whole["estoi_early"], abs=1e-4) and early["estoi"] < 0.95
