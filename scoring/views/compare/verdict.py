"""The judge's paired comparison as a record with its reasons. Field names are the keys of `compare --json`."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from rightvoice.dataset.items import Build
from rightvoice.errors import RightVoiceError, counted, name_some
from rightvoice.scoring.judge.collapses import Collapses
from rightvoice.scoring.judge.findings import Differences
from rightvoice.scoring.judge.no_worse import Breach, bound_losses
from rightvoice.scoring.judge.paired import Change, Margins, Paired, Verdict, pair, verdict_of
from rightvoice.scoring.metrics.catalogue import COLLAPSE_KEY, METRICS, TURN_KEYS
from rightvoice.scoring.stats.coverage import Scope, cite, conflicts, coverage, rescoring, scope_of
from rightvoice.scoring.stats.intervals import FEWEST_ITEMS
from rightvoice.scoring.stats.summary import BuildSummary, summarise_build
from rightvoice.scoring.store.records import Scores
from rightvoice.scoring.views.display.caveats import notes_on, said_once
from rightvoice.scoring.views.display.numbers import quantity, scale, symbol
from rightvoice.scoring.views.display.wording import source_of_words
from rightvoice.scoring.views.v1_table import V1Comparison, compare_v1

COMPARISON_FORMAT_VERSION = 1


class SharedItems(Struct, frozen=True):
    """`dropped_by_b` are items in the scope of both that only A has a score for, and the other way round."""

    scope: Scope
    ids: tuple[str, ...]
    dropped_by_a: tuple[str, ...]
    dropped_by_b: tuple[str, ...]


class NoWorse(Struct, frozen=True):
    """Whether B is shown to be within every margin of A."""

    shown: bool
    reasons: tuple[str, ...]


class Comparison(Struct, frozen=True, kw_only=True):
    """The verdict is on B against A. `overall` is of clips and swap triples; it, `long` and `collapses` decide.

    `cautions` are the warnings that undermine the verdict, and `words` says where the words come from.
    """

    format_version: int = COMPARISON_FORMAT_VERSION
    a: str
    b: str
    verdict: Verdict
    reasons: tuple[str, ...]
    cautions: tuple[str, ...]
    warnings: tuple[str, ...]
    signature: str
    recogniser: str | None
    words: str | None
    build: BuildSummary
    items: int
    shared: SharedItems
    margins: dict[str, float]
    overall: Differences
    long: Differences | None
    buckets: dict[str, dict[str, Differences]]
    collapses: Collapses
    no_worse: NoWorse
    v1: V1Comparison | None

    def as_json(self) -> dict[str, Any]:
        return msgspec.json.decode(msgspec.json.encode(self))


class ShippedComparison(Struct, frozen=True):
    """With a result that the published set ships, which has only that set's own measures."""

    a: str
    b: str
    verdict: Verdict
    v1: V1Comparison


def compare_with_shipped(build: Build, a: Scores | str, b: Scores | str, *, quick: bool = False) -> ShippedComparison:
    """A name stands for that shipped system."""
    sides = [side.run for side in (a, b) if not isinstance(side, str)]
    if (found := compare_v1(build, a, b, quick=quick or any(run.scope == "quick" for run in sides))) is None:
        raise RightVoiceError(sides[0].system, "it lacks the published set's measures", "Score it again with words")
    if any(run.missing for run in sides):
        raise RightVoiceError(sides[0].system, "some of its items have no score", "Score the missing ones first")
    # Without the words, what is left says too little of either the target or the other voices.
    findings = {cell.finding for cell in found.differences.values()} if "words_lost" in found.differences else set()
    verdict = verdict_of(gains="better" in findings, loses="worse" in findings, doubted=False)
    return ShippedComparison(found.a, found.b, verdict, found)


