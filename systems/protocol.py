"""What a system is: a function from a mixture and a voice sample to audio, and what must be known to run it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rightvoice.audio import SAMPLE_RATE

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
