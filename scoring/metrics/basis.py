"""What a set without stems or text cannot be scored on, and why."""

from rightvoice.dataset.items import Build
from rightvoice.scoring.metrics.catalogue import METRICS, NEED_STEM
from rightvoice.system_info import IDEAL_MASK

NO_STEM = "it needs the target's clean stem, and these recordings have none"
NO_TEXT = "the labels have no text"
NO_STEMS_REMEDY = "Recordings with a channel for each speaker have stems, unless imported with --mix-down"


def lacks_words(build: Build) -> bool:
    """With neither text nor a stem to transcribe, nothing says what was said."""
    return not (build.has_stems or build.has_text)


def not_measured(build: Build) -> dict[str, str]:
    """Each metric and control that the set cannot have, with the reason."""
    reasons = {} if build.has_stems else dict.fromkeys((*NEED_STEM, "oracle", IDEAL_MASK), NO_STEM)
    return reasons | {key: NO_TEXT for key, metric in METRICS.items() if metric.needs_words and lacks_words(build)}
