"""Scoring one system on a build."""

from dataclasses import dataclass
from pathlib import Path

from rightvoice.build_folder import Build
from rightvoice.jobs import Workers
from rightvoice.recogniser.base import Recogniser
from rightvoice.scoring.outputs import Outputs
from rightvoice.scoring.records import Scores
from rightvoice.system_info import SystemInfo


@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    """`recogniser` is a model's name or folder, or one already loaded; `None` is Whisper small.

    `delay_samples` and `gain_db` describe the system: its output is that much later and louder than what it keeps of
    the mixture. `info` stands in for the `system.json` beside the outputs.
    """

    quick: bool = False
    words: bool = True
    recogniser: str | Recogniser | None = None
    language: str | None = None
    device: str = "auto"
    transcripts: Path | None = None
    delay_samples: int | None = None
    gain_db: float | None = None
    allow_missing: bool = False
    no_sample: bool = False
    info: SystemInfo | None = None
    scores_dir: Path | None = None


def score_system(build: Build, name: str, outputs: Outputs, options: ScoreOptions, workers: Workers) -> Scores:
    """Score, save and return. Items whose output has not changed since they were last scored are not scored again."""
    raise NotImplementedError
