"""A recogniser by name."""

import re
from pathlib import Path

from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Recogniser
from rightvoice.recogniser.gpu import choose_device, whisper_fault
from rightvoice.recogniser.hub import SAFETENSORS, model_folder, published_weights, resolve
from rightvoice.recogniser.openai_whisper import BEAM, BeamWhisper, OpenAIWhisper
from rightvoice.recogniser.text import language_code
from rightvoice.recogniser.torch_runtime import torch_device
from rightvoice.recogniser.user_function import load_user_recogniser
from rightvoice.recogniser.wav2vec2 import SETTINGS, Wav2Vec2
from rightvoice.recogniser.whisper.engine import is_language
from rightvoice.recogniser.whisper.transcription import Whisper
from rightvoice.recogniser.whisper.weights import find_weights, published_folder, whisper_source
from rightvoice.util.extras import require_extra

DEFAULT_WHISPER = "small"
DEFAULT_WAV2VEC2 = "facebook/wav2vec2-base-960h"


def load_recogniser(model: str | None = None, *, language: str = "en", device: str = "auto") -> Recogniser:
    """`model` is a Whisper size, hub name or folder; `openai-whisper[:MODEL][:beam5]`; `wav2vec2[:MODEL]`; or a user's
    `module:function`.

    Weights are fetched here if they must be, and loaded only when something is transcribed.
    """
    if device not in ("auto", "cpu", "cuda"):
        raise RightVoiceError(f"--device {device}", "there is no such device", "Use auto, cpu or cuda")
    backend, _, name = (model or "").partition(":")
    if backend == "wav2vec2":
        return load_wav2vec2(name, language=language, device=device)
    if backend == "openai-whisper":
        return _load_openai_whisper(name, language, device)
    # A folder may have a colon too, as on Windows.
    if model and name and model.rpartition(":")[2].replace(".", "_").isidentifier() and not Path(model).is_dir():
        return load_user_recogniser(model, language)
    return load_whisper(model, language=language, device=device)


def model_name(identity: str) -> str | None:
    """The `--recogniser` that has this identity, if it is a built-in model with a short name.

    >>> model_name("whisper-base@07ca/int8/en/v4"), model_name("openai-whisper:whisper-large-v3@9a/en/v1/beam5")
    ('base', 'openai-whisper:large-v3:beam5')
    """
    if identity.startswith(f"wav2vec2:{Path(DEFAULT_WAV2VEC2).name}@"):
        return "wav2vec2"
    found = re.match(r"(openai-whisper:)?whisper-((?:tiny|base|small|medium)(?:\.en)?|large-v3(?:-turbo)?)@", identity)
    if not found:
        return None
    return f"{found[1] or ''}{found[2].removeprefix('large-v3-')}{f':{BEAM}' if identity.endswith(BEAM) else ''}"


def load_whisper(model: str | None = None, *, language: str = "en", device: str = "auto") -> Whisper:
    source = whisper_source(model or DEFAULT_WHISPER)
    language = _whisper_language(language, source)
    weights = find_weights(source)
    return Whisper(weights, language, choose_device(device, lambda: whisper_fault(weights.folder)))


def load_wav2vec2(model: str | None = None, *, language: str = "en", device: str = "auto") -> Wav2Vec2:
    require_extra("wav2vec2", "--recogniser wav2vec2")
    language = language_code(language)
    if not model and language != "en":
        remedy = "Name a model for that language, as in --recogniser wav2vec2:NAME"
        raise RightVoiceError(f"--language {language}", f"{DEFAULT_WAV2VEC2} knows only English", remedy)
    source = resolve(model or DEFAULT_WAV2VEC2)
    folder = model_folder(source, SETTINGS, (SAFETENSORS,))
    return Wav2Vec2(published_weights(source, folder), language, torch_device(device))


def _load_openai_whisper(name: str, language: str, device: str) -> OpenAIWhisper:
    require_extra("openai-whisper", "--recogniser openai-whisper")
    model = name.removesuffix(BEAM).removesuffix(":")
    source = whisper_source(model or DEFAULT_WHISPER)
    language = _whisper_language(language, source)
    kind = BeamWhisper if name.endswith(BEAM) else OpenAIWhisper
    return kind(published_weights(source, published_folder(source)), language, torch_device(device))


def _whisper_language(language: str, source: str) -> str:
    code = language_code(language)
    if not is_language(code):
        raise RightVoiceError(f"--language {language}", "Whisper has no such language", "Give a code such as en or de")
    if code != "en" and source.endswith(".en"):
        raise RightVoiceError(f"--language {language}", f"{source} knows only English", "Use a multilingual model")
    return code
