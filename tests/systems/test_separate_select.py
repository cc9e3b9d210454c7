"""Stand-ins throughout: voices are bands of noise, the separator is a pair of filters, the encoder a spectrum."""

import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from rightvoice.audio import SAMPLE_RATE, read_audio, to_samples
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.metrics.si_sdr import si_sdr
from rightvoice.speaker_encoders import SpeakerEncoder
from rightvoice.systems.adapters.separation import selection
from rightvoice.systems.adapters.separation.chunks import Separator, at_true_level, chunk_spans, joined, separated
from rightvoice.systems.adapters.separation.selection import SelectionRule
from rightvoice.systems.adapters.separation.separators import load_separator, load_tiger
from rightvoice.systems.adapters.separation.system import SEPARATE_SELECT, SEPARATE_SELECT_TIGER, separate_select

LOW, HIGH = (400, 1200), (2000, 3000)
RULE = SelectionRule(threshold=0.5, margin=0.04, neighbourhood=0.2)


def in_band(audio, low_hz, high_hz, rate=SAMPLE_RATE):
    hz = np.fft.rfftfreq(len(audio), 1 / rate)
    return np.fft.irfft(np.fft.rfft(audio) * ((hz >= low_hz) & (hz < high_hz)), len(audio)).astype(np.float32)


def voice(band, seconds, speaks=(0, np.inf), seed=0):
    noise = in_band(np.random.default_rng([seed, *band]).normal(0, 0.1, to_samples(seconds)), *band)
    time_s = np.arange(len(noise)) / SAMPLE_RATE
    syllables = np.maximum(0, np.sin(2 * np.pi * 2 * time_s) + 0.5)
    return (noise * syllables * ((time_s >= speaks[0]) & (time_s < speaks[1]))).astype(np.float32)


def spectra(windows):
    power = np.abs(np.fft.rfft(windows, axis=1)) ** 2
    return np.stack([part.sum(axis=1) for part in np.array_split(power, 20, axis=1)], axis=1).astype(np.float32)


ENCODER = SpeakerEncoder("spectrum", spectra)


def careless(rate=SAMPLE_RATE, cut_hz=1600):
    """Splits at `cut_hz`, and gives each chunk's streams another order, gain and sign."""
    random = np.random.default_rng(0)

    def separate(chunk):
        low = in_band(chunk, 0, cut_hz, rate)
        return (random.permutation([low, chunk - low]) * random.choice([-30, 0.01, 4], (2, 1))).astype(np.float32)

    return Separator(separate, rate)


def extract(separator, mixture, band):
    return separate_select(separator, ENCODER, RULE, RULE, mixture, voice(band, 3, seed=1))


def error_db(output, wanted):
    return 10 * np.log10(np.sum((output - wanted) ** 2) / np.sum(wanted**2))


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100])
def test_the_enrollment_chooses_the_voice_at_its_level_whatever_the_streams_order_and_gain(rate):
    low, high = voice(LOW, 13), 0.3 * voice(HIGH, 13)

    assert error_db(extract(careless(rate), low + high, LOW), low) < -20
    assert error_db(extract(careless(rate), low + high, HIGH), high) < -20


def test_a_voice_split_over_both_streams_is_kept_whole():
    def split(chunk):
        share = np.linspace(0.2, 0.8, len(chunk), dtype=np.float32)
        return np.stack([share * chunk, (1 - share) * chunk])

    alone = voice(LOW, 9)

    assert error_db(extract(Separator(split), alone, LOW), alone) < -25


def test_two_voices_that_take_turns_in_one_stream_are_told_apart():
    low, high = voice(LOW, 12, speaks=(0, 6)), voice(HIGH, 12, speaks=(6, 12))

    output = extract(Separator(lambda chunk: np.stack([chunk, 0 * chunk])), low + high, LOW)

    assert si_sdr(output, low) > 8
    assert np.abs(output[to_samples(7) :]).max() < 1e-4


def test_it_is_silent_for_a_stranger_and_does_not_run_the_separator_on_silence():
    assert not extract(careless(), voice(LOW, 9) + voice(HIGH, 9), (5000, 6000)).any()

    def needs_sound(chunk):
        assert chunk.any()
        return np.stack([chunk, 0 * chunk])

    late = voice(LOW, 14, speaks=(10, 14))
    assert error_db(extract(Separator(needs_sound), late, LOW), late) < -25


