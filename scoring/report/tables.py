"""A report's tables, apart from any format: the terminal, Markdown, LaTeX and the page all draw these."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rightvoice.dataset.buckets import bucket_order, bucket_title, label_order, label_title
from rightvoice.scoring.display.wording import NO_SAMPLE_TRACK, PART_TITLES
from rightvoice.scoring.metrics.catalogue import HEADLINE, METRICS
from rightvoice.scoring.report.records import Labelled, Report, SystemReport
from rightvoice.scoring.stats.coverage import said_once
from rightvoice.scoring.stats.intervals import Estimate
from rightvoice.scoring.stats.units import Estimates
from rightvoice.scoring.store.records import PART_LABELS


@dataclass(frozen=True)
class SystemRow:
    system: SystemReport
    cells: Estimates

    @property
    def widest(self) -> Estimate:
        """The cell that rests on the most items."""
        return max(self.cells.values(), key=lambda cell: cell.n)


@dataclass(frozen=True)
class Section:
    """`ranked` rows are alike, and may be sorted against each other."""

    title: str
    rows: list[SystemRow]
    ranked: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    sections: list[Section]
    note: str = ""

    @property
    def rows(self) -> list[SystemRow]:
        return [row for section in self.sections for row in section.rows]

    @property
    def keys(self) -> list[str]:
        return [key for key in HEADLINE if self._defines(key)]

    @property
    def every_key(self) -> list[str]:
        return [key for key in METRICS if self._defines(key)]

    @property
    def has_thin(self) -> bool:
        return any(row.cells[key].thin and row.cells[key].n for key in self.keys for row in self.rows)

    def _defines(self, key: str) -> bool:
        return any(key in row.cells and row.cells[key].value is not None for row in self.rows)


def main_tables(report: Report) -> list[Table]:
    """Clips, long files and the no-sample track, where each has numbers."""
    tables = (
        _by_group(report, "Clips", lambda system: system.overall),
        _by_group(report, "Long files", lambda system: system.long.overall if system.long else None),
        _by_group(report, "No-sample track", lambda system: system.no_sample_track, NO_SAMPLE_TRACK),
    )
    return [table for table in tables if table.keys]


def part_tables(report: Report) -> list[Table]:
    parts = [(system, system.long.parts) for system in report.systems.values() if system.long]
    tables = (
        _by_label(f"Long files: {PART_TITLES[part].lower()}", parts, part, labels)
        for part, labels in PART_LABELS.items()
    )
    return [table for table in tables if table.keys]


def bucket_tables(report: Report) -> list[Table]:
    buckets = [(system, system.buckets) for system in report.systems.values()]
    tables = []
    for bucket in sorted({bucket for _, own in buckets for bucket in own}, key=bucket_order):
        labels = {label for _, own in buckets for label in own.get(bucket, {})}
        ordered = sorted(labels, key=lambda label: label_order(bucket, label))
        tables.append(_by_label(bucket_title(bucket), buckets, bucket, ordered))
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


def _by_label(title: str, systems: Sequence[tuple[SystemReport, Labelled]], name: str, labels: Sequence[str]) -> Table:
    sections = []
    for label in labels:
        if rows := [SystemRow(system, cells) for system, own in systems if (cells := own.get(name, {}).get(label))]:
            sections.append(Section(label_title(label), rows))
    return Table(title, sections)


def all_warnings(report: Report) -> list[str]:
    """The report's own warnings, then the systems'. One that several share is given once."""
    return [*report.warnings, *said_once({name: system.warnings for name, system in report.systems.items()})]
