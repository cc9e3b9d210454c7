"""A report's tables, apart from any format: the terminal, Markdown, LaTeX and the page all draw these."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from rightvoice.dataset.buckets import bucket_order, bucket_title, label_order, label_title
from rightvoice.scoring.metrics.catalogue import COLUMNS, HEADLINE, METRICS
from rightvoice.scoring.stats.intervals import Estimate
from rightvoice.scoring.stats.units import Estimates
from rightvoice.scoring.store.records import PART_LABELS
from rightvoice.scoring.views.display.wording import COST_NOTE, NO_SAMPLE_TRACK, PART_TITLES
from rightvoice.scoring.views.report.columns import COSTS, FRAME_TIMES, HEADINGS
from rightvoice.scoring.views.report.records import Labelled, Report, SystemReport

# Where the systems lack headline metrics, as without words or in older scores, these take their room.
STAND_INS = (*(key for key, metric in METRICS.items() if metric.stands_in_for), "muted_rate", "si_sdr")
# As many columns as a terminal holds side by side.
FILLED_TO = 8


@dataclass(frozen=True)
class SystemRow:
    system: SystemReport
    cells: Estimates

    def cell(self, key: str) -> Estimate:
        return self.cells.get(key, Estimate())


@dataclass(frozen=True)
class Section:
    """`ranked` rows are alike, and may be sorted against each other."""

    title: str
    rows: list[SystemRow]
    ranked: bool = False

    def count(self, key: str, joint: str) -> str:
        """How many items a column's cells rest on, or the least and the most."""
        counts = sorted({row.cell(key).n for row in self.rows} - {0}) if HEADINGS[key].counts else []
        return joint.join(map(str, dict.fromkeys(counts[:1] + counts[-1:])))


@dataclass(frozen=True)
class Table:
    """It has the headline's columns, unless `columns` names others."""

    title: str
    sections: list[Section]
    note: str = ""
    columns: tuple[str, ...] | None = None
    # Whether the terminal shows it unasked.
    chief: bool = False

    @property
    def rows(self) -> list[SystemRow]:
        return [row for section in self.sections for row in section.rows]

    @cached_property
    def keys(self) -> list[str]:
        if self.columns is not None:
            return [key for key in self.columns if self._defines(key)]
        own, others = ([key for key in keys if self._defines(key)] for keys in (HEADLINE, STAND_INS))
        shown = own + others[: max(FILLED_TO - len(own), 0)]
        return [key for key in COLUMNS if key in shown]

    @cached_property
    def best(self) -> set[tuple[str, str]]:
        """Each key with the systems of the first section whose value reads best. Where all read alike, none is."""
        found: set[tuple[str, str]] = set()
        for key in (key for key in self.keys if HEADINGS[key].better and self.sections[0].ranked):
            rows = sorted(self.sections[0].rows, key=lambda row: _badness(row, key))
            values = {row.system.name: row.cell(key).value for row in rows}
            read = {name: HEADINGS[key].number(value) for name, value in values.items() if value is not None}
            if len(set(read.values())) > 1:
                found |= {(key, name) for name, text in read.items() if text == read[rows[0].system.name]}
        return found

    @property
    def every_key(self) -> list[str]:
        return [key for key in METRICS if self._defines(key)]

    @property
    def has_thin(self) -> bool:
        return any(row.cell(key).thin and row.cell(key).n for key in self.keys for row in self.rows)

    def _defines(self, key: str) -> bool:
        """Columns follow what the systems have: a control alone earns none."""
        rows = [row for row in self.rows if not row.system.control] or self.rows
        return any(row.cell(key).value is not None for row in rows)


def _badness(row: SystemRow, key: str) -> float:
    if (value := row.cell(key).value) is None:
        return math.inf
    return -value if HEADINGS[key].better == "higher" else value


