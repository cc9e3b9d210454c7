"""The ideal-mask control."""

import dataclasses

import numpy as np
import pytest

import rightvoice
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.store.records import is_control
from rightvoice.systems.controls import ratio_masked
from rightvoice.util.jobs import Workers
from rightvoice.workflows.references import score_controls
from rightvoice.workflows.reporting import StoredScores


@pytest.fixture
def few(speech_build):
    return dataclasses.replace(speech_build, items=speech_build.items[:2])


def score_the_control(build, folder):
    return score_controls(build, ["ideal-mask"], ScoreOptions(words=False, scores_dir=folder), Workers(1))


@pytest.mark.parametrize("length", [1, 256, 4_001])
def test_the_mask_is_the_root_of_the_wanted_share_of_the_power(length):
    samples = np.random.default_rng(0).normal(0, 0.1, length).astype(np.float32)
    for share, floor, gain in ((1, 0, 1), (0, 0, 0), (0, 0.1, 0.1), (0.5, 0, 0.5**0.5)):
        np.testing.assert_allclose(ratio_masked(samples, share * samples, floor), gain * samples, atol=1e-6)


def test_a_report_shows_the_control_only_once_it_is_scored(few, tmp_path):
    assert set(StoredScores(few, tmp_path, Workers(1), quick=False).report().systems) == {
        "mixture",
        "silence",
        "oracle",
    }
    assert is_control(*score_the_control(few, tmp_path))
    assert StoredScores(few, tmp_path, Workers(1), quick=False).report().systems["ideal-mask"].control


def test_a_users_system_cannot_take_the_name(few, tmp_path):
    with pytest.raises(rightvoice.RightVoiceError, match="control"):
        rightvoice.score(few, "ideal-mask", lambda mixture, _: mixture, words=False, scores_dir=tmp_path, jobs=1)
