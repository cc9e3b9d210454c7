"""A report as Markdown, CSV and LaTeX. In each, users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

import msgspec

from rightvoice.scoring.display.numbers import interval, number
from rightvoice.scoring.display.terminal import printable
from rightvoice.scoring.display.wording import heading, provenance, thin
from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.report.records import Cell, Report
from rightvoice.scoring.report.tables import (
    Table,
    all_warnings,
    bucket_tables,
    headline_notes,
    main_tables,
    part_tables,
)
from rightvoice.scoring.stats.intervals import Estimate
from rightvoice.util.files import spreadsheet_text

_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|(?<=\w):(?=//)|(?<=www)\.")
_LATEX_SPECIAL = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
)


def to_markdown(report: Report) -> str:
    systems = report.systems.values()
    blocks = [
        "# rightvoice report",
        _markdown(" ".join([*provenance(report.build, report.recognisers), f"†{thin(report.build)}"])),
    ]
    for table in main_tables(report):
        blocks += [f"## {table.title}", _markdown(table.note), _markdown_table(table, report)]
    blocks += _markdown_list("Notes", headline_notes(report))
    blocks += _markdown_list("Warnings", all_warnings(report))
    blocks += _markdown_list("Weakest buckets", [f"{one.name}: {text}" for one in systems for text in one.weakest])
    for name, diagnosis in ((one.name, one.diagnosis) for one in systems if one.diagnosis):
        blocks += _markdown_list(f"Diagnosis of {name}", diagnosis.sentences)
        for part in diagnosis.tables:
            blocks += [f"### {_markdown(f'{name}: {part.title}')}", _pipes(part.header, part.rows)]
        blocks += map(_markdown, diagnosis.notes)
    blocks += _markdown_list("Signatures", [f"{system.name}: {system.signature}" for system in systems])
    for table in main_tables(report)[:1]:
        rows = ([heading(key), *(_with_interval(key, row.cells[key]) for row in table.rows)] for key in table.every_key)
        blocks += ["## Every metric", _pipes([table.title, *(row.system.label for row in table.rows)], rows)]
    blocks.append("## Buckets")
    for table in part_tables(report) + bucket_tables(report):
        blocks += [f"### {_markdown(table.title)}", _markdown_table(table, report, labelled=True)]
    return "\n\n".join(block for block in blocks if block) + "\n"


def to_csv(report: Report) -> str:
    """A row per estimate. Each row says what it is of, since rows get copied out of their file."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*Cell.__struct_fields__, "scope", "partial", "synthetic", "signature"])
    for cell in report.rows():
        system = report.systems[cell.system]
        row = (*msgspec.structs.astuple(cell), system.scope, system.partial, report.build.synthetic, system.signature)
        writer.writerow([spreadsheet_text(value) if isinstance(value, str) else value for value in row])
    return text.getvalue()


def to_latex(report: Report) -> str:
    tables = (_latex_table(table, report) for table in main_tables(report))
    return "\n\n".join([r"% Needs \usepackage{booktabs,graphicx}.", *tables]) + "\n"


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(lambda found: "\\" + found[0], printable(text).strip())


def _markdown_list(title: str, sentences: Sequence[str]) -> list[str]:
    return [f"## {_markdown(title)}", "\n".join(f"- {_markdown(text)}" for text in sentences)] if sentences else []


def _pipes(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        # A cell cannot begin a list, so a minus sign needs no escape there.
        return "| " + " | ".join(re.sub(r"^\\-", "-", _markdown(cell)) for cell in cells) + " |"

    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])


def _markdown_table(table: Table, report: Report, *, labelled: bool = False) -> str:
    keys = table.keys
    rows = []
    for section in table.sections:
        if not labelled and section.ranked and section is not table.sections[0]:
            rows.append([f"{section.title}:", *[""] * (len(keys) + 2)])
        for row in section.rows:
            name = row.system.label + (", a control" if row.system.control and not labelled else "")
            cells = [_with_interval(key, row.cells[key]) for key in keys]
            counts = [str(row.widest.n), str(row.widest.readers or "-")]
            rows.append([*([section.title] if labelled else []), name, *cells, *counts])
    counted = ["Items", f"{report.build.resampled.title()}s"]
    return _pipes([*(["Label"] if labelled else []), "System", *map(heading, keys), *counted], rows)


def _with_interval(key: str, cell: Estimate) -> str:
    bounds = interval(key, cell)
    return number(key, cell.value) + ("†" if cell.thin and cell.n else "") + (f" ({bounds})" if bounds else "")


def _latex(text: str) -> str:
    return printable(text).translate(_LATEX_SPECIAL)


def _latex_cell(key: str, cell: Estimate) -> str:
    if cell.value is None:
        return "--"
    bounds = interval(key, cell, ", ")
    dagger = r"^\dagger" if cell.thin else ""
    return f"${number(key, cell.value)}{dagger}$" + (rf" {{\scriptsize $[{bounds}]$}}" if bounds else "")


def _latex_table(table: Table, report: Report) -> str:
    keys = table.keys
    arrows = {"higher": r" $\uparrow$", "lower": r" $\downarrow$", None: ""}
    body = [" & ".join(["System", *(_latex(heading(key)) + arrows[METRICS[key].better] for key in keys)]) + r" \\"]
    for section in table.sections:
        body.append(r"\midrule")
        if section is not table.sections[0]:
            body.append(rf"\multicolumn{{{len(keys) + 1}}}{{l}}{{\emph{{{_latex(section.title)}}}}} \\")
        for row in section.rows:
            cells = (_latex_cell(key, row.cells[key]) for key in keys)
            body.append(" & ".join([_latex(row.system.label), *cells]) + r" \\")
    caption = _latex(
        " ".join(filter(None, [f"{table.title}.", table.note, *provenance(report.build, report.recognisers)]))
    )
    return "\n".join(
        [
            *(f"% {printable(row.system.name)}: {row.system.signature}" for row in table.rows),
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{caption}" + (rf" $^\dagger${thin(report.build)}}}" if table.has_thin else "}"),
            r"\resizebox{\textwidth}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * len(keys)}}}",
            r"\toprule",
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table*}",
        ]
    )
