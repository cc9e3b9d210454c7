"""What a set without stems or text cannot be scored on, and why."""

from rightvoice.dataset.items import Build
from rightvoice.scoring.metrics.catalogue import METRICS, NEED_STEM
from rightvoice.system_info import IDEAL_MASK

NO_STEM = "it needs the target's clean stem, and these recordings have none"
NO_TEXT = "the labels have no text"
NO_STEMS_REMEDY = "Recordings with a channel for each speaker have stems, unless imported with --mix-down"


def lacks_words(build: Build) -> bool:
    """With neither text nor a stem to transcribe, there is no reference."""
    return not (build.has_stems or build.has_text)


def refused_choices(build: Build) -> dict[str, str]:
    """Each choice of `--with` that would add nothing on this set, with the reason."""
    lacking = not_measured(build)
    possible = {one.added_by for key, one in METRICS.items() if key not in lacking}
    return {one.added_by: lacking[key] for key, one in METRICS.items() if one.added_by and one.added_by not in possible}


def not_measured(build: Build) -> dict[str, str]:
    """Each metric and control that the set cannot have, with the reason."""
    reasons = {} if build.has_stems else dict.fromkeys((*NEED_STEM, "oracle", IDEAL_MASK), NO_STEM)
    return reasons | {key: NO_TEXT for key, metric in METRICS.items() if metric.needs_words and lacks_words(build)}
