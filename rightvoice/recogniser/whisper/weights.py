"""Whisper's weights in CTranslate2's layout: found, or fetched and converted once, without torch."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from safetensors import SafetensorError, safe_open

from rightvoice.recogniser.hub import SAFETENSORS, RecogniserUnavailable, Weights, model_folder, resolve, weights_digest
from rightvoice.util.files import atomic, cache_dir

SIZES = ("tiny", "base", "small", "medium")
_LARGE = {"large-v3": "openai/whisper-large-v3", "turbo": "openai/whisper-large-v3-turbo"}
CONVERTED = "model.bin"
_DIGEST = "digest.txt"
_SETTINGS = ("config.json", "generation_config.json", "tokenizer.json")
_VOCABULARIES = ("vocabulary.json", "vocabulary.txt")
_REMEDY = "Give --recogniser tiny, base or small, or the hub name or folder of a Whisper model"


def whisper_source(model: str) -> str:
    if model in _LARGE:
        return _LARGE[model]
    return f"openai/whisper-{model}" if model.removesuffix(".en") in SIZES else resolve(model)


def find_weights(source: str) -> Weights:
    """`source` is a hub name or an absolute path, of a model in the Hugging Face or the CTranslate2 layout."""
    if not Path(source).is_absolute():
        return _cached(source, source.replace("/", "--"))
    folder = Path(source)
    if (folder / CONVERTED).is_file():
        if not (folder / "tokenizer.json").is_file():
            raise RecogniserUnavailable(folder, "it has no tokenizer.json", "Copy the original model's into it")
        return Weights(source, folder, weights_digest(folder / CONVERTED))
    if not (folder / SAFETENSORS).is_file():
        raise RecogniserUnavailable(folder, f"it holds neither {SAFETENSORS} nor {CONVERTED}", _REMEDY)
    return _cached(source, weights_digest(folder / SAFETENSORS))


def published_folder(source: str) -> Path:
    folder = model_folder(source, _SETTINGS, (SAFETENSORS, CONVERTED))
    if not (folder / SAFETENSORS).exists():
        model_folder(source, (), _VOCABULARIES)
    return folder


def _cached(source: str, key: str) -> Weights:
    folder = cache_dir() / "models" / f"{key}-int8"
    if not all((folder / file).is_file() for file in (_DIGEST, CONVERTED)):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{folder.name}.lock")):
            if not all((folder / file).is_file() for file in (_DIGEST, CONVERTED)):
                _install(published_folder(source), folder)
    return Weights(source, folder, (folder / _DIGEST).read_text())


def _install(published: Path, folder: Path) -> None:
    with atomic(folder) as scratch:
        if not (published / SAFETENSORS).exists():
            shutil.copytree(published, scratch)
            (scratch / _DIGEST).write_text(weights_digest(published / CONVERTED))
            return
        scratch.mkdir()
        try:
            _convert(published, scratch)
        except (LookupError, ValueError, TypeError, FileNotFoundError, SafetensorError) as error:
            cause = f"it is not a whole Whisper model ({type(error).__name__}: {error})"
            raise RecogniserUnavailable(published, cause, _REMEDY) from None
        (scratch / _DIGEST).write_text(weights_digest(published / SAFETENSORS))


def read_settings(published: Path) -> dict[str, Any]:
    """The model's configuration, overlaid with its generation settings."""
    settings = json.loads((published / "config.json").read_bytes())
    if (published / "generation_config.json").exists():
        settings |= json.loads((published / "generation_config.json").read_bytes())
    layers, heads = settings["decoder_layers"], settings["decoder_attention_heads"]
    upper_half = [[layer, head] for layer in range(layers // 2, layers) for head in range(heads)]
    return settings | {"alignment_heads": settings.get("alignment_heads") or upper_half}


def _convert(published: Path, out: Path) -> None:
    from ctranslate2.specs import WhisperSpec
    from tokenizers import Tokenizer

    settings = read_settings(published)
    spec = WhisperSpec(
        *(settings[f"{side}_{n}"] for side in ("encoder", "decoder") for n in ("layers", "attention_heads"))
    )
    _set_tensors(spec, published / SAFETENSORS)
    shutil.copyfile(published / "tokenizer.json", out / "tokenizer.json")
    ids = Tokenizer.from_file(str(out / "tokenizer.json")).get_vocab()
    tokens = sorted(ids, key=ids.__getitem__)
    spec.register_vocabulary(
        tokens + [f"<|{step * 0.02:.2f}|>" for step in range(settings["vocab_size"] - len(tokens))]
    )
    spec.config.suppress_ids = settings.get("suppress_tokens") or []
    spec.config.suppress_ids_begin = settings.get("begin_suppress_tokens") or []
    spec.config.alignment_heads = settings["alignment_heads"]
    spec.config.lang_ids = list(range(ids["<|startoftranscript|>"] + 1, ids["<|translate|>"]))
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(out))


def _set_tensors(spec: Any, file: Path) -> None:
    def tensor(name: str, otherwise: Any = None) -> Any:
        # Opened for each tensor: a file that stays mapped doubles the memory, to over 2 GB for `small`.
        with safe_open(file, "numpy") as tensors:
            is_there = otherwise is None or name in list(tensors.keys())
            return tensors.get_tensor(name) if is_there else otherwise

    def linear(part: Any, *names: str) -> None:
        """Several projections become one. Whisper's key projections have no bias."""
        weights = [tensor(f"{name}.weight") for name in names]
        biases = [tensor(f"{name}.bias", np.zeros(len(w), w.dtype)) for name, w in zip(names, weights, strict=True)]
        part.weight, part.bias = np.concatenate(weights), np.concatenate(biases)

    def norm(part: Any, name: str) -> None:
        part.gamma, part.beta = tensor(f"{name}.weight"), tensor(f"{name}.bias")

    def attention(part: Any, name: str, *groups: str) -> None:
        for projection, group in zip(part.linear, groups, strict=True):
            linear(projection, *(f"{name}.{letter}_proj" for letter in group.split()))
        norm(part.layer_norm, f"{name}_layer_norm")

    for side, stack in (("model.encoder", spec.encoder), ("model.decoder", spec.decoder)):
        stack.position_encodings.encodings = tensor(f"{side}.embed_positions.weight")
        norm(stack.layer_norm, f"{side}.layer_norm")
        for number, layer in enumerate(stack.layer):
            name = f"{side}.layers.{number}"
            attention(layer.self_attention, f"{name}.self_attn", "q k v", "out")
            if stack is spec.decoder:
                attention(layer.attention, f"{name}.encoder_attn", "q", "k v", "out")
            linear(layer.ffn.linear_0, f"{name}.fc1")
            linear(layer.ffn.linear_1, f"{name}.fc2")
            norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
    linear(spec.encoder.conv1, "model.encoder.conv1")
    linear(spec.encoder.conv2, "model.encoder.conv2")
    spec.decoder.embeddings.weight = tensor("model.decoder.embed_tokens.weight")
    spec.decoder.projection.weight = tensor("proj_out.weight", spec.decoder.embeddings.weight)
