"""What a system is: a function from a mixture and a voice sample to audio, and what must be known to run it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rightvoice.audio import SAMPLE_RATE, Samples
from rightvoice.errors import RightVoiceError

# `(mixture, sample)`, or `(mixture)` for a system that takes no sample. It returns audio, or `(audio, rate)`.
Extractor = Callable[..., Any]


@dataclass(frozen=True, kw_only=True)
class System:
    """A system with more to say than a bare function can.

    `load(**settings)` runs once in each process, outside the timing, and returns the extractor. Its inputs are mono
    float32 at `sample_rate`, in overlapping pieces of at most `chunk_s` seconds if that is set. `settings` holds the
    defaults that `--set` may change. `first` is a system whose output this one takes in place of the mixture.
    Change `version` when the outputs change, so that a run does not resume on old ones.
    """

    load: Callable[..., Extractor]
    name: str = ""
    description: str = ""
    licence: str | None = None
    uses_sample: bool = True
    sample_rate: int = SAMPLE_RATE
    chunk_s: float | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    first: "System | None" = None
    version: str = ""


def as_samples(audio: object, subject: str) -> Samples:
    """Mono float32 from an array, a list or a torch tensor on any device. Signed integers are taken as PCM.

    >>> as_samples(np.array([[16384, -32768]], dtype=np.int16), "the output")
    array([ 0.5, -1. ], dtype=float32)
    """
    if hasattr(audio, "detach"):
        tensor: Any = audio.detach().cpu()
        audio = (tensor.float() if tensor.is_floating_point() else tensor).numpy()
    remedy = "Return one channel of floats, with full scale at 1"
    try:
        array = np.asarray(audio)
    except ValueError:
        array = np.asarray(None)
    if array.ndim == 0 or array.dtype.kind not in "fi":
        raise RightVoiceError(subject, f"it is {type(audio).__name__}, not an array of samples", remedy)
    if sum(size > 1 for size in array.shape) > 1:
        raise RightVoiceError(subject, f"its shape is {array.shape}, not one channel", remedy)
    if array.dtype in (np.int16, np.int32):
        array = array / -float(np.iinfo(array.dtype).min)
    with np.errstate(over="ignore"):
        samples = np.ascontiguousarray(array, dtype=np.float32).reshape(-1)
    if not np.isfinite(samples).all():
        raise RightVoiceError(subject, "it holds NaN or infinity", "Look for a division by zero on silent input")
    return samples
