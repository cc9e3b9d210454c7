"""A paired verdict on one system against another.

A metric is better or worse when its difference reaches its margin and survives Holm's correction. The deciding metrics
on clips and on long files, and the count of collapsed items, are one family of tests, and give the verdict. All buckets
are another, and only inform.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import asdict

from rightvoice.dataset.items import Build
from rightvoice.errors import RightVoiceError, counted, name_some
from rightvoice.scoring.metrics.catalogue import COLLAPSE_KEY, DEFAULT_MARGINS, METRICS, TURN_KEYS, gain
from rightvoice.scoring.stats.coverage import (
    Coverage,
    cite,
    coverage,
    differences,
    own_notes,
    rescoring,
    said_once,
    scope_of,
)
from rightvoice.scoring.stats.intervals import FEWEST_ITEMS, TallyTable, difference
from rightvoice.scoring.stats.median import quantile_difference, quantile_value
from rightvoice.scoring.stats.ranges import in_range
from rightvoice.scoring.stats.summary import summarise_build
from rightvoice.scoring.stats.units import (
    KEYS,
    METRIC_UNITS,
    QUANTILES,
    SWAP_KEYS,
    Mask,
    bucket_cells,
    is_long,
    tally_table,
    units_of,
)
from rightvoice.scoring.store.records import Scores
from rightvoice.scoring.views.compare.collapses import find_collapses, judged
from rightvoice.scoring.views.compare.findings import Margins, judge
from rightvoice.scoring.views.compare.no_worse import no_worse
from rightvoice.scoring.views.compare.records import (
    Collapses,
    Comparison,
    Difference,
    Differences,
    Finding,
    SharedItems,
    Verdict,
)
from rightvoice.scoring.views.compare.turns import has_turns, why_turns_are_not_paired, without_turns
from rightvoice.scoring.views.display.numbers import quantity


def compare(
    build: Build, a: Scores, b: Scores, *, quick: bool = False, margins: Mapping[str, float | None] | None = None
) -> Comparison:
    """B against A on the items both have. `margins` change the defaults by key; `None` stops a metric from deciding."""
    deciding = _margins(margins or {})
    collapse_margin = deciding.pop(COLLAPSE_KEY, None)
    _require_alike(build, a, b)
    asked_for = [key for key in TURN_KEYS if (margins or {}).get(key) is not None]
    notes = []
    if unpaired := why_turns_are_not_paired(a, b):
        notes = [unpaired] if asked_for or has_turns(a) or has_turns(b) else []
        a, b = without_turns(a), without_turns(b)
        deciding = {key: margin for key, margin in deciding.items() if key not in TURN_KEYS}
    quick = quick or "quick" in (a.run.scope, b.run.scope)
    run_a, run_b = coverage(build, a, quick=quick), coverage(build, b, quick=quick)
    lacks_a, lacks_b = set(run_a.missing), set(run_b.missing)
    items = [item for item in run_a.items if item.id not in lacks_b]
    if not items:
        raise RightVoiceError(f"{run_a.name} and {run_b.name}", "they share no scored item", "Score both on the same")
    shared = SharedItems(
        scope_of(build, quick=quick),
        ids=tuple(item.id for item in items),
        dropped_by_a=tuple(sorted(lacks_a - lacks_b)),
        dropped_by_b=tuple(sorted(lacks_b - lacks_a)),
    )

    units = units_of(items, a.items)
    table_a, table_b = tally_table(units), tally_table(units_of(items, b.items))
    has_a, has_b = table_a.denominators > 0, table_b.denominators > 0
    paired = table_a.only(has_b), table_b.only(has_a)
    long = is_long(units)
    collapses = find_collapses(items, a, b, deciding, collapse_margin)
    family = [_differences(*paired, ~long, swap=True), _differences(*paired, long)]
    (overall, long_files), collapse_p = judge(family, deciding, collapses.p_value)
    collapses = judged(collapses, collapse_p)
    cells = list(bucket_cells(units))
    buckets: dict[str, dict[str, Differences]] = {}
    by_bucket, _ = judge([_differences(*paired, chosen) for _, _, chosen in cells], deciding)
    for (bucket, label, _), found in zip(cells, by_bucket, strict=True):
        buckets.setdefault(bucket, {})[label] = found

    tables = {"": overall, " on long files": long_files}
    unmeasured = _unmeasured(run_b.name, has_a & ~has_b, deciding)
    gains, losses = _gains_and_losses(run_b.name, tables, collapses, shared)
    same = all(_measured(a, item.id) == _measured(b, item.id) for item in items)
    verdict, reasons = _verdict(gains, losses, [*unmeasured, *_target_doubts(tables, deciding)])
    warnings = [*_warnings(run_a, run_b, shared), *_unmeasured(run_a.name, has_b & ~has_a, deciding), *unmeasured]
    # Turns are few and come unasked with words, so they need not be bounded unless the user gave them a margin.
    unbounded = [key for key in deciding if key in TURN_KEYS and key not in asked_for]
    faults = [*losses, *unmeasured, *(notes if asked_for else ())]
    return Comparison(
        a=run_a.name,
        b=run_b.name,
        verdict=verdict,
        reasons=tuple(reasons or [_why_no_difference(tables, same=same)]),
        warnings=(*warnings, *notes),
        signature=cite(a.run.signature),
        recogniser=a.run.signature.recogniser,
        build=summarise_build(build, quick=quick),
        items=len(items),
        shared=shared,
        margins=deciding,
        overall=overall,
        long=long_files if long.any() else None,
        buckets=buckets,
        collapses=collapses,
        no_worse=no_worse(overall, long_files, collapses, deciding, faults=faults, same=same, unbounded=unbounded),
    )


def _measured(scores: Scores, item_id: str) -> object:
    score = scores.items[item_id]
    return score.tallies, score.swap_right, score.swap_level_db


def _margins(changes: Mapping[str, float | None]) -> dict[str, float]:
    for key, margin in changes.items():
        if key not in DEFAULT_MARGINS:
            cause = "that metric does not decide" if key in METRICS else "there is no such metric"
            raise RightVoiceError(f"the margin of {key}", cause, f"Use one of {', '.join(DEFAULT_MARGINS)}")
        if margin is not None and not 0 <= margin < math.inf:
            raise RightVoiceError(f"the margin of {key}", f"it is {margin}", "Give zero or a positive number")
        if margin is not None and margin >= 1 and (key == COLLAPSE_KEY or METRICS[key].unit == "share"):
            raise RightVoiceError(
                f"the margin of {key}", "rates are fractions", f"For {margin:g}%, give {margin / 100:g}"
            )
    return {key: margin for key, margin in {**DEFAULT_MARGINS, **changes}.items() if margin is not None}


def _require_alike(build: Build, a: Scores, b: Scores) -> None:
    both = f"{a.run.system} and {b.run.system}"
    if changes := differences(a.run.signature, b.run.signature):
        older, newer = sorted((a, b), key=lambda one: one.run.signature.scorer_version)
        remedy = "Score both with the same build and options"
        if older.run.signature.scorer_version < newer.run.signature.scorer_version:
            remedy = f"The scorer has changed since {older.run.system} was scored. {rescoring(older)}"
        raise RightVoiceError(both, f"their signatures differ: {'; '.join(changes)}", remedy)
    if a.run.signature.build_id != build.id:
        cause = f"their scores are of build {a.run.signature.build_id}, and {build.root} is {build.id}"
        raise RightVoiceError(both, cause, "Name their build with --build")


def _differences(a: TallyTable, b: TallyTable, chosen: Mask, *, swap: bool = False) -> Differences:
    a, b = a.rows(chosen), b.rows(chosen)
    estimates, p_values = difference(a, b, METRIC_UNITS)
    columns = dict(zip(KEYS, zip(a.values, b.values, estimates, p_values.tolist(), strict=True), strict=True))
    for key, (column, share, limits) in QUANTILES.items():
        of_a, of_b = (quantile_value(table, column, share) for table in (a, b))
        columns[key] = (of_a, of_b, *quantile_difference(a, b, column, share, limits))
    return {
        key: Difference(
            a=value_a,
            b=value_b,
            p_value=None if math.isnan(p_value) else p_value,
            **asdict(in_range(key, estimate, of_difference=True)),
        )
        for key, (value_a, value_b, estimate, p_value) in columns.items()
        if swap or key not in SWAP_KEYS
    }


def _gains_and_losses(
    name: str, tables: Mapping[str, Differences], collapses: Collapses, shared: SharedItems
) -> tuple[list[str], list[str]]:
    found: dict[Finding | None, list[str]] = {"better": [], "worse": [], "unclear": [], None: []}
    for where, table in tables.items():
        for key, cell in table.items():
            found[cell.finding].append(METRICS[key].title + where)
    gains = [f"Better: {'; '.join(found['better'])}."] if found["better"] else []
    losses = [f"Worse: {'; '.join(found['worse'])}."] if found["worse"] else []
    if collapses.finding == "better":
        gains.append(f"Better: {len(collapses.recovered)} of {collapses.n} items recovered from a collapse.")
    if collapses.finding == "worse":
        ids = [one.id for one in collapses.collapsed]
        losses.append(f"Worse: {len(ids)} of {collapses.n} items collapsed ({name_some(ids, 4)}).")
    if dropped := shared.dropped_by_b:
        losses.append(
            f"Worse: {name} alone has no score for {counted(len(dropped), 'item')} ({name_some(dropped, 4)})."
        )
    return gains, losses


def _verdict(gains: list[str], losses: list[str], doubts: Sequence[str]) -> tuple[Verdict, list[str]]:
    if losses:
        return "mixed" if gains else "worse", gains + losses
    if gains and doubts:
        return "no clear difference", [*gains, *(f"That is no win. {doubt}" for doubt in doubts)]
    return "better" if gains else "no clear difference", gains


def _why_no_difference(tables: Mapping[str, Differences], *, same: bool) -> str:
    doubts = {cell.why_unclear for table in tables.values() for cell in table.values() if cell.finding}
    if same:
        return "The two are equal: they have the same scores on every item."
    if not doubts:
        return f"Nothing was tested: a deciding metric needs {FEWEST_ITEMS} shared items."
    if doubts == {"equal"}:
        return "Every deciding metric that was tested is equal."
    return "No deciding metric differs beyond both chance and its margin."


def _target_doubts(tables: Mapping[str, Differences], margins: Margins) -> Iterator[str]:
    guards = [key for key in margins if METRICS[key].guards_target]
    if guards and not any(table[key].n for table in tables.values() for key in guards):
        yield "Nothing measures how much of the target is kept."
    for where, table in tables.items():
        for key in guards:
            cell = table[key]
            if gain(key, cell.value) < 0 and -gain(key, cell.value) >= margins[key]:
                yield f"{METRICS[key].title}{where} went from {quantity(key, cell.a)} to {quantity(key, cell.b)}."


def _unmeasured(name: str, lacking: Mask, margins: Margins) -> list[str]:
    counts = dict(zip(KEYS, lacking.sum(axis=0).tolist(), strict=True))
    return [
        f"{name} alone has no measure of {METRICS[key].title} on {counted(counts[key], 'item')}."
        for key in margins
        if counts[key]
    ]


def _warnings(a: Coverage, b: Coverage, shared: SharedItems) -> Iterator[str]:
    if dropped := shared.dropped_by_a:
        yield f"{a.name} alone has no score for {counted(len(dropped), 'item')} ({name_some(dropped, 4)})."
    if neither := sorted(set(a.missing) & set(b.missing)):
        yield f"Neither has a score for {counted(len(neither), 'item')} ({name_some(neither, 4)})."
    if a.scores.run.device != b.scores.run.device:
        yield (
            f"The recogniser ran on {a.scores.run.device} for {a.name} and on {b.scores.run.device} for {b.name}. "
            "Transcripts can differ a little between devices."
        )
    yield from said_once({run.name: own_notes(run)[1] for run in (a, b)})
