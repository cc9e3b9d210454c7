"""A report for a terminal of 80 columns, in plain ASCII."""

from collections.abc import Sequence

from rightvoice.scoring.display.numbers import interval, number
from rightvoice.scoring.display.terminal import WIDTH, listed, printable, table_lines, wrap
from rightvoice.scoring.display.wording import provenance, support, thin
from rightvoice.scoring.metrics.catalogue import COLUMNS, METRICS
from rightvoice.scoring.report.records import Report
from rightvoice.scoring.report.tables import (
    SystemRow,
    Table,
    all_warnings,
    bucket_tables,
    headline_notes,
    main_tables,
    part_tables,
)

LEAST_NAME_WIDTH = 11


def headline(report: Report) -> str:
    """The main tables of one or more systems, with the sources and the warnings."""
    return _join(report, main_tables(report, detail=False))


def full_text(report: Report, *, buckets: bool = False) -> str:
    """The headline with weakest buckets and signatures; with `buckets`, also every bucket and long files' parts."""
    tables = main_tables(report) + (part_tables(report) + bucket_tables(report) if buckets else [])
    systems = report.systems.values()
    weakest = [f"{system.name}: {sentence}" for system in systems for sentence in system.weakest]
    diagnosis = [f"{one.name}: {sentence}" for one in systems if one.diagnosis for sentence in one.diagnosis.sentences]
    signatures: dict[str, list[str]] = {}
    for system in systems:
        signatures.setdefault(system.signature, []).append(system.name)
    # A signature is never wrapped: it is there to be copied.
    cited = [f"{wrap('Signature of ' + ', '.join(names))}:\n{printable(text)}" for text, names in signatures.items()]
    return _join(report, tables, listed("Weakest buckets", weakest), listed("Diagnosis", diagnosis), "\n".join(cited))


def _join(report: Report, tables: Sequence[Table], *more: str) -> str:
    footnote = f" *{thin(report.build)}" if any(table.has_thin for table in tables) else ""
    ranked_by = tables[0].ranked_by if tables and len(tables[0].sections[0].rows) > 1 else None
    order = f"Systems are ordered by {METRICS[ranked_by].title}. " if ranked_by else ""
    blocks = [
        "\n".join(wrap(sentence) for sentence in provenance(report.build, report.recognisers)),
        *(_table(table, report) for table in tables[:1]),
        listed("Notes", headline_notes(report)),
        *(_table(table, report) for table in tables[1:]),
        wrap(f"{order}Under each value is its 95% interval.{footnote}") if tables else "No item has a score.",
        listed("Warnings", all_warnings(report)),
        *more,
    ]
    return "\n\n".join(block for block in blocks if block)


def _table(table: Table, report: Report) -> str:
    """Intervals lose their decimals if they must, and a name that does not fit gets a line of its own."""
    for brief in (False, True):
        cells = [[f"{COLUMNS[key].lines[line]} " for key in table.keys] for line in (0, 1)]
        cells += [line for row in table.rows for line in _cells(row, table.keys, brief=brief)]
        room = WIDTH - 1 - max(map(len, table_lines([["", *line] for line in cells], gap=1 - brief)))
        if room >= LEAST_NAME_WIDTH:
            break
    labels = [row.system.label for row in table.rows]
    names = ["", "", *(name for label in labels for name in (label if len(label) <= room else "", ""))]
    drawn = table_lines([[name, *line] for name, line in zip(names, cells, strict=True)], gap=1 - brief)
    waiting = iter(drawn[2:])
    lines = [wrap(table.title), *([wrap(table.note)] if table.note else []), *filter(str.strip, drawn[:2])]
    for section in table.sections:
        rests_on = support(max((row.widest for row in section.rows), key=lambda cell: cell.n), report.build)
        lines.append(f"{wrap(f'-- {section.title} ({rests_on})')} ".ljust(max(map(len, drawn)), "-").rstrip())
        for row in section.rows:
            lines += [*([wrap(row.system.label)] if len(row.system.label) > room else []), next(waiting), next(waiting)]
    return "\n".join(lines)


def _cells(row: SystemRow, keys: Sequence[str], *, brief: bool) -> tuple[list[str], list[str]]:
    cells = [(key, row.cells[key]) for key in keys]
    return (
        [number(key, cell.value) + ("*" if cell.thin and cell.n else " ") for key, cell in cells],
        [interval(key, cell, "..", brief=brief) + " " for key, cell in cells],
    )
