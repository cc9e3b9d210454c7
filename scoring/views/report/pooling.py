"""Pooling scored systems into a report, and asking the judge once what follows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from msgspec import structs

from rightvoice.dataset.items import Build
from rightvoice.scoring.judge.paired import pair
from rightvoice.scoring.judge.ranking import BEATS_NOTHING, Ranking, costs
from rightvoice.scoring.judge.weaknesses import weaknesses
from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.stats.coverage import Coverage, cite, coverage, group_alike, leading_run
from rightvoice.scoring.stats.curves import condition_bins, condition_curves, detection_curve
from rightvoice.scoring.stats.summary import BuildSummary, summarise_build
from rightvoice.scoring.stats.units import (
    Estimates,
    Unit,
    bucket_cells,
    detection_estimates,
    estimates,
    is_long,
    tally_table,
    units_of,
)
from rightvoice.scoring.store.latency import latency_of
from rightvoice.scoring.store.records import PART_LABELS, Scores
from rightvoice.scoring.views.display.caveats import notes_on, said_once, unlike
from rightvoice.scoring.views.display.wording import CONTROL_MEANINGS, joined, source_of_words
from rightvoice.scoring.views.report import added, answer
from rightvoice.scoring.views.report.notes import weakness_sentence
from rightvoice.scoring.views.report.records import (
    Group,
    Labelled,
    LongFiles,
    Report,
    Standing,
    Supplement,
    Sweep,
    SystemReport,
    TextTable,
)
from rightvoice.scoring.views.report.requirements import Goal, loudest_voices_sentences
from rightvoice.scoring.views.v1_table import TITLE as V1_TITLE
from rightvoice.scoring.views.v1_table import V1Table, v1_table

_INTELLIGIBILITY_UNKNOWN = (
    "Neither ESTOI nor words were compared with the mixture's, so garbled speech could pass. "
    "Score both again, with words."
)


def make_report(
    build: Build,
    scores: Sequence[Scores],
    *,
    quick: bool = False,
    diagnoses: Mapping[str, Supplement] | None = None,
    mixture: Scores | None = None,
    goal: Goal | None = None,
    stale: Mapping[str, str] | None = None,
) -> Report:
    """Every system with intervals, overall and by bucket. It is of the quick subset if no system was scored on more.

    Systems are held against the `mixture` among the scores, or the one given here, which then has no row.
    `diagnoses`, by system name, are carried into the JSON and the pages as they are. `stale` has the systems to leave
    out, each with the reason.
    """
    stale = dict(stale or {})
    for other in (one.run for one in scores if one.run.signature.build_id != build.id):
        stale.setdefault(other.system, f"its scores are of another build ({other.signature.build_id})")
    own = [one for one in scores if one.run.system not in stale]
    runs = [coverage(build, one, quick=quick) for one in own]
    entrants = [run for run in runs if not run.control] or runs
    if entrants and not quick and all(run.scores.run.scope == "quick" for run in entrants):
        return make_report(build, scores, quick=True, diagnoses=diagnoses, mixture=mixture, goal=goal, stale=stale)

    controls = {run.name: run for run in runs if run.control}
    nothing = coverage(build, mixture, quick=quick) if mixture else controls.get("mixture")
    rankings = [Ranking(group, nothing) for group in group_alike([run for run in runs if not run.control])]
    groups = [
        Group("Scored differently: not ranked with those above" if place else "Systems", tuple(ranking.order))
        for place, ranking in enumerate(rankings)
    ]
    if controls:
        names = tuple(name for name in CONTROL_MEANINGS if name in controls)
        groups.append(Group("Controls: ceilings and floors", names, controls=True))

    summary = summarise_build(build, quick=quick)
    pooled = {run.name: _system(build, run, runs, summary, (diagnoses or {}).get(run.name)) for run in runs}
    bins = condition_bins(build.select(quick=quick))
    for run in runs:
        curves = {"curves": condition_curves(run, bins), "detection_curve": detection_curve(run)}
        pooled[run.name] = structs.replace(pooled[run.name], **curves)
    systems = {name: pooled[name] for group in groups for name in group.systems}
    for ranking in rankings:
        systems |= {name: _judged(systems[name], ranking, controls.get("silence")) for name in ranking.order}
    published = v1_table(build, sorted(own, key=lambda one: [*systems].index(one.run.system)), quick=quick)
    supplements = {added.TITLE: added.by_added_level(systems), V1_TITLE: _v1_supplement(published)}
    report = Report(
        build=summary,
        groups=tuple(groups),
        warnings=tuple(_warnings(stale, systems)),
        systems=systems,
        sweeps=_sweeps(systems),
        supplements={title: one for title, one in supplements.items() if one},
        v1={row.name: row.cells for row in published.rows} if published else {},
    )
    report = _answered(report, rankings, goal or Goal())
    if left_out := [name for name in stale if name not in CONTROL_MEANINGS]:
        said = f"The answer leaves out {joined(left_out)}, whose scores are not of this set as it is now."
        return structs.replace(report, answer=(*report.answer, said))
    return report


def _sweeps(systems: Mapping[str, SystemReport]) -> tuple[Sweep, ...]:
    values: dict[tuple[str, str], dict[str, str]] = {}
    for system in systems.values():
        if system.info and (point := system.info.sweep):
            values.setdefault((point.system, point.key), {})[system.name] = point.value
    return tuple(Sweep(*swept, _by_value(own)) for swept, own in values.items())


def _by_value(values: Mapping[str, str]) -> tuple[str, ...]:
    """As numbers, if they all are."""
    with suppress(ValueError):
        return tuple(sorted(values, key=lambda name: float(values[name])))
    return tuple(sorted(values, key=values.__getitem__))


def _v1_supplement(table: V1Table | None) -> Supplement | None:
    if table is None:
        return None
    rows = tuple(
        (row.name + " (shipped)" * row.shipped, *("\n".join(row.shown(key)).strip() for key in table.headings))
        for row in table.rows
    )
    shown = TextTable("", ("System", *table.headings.values()), rows)
    return Supplement(tuple(table.findings), (shown,), notes=tuple(table.notes))


def _warnings(stale: Mapping[str, str], systems: Mapping[str, SystemReport]) -> Iterator[str]:
    for name, why in stale.items():
        yield f"{name} is left out: {why}. Score it again."
    tracks = [system.no_sample_track for system in systems.values() if system.no_sample_track is not None]
    if tracks and not any(estimate.n for track in tracks for estimate in track.values()):
        yield "The no-sample track is empty: in no scored clip is the target known to be clearly the main voice."


def _system(
    build: Build, run: Coverage, runs: Sequence[Coverage], summary: BuildSummary, diagnosis: Supplement | None
) -> SystemReport:
    overall = estimates(run.table.rows(~is_long(run.units)), swap=True) | detection_estimates(run.units, "clip")
    buckets: Labelled = {}
    for bucket, label, chosen in bucket_cells(run.units):
        buckets.setdefault(bucket, {})[label] = estimates(run.table.rows(chosen))
    differs, notes = dict(unlike(run, leading_run(runs), summary.scope)), notes_on(build, run)
    stored, latency = run.scores.run, latency_of(run.scores.run)
    weak = () if run.control else weaknesses(run, overall, buckets)
    on_track = any(map(_takes_no_enrollment, runs if run.control else [run]))
    return SystemReport(
        name=run.name,
        control=run.control,
        signature=cite(stored.signature),
        recogniser=stored.signature.recogniser,
        words=source_of_words(stored.signature),
        device=stored.device,
        scope=run.scope,
        partial=bool(run.missing),
        items=len(run.items),
        missing=run.missing,
        delay_samples=stored.delay_samples,
        delay_range_samples=stored.delay_range_samples,
        gain_db=stored.gain_db,
        flags=stored.flags,
        caveats=(*differs, *notes.caveats),
        cautions=tuple(notes.cautions),
        warnings=tuple(dict.fromkeys([*differs.values(), *notes.warnings])),
        info=stored.info,
        overall=overall,
        buckets=buckets,
        long=_long_files([unit for unit in run.units if unit.kind == "long"], run.scores),
        no_sample_track=_no_sample_track(run) if on_track else None,
        weaknesses=weak,
        weakest=tuple(map(weakness_sentence, weak)),
        diagnosis=diagnosis,
        latency_ms=latency.total_ms if latency else None,
        latency_parts=latency,
    )


def _takes_no_enrollment(run: Coverage) -> bool:
    return not run.control and run.scores.run.info is not None and not run.scores.run.info.uses_sample


def _long_files(units: Sequence[Unit], scores: Scores) -> LongFiles | None:
    if not units:
        return None
    parts: Labelled = {}
    for part, labels in PART_LABELS.items():
        for label in labels:
            pieces = [replace(unit, tallies=scores.items[unit.id].parts.get(part, {}).get(label, {})) for unit in units]
            if any(piece.tallies for piece in pieces):
                parts.setdefault(part, {})[label] = estimates(tally_table(pieces))
    return LongFiles(estimates(tally_table(units)) | detection_estimates(units, "long"), parts)


def _no_sample_track(run: Coverage) -> Estimates:
    clear = [item for item in run.items if item.kind == "clip" and not item.target_absent and item.target_dominates]
    return estimates(tally_table(units_of(clear, run.scores.items)))


def _judged(system: SystemReport, ranking: Ranking, silence: Coverage | None) -> SystemReport:
    name, effect, unbeaten = system.name, ranking.effects.get(system.name), {}
    if effect and effect not in BEATS_NOTHING:
        paired = ranking.against_nothing[name]
        unbeaten["mixture"] = next((one.key for one in costs(paired)), "selectivity_db")
        over_silence = pair(silence, ranking.runs[name]).changes if silence else []
        kept = [change for change in over_silence if METRICS[change.key].guards_target and change.cell.finding]
        if kept and all(change.cell.finding != "better" for change in kept):
            unbeaten["silence"] = kept[0].key
    if effect in BEATS_NOTHING and not ranking.knows_intelligibility(name):
        system = structs.replace(system, cautions=(*system.cautions, _INTELLIGIBILITY_UNKNOWN))
    behind = tuple(other for other in ranking.order if other in ranking.behind[name])
    return structs.replace(
        system,
        against_nothing=effect,
        behind=behind,
        not_clearly_better_than=unbeaten,
        on_clean_calls=added.on_clean_calls(ranking.runs[name], ranking.mixture),
    )


def _answered(report: Report, rankings: Sequence[Ranking], goal: Goal) -> Report:
    outcomes = goal.outcomes(report.systems)
    if not rankings:
        return structs.replace(report, answer=answer.NO_SYSTEMS, requirements=outcomes)
    if goal.pick is None:
        ranking = rankings[0]
        pick, clear, named = ranking.pick, bool(ranking.pick), ranking.running or ranking.order[:1]
        sentences = list(answer.answer(ranking, report.build.resampled))
        standings = {name: _standing(name, ranking) for name in ranking.order}
    else:
        meeting = goal.values(report.systems, outcomes)
        ranking = next((one for one in rankings if meeting.keys() & one.runs.keys()), rankings[0])
        values = {name: meeting[name] for name in ranking.order if name in meeting}
        lead = ranking.lead_on(goal.pick, values) if values else None
        pick, clear, named = (lead.name, not lead.close, [lead.name]) if lead else (None, False, [])
        sentences = list(
            answer.answer_by_metric(ranking, lead, values, outcomes) if lead else answer.none_meets(outcomes)
        )
        standings = {name: "behind" if name in values else "ruled out" for name in ranking.order}
        if lead:
            standings |= {name: "pick" if name == lead.name else "in the running" for name in (lead.name, *lead.close)}

    loudest = goal.loudest_voices_db(report.systems)
    if loudest:
        sentences += loudest_voices_sentences(loudest, goal, report.systems)
    cautions = said_once({name: report.systems[name].cautions for name in named[: answer.MOST_DESCRIBED]})
    sentences += [f"Caution for {caution}" for caution in cautions]
    if apart := [name for other in rankings if other is not ranking for name in other.order]:
        sentences.append(f"{joined(apart)} could not be compared with {joined(ranking.order, 2)}.")
    systems = {
        name: system
        if system.control
        else structs.replace(system, standing=standings.get(name, "not compared"), loudest_voice_db=loudest.get(name))
        for name, system in report.systems.items()
    }
    return structs.replace(
        report, systems=systems, answer=tuple(sentences), pick=pick, pick_is_clear=clear, requirements=outcomes
    )


def _standing(name: str, ranking: Ranking) -> Standing:
    effect = ranking.effects.get(name)
    if ranking.partial or ranking.thin or effect is None:
        return "too early to say"
    if name not in ranking.rivals:
        return "does harm" if effect == "harm" else "no clear gain"
    return "pick" if name == ranking.pick else "in the running" if name in ranking.running else "behind"
