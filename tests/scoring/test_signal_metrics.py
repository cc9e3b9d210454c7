import dataclasses

import numpy as np
import pytest
import soundfile

from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.pipeline.measure import score_array


def values(item, output, **calibration):
    return {key: count / total for key, (count, total) in score_array(item, output, **calibration).tallies.items()}


@pytest.mark.parametrize(("level_db", "leaks"), [(0, True), (-17, True), (-23, False)])
def test_a_leak_is_another_voice_down_by_less_than_20_db(toy, level_db, leaks):
    found = values(toy[0], toy[0].audio("target") + 10 ** (level_db / 20) * toy[0].audio("partner"))
    assert found["leak_events_per_min"] == pytest.approx(300 * leaks, abs=25)
    assert found["partner_suppression_db"] == pytest.approx(-level_db, abs=0.1)
    assert found["target_lost_rate"] == 0


@pytest.mark.parametrize(("level_db", "lost"), [(-17, 0), (-23, 1)])
def test_the_target_is_lost_when_down_by_more(toy, level_db, lost):
    assert values(toy[0], 10 ** (level_db / 20) * toy[0].audio("target"))["target_lost_rate"] == lost


def test_lost_packets_are_not_held_against_a_system(toy):
    item = toy[0]
    output = item.audio("target")
    output[16_000:32_000] = 0
    assert values(item, output)["target_lost_rate"] > 0.25
    assert values(dataclasses.replace(item, lost_packets=tuple(range(50, 100))), output)["target_lost_rate"] == 0


@pytest.mark.parametrize(("level_db", "silent"), [(-36, 0), (-47, 1)])
def test_silence_is_40_db_down(toy, level_db, silent):
    found = values(toy[9], 10 ** (level_db / 20) * toy[9].audio("mixture"))
    assert (found["absent_silent_rate"], found["absent_suppression_db"]) == (silent, pytest.approx(-level_db))
    assert "si_sdr" not in found


def test_a_dc_offset_is_silent(toy):
    found = values(toy[9], np.full(96_000, 0.05))
    assert (found["absent_silent_rate"], found["leak_events_per_min"]) == (1, 0)


@pytest.mark.parametrize("scale", [0, 1e-40, 1e-20, 1, 1e20, 1e37])
def test_which_metrics_exist_depends_on_the_item_alone_and_all_are_finite(toy, scale):
    for item in (toy[0], toy[9]):
        found = values(item, np.float32(scale) * item.audio("mixture"))
        assert found.keys() == values(item, item.audio("target")).keys() <= METRICS.keys()
        assert np.isfinite(list(found.values())).all()


def test_a_long_file_is_scored_by_elapsed_time_and_after_silences(toy, tmp_path):
    """The target returns every 6 s for a minute, and then every 18 s. The system forgets it after the first minute."""
    target, partner = (np.tile(toy[0].audio(stem), 25) for stem in ("target", "partner"))
    target.reshape(25, -1)[[n for n in range(10, 25) if n % 3]] = 0
    for name, samples in {"target": target, "partner": partner, "mixture": target + partner}.items():
        soundfile.write(tmp_path / f"{name}.wav", samples, 16_000)
    item = dataclasses.replace(toy[0], kind="long", duration_s=150, folder=tmp_path)
    score = score_array(item, target * (np.arange(len(target)) < 60 * 16_000))
    lost = {
        name: {
            label: tallies["target_lost_rate"][0] / tallies["target_lost_rate"][1] for label, tallies in part.items()
        }
        for name, part in score.parts.items()
    }
    assert lost == {"elapsed": {"0-1 min": 0, "1-3 min": 1}, "after_silence": {"2-5 s": 0, "12-30 s": 1}}
    assert [tallies["si_sdr"][0] for tallies in score.parts["elapsed"].values()] == [50, -30]
    by_time = np.sum([tallies["target_lost_rate"] for tallies in score.parts["elapsed"].values()], axis=0)
    assert tuple(by_time) == score.tallies["target_lost_rate"]
