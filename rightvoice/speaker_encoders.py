"""Speaker encoders behind one interface. All but `onnx` run on torch, and need the extra of their name.

An encoder maps equally long windows of 16 kHz audio to unit vectors, whose dot product says how alike two voices are.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import SAMPLE_RATE, Samples, amplitude, to_samples
from rightvoice.errors import RightVoiceError, named
from rightvoice.recogniser.hub import weights_digest
from rightvoice.recogniser.torch_runtime import one_torch_thread
from rightvoice.speaker_onnx import DEFAULT_MODEL, OnnxNetwork, find_model
from rightvoice.util.extras import require_extra
from rightvoice.util.files import cache_dir
from rightvoice.weights import published_file

Embeddings = NDArray[np.float32]
# From a torch tensor of windows to one of vectors.
_Network = Callable[[Any], Any]

WINDOW_S = 1.6
_WINDOW_LEVEL_DB = -26.0
_BATCH = 64
_ONNX_LONGEST_S = 10.0
ONNX = "onnx"
_RESEMBLYZER_COMMIT = "15d828edebe06bc72b9cabc8ef8ca5ab2cb457ce"
RESEMBLYZER_URL = f"https://github.com/resemble-ai/Resemblyzer/raw/{_RESEMBLYZER_COMMIT}/resemblyzer/pretrained.pt"
RESEMBLYZER_SHA256 = "39373b86598fa3da9fcddee6142382efe09777e8d37dc9c0561f41f0070f134e"


@dataclass(frozen=True)
class SpeakerEncoder:
    """`label` tells its vectors from any other encoder's. `longest_s` is set if it gains by more than `WINDOW_S`."""

    label: str
    network: Callable[[Samples], Embeddings]
    longest_s: float | None = None

    def embed(self, windows: Samples) -> Embeddings:
        """A unit vector for each row. Rows are brought to one level first, so loudness is no part of a voice."""
        vectors = []
        for start in range(0, len(windows), _BATCH):
            batch = windows[start : start + _BATCH]
            rms = np.sqrt(np.mean(np.square(batch), axis=1, keepdims=True))
            batch = (batch * amplitude(_WINDOW_LEVEL_DB) / np.maximum(rms, 1e-7)).astype(np.float32)
            vectors.append(self.network(batch))
        return unit(np.concatenate(vectors))

    def embed_voice(self, samples: Samples) -> Embeddings:
        """One unit vector for a recording of one voice."""
        if self.longest_s and len(samples) > to_samples(WINDOW_S):
            pieces = -(-len(samples) // to_samples(self.longest_s))
            windows = samples[: len(samples) // pieces * pieces].reshape(pieces, -1)
        else:
            windows = windows_of(samples, WINDOW_S / 2)
        return unit(self.embed(windows).mean(axis=0))


def unit(vectors: Embeddings) -> Embeddings:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def windows_of(samples: Samples, hop_s: float) -> Samples:
    """Rows of `WINDOW_S` seconds, `hop_s` apart. Shorter audio is repeated to fill one."""
    window = to_samples(WINDOW_S)
    if len(samples) < window:
        samples = np.resize(samples, window)
    return np.lib.stride_tricks.sliding_window_view(samples, window)[:: to_samples(hop_s)]


def _resemblyzer_weights() -> Path:
    """From its package if that is installed, and otherwise the same file from its makers' repository."""
    if (package := find_spec("resemblyzer")) and package.origin:
        return Path(package.origin).with_name("pretrained.pt")
    path = cache_dir() / "resemblyzer" / "pretrained.pt"
    return published_file(RESEMBLYZER_URL, RESEMBLYZER_SHA256, path, "install the package resemblyzer with --no-deps")


def _resemblyzer(source: str, device: str) -> _Network:
    """The package's weights without its code, whose import fails wherever `pkg_resources` is gone."""
    import torch
    from librosa.filters import mel

    path = Path(source).expanduser() if source else _resemblyzer_weights()
    state = torch.load(path, map_location="cpu", weights_only=True)["model_state"]
    layers = torch.nn.ModuleDict(
        {"lstm": torch.nn.LSTM(40, 256, 3, batch_first=True), "linear": torch.nn.Linear(256, 256)}
    )
    layers.load_state_dict({name: state[name] for name in layers.state_dict()})
    layers.to(device).eval()
    filters = torch.from_numpy(mel(sr=SAMPLE_RATE, n_fft=400, n_mels=40)).to(device)
    taper = torch.hann_window(400, device=device)

    def network(windows: Any) -> Any:
        spectra = torch.stft(windows, 400, 160, window=taper, pad_mode="constant", return_complex=True)[..., :-1]
        _, (hidden, _) = layers["lstm"]((filters @ (spectra.real**2 + spectra.imag**2)).transpose(1, 2))
        return layers["linear"](hidden[-1]).relu()

    return network


def _ecapa(source: str, device: str) -> _Network:
    from speechbrain.inference.speaker import EncoderClassifier

    source = source or "speechbrain/spkrec-ecapa-voxceleb"
    # With a `savedir` it makes symbolic links, which an ordinary Windows account may not. Without, it reads in place.
    model = EncoderClassifier.from_hparams(source=source, savedir=None, run_opts={"device": device})
    return lambda windows: model.encode_batch(windows)[:, 0]


def _wavlm(source: str, device: str) -> _Network:
    from transformers import AutoFeatureExtractor, WavLMForXVector, logging

    logging.disable_progress_bar()
    source = source or "microsoft/wavlm-base-plus-sv"
    features = AutoFeatureExtractor.from_pretrained(source)
    model = WavLMForXVector.from_pretrained(source).to(device).eval()

    def network(windows: Any) -> Any:
        inputs = features(list(windows.cpu().numpy()), sampling_rate=SAMPLE_RATE, return_tensors="pt")
        return model(inputs["input_values"].to(device)).embeddings

    return network


def _on_torch(network: _Network, device: str, threads: int, windows: Samples) -> Embeddings:
    import torch

    with one_torch_thread() if threads == 1 else nullcontext(), torch.inference_mode():
        return network(torch.from_numpy(windows).to(device)).cpu().numpy()


# Best first.
TORCH_ENCODERS = {"ecapa": _ecapa, "wavlm": _wavlm, "resemblyzer": _resemblyzer}
ENCODERS = (*TORCH_ENCODERS, ONNX)


@cache
def load_encoder(name: str, source: str = "", device: str = "cpu", threads: int = 1) -> SpeakerEncoder:
    """`source` is a hub name or a path to use in place of the published weights.

    `onnx` runs on the CPU whatever the `device`. Given `threads` other than 1, torch keeps its own setting.
    """
    named(dict.fromkeys(ENCODERS), name, "speaker encoder")
    if name == ONNX:
        path = find_model(source or DEFAULT_MODEL)
        return SpeakerEncoder(f"{name}:{weights_digest(path)}", OnnxNetwork(path, threads), _ONNX_LONGEST_S)
    require_extra(name, name)
    try:
        network = TORCH_ENCODERS[name](source, device)
    except RightVoiceError:
        raise
    except Exception as error:  # Hub clients and torch raise errors of many unrelated types.
        detail = str(error).strip().partition("\n")[0]
        remedy = "Check the connection, or give a local copy of its weights"
        if device != "cpu" and "out of memory" in detail:
            remedy = "Run one copy, with --jobs 1, and stop other programs that use the GPU"
        cause = f"the speaker encoder cannot be loaded ({type(error).__name__}: {detail})"
        raise RightVoiceError(source or name, cause, remedy) from None
    return SpeakerEncoder(f"{name}:{source}" if source else name, partial(_on_torch, network, device, threads))
