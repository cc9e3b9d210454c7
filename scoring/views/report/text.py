"""A report for a terminal of 80 columns, in plain ASCII."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from rightvoice.scoring.views.display.caveats import said_once
from rightvoice.scoring.views.display.numbers import interval
from rightvoice.scoring.views.display.terminal import WIDTH, listed, printable, table_lines, wrap
from rightvoice.scoring.views.display.wording import BEST, BUCKET, SWAP, provenance, thin
from rightvoice.scoring.views.report.columns import HEADINGS
from rightvoice.scoring.views.report.notes import all_warnings, controls_explained, headline_notes, weakest_or_why_none
from rightvoice.scoring.views.report.records import Report, TextTable
from rightvoice.scoring.views.report.tables import SystemRow, Table, bucket_tables, main_tables, part_tables

LEAST_NAME_WIDTH = 11
ITEMS = "items"


def headline(report: Report) -> str:
    """The chief tables, with the sources and the warnings: what `score` and `run` end with."""
    tables = [table for table in main_tables(report) if table.chief]
    return _blocks(*_figures(report, tables, short=False), *_supplements(report))


def short_text(report: Report) -> str:
    """The answer and the first table. With `--metric`, every table that has those columns."""
    tables = main_tables(report)
    shown = tables if report.columns else tables[:1]
    more = "--details prints the other tables and notes, and the files have everything."
    figures = _figures(report, shown, short=True)
    return _blocks(_answer(report), *_supplements(report, most_tables=2), *figures, wrap(more), _requirements(report))


def full_text(report: Report, *, buckets: bool = False) -> str:
    """Every table, weakest buckets and signatures; with `buckets`, also every bucket and long files' parts."""
    systems = report.systems.values()
    weakest = said_once({system.name: weakest_or_why_none(system) for system in report.entrants})
    diagnosis = [f"{one.name}: {sentence}" for one in systems if one.diagnosis for sentence in one.diagnosis.sentences]
    signatures: dict[str, list[str]] = {}
    for system in systems:
        signatures.setdefault(system.signature, []).append(system.name)
    # A signature is never wrapped: it is there to be copied.
    cited = [f"{wrap('Signature of ' + ', '.join(names))}:\n{printable(text)}" for text, names in signatures.items()]
    tables = main_tables(report) + (part_tables(report) + bucket_tables(report) if buckets else [])
    return _blocks(
        _answer(report),
        *_supplements(report),
        *_figures(report, tables, short=False),
        wrap(f"{SWAP} {controls_explained(report)}" if report.build.swap_triples else controls_explained(report)),
        listed(f"Weakest buckets\n{wrap(BUCKET)}", weakest),
        listed("Diagnosis", diagnosis),
        "\n".join(cited),
        _requirements(report),
    )


def _blocks(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))


def _answer(report: Report) -> str:
    return "\n".join(map(wrap, report.answer))


def _supplements(report: Report, most_tables: int | None = None) -> Iterator[str]:
    for title, one in report.supplements.items():
        yield listed(wrap(title), one.sentences) or wrap(title)
        yield from (_text_table(table) for table in one.tables[:most_tables])
        yield "\n".join(map(wrap, one.notes))


def _text_table(table: TextTable) -> str:
    """Columns that do not fit go in a second table."""
    head = [textwrap.wrap(cell, 12) for cell in table.header]
    rows = [*zip_longest(*head, fillvalue="")]
    for row in table.rows:
        values, _, intervals = zip(*(cell.partition("\n") for cell in row[1:]), strict=True)
        rows += [(row[0], *values), ("", *(text.replace(" to ", "..") for text in intervals))]
    lines = [line.rstrip() for line in table_lines(rows, gap=2) if line.strip()]
    if max(map(len, lines)) > WIDTH and (half := (len(table.header) + 1) // 2) > 1:
        left, right = (
            [(row[0], *row[part]) for row in (table.header, *table.rows)]
            for part in (slice(1, half), slice(half, None))
        )
        halves = TextTable(table.title, left[0], tuple(left[1:])), TextTable("", right[0], tuple(right[1:]))
        return "\n\n".join(map(_text_table, halves))
    return "\n".join(filter(None, [wrap(table.title), *lines]))


def _requirements(report: Report) -> str:
    outcomes = report.requirements
    return listed(
        f"Requirements: {sum(one.met for one in outcomes)} of {len(outcomes)} met.",
        (f"{'Met' if one.met else 'FAILED'}: {one.system}, {one.requirement}. {one.reason}" for one in outcomes),
    )


def _figures(report: Report, tables: Sequence[Table], *, short: bool) -> list[str]:
    """`short` leaves out the notes on the set, the digests of weights and the controls' intervals."""
    about = provenance(report.build, report.recognisers)
    return [
        wrap(" ".join(one for one in about if one not in report.build.rests_on))
        if short
        else "\n".join(map(wrap, about)),
        *(_table(table, table.keys, digests=not short, short=short) for table in tables[:1]),
        _how_to_read(report, tables) if tables else "No item has a score.",
        listed("Notes", headline_notes(report)),
        *(_table(table, table.keys) for table in tables[1:]),
        listed("Warnings", all_warnings(report)),
    ]


def _how_to_read(report: Report, tables: Sequence[Table]) -> str:
    sentences = (
        "Under each value is its 95% interval.",
        f"[Brackets] mark {BEST}" if any(table.best for table in tables) else "",
        f"*{thin(report.build)}" if any(table.has_thin for table in tables) else "",
    )
    return wrap(" ".join(filter(None, sentences)))


def _table(table: Table, keys: Sequence[str], *, digests: bool = False, short: bool = False) -> str:
    """Intervals lose their decimals if they must, and a name that does not fit gets a line of its own."""
    depth = max(len(HEADINGS[key].lines) for key in keys)
    head = [[f"{(('',) * depth + HEADINGS[key].lines)[line]} " for key in keys] for line in range(-depth, 0)]
    for brief in (False, True):
        cells = list(head)
        for section in table.sections:
            for row in section.rows:
                values, intervals = _cells(table, row, keys, brief=brief)
                cells += [values, [""] * len(keys) if short and row.system.control else intervals]
            cells.append([f"{section.count(key, '-')} " for key in keys])
        room = WIDTH - 1 - max(map(len, table_lines([["", *line] for line in cells], gap=1 - brief)))
        if room >= LEAST_NAME_WIDTH:
            break
    if room < len(ITEMS):
        half = len(keys) // 2
        left = _table(table, keys[:half], digests=digests, short=short)
        return f"{left}\n\n{_table(replace(table, title='', note=''), keys[half:], short=short)}"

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
