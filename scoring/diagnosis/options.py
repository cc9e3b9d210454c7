"""What a diagnosis is asked to do."""

from dataclasses import dataclass
from pathlib import Path

STAGES = ("gate", "identity", "profile", "phones", "rank", "second_recogniser", "fairness")


@dataclass(frozen=True, kw_only=True)
class DiagnoseOptions:
    """A model left as `None` is the default: Whisper small, wav2vec2, and the best speaker encoder that loads."""

    stages: tuple[str, ...] = STAGES
    quick: bool = False
    items: int | None = None
    recogniser: str | None = None
    second_recogniser: str | None = None
    speaker_encoder: str | None = None
    textgrids: Path | None = None
    language: str | None = None
    device: str = "auto"
    scores_dir: Path | None = None
