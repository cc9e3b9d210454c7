"""A report for a terminal of 80 columns, in plain ASCII."""

import textwrap
from collections.abc import Iterable, Sequence

from rightvoice.scoring.display.wording import HEADLINE, THIN, all_warnings, interval, number, provenance, support
from rightvoice.scoring.report.records import Report
from rightvoice.scoring.report.tables import Row, Table, bucket_tables, main_tables, part_tables

WIDTH = 80
LEAST_NAME_WIDTH = 11


def headline(report: Report) -> str:
    """The main tables of one or more systems, with the sources and the warnings."""
    return _join(report, main_tables(report))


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


def printable(text: str) -> str:
    """Users' text must not move the cursor or recolour the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def wrap(text: str, first: str = "", later: str = "") -> str:
    return textwrap.fill(printable(text), WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False)


def listed(title: str, sentences: Iterable[str]) -> str:
    lines = [wrap(sentence, "- ", "  ") for sentence in sentences]
    return "\n".join([title, *lines]) if lines else ""


def _join(report: Report, tables: Sequence[Table], *more: str) -> str:
    thin = f" *{THIN}" if any(table.has_thin for table in tables) else ""
    blocks = [
        "\n".join(wrap(sentence) for sentence in provenance(report.build, report.recognisers)),
        *(_table(table) for table in tables),
        wrap(f"Under each value is its 95% interval.{thin}") if tables else "No item has a score.",
        listed("Warnings", all_warnings(report)),
        *more,
    ]
    return "\n\n".join(block for block in blocks if block)


def _table(table: Table) -> str:
    keys = table.keys
    for brief in (False, True):
        cells = {id(row): _cells(row, keys, brief=brief) for row in table.rows}
        heading = [[f"{HEADLINE[key][line]} " for key in keys] for line in (0, 1)]
        every_line = heading + [line for pair in cells.values() for line in pair]
        widths = [max(len(text) for text in column) for column in zip(*every_line, strict=True)]
        if WIDTH - sum(widths) - len(keys) >= LEAST_NAME_WIDTH:
            widths = [width + 1 for width in widths]
            break
    room = max(WIDTH - sum(widths), 0)
    name_width = min(room, max(LEAST_NAME_WIDTH, *(len(row.system.label) + 1 for row in table.rows)))

    def line(name: str, texts: Sequence[str]) -> str:
        name = printable(name)
        above, name = (wrap(name) + "\n", "") if len(name) >= name_width and name else ("", name)
        return above + (name.ljust(name_width) + "".join(map(str.rjust, texts, widths))).rstrip()

    lines = [wrap(table.title), *([wrap(table.note)] if table.note else []), *(line("", texts) for texts in heading)]
    for section in table.sections:
        rests_on = support(max((row.widest for row in section.rows), key=lambda cell: cell.n))
        lines.append(wrap(f"-- {section.title} ({rests_on})") + " ")
        lines[-1] = lines[-1].ljust(name_width + sum(widths) - 1, "-").rstrip()
        for row in section.rows:
            values, intervals = cells[id(row)]
            lines += [line(row.system.label, values), line("", intervals)]
    return "\n".join(lines)


def _cells(row: Row, keys: Sequence[str], *, brief: bool) -> tuple[list[str], list[str]]:
    cells = [(key, row.cells[key]) for key in keys]
    return (
        [number(key, cell.value) + ("*" if cell.thin and cell.n else " ") for key, cell in cells],
        [interval(key, cell, "..", brief=brief) + " " for key, cell in cells],
    )
