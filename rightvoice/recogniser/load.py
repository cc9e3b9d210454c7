"""A recogniser by name."""

from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Recogniser
from rightvoice.recogniser.gpu import choose_device, whisper_fault
from rightvoice.recogniser.hub import SAFETENSORS, model_folder, published_weights, resolve
from rightvoice.recogniser.openai_whisper import OpenAIWhisper
from rightvoice.recogniser.text import language_code
from rightvoice.recogniser.torch_runtime import torch_device
from rightvoice.recogniser.wav2vec2 import SETTINGS, Wav2Vec2
from rightvoice.recogniser.whisper.engine import is_language
from rightvoice.recogniser.whisper.transcription import Whisper
from rightvoice.recogniser.whisper.weights import find_weights, published_folder, whisper_source
from rightvoice.util.extras import require_extra

DEFAULT_WHISPER = "small"
DEFAULT_WAV2VEC2 = "facebook/wav2vec2-base-960h"


def load_recogniser(model: str | None = None, *, language: str = "en", device: str = "auto") -> Recogniser:
    """`model` is a Whisper size, hub name or folder; `openai-whisper[:MODEL]`; or `wav2vec2[:MODEL]`.

    Weights are fetched here if they must be, and loaded only when something is transcribed.
    """
    if device not in ("auto", "cpu", "cuda"):
        raise RightVoiceError(f"--device {device}", "there is no such device", "Use auto, cpu or cuda")
    backend, _, name = (model or "").partition(":")
    if backend == "wav2vec2":
        return load_wav2vec2(name, language=language, device=device)
    if backend == "openai-whisper":
        require_extra(backend, f"--recogniser {backend}")
        source = whisper_source(name or DEFAULT_WHISPER)
        language = _whisper_language(language, source)
        return OpenAIWhisper(published_weights(source, published_folder(source)), language, torch_device(device))
    return load_whisper(model, language=language, device=device)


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


def _whisper_language(language: str, source: str) -> str:
    code = language_code(language)
    if not is_language(code):
        raise RightVoiceError(f"--language {language}", "Whisper has no such language", "Give a code such as en or de")
    if code != "en" and source.endswith(".en"):
        raise RightVoiceError(f"--language {language}", f"{source} knows only English", "Use a multilingual model")
    return code
