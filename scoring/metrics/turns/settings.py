"""The settings of the agent's VAD."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path

from rightvoice.errors import RightVoiceError

_RANGES = {"on": (0.05, 0.95), "off": (0.05, 0.95), "min_speech_s": (0.0, 1.0), "min_silence_s": (0.1, 3.0)}
_OFF_BELOW_ON = 0.15


@dataclass(frozen=True)
class VadSettings:
    """It opens after `min_speech_s` at a probability of `on`, and closes after `min_silence_s` at `off` or less."""

    on: float = 0.5
    off: float = 0.35
    min_speech_s: float = 0.05
    min_silence_s: float = 0.55

    @property
    def identity(self) -> str:
        """With the model's name, since another release of faster-whisper may bring another."""
        package = find_spec("faster_whisper")
        assert package and package.origin
        models = sorted(path.stem for path in (Path(package.origin).parent / "assets").glob("silero*"))
        return ",".join(["+".join(models), *(f"{key}={value:g}" for key, value in asdict(self).items())])


def vad_settings(given: str | Mapping[str, float]) -> VadSettings:
    """Unless it is given, `off` follows `on`, as in Silero's own code.

    >>> vad_settings("on=0.6, min_silence_s=0.2")
    VadSettings(on=0.6, off=0.45, min_speech_s=0.05, min_silence_s=0.2)
    """
    subject, remedy = f"--vad {given}", "Write it like on=0.5,off=0.35,min_speech_s=0.05,min_silence_s=0.55"
    try:
        pairs = given.items() if isinstance(given, Mapping) else (part.split("=") for part in given.split(","))
        values = {key.strip(): float(value) for key, value in pairs}
    except (ValueError, TypeError, AttributeError):
        raise RightVoiceError(subject, "it is not a list of settings with numbers", remedy) from None
    for key, value in values.items():
        if key not in _RANGES:
            raise RightVoiceError(subject, f"there is no setting {key}", remedy)
        least, most = _RANGES[key]
        if not least <= value <= most:
            raise RightVoiceError(subject, f"{key} is out of range", f"Give it from {least:g} to {most:g}")
    off = max(round(values.get("on", VadSettings.on) - _OFF_BELOW_ON, 6), _RANGES["off"][0])
    settings = VadSettings(**{"off": off} | values)
    if settings.off > settings.on:
        raise RightVoiceError(subject, f"off is above on ({settings.on:g})", "Lower off, or raise on")
    return settings
