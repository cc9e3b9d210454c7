# /// script
# requires-python = ">=3.11"
# dependencies = ["piper-tts==1.8.0", "huggingface-hub", "numpy", "soundfile>=0.13", "soxr"]
# ///
"""Remake the demo's recordings from data_sources/demo/voices/voices.toml.

    uv run --script scripts/make_demo_voices.py [VOICE ...]

It needs `flite` on the PATH. Piper is GPL-3, so uv gives it an environment of its own, apart from rightvoice's.
"""

import io
import os
import re
import subprocess
import sys
import tempfile
import tomllib
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Samples = NDArray[np.float32]
Speak = Callable[[str], tuple[Samples, int]]

FOLDER = Path(__file__).parents[1] / "data_sources" / "demo" / "voices"
RATE = 16_000
PAUSE_S = (0.26, 0.42)
EDGE_S = 0.15
PEAK = 0.6
# libsndfile's scale, from 0 (256 kbit/s) to 1 (6 kbit/s): this is about 36 kbit/s.
OPUS_COMPRESSION = 0.88


def piper(model: str) -> Speak:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when onnxruntime is imported
    import onnxruntime
    from piper import PiperVoice, SynthesisConfig

    weights, config = (hf_hub_download("rhasspy/piper-voices", f"{model}.{end}") for end in ("onnx", "onnx.json"))
    voice = PiperVoice.load(weights, config)
    one_thread = onnxruntime.SessionOptions()
    one_thread.intra_op_num_threads = 1
    voice.session = onnxruntime.InferenceSession(weights, one_thread)
    # On one thread and without noise, the same text gives the same samples.
    settings = SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0, normalize_audio=False)

    def speak(text: str) -> tuple[Samples, int]:
        chunks = [chunk.audio_float_array for chunk in voice.synthesize(text, settings)]
        return np.concatenate(chunks), voice.config.sample_rate

    return speak


def flite(model: str) -> Speak:
    def speak(text: str) -> tuple[Samples, int]:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["flite", "-voice", model, "-t", text, "-o", f"{folder}/out.wav"], check=True)
            return soundfile.read(f"{folder}/out.wav", dtype="float32")

    return speak


def trimmed(samples: Samples) -> Samples:
    loud = np.flatnonzero(np.abs(samples) > 0.01 * np.abs(samples).max())
    return samples[max(0, loud[0] - RATE // 100) : loud[-1] + RATE // 50]


def utterance(speak: Speak, text: str) -> Samples:
    """Phrase by phrase, since the builder cuts only in pauses and the engines leave few that are long enough."""
    rng = np.random.default_rng(zlib.crc32(text.encode()))
    edge = np.zeros(round(EDGE_S * RATE), np.float32)
    parts = []
    for phrase in re.split(r"(?<=[,.?]) ", text):
        samples, rate = speak(phrase)
        parts += [
            trimmed(soxr.resample(samples, rate, RATE)),
            np.zeros(round(rng.uniform(*PAUSE_S) * RATE), np.float32),
        ]
    whole = np.concatenate([edge, *parts[:-1], edge])
    return whole * (PEAK / np.abs(whole).max())


def main(names: list[str]) -> None:
    voices = tomllib.loads((FOLDER / "voices.toml").read_text(encoding="utf-8"))
    for name in names or voices:
        voice = voices[name]
        speak = {"piper": piper, "flite": flite}[voice["engine"]](voice["model"])
        files, lengths_s = {}, []
        for chapter, lines in voice["chapters"].items():
            for number, text in enumerate(lines, 1):
                samples, encoded = utterance(speak, text), io.BytesIO()
                soundfile.write(encoded, samples, RATE, "OPUS", format="OGG", compression_level=OPUS_COMPRESSION)
                files[f"{chapter}-{number:02}.opus"] = encoded.getvalue()
                lengths_s.append(len(samples) / RATE)
        (FOLDER / name).mkdir(exist_ok=True)
        for old in (FOLDER / name).glob("*.opus"):
            old.unlink()
        for file, data in files.items():
            (FOLDER / name / file).write_bytes(data)
        print(f"{name}: {sum(lengths_s):.0f} s in utterances of {min(lengths_s):.1f} to {max(lengths_s):.1f} s")


if __name__ == "__main__":
    main(sys.argv[1:])