@pytest.mark.parametrize("length", [1, 600, 9000, 64_000, 64_001])
def test_the_output_is_as_long_as_the_mixture(length):
    output = extract(careless(), voice(LOW, 5)[:length], LOW)

    assert output.shape == (length,)
    assert np.isfinite(output).all()


def test_smoothing_a_long_file_in_blocks_changes_nothing(monkeypatch):
    mixture = voice(LOW, 13) + voice(HIGH, 13)
    whole = extract(careless(), mixture, LOW)
    monkeypatch.setattr(selection, "_BLOCK", 5)

    assert np.allclose(extract(careless(), mixture, LOW), whole, atol=1e-6)


def test_chunks_join_into_what_was_cut():
    random = np.random.default_rng(1)
    for _ in range(40):
        audio = random.normal(size=random.integers(1, 200_000)).astype(np.float32)
        chunk = int(random.integers(16_000, 70_000))
        spans = chunk_spans(len(audio), chunk)

        assert {span.stop - span.start for span in spans} == {min(chunk, len(audio))}
        assert np.allclose(joined(spans, (audio[span] for span in spans)), audio, atol=1e-5)


def test_two_streams_that_are_nearly_the_same_take_no_huge_gains():
    low, high = voice(LOW, 1), voice(HIGH, 1)

    streams = at_true_level(np.stack([low, low + 1e-4 * high]), low + high)

    assert np.allclose(streams, low / 2, atol=0.1 * np.abs(low).max())


def test_a_wide_band_separator_gets_an_upper_band_for_telephone_speech_and_the_streams_lose_it():
    given = []

    def separate(chunk):
        given.append(chunk.copy())
        return np.stack([chunk, 0 * chunk])

    call = voice(HIGH, 4)
    wide = call + voice((5000, 6000), 4)
    [(_, streams)], _ = (list(separated(Separator(separate), audio)) for audio in (call, wide))

    assert in_band(given[0], 4400, 8000).std() > 0.1 * call.std()
    assert error_db(streams[0], call) < -20
    assert np.array_equal(given[1], wide)


@pytest.fixture
def module(here, monkeypatch):
    """Writes a function's body, and gives its name as a separator."""
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def write(body):
        Path("my_separator.py").write_text(f"import numpy as np\ndef separate(x):\n    return {body}\n")
        return "my_separator:separate"

    yield write
    sys.modules.pop("my_separator", None)


CHUNK = voice(LOW, 1)
STREAMS = np.stack([CHUNK, 2 * CHUNK])


@pytest.mark.parametrize("body", ["x, 2 * x", "np.stack([x, 2 * x])[None]", "np.stack([x, 2 * x], axis=1)[None]"])
def test_a_callable_may_return_its_streams_in_any_layout(module, body):
    assert np.array_equal(load_separator(module(body), "", 16_000, "cpu", 1).separate(CHUNK), STREAMS)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x", r"ndarray of shape \(16000,\)"),
        ("None", "NoneType"),
        ("[x]", "number of streams is 1"),
        ("x, 16000", "not an array"),
        ("x[::2], x[::2]", "8000 samples for 16000"),
        ("x, x * np.nan", "NaN"),
    ],
)
def test_what_is_not_streams_is_refused(module, body, message):
    with pytest.raises(RightVoiceError, match=message):
        load_separator(module(body), "", 16_000, "cpu", 1).separate(CHUNK)


def write_onnx(path, shape, steps, name="mixture", **constants):
    onnx = pytest.importorskip("onnx")
    make = onnx.helper
    graph = make.make_graph(
        [make.make_node(kind, inputs, [output], **options) for kind, inputs, output, options in steps],
        "stand-in",
        [make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)],
        [make.make_tensor_value_info("out", onnx.TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(value, key) for key, value in constants.items()],
    )
    onnx.save(make.make_model(graph, ir_version=8, opset_imports=[make.make_opsetid("", 13)]), path)
    return str(path)


@pytest.mark.parametrize(("shape", "chunk_s"), [(["batch", "time"], 4), ([1, 1, 16_000], 2)])
def test_an_onnx_file_runs_at_its_own_length(tmp_path, shape, chunk_s):
    gains = np.float32([[1], [2]])
    path = write_onnx(tmp_path / "net.onnx", shape, [("Mul", ["mixture", "gains"], "out", {})], gains=gains)

    separator = load_separator(path, "", 8000, "cpu", 1)

    assert (separator.rate, separator.chunk_s) == (8000, chunk_s)
    assert np.array_equal(separator.separate(CHUNK), STREAMS)


