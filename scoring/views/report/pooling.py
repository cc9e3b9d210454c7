"""Pooling scored systems into a report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from rightvoice.dataset.buckets import BUCKETS
from rightvoice.dataset.items import Build
from rightvoice.scoring.metrics.catalogue import RANKED_BY, gain
from rightvoice.scoring.stats.coverage import Coverage, cite, coverage, group_alike, leading_run, own_notes, unlike
from rightvoice.scoring.stats.intervals import TallyTable
from rightvoice.scoring.stats.ranges import in_range
from rightvoice.scoring.stats.summary import BuildSummary, summarise_build
from rightvoice.scoring.stats.units import Estimates, Unit, bucket_cells, estimates, is_long, tally_table, units_of
from rightvoice.scoring.store.latency import latency_of
from rightvoice.scoring.store.records import PART_LABELS, Scores
from rightvoice.scoring.views.report.baselines import not_clearly_better_than
from rightvoice.scoring.views.report.overlap import CAVEAT, overlap_warnings
from rightvoice.scoring.views.report.records import Diagnosis, Group, Labelled, LongFiles, Report, SystemReport
from rightvoice.scoring.views.report.weakest import weakest
from rightvoice.system_info import HEADSET, IDEAL_MASK

CONTROL_ORDER = ("oracle", HEADSET, IDEAL_MASK, "mixture", "silence")
CLEARLY_NEAREST = {"capture": "target_near", "target_to_partner": BUCKETS["target_to_partner"].labels[-1]}


def make_report(
    build: Build, scores: Sequence[Scores], *, quick: bool = False, diagnoses: Mapping[str, Diagnosis] | None = None
) -> Report:
    """Every system with intervals, overall and by bucket. It is of the quick subset if no system was scored on more.

    `diagnoses`, by system name, are carried into the JSON and the pages as they are.
    """
    own = [one for one in scores if one.run.signature.build_id == build.id]
    runs = [coverage(build, one, quick=quick) for one in own]
    entrants = [run for run in runs if not run.control] or runs
    if entrants and not quick and all(run.scores.run.scope == "quick" for run in entrants):
        return make_report(build, scores, quick=True, diagnoses=diagnoses)

    summary = summarise_build(build, quick=quick)
    alike = group_alike([run for run in runs if not run.control])
    on_track = any(_takes_no_enrollment(run) for run in runs)
    systems = {run.name: _system(build, run, runs, summary, on_track, (diagnoses or {}).get(run.name)) for run in runs}
    groups = [_ranked(group, systems, first=group is alike[0]) for group in alike]
    names = [run.name for run in runs if run.control]
    if controls := tuple(name for name in dict.fromkeys([*CONTROL_ORDER, *names]) if name in names):
        groups.append(Group("Controls: ceilings and floors", controls, controls=True))
    return Report(
        build=summary,
        groups=tuple(groups),
        warnings=tuple(_report_warnings(scores, systems)),
        systems={name: systems[name] for group in groups for name in group.systems},
    )


def _report_warnings(scores: Sequence[Scores], systems: Mapping[str, SystemReport]) -> Iterator[str]:
    for run in (one.run for one in scores if one.run.system not in systems):
        yield f"{run.system} is left out: its scores are of another build ({run.signature.build_id}). Score it again."
    tracks = [system.no_sample_track for system in systems.values() if system.no_sample_track is not None]
    if tracks and not any(estimate.n for track in tracks for estimate in track.values()):
        yield "The no-sample track is empty: no scored clip is known to have the target nearest and 8 dB louder."


def _takes_no_enrollment(run: Coverage) -> bool:
    return not run.control and run.scores.run.info is not None and not run.scores.run.info.uses_sample


def _ranked(group: Sequence[Coverage], systems: Mapping[str, SystemReport], *, first: bool) -> Group:
    def best_first(name: str) -> tuple[list[float], str]:
        system = systems[name]
        tables = [system.overall, *([system.long.overall] if system.long else [])]
        values = [(key, table[key].value) for table in tables for key in RANKED_BY]
        return [np.inf if value is None else -gain(key, value) for key, value in values], name

    title = "Systems" if first else "Scored differently: not ranked with those above"
    return Group(title, tuple(sorted((run.name for run in group), key=best_first)))


def _system(
    build: Build,
    run: Coverage,
    runs: Sequence[Coverage],
    summary: BuildSummary,
    on_track: bool,
    diagnosis: Diagnosis | None,
) -> SystemReport:
    units = units_of(run.items, run.scores.items)
    table = tally_table(units)
    overall = _pooled(table.rows(~is_long(units)), swap=True)
    buckets: Labelled = {}
    for bucket, label, chosen in bucket_cells(units):
        buckets.setdefault(bucket, {})[label] = _pooled(table.rows(chosen))
    reasons = dict(unlike(run, leading_run(runs), summary.scope))
    caveats, warnings = own_notes(run)
    stored = run.scores.run
    if stored.info and (overlaps := overlap_warnings(build, stored.info.trained_on)):
        caveats, warnings = [*caveats, CAVEAT], [*warnings, *overlaps]
    latency = latency_of(stored)
    return SystemReport(
        name=run.name,
        control=run.control,
        signature=cite(stored.signature),
        recogniser=stored.signature.recogniser,
        device=stored.device,
        scope=run.scope,
        partial=bool(run.missing),
        items=len(run.items),
        missing=run.missing,
        delay_samples=stored.delay_samples,
        gain_db=stored.gain_db,
        flags=stored.flags,
        caveats=(*reasons, *caveats),
        warnings=tuple(dict.fromkeys([*reasons.values(), *warnings])),
        info=stored.info,
        overall=overall,
        buckets=buckets,
        long=_long_files([unit for unit in units if unit.kind == "long"], run.scores),
        no_sample_track=_no_sample_track(run) if _takes_no_enrollment(run) or (on_track and run.control) else None,
        weakest=() if run.control else weakest(overall, buckets),
        diagnosis=diagnosis,
        not_clearly_better_than={} if run.control else not_clearly_better_than(run, runs),
        latency_ms=latency.total_ms if latency else None,
        latency_parts=latency,
    )


def _pooled(table: TallyTable, *, swap: bool = False) -> Estimates:
    return {key: in_range(key, estimate) for key, estimate in estimates(table, swap=swap).items()}


def _long_files(units: Sequence[Unit], scores: Scores) -> LongFiles | None:
    if not units:
        return None
    parts: Labelled = {}
    for part, labels in PART_LABELS.items():
        for label in labels:
            pieces = [replace(unit, tallies=scores.items[unit.id].parts.get(part, {}).get(label, {})) for unit in units]
            if any(piece.tallies for piece in pieces):
                parts.setdefault(part, {})[label] = _pooled(tally_table(pieces))
    return LongFiles(_pooled(tally_table(units)), parts)


def _no_sample_track(run: Coverage) -> Estimates:
    near = [
        item
        for item in run.items
        if item.kind == "clip" and not item.target_absent and CLEARLY_NEAREST.items() <= item.buckets.items()
    ]
    return _pooled(tally_table(units_of(near, run.scores.items)))
