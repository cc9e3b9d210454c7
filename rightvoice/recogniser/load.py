"""A recogniser by name."""

from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Recogniser
from rightvoice.recogniser.hub import RecogniserUnavailable

__all__ = ["DEFAULT_MODEL", "RecogniserUnavailable", "load_recogniser"]

DEFAULT_MODEL = "small"


def load_recogniser(model: str | None = None, *, language: str = "en", device: str = "auto") -> Recogniser:
    """`model` is `tiny`, `base`, `small`, a hub name or a folder.

    Weights are fetched here if they must be, and loaded only when something is transcribed.
    """
    from rightvoice.recogniser.whisper import Whisper
    from rightvoice.recogniser.whisper_engine import choose_device
    from rightvoice.recogniser.whisper_weights import find_weights

    if device not in ("auto", "cpu", "cuda"):
        raise RightVoiceError(f"--device {device}", "there is no such device", "Use auto, cpu or cuda")
    weights = find_weights(model or DEFAULT_MODEL)
    return Whisper(weights, language, choose_device(device, weights.folder))
