"""How numbers and the sentences around them read, in every form of a report."""

import math
from collections.abc import Iterable, Sequence

from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.report.records import BuildSummary, Report
from rightvoice.scoring.stats.intervals import THIN_ITEMS, THIN_READERS, Estimate
from rightvoice.scoring.stats.units import Estimates

# The columns of a headline table, each with the two lines of its narrow heading.
HEADLINE = {
    "si_sdr": ("SI-SDR", "dB"),
    "wrong_voice_rate": ("Wrong", "voice %"),
    "target_word_recall": ("Target", "recall %"),
    "leak_events_per_min": ("Leaks", "a min"),
    "target_lost_rate": ("Target", "lost %"),
    "absent_silent_rate": ("Silent", "absent %"),
    "swap_pass_rate": ("Swaps", "pass %"),
}
MEANINGS = {
    "si_sdr": "How close the output's waveform is to the target's voice alone, from -30 to 50 dB.",
    "wrong_voice_rate": "Of the words that other people spoke, the share that a recogniser still hears in the output.",
    "target_word_recall": "Of the target's words, the share that a recogniser hears in the output.",
    "leak_events_per_min": "Windows of 200 ms in which another voice is down by less than 20 dB. The most is 300.",
    "target_lost_rate": "The share of the target's speech that is turned down by more than 20 dB.",
    "absent_silent_rate": "Of the items where the person asked for never speaks, the share left silent.",
    "swap_pass_rate": "One mixture, asked for each of two voices and for an absent one: all three must be right.",
}
PART_TITLES = {"elapsed": "By elapsed time", "after_silence": "After a silence of"}
SYNTHETIC = "The voices in this build are synthetic. These numbers are not the benchmark's."
THIN = f"Thin: under {THIN_ITEMS} items or {THIN_READERS} readers."
NO_SAMPLE_TRACK = (
    "Systems that take no sample cannot know who is asked for. Here they are judged only on clips where the target is "
    "nearest and at least 8 dB louder than the partner. This is not a test of identity."
)
_SYMBOLS = {"db": "dB", "share": "%", "ratio": "%", "per_min": ""}


def symbol(key: str) -> str:
    return _SYMBOLS[METRICS[key].unit]


def scale(key: str) -> float:
    """Rates are stored as fractions and shown as percentages."""
    return 100.0 if symbol(key) == "%" else 1.0


def heading(key: str) -> str:
    return f"{METRICS[key].title} ({symbol(key)})" if symbol(key) else METRICS[key].title


def number(key: str, value: float | None, *, signed: bool = False) -> str:
    """
    >>> number("wrong_voice_rate", 0.1234), number("si_sdr", -0.01), number("si_sdr", None)
    ('12.3', '0.0', '-')
    """
    return "-" if value is None else f"{value * scale(key):{'+' if signed else ''}z.1f}"


def quantity(key: str, value: float | None) -> str:
    return number(key, value) + {"dB": " dB"}.get(symbol(key), symbol(key))


def interval(key: str, estimate: Estimate, joint: str = " to ", *, brief: bool = False) -> str:
    """Rounded outwards, so that it never looks tighter than it is. `brief` drops the decimal from 10 up.

    >>> estimate = Estimate(10.0, 8.26, 11.71)
    >>> interval("si_sdr", estimate), interval("si_sdr", estimate, "..", brief=True)
    ('8.2 to 11.8', '8.2..12')
    """
    if estimate.low is None or estimate.high is None:
        return ""
    ends = []
    for bound, outwards in ((estimate.low * scale(key), math.floor), (estimate.high * scale(key), math.ceil)):
        decimals = 0 if brief and abs(bound) >= 10 else 1
        ends.append(f"{outwards(round(bound * 10**decimals, 6)) / 10**decimals:.{decimals}f}")
    return joint.join(ends)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def support(estimate: Estimate) -> str:
    items = counted(estimate.n, "item")
    return f"{items}, {counted(estimate.readers, 'reader')}" if estimate.readers else items


def defined_keys(tables: Iterable[Estimates], keys: Iterable[str]) -> list[str]:
    """Those of the metrics that any of the tables has a value for."""
    defined = {key for table in tables for key, estimate in table.items() if estimate.value is not None}
    return [key for key in keys if key in defined]


def describe_items(build: BuildSummary) -> str:
    clips = counted(build.clips, "clip") + (" (the quick subset)" if build.scope == "quick" else "")
    counts = ((build.long, "long file"), (build.swap_triples, "swap triple"), (build.readers, "reader"))
    return ", ".join([clips, *(counted(count, noun) for count, noun in counts if count)])


def describe_sources(build: BuildSummary) -> str:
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
    ]


def all_warnings(report: Report) -> list[str]:
    """The report's own warnings, then the systems'. One that several share is given once."""
    names: dict[str, list[str]] = {}
    for system in report.systems.values():
        for warning in system.warnings:
            names.setdefault(warning, []).append(system.name)
    return [*report.warnings, *(f"{', '.join(who)}: {warning}" for warning, who in names.items())]