def main_tables(report: Report) -> list[Table]:
    """Clips, costs, long files and the no-sample track, where each has numbers."""
    clips = _by_group(report, "Clips", lambda system: system.overall)
    long = _by_group(report, "Long files", lambda system: system.long.overall if system.long else None)
    track = _by_group(report, "No-sample track", lambda system: system.no_sample_track, NO_SAMPLE_TRACK)
    costs = _by_group(report, "Latency and cost", lambda system: system.costs, COST_NOTE)
    if report.columns:
        chosen = [table for one in (clips, long, track) if (table := replace(one, columns=report.columns)).keys]
        tables = [_with_costs(chosen[0]), *chosen[1:]] if chosen else [replace(costs, columns=report.columns)]
        return [replace(table, chief=True) for table in tables if table.keys]

    def group(name: str) -> tuple[str, ...]:
        return tuple(key for key, column in COLUMNS.items() if column.group == name)

    more = {key for key in group("detail") if key not in clips.keys}
    # Muting everything is the easy way to be silent when absent, so the two stand together.
    more |= {"absent_silent_rate"} if "muted_rate" in more and "muted_rate" in clips.every_key else set()
    errors, causes = group("errors"), group("barge_ins")
    timed = _by_group(report, "Frame times", lambda one: one.costs if one.info and one.info.frame_times else None)
    tables = [
        replace(clips, chief=True),
        replace(clips, title="Turn-taking in clips", columns=group("turns"), chief=True),
        replace(costs, columns=tuple(one.key for one in COSTS), chief=True),
        replace(timed, columns=tuple(one.key for one in FRAME_TIMES)),
        replace(clips, title="Clips in more detail", columns=tuple(key for key in COLUMNS if key in more)),
        replace(clips, title="Causes of false barge-ins in clips", columns=causes),
        replace(clips, title="Word errors and activity in clips", columns=errors),
        replace(clips, title="Quality of clips", columns=group("quality"), chief=True),
        replace(long, chief=not clips.keys),
        replace(long, title="Turn-taking in long files", columns=group("turns"), chief=not clips.keys),
        replace(long, title="Causes of false barge-ins in long files", columns=causes),
        replace(long, title="Word errors and activity in long files", columns=errors),
        replace(long, title="Quality of long files", columns=group("quality")),
        replace(track, chief=True),
    ]
    # A set of long files alone opens with their scores.
    tables.sort(key=lambda table: not clips.keys and table.title != long.title)
    return [table for table in tables if table.keys]


def _with_costs(table: Table) -> Table:
    sections = [
        replace(section, rows=[SystemRow(row.system, row.cells | row.system.costs) for row in section.rows])
        for section in table.sections
    ]
    return replace(table, sections=sections)


def part_tables(report: Report) -> list[Table]:
    parts = [(system, system.long.parts) for system in report.systems.values() if system.long]
    tables = (
        _by_label(f"Long files: {PART_TITLES[part].lower()}", parts, part, labels, report)
        for part, labels in PART_LABELS.items()
    )
    return [table for table in tables if table.keys]


def bucket_tables(report: Report) -> list[Table]:
    buckets = [(system, system.buckets) for system in report.systems.values()]
    tables = []
    for bucket in sorted({bucket for _, own in buckets for bucket in own}, key=bucket_order):
        labels = {label for _, own in buckets for label in own.get(bucket, {})}
        ordered = sorted(labels, key=lambda label: label_order(bucket, label))
        tables.append(_by_label(bucket_title(bucket), buckets, bucket, ordered, report))
    return [table for table in tables if table.keys]


def _by_group(
    report: Report, title: str, cells_of: Callable[[SystemReport], Estimates | None], note: str = ""
) -> Table:
    sections = []
    for group in report.groups:
        systems = (report.systems[name] for name in group.systems)
        if rows := [SystemRow(system, cells) for system in systems if (cells := cells_of(system))]:
            sections.append(Section(group.title, rows, ranked=not group.controls))
    return Table(title, sections, note)


def _by_label(
    title: str, systems: Sequence[tuple[SystemReport, Labelled]], name: str, labels: Sequence[str], report: Report
) -> Table:
    sections = []
    for label in labels:
        if rows := [SystemRow(system, cells) for system, own in systems if (cells := own.get(name, {}).get(label))]:
            sections.append(Section(label_title(label), rows))
    return Table(title, sections, columns=report.columns or None)