def test_the_toolkits_are_called_as_their_makers_do(monkeypatch):
    torch = pytest.importorskip("torch")

    def from_hparams(source, savedir, run_opts):
        assert (source, savedir, run_opts) == ("maker/model", None, {"device": "cpu"})
        return SimpleNamespace(
            hparams=SimpleNamespace(sample_rate=8000), separate_batch=lambda mix: torch.stack([mix, 2 * mix], dim=2)
        )

    class TasNet(torch.nn.Module):
        sample_rate = 8000.0

        def forward(self, wav):
            assert (wav.shape, self.training) == ((1, 1, 16_000), False)
            return torch.cat([wav, 2 * wav], dim=1)

    speechbrain = SimpleNamespace(SepformerSeparation=SimpleNamespace(from_hparams=from_hparams))
    asteroid = SimpleNamespace(BaseModel=SimpleNamespace(from_pretrained={"maker/model": TasNet()}.get))
    monkeypatch.setitem(sys.modules, "speechbrain.inference.separation", speechbrain)
    monkeypatch.setitem(sys.modules, "asteroid.models", asteroid)

    for toolkit in ("speechbrain", "asteroid"):
        separator = load_separator(toolkit, "maker/model", 16_000, "cpu", 1)
        assert separator.rate == 8000
        assert np.array_equal(separator.separate(CHUNK), STREAMS)


def test_tiger_loads_from_a_checkout_without_its_training_stack(tmp_path):
    pytest.importorskip("torch")
    for folder in ("layers", "models"):
        (tmp_path / "look2hear" / folder).mkdir(parents=True)
        (tmp_path / "look2hear" / folder / "__init__.py").write_text("import a_training_stack")
    (tmp_path / "look2hear/layers/activations.py").write_text("GAIN = 2")
    (tmp_path / "look2hear/models/tiger.py").write_text("""
import torch
from ..layers import activations
class TIGER(torch.nn.Module):
    sample_rate = 16000
    @classmethod
    def from_pretrained(cls, name, strict):
        return {"JusperLee/TIGER-speech": cls()}[name]
    def forward(self, audio):
        return torch.cat([audio, activations.GAIN * audio], dim=1)
""")
    try:
        separator = load_tiger(str(tmp_path), SEPARATE_SELECT_TIGER.settings["weights"], "cpu")
        assert np.array_equal(separator.separate(CHUNK), STREAMS)
        with pytest.raises(RightVoiceError, match="other/model: the separator cannot be loaded"):
            load_tiger(str(tmp_path), "other/model", "cpu")
    finally:
        for name in [name for name in sys.modules if name.startswith("look2hear")]:
            del sys.modules[name]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"separator": ""}, "needs a separator"),
        ({"separator": "sepformer"}, "speechbrain, asteroid"),
        ({"separator": "asteroid"}, "needs a model"),
        ({"separator": "missing.onnx"}, "missing.onnx: the separator cannot be loaded"),
        ({"weights": "model.pt"}, "brings its own"),
        ({"separator_rate": "8k"}, "whole number of Hz"),
        ({"threshold": "high"}, "not a number"),
        ({}, "needs an encoder"),
    ],
)
def test_a_wrong_setting_is_named(module, settings, message):
    with pytest.raises(RightVoiceError, match=message):
        SEPARATE_SELECT.load(**{**SEPARATE_SELECT.settings, "separator": module("x, x"), **settings})


def test_tiger_needs_a_checkout():
    with pytest.raises(RightVoiceError, match=r"Clone https://github\.com/JusperLee/TIGER"):
        SEPARATE_SELECT_TIGER.load(**SEPARATE_SELECT_TIGER.settings)


def test_it_runs_from_the_command_line(run, hums, module):
    # To this encoder, every voice is the same.
    steps = [
        ("Mul", ["feats", "feats"], "squares", {}),
        ("ReduceMean", ["squares"], "out", {"axes": [1], "keepdims": 0}),
    ]
    encoder = write_onnx("encoder.onnx", ["batch", "frames", 80], steps, name="feats")
    settings = [f"separator={module('3 * x, 0 * x')}", f"encoder={encoder}", "threshold=0", "margin=2"]

    result = run("separate-select", *(part for each in settings for part in ("--set", each)))

    assert result.exit_code == 0, result.stderr
    assert error_db(read_audio(Path("out/item0.wav")), hums[0].audio("mixture")) < -20
