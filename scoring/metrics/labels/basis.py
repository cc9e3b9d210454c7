"""What the scores of an imported set rest on, and what they cannot hold."""

from collections.abc import Iterator

from rightvoice.dataset.items import Build
from rightvoice.dataset.trials import ImportInfo
from rightvoice.scoring.metrics.catalogue import METRICS, NEED_STEM
from rightvoice.system_info import IDEAL_MASK

NO_STEM = "it needs the target's clean stem, and these recordings have none"
NO_TEXT = "the labels have no text"
NO_STEMS_REMEDY = "Recordings with a channel for each speaker have stems, unless imported with --mix-down"


def lacks_stems(build: Build) -> bool:
    return build.imported is not None and not build.imported.stems


def lacks_words(build: Build) -> bool:
    """With neither text nor a stem to transcribe, nothing says what was said."""
    return lacks_stems(build) and not _has_text(build)


def not_measured(build: Build) -> dict[str, str]:
    """Each metric and control that the set cannot have, with the reason."""
    reasons = dict.fromkeys((*NEED_STEM, "oracle", IDEAL_MASK), NO_STEM) if lacks_stems(build) else {}
    return reasons | {key: NO_TEXT for key, metric in METRICS.items() if metric.needs_words and lacks_words(build)}


def rests_on(build: Build) -> Iterator[str]:
    info = build.imported
    if info is None:
        return
    if not info.stems:
        yield (
            "These are real recordings with no clean stems, so there is no SI-SDR and no oracle. Selectivity, leaks "
            "and losses are measured where the labels have one side talking alone; only words see into overlap."
        )
    elif info.labels != "none":
        yield f"These are real recordings, and each speaker's channel is their stem.{_crosstalk(info)}"
    if _has_text(build):
        timed_by = "word" if info.labels == "words" else "segment"
        yield f"Word metrics go by the labels' text, timed by {timed_by}, so the recogniser's own errors count too."
    elif info.stems:
        yield "The set has no text, so reference words are the recogniser's on the stems."
    else:
        yield "The labels have no text, so there are no word metrics."
    yield from info.notes


def _has_text(build: Build) -> bool:
    return any(label.text is not None for item in build for label in item.labels[:1])


def _crosstalk(info: ImportInfo) -> str:
    if info.crosstalk is None:
        return ""
    return (
        f" While only others talk, a channel is at {info.crosstalk.median_db:.0f} dB (median; "
        f"{info.crosstalk.worst_db:.0f} dB at worst), which bounds even the oracle."
    )
