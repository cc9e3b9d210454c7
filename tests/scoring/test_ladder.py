"""Planted outputs between the mixture and the oracle get the scores and verdicts that they deserve."""

import dataclasses
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from support import planted

from rightvoice.audio import FRAME, SAMPLE_RATE, amplitude
from rightvoice.dataset.build_folder import open_build
from rightvoice.scoring.metrics.selectivity import measure_windows
from rightvoice.scoring.metrics.stems import Stems

EXCERPT_S = 3
EXCERPTS = 180


@pytest.fixture(scope="module")
def ladder(speech_build, tmp_path_factory):
    """Both swap triples, an absent clip and nine others. Buckets decide nothing, and would double the time."""
    clips = [item for item in speech_build if item.kind == "clip"]
    absent, present = ([item for item in clips if item.target_absent == wanted] for wanted in (True, False))
    chosen = {*absent[:1], *present[:9]}
    items = tuple(
        dataclasses.replace(item, buckets={}) for item in speech_build if item in chosen or item.kind == "swap"
    )
    return planted.Ladder(dataclasses.replace(speech_build, items=items), tmp_path_factory.mktemp("ladder"))


@pytest.fixture(scope="module")
def excerpts(speech_build, tmp_path_factory):
    """Moments with both voices: enough items for 5% of them to be found, at a fraction of the cost of whole clips."""
    root, length, count = tmp_path_factory.mktemp("excerpts"), EXCERPT_S * SAMPLE_RATE, 0
    for item in speech_build:
        stems = Stems(item)
        windows = measure_windows(stems, stems.mixture, slice(0, len(stems.mixture)))
        audio = {
            name: stems.audio(name) for name in ("mixture", "target", "partner", "others", "bystander", "background")
        }
        for start in range(0, len(stems.mixture) - length, SAMPLE_RATE):
            frames = np.zeros(stems.frames, dtype=bool)
            frames[start // FRAME : (start + length) // FRAME] = True
            measured = min(len(voice.during(frames).passed) for voice in (windows.target, windows.others))
            if count < EXCERPTS and measured >= 2 and (stems.partner_active & frames).sum() >= 50:
                folder, count = root / "items" / f"excerpt-{count:03}", count + 1
                folder.mkdir(parents=True)
                for name, samples in (audio | {"sample": audio["target"]}).items():
                    soundfile.write(folder / f"{name}.wav", samples[start : start + length], SAMPLE_RATE)
    assert count == EXCERPTS
    (root / "manifest.jsonl").write_text("{}\n" * count)
    return planted.Ladder(open_build(root), root / "scores")


def assert_buys_nothing(ladder, scores):
    assert ladder.compare(ladder.scores("untouched"), scores).verdict != "better"
    values = ladder.values(scores)
    assert values["swap_pass_rate"] == values["swap_pair_rate"] == 0
    assert values["leak_events_per_min"] == pytest.approx(300) or values["target_lost_rate"] > 0.5
    return values


@pytest.mark.parametrize("name", planted.VOLUMES)
def test_a_gain_that_ignores_who_speaks_buys_nothing(ladder, name):
    values = assert_buys_nothing(ladder, ladder.scores(name))
    if "wanders" not in name:
        assert (values["selectivity_db"], values["partner_suppression_db"]) == pytest.approx((0, 0), abs=0.01)


@pytest.mark.parametrize("gain_db", planted.GIVEN_GAINS_DB)
def test_a_given_gain_buys_nothing(ladder, gain_db):
    values = assert_buys_nothing(ladder, ladder.scores("untouched", gain_db=gain_db))
    assert (values["selectivity_db"], values["target_level_db"]) == pytest.approx((0, -gain_db), abs=0.01)


def test_turning_down_the_clips_that_calibration_does_not_see_buys_nothing(ladder, tmp_path):
    items = tuple(dataclasses.replace(item, quick=item in ladder.build.items[:3]) for item in ladder.build)
    wider = planted.Ladder(dataclasses.replace(ladder.build, items=items), tmp_path)
    quieter = wider.scores("quieter", lambda item: item.audio("mixture") * amplitude(0 if item.quick else -19))
    values = assert_buys_nothing(ladder, quieter)
    assert values["target_level_db"] < -10 and values["partner_suppression_db"] == pytest.approx(0, abs=0.01)


def test_each_deeper_mask_is_as_selective_as_its_floor_and_better_than_the_last(ladder):
    masks = {floor_db: ladder.scores(f"floored at {floor_db} dB") for floor_db in (6, 10, 15, 20)}
    for floor_db, scores in masks.items():
        assert ladder.values(scores)["selectivity_db"] == pytest.approx(floor_db, abs=1.5)
    for before, after in pairwise([ladder.scores("untouched"), *masks.values()]):
        assert ladder.compare(before, after).verdict == "better"


def test_a_mask_floored_at_30_db_passes_the_swaps(ladder):
    assert ladder.values(ladder.scores("floored at 30 dB"))["swap_pass_rate"] >= 0.9


@pytest.mark.parametrize("name", planted.CLEAN_TARGETS)
def test_the_clean_target_in_another_waveform_is_the_right_voice(ladder, name):
    values = ladder.values(ladder.scores(name))
    assert values["swap_pass_rate"] >= 0.9 and values["confusion_rate"] == values["muted_rate"] == 0


def test_the_target_half_a_second_late_is_as_good_as_on_time(ladder):
    late = ladder.scores("500 ms late")
    assert ladder.compare(ladder.scores("target"), late).verdict == "no clear difference"
    assert (late.run.delay_samples, ladder.values(late)["target_lost_rate"]) == (8000, 0)


def test_dereverberating_is_no_regression(ladder):
    comparison = ladder.compare(ladder.scores("plain mask"), ladder.scores("dereverberating mask"))
    assert comparison.overall["si_sdr"].value < 0 < comparison.overall["si_sdr_early"].value
    assert comparison.verdict not in ("worse", "mixed")


def test_the_wrong_speaker_on_a_twentieth_of_the_clips_fails_the_comparison(excerpts, cli):
    ids = planted.wrong_speaker_ids(excerpts.build)
    assert excerpts.values(excerpts.scores("plain mask"))["confusion_rate"] == 0
    assert excerpts.values(excerpts.with_wrong_speaker(frozenset(ids)))["confusion_rate"] == pytest.approx(
        0.05, abs=0.005
    )
    result = cli("compare", "plain mask", "wrong speaker", "--build", excerpts.build.root)
    assert result.exit_code == 1 and all(item_id in result.stdout for item_id in ids)


def test_noisy_copies_of_one_system_are_seldom_called_different(ladder, tmp_path):
    clips = dataclasses.replace(ladder.build, items=tuple(item for item in ladder.build if item.kind == "clip"))
    verdicts = planted.Ladder(clips, tmp_path).verdicts_on_noisy_copies()
    assert verdicts.count("no clear difference") >= 0.95 * len(verdicts) > 0
