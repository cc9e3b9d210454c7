"""Whether the output sounds when the target speaks, and only then."""

import numpy as np
import pytest

import rightvoice
from rightvoice.audio import amplitude, to_samples
from rightvoice.scoring.metrics.activity import activity_scores
from rightvoice.scoring.metrics.stems import frames_of

KEYS = ("activity_precision", "activity_recall", "activity_f1")


def scores(sounding, speaking):
    return activity_scores(frames_of(sounding, 1000), frames_of(speaking, 1000))


def test_edges_within_the_collar_and_short_pauses_are_forgiven():
    assert scores([(0.95, 2), (2.29, 2.95)], [(1, 3)]) == (1, 1, 1)
    assert scores([(0.94, 3)], [(1, 3)])[0] == 190 / 191
    assert scores([(1, 2), (2.3, 3)], [(1, 3)])[1] == 160 / 190


def test_silence_before_the_first_sound_and_after_the_last_is_no_pause():
    assert scores([(0.2, 9.8)], [(0, 10)])[:2] == (1, 0.96)


def test_a_silent_output_scores_nothing_and_a_silent_target_has_no_score():
    assert scores([], [(1, 3)]) == (0, 0, 0)
    assert scores([(1, 3)], []) is None


@pytest.mark.parametrize("gain_db", [-15, 0, 15])
def test_planted_outputs_at_any_volume(toy, gain_db):
    """The target speaks from 0.2 to 3.4 s, and the partner on to 5.8 s."""

    def measured(output):
        values = rightvoice.score_item(toy[0], output * amplitude(gain_db))
        return [values[key] for key in KEYS]

    target = toy[0].audio("target")
    half = target * (np.arange(len(target)) < to_samples(1.8))
    assert measured(target) == [1, 1, 1]
    assert measured(half) == pytest.approx([1, 0.5, 2 / 3], abs=0.01)
    assert measured(toy[0].audio("mixture"))[:2] == pytest.approx([3.1 / 5.45, 1], abs=0.01)


def test_an_absent_target_has_none(toy):
    assert not rightvoice.score_item(toy[-1], toy[-1].audio("mixture")).keys() & set(KEYS)
