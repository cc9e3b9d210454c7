"""A report's tables, apart from any format: the terminal, Markdown, LaTeX and the page all draw these."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from rightvoice.dataset.buckets import bucket_order, bucket_title, label_order, label_title
from rightvoice.errors import counted
from rightvoice.scoring.display.numbers import quantity
from rightvoice.scoring.display.wording import NO_SAMPLE_TRACK, PART_TITLES
from rightvoice.scoring.metrics.catalogue import COLUMNS, HEADLINE, METRICS, RANKED_BY
from rightvoice.scoring.report.records import Labelled, Report, SystemReport
from rightvoice.scoring.stats.coverage import said_once
from rightvoice.scoring.stats.intervals import Estimate
from rightvoice.scoring.stats.units import Estimates
from rightvoice.scoring.store.records import PART_LABELS

# Where headline metrics are lacking, as without words or in older scores, these take their room, the first first.
STAND_INS = ("leak_events_per_min", "target_lost_rate", "muted_rate", "si_sdr")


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
    """It has the headline's columns, unless `columns` names others."""

    title: str
    sections: list[Section]
    note: str = ""
    columns: tuple[str, ...] | None = None

    @property
    def rows(self) -> list[SystemRow]:
        return [row for section in self.sections for row in section.rows]

    @property
    def keys(self) -> list[str]:
        wanted = [*HEADLINE, *STAND_INS] if self.columns is None else self.columns
        shown = [key for key in wanted if self._defines(key)][: len(HEADLINE)]
        return [key for key in COLUMNS if key in shown]

    @property
    def ranked_by(self) -> str | None:
        """The key that orders the first section of a table of clips."""
        rows = self.sections[0].rows if self.sections[0].ranked else []
        return next((key for key in RANKED_BY if any(row.cells[key].n for row in rows)), None)

    @property
    def every_key(self) -> list[str]:
        return [key for key in METRICS if self._defines(key)]

    @property
    def has_thin(self) -> bool:
        return any(row.cells[key].thin and row.cells[key].n for key in self.keys for row in self.rows)

    def _defines(self, key: str) -> bool:
        return any(key in row.cells and row.cells[key].value is not None for row in self.rows)


def main_tables(report: Report, *, detail: bool = True) -> list[Table]:
    """Clips, long files and the no-sample track, where each has numbers."""
    clips = _by_group(report, "Clips", lambda system: system.overall)
    long = _by_group(report, "Long files", lambda system: system.long.overall if system.long else None)
    more = [key for key, column in COLUMNS.items() if column.group == "detail" and key not in clips.keys]
    # Muting everything is the easy way to be silent when absent, so the two stand together.
    more += ["absent_silent_rate"] if "muted_rate" in more and "muted_rate" in clips.every_key else []
    quality = tuple(key for key, column in COLUMNS.items() if column.group == "quality")
    errors = tuple(key for key, column in COLUMNS.items() if column.group == "errors" and detail)
    tables = (
        clips,
        replace(clips, title="Clips in more detail", columns=tuple(more) if detail else ()),
        replace(clips, title="Word errors and activity in clips", columns=errors),
        replace(clips, title="Quality of clips", columns=quality),
        long,
        replace(long, title="Word errors and activity in long files", columns=errors),
        replace(long, title="Quality of long files", columns=quality),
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


def headline_notes(report: Report) -> list[str]:
    """What the first table's numbers would let a reader miss."""
    return said_once({name: list(_notes(system)) for name, system in report.systems.items() if not system.control})


def _notes(system: SystemReport) -> Iterator[str]:
    controls: dict[str, list[str]] = {}
    for control, key in system.not_clearly_better_than.items():
        controls.setdefault(METRICS[key].title, []).append(control)
    if controls:
        against = ", or than ".join(f"{' or '.join(names)} on {title}" for title, names in controls.items())
        yield f"Not clearly better than {against}."
    muted, median = system.overall["muted_rate"], system.overall["si_sdr_median"]
    if muted.value:
        yield (
            f"Muted {round(muted.value * muted.n)} of {counted(muted.n, 'clip')} in which the target speaks. That "
            "flatters silence when absent"
            + (", and pulls mean SI-SDR down" if system.overall["si_sdr"].n else "")
            + ("." if median.value is None else f": the median is {quantity('si_sdr', median.value)}.")
        )


def all_warnings(report: Report) -> list[str]:
    """The report's own warnings, then the systems'. One that several share is given once."""
    return [*report.warnings, *said_once({name: system.warnings for name, system in report.systems.items()})]
