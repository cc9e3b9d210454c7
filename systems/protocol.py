"""What a system is: a function from a mixture and an enrollment to audio, and what must be known to run it."""

import inspect
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from numbers import Real
from typing import Any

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
    Change `version` when the outputs change, so that a run does not resume on old ones. `trained_on` names the corpora
    of its training, so that a report can warn where they overlap the set's sources. `digests` has the SHA-256 of
    weights that `load` fetches by itself; a file or folder that a setting names is hashed without being asked.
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
    trained_on: tuple[str, ...] = ()
    digests: Mapping[str, str] = field(default_factory=dict)

    def _configured(self) -> "System":
        """A built-in whose settings choose between whole files and streaming overrides this."""
        return self


def _nothing_to_load(**settings: str) -> Extractor:
    raise RightVoiceError("the StreamingSystem", "it has a `start`, and nothing to load", "Call its `start`")


@dataclass(frozen=True, kw_only=True)
class StreamingSystem(System):
    """A system that is fed `frame_s` seconds at a time, as on a call, and timed frame by frame.

    `start(sample, **settings)` enrolls for one item, with fresh state, and returns a function of one frame. With no
    parameter for the sample, the system is on the no-sample track. In place of `start`, give a `load(**settings)`
    that returns it, to read a model once in each process and outside the timing.

    The sample and the frames are mono float32 arrays at `sample_rate`. The function returns any number of samples:
    floats, int16, 16-bit PCM bytes, a tensor, or `None`. After the last frame it is fed a second of silence, unless
    it has a `flush()` method, which then returns the rest. A stream is never cut into chunks.
    """

    load: Callable[..., Extractor] = _nothing_to_load
    start: Callable[..., Callable[..., Any]] | None = None
    frame_s: float = 0.01

    def __post_init__(self) -> None:
        if (self.load is _nothing_to_load) == (self.start is None) or not callable(self.start or self.load):
            cause = "it needs one function, as either `start` or `load`"
            raise RightVoiceError("the StreamingSystem", cause, "Give start=, which returns a function of one frame")
        if not (isinstance(self.frame_s, Real) and 0 < self.frame_s <= 1):
            raise RightVoiceError("frame_s", f"it is {self.frame_s!r}", "Give up to 1, in seconds, such as 0.01")
        object.__setattr__(self, "chunk_s", None)
        if self.start and not _has_room_for_sample(self.start, self.settings):
            object.__setattr__(self, "uses_sample", False)


def _has_room_for_sample(start: Callable[..., Any], settings: Mapping[str, str]) -> bool:
    try:
        inspect.signature(start).bind_partial(None, **settings)
    except TypeError:
        return False
    except ValueError:  # Compiled functions may have no signature.
        pass
    return True


def thread_count() -> int:
    """How many threads a built-in system may use. The runner sets this to --threads."""
    return int(os.environ.get("OMP_NUM_THREADS", "1"))


def is_torch_module(value: object) -> bool:
    """torch is never imported here: whoever has a module has imported it."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module)


class ModuleExtractor:
    """Calls the module in evaluation mode with no gradients, and leaves it in the mode that it was in.

    Like any function, it is offered arrays. One that cannot take them gets tensors of shape (1, time) on its device.
    """

    def __init__(self, module: Any, settings: dict[str, str]) -> None:
        self._module = module
        self._settings = settings
        self._takes_arrays: bool | None = None

    def __call__(self, *inputs: Samples) -> object:
        modes = [(part, part.training) for part in self._module.modules()]
        self._module.eval()
        try:
            with sys.modules["torch"].no_grad():
                return (
                    self._first_call(inputs) if self._takes_arrays is None else self._call(inputs, self._takes_arrays)
                )
        finally:
            for part, training in modes:
                part.training = training

    def _first_call(self, inputs: tuple[Samples, ...]) -> object:
        try:
            result, self._takes_arrays = self._call(tuple(audio.copy() for audio in inputs), True), True
        except Exception:  # If this fails too, the traceback shows both attempts.
            result, self._takes_arrays = self._call(inputs, False), False
        return result

    def _call(self, inputs: tuple[Samples, ...], as_arrays: bool) -> object:
        if as_arrays:
            return self._module(*inputs, **self._settings)
        tensors = [sys.modules["torch"].from_numpy(audio)[None] for audio in inputs]
        held = chain(self._module.parameters(), self._module.buffers())
        if (like := next((each for each in held if each.is_floating_point()), None)) is not None:
            tensors = [tensor.to(like) for tensor in tensors]
        return self._module(*tensors, **self._settings)
