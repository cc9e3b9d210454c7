"""A diagnosis as sentences and tables, for the terminal and for the report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rightvoice.dataset.items import Build
from rightvoice.errors import counted, name_some
from rightvoice.scoring.diagnosis.diagnose import load_diagnoses
from rightvoice.scoring.diagnosis.measures.phone_classes import CLASSES
from rightvoice.scoring.diagnosis.records import (
    DistanceRanking,
    Measure,
    RecogniserOrder,
    StageResult,
    Subset,
    SystemDiagnosis,
)
from rightvoice.scoring.store.records import Scores
from rightvoice.scoring.views.display.numbers import SHARE, interval, number, symbol
from rightvoice.scoring.views.display.terminal import table_lines, wrap
from rightvoice.scoring.views.display.wording import SYNTHETIC, THIN
from rightvoice.scoring.views.report.records import Supplement, TextTable

MOST_ALARMS = 6
MOST_PHONE_ROWS = 10
_MARKS = {"alarm": "!", "unclear": "?"}
_LEGEND = f"! Alarm. ? Over the limit but not sure, or too little to tell. *{THIN}"
_SCALED = {"profile": "Bands", "phones": "SD"}


@dataclass(frozen=True)
class _StageText:
    """`findings` are what a summary needs, and `details` the rest."""

    name: str
    status: str
    findings: list[str]
    details: list[str]
    tables: list[TextTable]


def describe(diagnosis: SystemDiagnosis, *, synthetic: bool) -> str:
    """For a terminal."""
    blocks = [wrap(f"Diagnosis of {diagnosis.system} on build {diagnosis.build_id}. {SYNTHETIC * synthetic}")]
    for section in _sections(diagnosis):
        sentences = [wrap(sentence, "- ", "  ") for sentence in (*section.findings, *section.details)]
        blocks.append("\n".join([f"== {section.name}: {section.status}", *sentences]))
        for table in section.tables:
            blocks.append("\n".join(table_lines([(table.title, *table.header[1:]), *table.rows], gap=2)))
    return "\n\n".join([*blocks, f"{wrap(_LEGEND)}\n{wrap(diagnosis.caveat)}"])


def for_report(build: Build, root: Path, scores: Sequence[Scores]) -> dict[str, Supplement]:
    """What `make_report` takes as `diagnoses`."""
    shown = {}
    for name, diagnosis in load_diagnoses(build, root, scores).items():
        sections = _sections(diagnosis)
        sentences = [" ".join([f"{section.name}: {section.status}.", *section.findings]) for section in sections]
        tables = tuple(table for section in sections for table in section.tables)
        notes = (f"{one.name}: {' '.join(one.details)}" for one in sections if one.details)
        shown[name] = Supplement((*sentences, diagnosis.caveat), tables, diagnosis, (*notes, _LEGEND))
    return shown


def _sections(diagnosis: SystemDiagnosis) -> list[_StageText]:
    sections = []
    for stage, result in diagnosis.stages.items():
        name, alarms = stage.replace("_", " ").capitalize(), list(result.alarms.values())
        findings = alarms[:MOST_ALARMS]
        if len(alarms) > MOST_ALARMS:
            findings.append(f"And {counted(len(alarms) - MOST_ALARMS, 'more alarm')}: the JSON has them all.")
        findings += [reason if result.status == "not_run" else f"Not run: {reason}" for reason in result.not_run]
        tables = list(_stage_tables(stage, name, result))
        if stage == "rank" and diagnosis.ranking:
            findings += _ranking_sentences(diagnosis.ranking, diagnosis.system)
            tables += _ranking_table(diagnosis.ranking)
        if stage == "second_recogniser" and diagnosis.recogniser_order:
            findings += _order_sentences(diagnosis.recogniser_order)
            tables += _order_table(diagnosis.recogniser_order)
        details = [*result.notes, *([_basis(result.subset, result.settings)] if result.subset else [])]
        sections.append(_StageText(name, _status(stage, result), findings, details, tables))
    return sections


def _status(stage: str, result: StageResult) -> str:
    words = {"alarm": "FAILED", "no_alarm": "passed"} if stage == "gate" else {"alarm": "ALARM"}
    return words.get(result.status, result.status.replace("_", " "))


def _basis(subset: Subset, settings: Mapping[str, str]) -> str:
    chosen = f", chosen by --items {subset.asked}" if subset.asked and subset.asked < subset.available else ""
    of = "the quick subset" if subset.scope == "quick" else "the build"
    models = f" With {' and '.join(settings.values())}." if settings else ""
    readers = counted(subset.readers, "reader")
    return f"On {len(subset.ids)} of the {subset.available} items with a target in {of} ({readers}){chosen}.{models}"


def _stage_tables(stage: str, name: str, result: StageResult) -> Iterator[TextTable]:
    measures = list(result.measures.values())
    if stage == "phones" and measures:
        scaled = sorted((one for one in measures if one.scaled and one.verdict), key=lambda one: -abs(one.scaled or 0))
        if scaled:
            yield _measure_table("Phones: largest departures", scaled[:MOST_PHONE_ROWS], _SCALED[stage])
        losses = [one for key, one in result.measures.items() if key.endswith(".lost")]
        yield _measure_table("Phones: lost tokens", losses, "")
    elif measures:
        yield _measure_table(name, measures, _SCALED.get(stage, ""))
    if result.worst_tokens:
        rows = (
            (
                token.item,
                f"{token.start_s:.2f}",
                token.phone,
                token.word,
                CLASSES[token.phone_class].title,
                "silent" if token.change_db is None else f"{token.change_db:+.0f}{' (lost)' * token.lost}",
            )
            for token in result.worst_tokens
        )
        yield TextTable("Phones: worst tokens", ("Item", "At s", "Phone", "Word", "Class", "dB"), tuple(rows))


def _measure_table(title: str, measures: Sequence[Measure], scaled: str) -> TextTable:
    sided = any(one.clean is not None for one in measures)
    counts = "Tokens" if any(one.tokens for one in measures) else "Items"
    header = ("Measure", "Clean", "Output", "Change" if sided else "Value", "95%", scaled, counts, "")
    rows = [
        (
            f"{one.title} ({symbol(one.unit)})" if one.unit not in ("", "MOS") else one.title,
            "" if one.clean is None else number(one.unit, one.clean),
            "" if one.output is None else number(one.unit, one.output),
            number(one.unit, one.difference.value, signed=sided),
            interval(one.unit, one.difference, ".."),
            "" if one.scaled is None else f"{one.scaled:+z.1f}",
            f"{one.tokens or one.difference.n}{'*' * one.difference.thin}",
            _MARKS.get(one.verdict or "", ""),
        )
        for one in measures
    ]
    used = [column for column in range(len(header)) if any(row[column] for row in rows)]
    first, *rest = (tuple(row[column] for column in used) for row in (header, *rows))
    return TextTable(title, first, tuple(rest))


def _left_out(left_out: Mapping[str, str]) -> list[str]:
    return [f"{system} is left out: {why}." for system, why in left_out.items()]


def _ranking_sentences(ranking: DistanceRanking, name: str) -> list[str]:
    own = next((place for place in ranking.places if place.system == name), None)
    sentences = []
    if own and len(ranking.places) == 1:
        sentences.append("Diagnose another system to rank against.")
    elif own:
        sentences.append(f"Place {own.place} of {len(ranking.places)}, on {counted(ranking.items, 'shared item')}.")
    if ranking.stability is not None:
        same = round(ranking.stability * ranking.readers)
        sentences.append(f"Leaving one reader out, the order holds {same} times in {ranking.readers}.")
    return sentences + _left_out(ranking.left_out)


def _ranking_table(ranking: DistanceRanking) -> list[TextTable]:
    header = ("System", "Place", "Reader out", "Mean rank", "Whisper", "wav2vec2", "Gate")
    rows = (
        (
            place.system,
            str(place.place),
            f"{place.best}..{place.worst}",
            f"{place.mean_rank:g}",
            *(f"{distance:.3f}" for distance in place.distances.values()),
            place.gate.replace("_", " "),
        )
        for place in ranking.places
    )
    return [TextTable("Ranking by distance", header, tuple(rows))] if len(ranking.places) > 1 else []


def _order_sentences(order: RecogniserOrder) -> list[str]:
    shared = counted(order.items, "shared item")
    if order.holds is None:
        found = "Diagnose another system to see whether the order holds."
    elif order.holds:
        found = f"The order of {len(order.wer)} systems holds under both recognisers, on {shared}."
    else:
        pairs = name_some(f"{a} and {b}" for a, b in order.reversed_pairs)
        found = f"The order does not hold: on {shared}, the second recogniser reverses {pairs}."
    return [found, *_left_out(order.left_out)]


def _order_table(order: RecogniserOrder) -> list[TextTable]:
    rows = tuple((system, *(number(SHARE, rate) for rate in rates)) for system, rates in order.wer.items())
    return [TextTable("WER by recogniser", ("System", "First (%)", "Second (%)"), rows)] if len(rows) > 1 else []
