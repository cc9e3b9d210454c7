"""The ONNX speaker encoder and its gate, on a stand-in network: the spread of each filter bank over time."""

import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest

import rightvoice
from rightvoice import RightVoiceError, speaker_encoders
from rightvoice.speaker_encoders import load_encoder
from rightvoice.speaker_onnx import DEFAULT_MODEL, OnnxNetwork, find_model
from rightvoice.systems.adapters.speaker_gate import FRAME, MixtureEmbeddings, to_telephone_band
from rightvoice.systems.choice import Choice, resolve
from rightvoice.systems.run.pipeline import load_pipeline

NOISE = np.random.default_rng(0).normal(0, 0.05, 48_000).astype(np.float32)


def export(path, name="feature", frames="T", operator="ReduceL2"):
    onnx = pytest.importorskip("onnx")
    make, real = onnx.helper, onnx.TensorProto.FLOAT
    graph = make.make_graph(
        [make.make_node(operator, [name], ["out"], axes=[1], keepdims=0)],
        "stand-in",
        [make.make_tensor_value_info(name, real, ["B", frames, 80])],
        [make.make_tensor_value_info("out", real, ["B", 80])],
    )
    onnx.save(make.make_model(graph, ir_version=7, opset_imports=[make.make_opsetid("", 11)]), path)
    return path


@pytest.mark.filterwarnings("ignore:.*snip_edges")
@pytest.mark.parametrize(("name", "scale", "window"), [("feats", 32768, "hamming"), ("feature", 1, "povey")])
def test_each_maker_gets_its_own_features(tmp_path, name, scale, window):
    kaldi = pytest.importorskip("lhotse.features.kaldi.extractors")
    config = kaldi.FbankConfig(window_type=window, snip_edges=True, high_freq=0, dither=0)
    # Part is so quiet that the floor under the logarithm makes the scale matter.
    audio = NOISE * np.repeat(np.float32([1, 1e-4]), 24_000)
    features = kaldi.Fbank(config).extract(audio * scale, 16_000)
    vector = OnnxNetwork(export(tmp_path / "a.onnx", name), 1)(audio[None])[0]
    assert vector == pytest.approx(np.linalg.norm(features - features.mean(axis=0), axis=0), rel=1e-3)


def test_a_voice_of_any_length_and_level_is_a_unit_vector_without_torch(tmp_path):
    encoder = load_encoder("onnx", str(export(tmp_path / "a.onnx").parent))
    for length in (1000, 30_000, 400_001):
        assert np.linalg.norm(encoder.embed_voice(np.resize(NOISE, length))) == pytest.approx(1, abs=1e-3)
    assert encoder.embed_voice(NOISE / 1000) == pytest.approx(encoder.embed_voice(NOISE), abs=1e-4)
    assert encoder.label != load_encoder("onnx", str(export(tmp_path / "b.onnx", "feats"))).label
    code = "import sys, numpy; from rightvoice.speaker_encoders import *\n"
    code += "load_encoder('onnx', sys.argv[1]).embed_voice(numpy.ones(9)); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, tmp_path / "a.onnx"], check=True)


def test_similarity_takes_the_default_model_from_a_folder_of_its_name(hums, here):
    Path(DEFAULT_MODEL).mkdir(parents=True)
    export(Path(DEFAULT_MODEL, "a.onnx"))
    options = {"words": False, "jobs": 1, "scores_dir": "scores", "with_metrics": ["similarity-campplus"]}
    try:
        scores = [rightvoice.score(hums, name, **options) for name in ("oracle", "mixture", "silence")]
    finally:
        load_encoder.cache_clear()
    systems = rightvoice.report(hums, *scores).systems
    found = {name: system.overall["campplus_similarity"].value for name, system in systems.items()}
    assert found["oracle"] == pytest.approx(1, abs=1e-4)
    assert found["silence"] == 0 < found["mixture"] < found["oracle"]


