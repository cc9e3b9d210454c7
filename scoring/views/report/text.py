"""A report for a terminal of 80 columns, in plain ASCII."""

from collections.abc import Sequence

from rightvoice.scoring.stats.coverage import said_once
from rightvoice.scoring.views.display.numbers import interval
from rightvoice.scoring.views.display.terminal import WIDTH, listed, printable, table_lines, wrap
from rightvoice.scoring.views.display.wording import BEST, BUCKET, SWAP, provenance, thin
from rightvoice.scoring.views.report.columns import HEADINGS
from rightvoice.scoring.views.report.notes import all_warnings, controls_explained, headline_notes
from rightvoice.scoring.views.report.records import Report
from rightvoice.scoring.views.report.tables import SystemRow, Table, bucket_tables, main_tables, part_tables
from rightvoice.scoring.views.report.weakest import weakest_or_why_none

LEAST_NAME_WIDTH = 11
ITEMS = "items"


def headline(report: Report) -> str:
    """The main tables of one or more systems, with the sources and the warnings."""
    return _join(report, main_tables(report, detail=False))


def full_text(report: Report, *, buckets: bool = False) -> str:
    """The headline with weakest buckets and signatures; with `buckets`, also every bucket and long files' parts."""
    systems = report.systems.values()
    weakest = said_once({system.name: weakest_or_why_none(system) for system in systems if not system.control})
    diagnosis = [f"{one.name}: {sentence}" for one in systems if one.diagnosis for sentence in one.diagnosis.sentences]
    signatures: dict[str, list[str]] = {}
    for system in systems:
        signatures.setdefault(system.signature, []).append(system.name)
    # A signature is never wrapped: it is there to be copied.
    cited = [f"{wrap('Signature of ' + ', '.join(names))}:\n{printable(text)}" for text, names in signatures.items()]
    return _join(
        report,
        main_tables(report) + (part_tables(report) + bucket_tables(report) if buckets else []),
        listed(f"Weakest buckets\n{wrap(BUCKET)}", weakest),
        listed("Diagnosis", diagnosis),
        "\n".join(cited),
    )


def _join(report: Report, tables: Sequence[Table], *more: str) -> str:
    about = [*provenance(report.build, report.recognisers), *([SWAP] if report.build.swap_triples else [])]
    blocks = [
        wrap(" ".join(report.answer)),
        "\n".join(map(wrap, about)),
        *(_table(table, table.keys, digests=True) for table in tables[:1]),
        _how_to_read(report, tables) if tables else "No item has a score.",
        listed("Notes", headline_notes(report)),
        *(_table(table, table.keys) for table in tables[1:]),
        listed("Warnings", all_warnings(report)),
        *more,
    ]
    return "\n\n".join(block for block in blocks if block)


def _how_to_read(report: Report, tables: Sequence[Table]) -> str:
    ranked_by = tables[0].ranked_by
    sentences = (
        f"Systems are ordered by {HEADINGS[ranked_by].title}." if ranked_by else "",
        "Under each value is its 95% interval.",
        f"[Brackets] mark {BEST}" if any(table.best for table in tables) else "",
        f"*{thin(report.build)}" if any(table.has_thin for table in tables) else "",
        controls_explained(report),
    )
    return wrap(" ".join(filter(None, sentences)))


def _table(table: Table, keys: Sequence[str], *, digests: bool = False) -> str:
    """Intervals lose their decimals if they must, and a name that does not fit gets a line of its own."""
    depth = max(len(HEADINGS[key].lines) for key in keys)
    head = [[f"{(('',) * depth + HEADINGS[key].lines)[line]} " for key in keys] for line in range(-depth, 0)]
    for brief in (False, True):
        cells = list(head)
        for section in table.sections:
            cells += [line for row in section.rows for line in _cells(table, row, keys, brief=brief)]
            cells.append([f"{section.count(key, '-')} " for key in keys])
        room = WIDTH - 1 - max(map(len, table_lines([["", *line] for line in cells], gap=1 - brief)))
        if room >= LEAST_NAME_WIDTH:
            break
    if room < len(ITEMS):
        half = len(keys) // 2
        return f"{_table(table, keys[:half], digests=digests)}\n\n{_table(table, keys[half:])}"

    names = [""] * depth
    for section in table.sections:
        labels = (row.system.label for row in section.rows)
        names += [name for label in labels for name in (label if len(label) <= room else "", "")]
        names.append(ITEMS if any(section.count(key, "") for key in keys) else "")
    drawn = table_lines([[name, *line] for name, line in zip(names, cells, strict=True)], gap=1 - brief)
    waiting = iter(drawn[depth:])
    lines = [wrap(table.title), wrap(table.note), *drawn[:depth]]
    for section in table.sections:
        lines.append(f"{wrap(f'-- {section.title}')} ".ljust(max(map(len, drawn)), "-").rstrip())
        for row in section.rows:
            # A last line with nothing in it is not drawn.
            lines += [wrap(row.system.label) * (len(row.system.label) > room), next(waiting), next(waiting, "")]
            lines.append(wrap(", ".join(row.system.digests), "  ", "  ") * digests)
        lines.append(next(waiting, ""))
    return "\n".join(filter(str.strip, lines))


def _cells(table: Table, row: SystemRow, keys: Sequence[str], *, brief: bool) -> tuple[list[str], list[str]]:
    def value(key: str) -> str:
        cell = row.cell(key)
        text = HEADINGS[key].number(cell.value) + "*" * (cell.thin and cell.n > 0)
        return f"[{text}]" if (key, row.system.name) in table.best else text if text.endswith("*") else f"{text} "

    return list(map(value, keys)), [interval(key, row.cell(key), "..", brief=brief) + " " for key in keys]
