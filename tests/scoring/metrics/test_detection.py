"""The equal error rate of telling from an output's level that the target is absent."""

import json
from functools import partial

import numpy as np
import pytest
import soundfile
from scipy import stats
from support import planted_systems

import rightvoice
from rightvoice.audio import SAMPLE_RATE, amplitude
from rightvoice.scoring.metrics.detection import det_curve, equal_error_rate


@pytest.mark.parametrize("rate", [0.02, 0.1, 0.3])
def test_a_detector_with_a_known_error_rate(rate):
    """Levels scatter by 6 dB about two means, as far apart as gives that rate."""
    rng = np.random.default_rng(0)
    present, absent = rng.normal(-3, 6, 5_000), rng.normal(-3 + 12 * stats.norm.ppf(rate), 6, 2_000)
    assert equal_error_rate(present, absent) == pytest.approx(rate, abs=0.02)
    assert equal_error_rate(present - 30, absent - 30) == equal_error_rate(present, absent)


def test_a_planted_detectors_audio_reads_its_error_rate(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for index in range(40):
        target, partner = rng.normal(0, 10 ** rng.uniform(-3, -1), (2, SAMPLE_RATE)) * [[index % 2], [1]]
        (folder := tmp_path / "items" / f"item{index}").mkdir(parents=True)
        stems = {"target": target, "partner": partner, "others": 0 * partner}
        for stem, samples in (stems | {"mixture": target + partner, "sample": partner}).items():
            soundfile.write(folder / f"{stem}.wav", samples, SAMPLE_RATE)
        rows.append(json.dumps({"id": folder.name}) + "\n")
    (tmp_path / "manifest.jsonl").write_text("".join(rows))
    build = rightvoice.open_build(tmp_path)
    for rate in (0.1, 0.25):
        detect = partial(planted_systems.detector, build=tmp_path, error_rate=rate)
        outputs = {item.id: detect(item.audio("mixture"), item.audio("sample")) for item in build}
        scores = rightvoice.score(build, "detector", outputs, words=False, jobs=1)
        cell = rightvoice.report(build, scores).systems["detector"].overall["absent_eer"]
        assert cell.value == pytest.approx(rate, abs=0.02)


def test_a_gate_has_only_two_levels_and_its_rate_lies_on_the_line_between_them():
    present, absent = [0] * 9 + [-120], [0] + [-120] * 9
    assert equal_error_rate(present, absent) == pytest.approx(0.1)
    assert equal_error_rate([0] * 10, absent) == pytest.approx(1 / 11)
    assert equal_error_rate(absent, present) == pytest.approx(0.9)
    assert np.allclose(det_curve(present, absent), [[-120, 0, np.inf], [0, 0.1, 1], [1, 0.1, 0]])


@pytest.mark.parametrize(("gain", "level_db"), [(1, 0), (amplitude(-25), -25), (0, -120)])
def test_present_and_absent_items_have_the_outputs_level(toy, gain, level_db):
    for item in (toy[0], toy[9]):
        found = rightvoice.score_item(item, gain * item.audio("mixture"))
        assert found["output_level_db"] == pytest.approx(level_db, abs=0.001)
