"""The causality probe, on systems whose look-ahead is known."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d
from scipy.signal import fftconvolve, lfilter

from rightvoice.systems.probe import probe


@pytest.fixture(scope="module")
def mixture(make_hum):
    return make_hum(120, 8) + 0.01 * np.random.default_rng(0).standard_normal(128_000).astype(np.float32)


def ahead(audio, samples):
    return np.concatenate([audio[samples:], np.zeros(samples, dtype=np.float32)])


def gate_on_what_is_coming(audio):
    return audio * (ahead(uniform_filter1d(audio**2, 321, origin=160), 3200) > 1e-4)


def level_each_block(audio):
    blocks = audio.reshape(-1, 3200)
    return (blocks / (0.01 + np.abs(blocks).max(axis=1, keepdims=True))).ravel()


@pytest.mark.parametrize(
    ("system", "expected_ms"),
    [
        (lambda audio: ahead(audio, 3200), 200),
        (lambda audio: audio + 0.05 * ahead(audio, 3200), 200),
        (lambda audio: audio / (0.01 + uniform_filter1d(np.abs(audio), 6401)), 200),
        (lambda audio: np.round((audio + ahead(audio, 3200)) * 8192) / 32768, 200),
        (gate_on_what_is_coming, 200),
        (level_each_block, 200),
        (lambda audio: ahead(audio, 16_000), 1000),
        (lambda audio: audio, 0),
        (lambda audio: lfilter([0.1], [1, -0.9], audio), 0),
        # Causal, although its rounding errors depend on the whole file.
        (lambda audio: fftconvolve(audio, np.r_[np.zeros(800), np.ones(8)].astype(np.float32)), 0),
    ],
)
def test_a_planted_look_ahead_is_found_within_20_ms(system, expected_ms, mixture):
    assert probe(system, mixture).look_ahead_ms == pytest.approx(expected_ms, abs=20)


def test_it_gives_no_number_where_it_has_none(mixture):
    noise = np.random.default_rng(1).standard_normal
    systems = {
        "whole_file": lambda audio: audio / np.abs(audio).max(),
        "not_deterministic": lambda audio: audio + 0.02 * noise(len(audio)),
        "no_response": np.zeros_like,
    }
    for finding, system in systems.items():
        result = probe(system, mixture)
        assert (result.finding, result.look_ahead_ms) == (finding, None)

    dithered = probe(lambda audio: ahead(audio, 3200) + 1e-4 * noise(len(audio)), mixture)
    assert dithered.look_ahead_ms == pytest.approx(200, abs=20)
    assert "differ slightly" in dithered.describe()


def test_the_command_records_the_look_ahead_with_the_outputs(cli, make_set, here):
    Path("model.py").write_text("import numpy\ndef extract(x, sample):\n    return x + numpy.r_[x[1600:], [0] * 1600]")
    system = ["model:extract", "--rate", 8000, "--build", make_set(here / "set", 1, 8).root, "--outputs", "out"]
    assert cli("probe", *system).exit_code == 2
    cli("run", *system, "--jobs", 1)

    found_ms = json.loads(cli("probe", *system, "--json").stdout)["look_ahead_ms"]

    assert found_ms == pytest.approx(200, abs=20)
    cli("run", *system, "--jobs", 1)
    assert json.loads(Path("out/system.json").read_text())["look_ahead_ms"] == found_ms
