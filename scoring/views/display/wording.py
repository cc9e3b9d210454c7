"""How numbers and the sentences around them read, in every form of a report."""

from collections.abc import Sequence

from rightvoice.errors import counted
from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.stats.intervals import THIN_ITEMS, THIN_READERS, Estimate
from rightvoice.scoring.stats.summary import BuildSummary
from rightvoice.scoring.store.records import Signature
from rightvoice.scoring.views.display.numbers import symbol
from rightvoice.system_info import HEADSET, IDEAL_MASK

PART_TITLES = {"elapsed": "By elapsed time", "after_silence": "After a silence of"}
SYNTHETIC = "The voices in this build are synthetic. These numbers are not the benchmark's."
THIN = f"Thin: under {THIN_ITEMS} items or {THIN_READERS} readers."
NO_SAMPLE_TRACK = (
    "Systems that take no sample cannot know who is asked for. Here they are judged only on clips where the target is "
    "clearly the main voice. This is not a test of identity."
)

COST_NOTE = (
    "Times and memory are of the machine that ran each system. Latency is known for a streaming system, or after "
    "`rightvoice probe`."
)
ORDER = "No single number ranks: a system stands above those that the paired comparison puts behind it."
BEST = "the best value among the systems scored alike, which need not be clearly better than the next."
SWAP = "A swap triple is one mixture, asked for each of its two voices and for a voice that is not in it."
BUCKET = "A bucket is the items that share one condition, such as a codec or a range of SNR."
_REFERENCES = {
    "text": "the corpus's own text",
    "labels": "the labels' text",
    "published": "the set's own word timings",
    "recogniser": "a recogniser's reading of the clean speech, errors and all",
}
_EARLIER_REFERENCES = "an earlier release's"
# In the order of a report.
CONTROL_MEANINGS = {
    "oracle": "the target's own clean audio, a perfect output",
    HEADSET: "the target's own close microphone",
    IDEAL_MASK: "a spectral mask made from the answer",
    "mixture": "the input, untouched",
    "silence": "an output with no sound",
}


def heading(key: str) -> str:
    return f"{METRICS[key].title} ({symbol(key)})" if symbol(key) else METRICS[key].title


def joined(names: Sequence[str], most: int = 3) -> str:
    """
    >>> joined("a"), joined("abc"), joined("abcde")
    ('a', 'a, b and c', 'a, b and 3 others')
    """
    shown = [*names] if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))


def source_of_words(signature: Signature) -> str | None:
    """Who transcribed the outputs, and where the reference words come from."""
    if not signature.recogniser:
        return None
    settings, transcriber = signature.settings, signature.recogniser
    if "transcripts" in settings:
        # Before references had a name, the signature had the recogniser that made them.
        name = transcriber if "references" in settings else "unnamed"
        transcriber = f"none, as the transcripts were supplied{f' ({name})' * (name != 'unnamed')}"
    kinds = filter(None, settings.get("references", "").split("+"))
    references = " and ".join(_REFERENCES.get(kind, kind) for kind in kinds)
    return f"{transcriber}. Reference words: {references or _EARLIER_REFERENCES}"


def thin(build: BuildSummary) -> str:
    return THIN.replace("reader", build.resampled)


def support(estimate: Estimate, build: BuildSummary) -> str:
    items = counted(estimate.n, "item")
    return f"{items}, {counted(estimate.readers, build.resampled)}" if estimate.readers else items


def describe_items(build: BuildSummary) -> str:
    clips = counted(build.clips, "clip") + (" (the quick subset)" if build.scope == "quick" else "")
    counts = ((build.long, "long file"), (build.swap_triples, "swap triple"), (build.readers, build.resampled))
    return ", ".join([clips, *(counted(count, noun) for count, noun in counts if count)])


def describe_sources(build: BuildSummary) -> str:
    if real := build.sources.get("recordings"):
        return f"{real.name} ({counted(real.count, 'recording')})"
    named = "; ".join(f"{source.name} ({kind})" for kind, source in build.sources.items())
    return named or "unknown, as the set was made elsewhere"


def provenance(build: BuildSummary, recognisers: Sequence[str]) -> list[str]:
    """The sentences that must go wherever a build's numbers go."""
    return [
        *([SYNTHETIC] if build.synthetic else []),
        f"Build {build.id}: {describe_items(build)}.",
        f"Sources: {describe_sources(build)}.",
        f"Recogniser: {'; '.join(recognisers) or 'none, so there are no word metrics'}.",
        build.intervals,
        *build.rests_on,
    ]
