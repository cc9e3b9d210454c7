"""How a system is to be scored."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rightvoice.recogniser.base import Recogniser
from rightvoice.scoring.metrics.vad import VadSettings


@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    """`recogniser` is as for `--recogniser`, or one already loaded; `None` is Whisper small.

    `delay_samples` and `gain_db` describe the system: its output is that much later and louder than what it keeps of
    the mixture. With `cache=False`, transcripts are neither taken from the cache folder nor kept there.
    `with_metrics` are the choices of `--with`, such as `("pesq", "stoi")`. `words` and `vad` each add `turns`.
    A `protocol` chooses the tools behind a published set's results.
    """

    quick: bool = False
    words: bool = True
    recogniser: str | Recogniser | None = None
    language: str | None = None
    device: str = "auto"
    transcripts: Path | None = None
    transcripts_name: str | None = None
    delay_samples: int | None = None
    gain_db: float | None = None
    allow_missing: bool = False
    no_sample: bool = False
    scores_dir: Path | None = None
    cache: bool = True
    with_metrics: tuple[str, ...] = ()
    vad: VadSettings | None = None
    protocol: Literal["v1"] | None = None