def compare(build: Build, a: Scores, b: Scores, *, quick: bool = False, margins: Margins | None = None) -> Comparison:
    """B against A on the items both have. `margins` change the defaults by key; `None` stops a metric from deciding."""
    _require_alike(build, a, b)
    quick = quick or "quick" in (a.run.scope, b.run.scope)
    paired = pair(coverage(build, a, quick=quick), coverage(build, b, quick=quick), margins)
    lacking = set(paired.b.missing)
    if not (ids := tuple(item.id for item in paired.a.items if item.id not in lacking)):
        raise RightVoiceError(
            f"{a.run.system} and {b.run.system}", "they share no scored item", "Score both on the same"
        )
    buckets: dict[str, dict[str, Differences]] = {}
    for bucket, label, table in paired.by_bucket():
        buckets.setdefault(bucket, {})[label] = table
    signature = (b if a.run.signature.recogniser and not b.run.signature.recogniser else a).run.signature
    notes = {run.name: notes_on(build, run) for run in (paired.a, paired.b)}
    return Comparison(
        a=a.run.system,
        b=b.run.system,
        verdict=paired.verdict,
        reasons=tuple(_reasons(paired)),
        cautions=tuple(said_once({name: own.cautions for name, own in notes.items()})),
        warnings=(*said_once({name: own.warnings for name, own in notes.items()}), *_warnings(paired)),
        signature=cite(signature if a.run.signature.vad == b.run.signature.vad else signature.with_vad(None)),
        recogniser=signature.recogniser,
        words=source_of_words(signature),
        build=summarise_build(build, quick=quick),
        items=len(ids),
        shared=SharedItems(scope_of(build, quick=quick), ids, paired.dropped_by_a, paired.dropped_by_b),
        margins={key: metric.margin or 0.0 for key, metric in paired.metrics.items()},
        overall=paired.clips,
        long=paired.long if any(unit.kind == "long" for unit in paired.units) else None,
        buckets=buckets,
        collapses=paired.collapses,
        no_worse=_no_worse(paired),
        v1=compare_v1(build, a, b, quick=quick),
    )


def _require_alike(build: Build, a: Scores, b: Scores) -> None:
    both = f"{a.run.system} and {b.run.system}"
    if changes := conflicts(a.run.signature, b.run.signature):
        older, newer = sorted((a, b), key=lambda one: one.run.signature.scorer_version)
        remedy = "Score both with the same build and options"
        if older.run.signature.scorer_version < newer.run.signature.scorer_version:
            remedy = f"The scorer has changed since {older.run.system} was scored. {rescoring(older)}"
        raise RightVoiceError(both, f"their signatures differ: {'; '.join(changes)}", remedy)
    if a.run.signature.build_id != build.id:
        cause = f"their scores are of build {a.run.signature.build_id}, and {build.root} is {build.id}"
        raise RightVoiceError(both, cause, "Name their build with --build")


def _title(change: Change) -> str:
    return METRICS[change.key].title + " on long files" * change.on_long_files


def _reasons(paired: Paired) -> Iterator[str]:
    if better := paired.found("better"):
        yield f"Better: {'; '.join(map(_title, better))}."
    if (collapses := paired.collapses).finding == "better":
        yield f"Better: {len(collapses.recovered)} of {collapses.n} items recovered from a collapse."
    if paired.loses_something:
        yield from _losses(paired)
    elif paired.gains_something:
        yield from (f"That is no win. {doubt}" for doubt in _doubts(paired))
    elif paired.same:
        yield "The two are equal: they have the same scores on every item."
    elif not (doubts := {change.cell.why_unclear for change in paired.changes if change.cell.finding}):
        yield f"Nothing was tested: a deciding metric needs {FEWEST_ITEMS} shared items."
    elif doubts == {"equal"}:
        yield "Every deciding metric that was tested is equal."
    elif "waveform_only" in doubts:
        yield "The waveforms differ, but nothing else differs beyond both chance and its margin."
    else:
        yield "No deciding metric differs beyond both chance and its margin."


def _losses(paired: Paired) -> Iterator[str]:
    if worse := paired.found("worse"):
        yield f"Worse: {'; '.join(map(_title, worse))}."
    if (collapses := paired.collapses).finding == "worse":
        ids = [one.id for one in collapses.collapsed]
        yield f"Worse: {len(ids)} of {collapses.n} items collapsed ({name_some(ids, 4)})."
    if dropped := paired.dropped_by_b:
        yield f"Worse: {_no_score(paired.b.name, dropped)}"


def _doubts(paired: Paired) -> Iterator[str]:
    yield from _unmeasured(paired.b.name, paired.unmeasured_in_b)
    if paired.target_unmeasured:
        yield "Nothing measures how much of the target is kept."
    for change in paired.possible_losses:
        before, after = (quantity(change.key, value) for value in (change.cell.a, change.cell.b))
        yield f"{_title(change)} went from {before} to {after}."


