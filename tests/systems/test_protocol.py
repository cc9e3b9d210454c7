"""Finding a system, and what happens to audio on the way in and out."""

import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rightvoice import RightVoiceError, System
from rightvoice.systems.choice import Choice, resolve
from rightvoice.systems.run.pipeline import in_chunks, load_pipeline


@pytest.fixture
def model(here, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("code").mkdir()
    Path("code/my_net.py").write_text("class Net: ...\nnumber = 3\ndef three(a, b, c): ...\ndef one(a, *, k=1): ...")
    yield
    sys.modules.pop("my_net", None)


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"spec": "pitchgate"}, "did you mean pitch-gate"),
        ({"spec": "oracle"}, "score --system oracle"),
        ({"spec": "ideal-mask"}, "score --system ideal-mask"),
        ({"spec": "nowhere.at_all:f"}, "no module nowhere"),
        ({"spec": ".net:f"}, "not module:callable"),
        ({"spec": "lost.py:f"}, "missing"),
        ({"spec": "code/my_net.py:f"}, "has no f"),
        ({"spec": "code/my_net.py:Net"}, "a class"),
        ({"spec": "code/my_net.py:number"}, "it is int"),
        ({"spec": "code/my_net.py:three"}, r"cannot be called with \(mixture, sample\)"),
        ({"spec": "code/my_net.py:one", "settings": (("q", "1"),)}, "q=..."),
        ({"spec": "pitch-gate", "settings": (("q", "1"),)}, "no such setting"),
        ({"command": "cp {mixture}"}, "no {output}"),
        ({"command": "cp {mixture} {target} {output}"}, "{target} is not a placeholder"),
        ({"command": "cat {mixture} > {output}"}, "no shell"),
        ({"command": "cp {mixture} {output}", "settings": (("q", "1"),)}, "no place for this setting"),
        ({"command": "cp '{mixture} {output}"}, "cannot be split"),
        ({"command": "./no-such-tool {mixture} {output}"}, "no such program"),
    ],
)
def test_a_wrong_choice_is_explained(model, choice, message):
    with pytest.raises(RightVoiceError, match=message):
        resolve(Choice(**choice, read_output=Path.read_bytes))


@pytest.mark.parametrize(
    ("choice", "uses_sample"),
    [
        ({"spec": "code/my_net.py:one"}, False),
        ({"spec": "code/my_net.py:three", "settings": (("c", "1"),)}, True),
        ({"command": "cp {mixture} {output}"}, False),
        ({"command": "cp {mixture} --enrol={sample} {output}"}, True),
        ({"spec": "pitch-gate", "no_sample": True}, False),
    ],
)
def test_whether_a_system_takes_the_sample_is_seen(model, choice, uses_sample):
    assert resolve(Choice(**choice, read_output=Path.read_bytes))[1].uses_sample is uses_sample


@given(length=st.integers(1, 500), chunk=st.integers(2, 200))
@settings(max_examples=60, deadline=None, derandomize=True)
def test_chunks_are_never_too_long_and_join_exactly(length, chunk):
    audio = np.random.default_rng(length).standard_normal(length).astype(np.float32)

    def process(piece):
        assert len(piece) == min(chunk, length)
        return piece

    np.testing.assert_allclose(in_chunks(process, audio, chunk), audio, atol=1e-6)


def test_chunks_are_cross_faded():
    levels = iter(range(9))
    joined = in_chunks(lambda piece: piece + next(levels), np.zeros(2600, dtype=np.float32), 1000)
    assert (joined[0], joined[-1]) == (0, 2)
    assert np.abs(np.diff(joined)).max() < 0.006


def test_a_system_works_at_its_own_rate_in_chunks_even_in_place(make_hum):
    seen = []

    def extract(mixture, sample):
        seen.append((len(mixture), len(sample), sample.any()))
        sample[:] = 0
        mixture *= 2
        return mixture[None]

    mixture = make_hum(120, 2.5)
    output = load_pipeline(System(load=lambda: extract, sample_rate=48_000, chunk_s=1))(mixture, make_hum(120, 0.5))
    assert seen == [(48_000, 24_000, True)] * 3
    np.testing.assert_allclose(output[200:-200], 2 * mixture[200:-200], atol=2e-3)


@pytest.mark.parametrize(
    ("extract", "message"),
    [
        (lambda mixture: mixture[::2], "--rate"),
        (lambda mixture: np.stack([mixture, mixture]), "not one channel"),
        (lambda mixture: mixture * np.nan, "NaN"),
        (lambda mixture: "out.wav", "not an array"),
        (lambda mixture: (mixture, {}), "not an array"),
    ],
)
def test_a_bad_return_value_is_refused(extract, message, make_hum):
    with pytest.raises(RightVoiceError, match=message):
        load_pipeline(System(load=lambda: extract, uses_sample=False))(make_hum(120, 1), make_hum(120, 1))


def test_an_output_may_name_its_rate(make_hum):
    mixture = make_hum(120, 1)
    output = load_pipeline(System(load=lambda: lambda audio, _: (audio[::2], 8000)))(mixture, mixture)
    np.testing.assert_allclose(output[200:-200], mixture[200:-200], atol=1e-3)
