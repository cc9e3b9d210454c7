"""The adapters for WeSep, ESPnet and VoxLock, on stand-ins that keep each toolkit's call and its trap."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from rightvoice.audio import read_audio

WESEP = """
import wespeaker.models
from silero_vad import get_speech_timestamps, load_silero_vad
load_silero_vad()
class Extractor:
    resample_rate, output_norm = 8000, True
    def set_device(self, device): pass
    def set_output_norm(self, on): self.output_norm = on
    def extract_speech_from_pcm(self, mixture, rate, enrollment, enrollment_rate):
        assert (mixture.dim(), enrollment.shape, rate, enrollment_rate) == (2, (1, 8000), 8000, 8000)
        return 0.9 * mixture / mixture.abs().max() if self.output_norm else mixture / 4
def load_model_local(folder): return Extractor()
"""
ESPNET = """
class SeparateSpeech:
    @staticmethod
    def from_pretrained(model_tag=None, *, train_config, model_file, device, normalize_output_wav):
        assert (open(train_config).read(), model_file, normalize_output_wav) == ("config", "model/best.pth", False)
        return SeparateSpeech()
    def __call__(self, mixture, fs=8000, **enrollments):
        assert (mixture.ndim, enrollments["enroll_ref1"].shape) == (2, (1, fs))
        return [mixture / 4]
"""
VOXLOCK = """
class VoxLock:
    def __init__(self, model_dir=None, precision="int8", threads=0):
        assert threads == 1
    def isolate(self, audio, sample=None):
        assert len(sample) >= 48_000
        return audio / 4
"""


@pytest.fixture
def run(cli, make_set, here, monkeypatch):
    """Runs a system among `files`, on an item whose sample lasts a second."""
    build = make_set(here / "set", 1, 2)
    monkeypatch.syspath_prepend(here / "site")
    monkeypatch.setenv("PYTHONPATH", str(here / "site"), prepend=os.pathsep)

    def run(files, *arguments):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        result = cli("run", *arguments, "--build", build.root, "--outputs", "out", "--jobs", 1)
        if result.exit_code:
            return result.stderr
        levels = [np.std(audio) for audio in (read_audio(Path("out/item0.wav")), build[0].audio("mixture"))]
        assert levels[0] == pytest.approx(levels[1] / 4, rel=0.01)
        return json.loads(Path("out/system.json").read_text())

    return run


def test_wesep_keeps_its_level_and_declares_the_checkpoints_rate_and_corpora(run):
    pytest.importorskip("torch")
    files = {"fork/wesep/__init__.py": WESEP, "fork/wesep/cli/extractor.py": "", "model/config.yaml": ""}
    settings = ["wesep", "--set", "checkout=fork", "--set", "model=model", "--set", "trained_on=WSJ0, AMI"]
    assert "avg_model.pt" in run(files, *settings)
    advice = run({"model/avg_model.pt": ""}, *settings)
    assert "No module named 'wespeaker'" in advice and "Leave out its requirements.txt" in advice
    # As that advice installs it: with none of what its `__init__` files import.
    wespeaker = {f"site/wespeaker/{name}__init__.py": "import s3prl" for name in ("", "frontend/")}
    wespeaker |= {"site/wespeaker/models.py": "import wespeaker.frontend.mel", "site/wespeaker/frontend/mel.py": ""}
    assert "--rate 8000" in run(wespeaker, *settings)
    info = run({}, *settings, "--rate", 8000)
    assert (info["sample_rate"], info["trained_on"]) == (8000, ["WSJ0", "AMI"])


def test_espnet_is_told_the_rate(run):
    files = {"site/espnet2/__init__.py": "", "site/espnet2/bin/enh_tse_inference.py": ESPNET, "model/best.pth": ""}
    assert "--set config" in run(files, "espnet", "--set", "model=model/best.pth")
    info = run({"model/config.yaml": "config"}, "espnet", "--set", "model=model/best.pth")
    assert (info["sample_rate"], info["trained_on"]) == (16_000, ["LibriSpeech (presumed)"])


def test_voxlock_takes_a_short_sample(run):
    files = {"site/voxlock.py": VOXLOCK, "site/voxlock-1.dist-info/METADATA": "Name: voxlock\nVersion: 1\n"}
    assert run(files, "voxlock")["trained_on"] == ["LibriSpeech", "AMI", "VoxCeleb"]