def _no_score(name: str, ids: tuple[str, ...]) -> str:
    return f"{name} alone has no score for {counted(len(ids), 'item')} ({name_some(ids, 4)})."


def _unmeasured(name: str, counts: Mapping[str, int]) -> Iterator[str]:
    for key, count in counts.items():
        yield f"{name} alone has no measure of {METRICS[key].title} on {counted(count, 'item')}."


def _warnings(paired: Paired) -> Iterator[str]:
    a, b = paired.a, paired.b
    if paired.dropped_by_a:
        yield _no_score(a.name, paired.dropped_by_a)
    if neither := sorted(set(a.missing) & set(b.missing)):
        yield f"Neither has a score for {counted(len(neither), 'item')} ({name_some(neither, 4)})."
    if a.words and b.words and a.scores.run.device != b.scores.run.device:
        yield (
            f"The recogniser ran on {a.scores.run.device} for {a.name} and on {b.scores.run.device} for {b.name}. "
            "Transcripts can differ a little between devices."
        )
    yield from _unmeasured(a.name, paired.unmeasured_in_a)
    yield from _unmeasured(b.name, paired.unmeasured_in_b)
    yield from dict.fromkeys(_why_left_out(key, paired) for key in paired.left_out)


def _why_left_out(key: str, paired: Paired) -> str:
    a, b = paired.a, paired.b
    lacking = " and ".join(run.name for run in (a, b) if key not in run.measured)
    if METRICS[key].needs_words:
        return f"Words are not compared. To add them, score {lacking} again with the other's --recogniser."
    if key not in TURN_KEYS:
        return f"{METRICS[key].title} is not compared, as the scores of {lacking} lack it."
    if lacking:
        return f"Turn-taking is not compared. To add it, score {lacking} again with --with turns."
    return (
        f"Turn-taking is not compared: {a.name} and {b.name} had different VAD settings ({a.signature.vad} against "
        f"{b.signature.vad}). Score one again with the other's --vad."
    )


def _no_worse(paired: Paired) -> NoWorse:
    bounds, collapses = bound_losses(paired), paired.collapses
    if bounds.faulted or bounds.uncompared:
        uncompared = dict.fromkeys(_why_left_out(key, paired) for key in bounds.uncompared)
        reasons = [*_losses(paired), *_unmeasured(paired.b.name, paired.unmeasured_in_b), *uncompared]
    elif bounds.too_few:
        reasons = [f"Too few items to show it: a deciding metric needs {FEWEST_ITEMS} shared items."]
    elif paired.same:
        reasons = ["The two have the same scores on every item."]
    elif bounds.shown:
        reasons = ["The bad end of each 95% interval lies within its margin."]
        if {change.on_long_files for change in paired.changes} == {True, False}:
            reasons.append("On long files, so does each value.")
        if keys := " and ".join(bounds.unasked):
            reasons.append(f"Left out, and only not found worse: {keys}. Name one in --margin to bound it.")
    else:
        reasons = list(map(_breach, bounds.breaches))
        if bounds.collapsed:
            reasons.append(
                f"{counted(len(collapses.collapsed), 'item')} of {collapses.n} collapsed and "
                f"{len(collapses.recovered)} recovered, and the margin ({COLLAPSE_KEY}) is "
                f"{quantity('share', collapses.margin)}."
            )
        if flags := " ".join(_margin_flag(one) for one in bounds.breaches if not one.in_value):
            reasons.append(f"Score more items, or accept what these can show: {flags}")
    return NoWorse(bounds.shown, tuple(reasons))


def _breach(breach: Breach) -> str:
    change = breach.change
    amount, allowed = (quantity(change.key, one).replace("%", " points") for one in (breach.amount, breach.margin))
    if breach.in_value:
        return f"{_title(change)} is worse by {amount}, and the margin is {allowed}."
    could_be = f"it could be worse by {amount}, and " if breach.amount < math.inf else ""
    return f"{_title(change)}: too few items ({change.cell.n}) to show it; {could_be}the margin is {allowed}."


def _margin_flag(breach: Breach) -> str:
    """Rounded up, so that it would pass."""
    key = breach.change.key
    shown, percent = breach.amount * scale(key), symbol(key) == "%"
    if shown > (99 if percent else 1e6):
        return f"--margin {key}=off"
    steps = 1000 if METRICS[key].unit == "score" else 10
    return f"--margin {key}={math.floor(shown * steps + 1) / steps:g}{'%' * percent}"