def test_a_wrong_model_is_named(here):
    Path("text.onnx").write_text("no")
    Path("empty").mkdir()
    export("audio.onnx", name="audio")
    export("fixed.onnx", frames=200)
    for source, cause in {
        "text.onnx": "cannot be read as ONNX",
        "audio.onnx": "it takes audio",
        "fixed.onnx": "only 200 frames",
        "empty": "no .onnx file",
        ".": "several .onnx files",
        "models/gone.onnx": "no such file",
    }.items():
        with pytest.raises(RightVoiceError, match=cause):
            load_encoder("onnx", source)


def test_a_hub_model_is_downloaded_once(tmp_path, monkeypatch):
    def download(model, file):
        (tmp_path / file).touch()
        return str(tmp_path / file)

    def refuse(*_, **__):
        raise ConnectionError("no network")

    listing = SimpleNamespace(siblings=[SimpleNamespace(rfilename=name) for name in ("avg_model.pt", "CAM++.onnx")])
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, local_files_only, **__: str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "model_info", lambda *_, **__: listing)
    assert find_model("maker/model") == tmp_path / "CAM++.onnx"
    monkeypatch.setattr(huggingface_hub, "model_info", refuse)
    assert find_model("maker/model") == find_model("maker/model/CAM++.onnx") == tmp_path / "CAM++.onnx"
    with pytest.raises(RightVoiceError, match="no network"):
        find_model("maker/model/other.onnx")


def test_resemblyzers_weights_are_downloaded_only_without_its_package(tmp_path, monkeypatch):
    monkeypatch.setattr(speaker_encoders, "published_file", lambda url, *_: url)
    monkeypatch.setattr(speaker_encoders, "find_spec", lambda _: SimpleNamespace(origin=tmp_path / "__init__.py"))
    assert speaker_encoders._resemblyzer_weights() == tmp_path / "pretrained.pt"
    monkeypatch.setattr(speaker_encoders, "find_spec", lambda _: None)
    assert speaker_encoders._resemblyzer_weights() == speaker_encoders.RESEMBLYZER_URL


def gate(**settings):
    return load_pipeline(resolve(Choice(spec="gate-campplus", settings=tuple(settings.items())))[0])


@pytest.mark.parametrize(
    ("threshold", "passes"),
    [("0,2", (True, False)), ("2,0", (False, True)), ("0", (True, True)), ("2", (False, False))],
)
def test_each_band_has_its_threshold_and_one_number_serves_both(tmp_path, threshold, passes):
    system = gate(encoder=str(export(tmp_path / "a.onnx")), threshold=threshold)
    narrow = to_telephone_band(to_telephone_band(NOISE))
    assert (system(NOISE, NOISE).any(), system(NOISE, narrow).any()) == passes


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({}, "needs an encoder"), ({"margin": "1,2,3"}, "not a number"), ({"neighbourhood": "0"}, "above 0")],
)
def test_the_gate_names_a_wrong_setting(settings, cause):
    with pytest.raises(RightVoiceError, match=cause):
        gate(**settings)


def test_tuning_parts_planted_voices_in_each_band():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/tune_gate.py"))
    target, partner, room = np.eye(3, dtype=np.float32)
    first_half = np.arange(2000) < 1000
    heard = MixtureEmbeddings(np.ones(2000, bool), np.repeat([target, partner], 62, axis=0), 16 * FRAME / 16_000)

    def voice(likeness):
        return (likeness * target + np.sqrt(1 - likeness**2) * room)[None]

    trials = [
        script["Trials"](telephone, heard, voice(own), [voice(stranger)], first_half, ~first_half)
        for telephone, own, stranger in ((False, 0.6, 0.205), (True, 0.8, 0.705))
    ]
    _, outcomes = script["tune"](trials)
    assert [each.threshold for each in outcomes] == [0.21, 0.71]
    assert all(each.cost < 0.02 for each in outcomes)
