"""A report as Markdown, CSV and LaTeX. In each, users' text stays text."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec

from rightvoice.scoring.views.display.caveats import said_once
from rightvoice.scoring.views.display.numbers import interval
from rightvoice.scoring.views.display.terminal import printable
from rightvoice.scoring.views.display.wording import BEST, BUCKET, ORDER, SWAP, provenance, thin
from rightvoice.scoring.views.report.columns import HEADINGS
from rightvoice.scoring.views.report.notes import all_warnings, controls_explained, headline_notes, weakest_or_why_none
from rightvoice.scoring.views.report.records import Cell, Report, Supplement, TextTable
from rightvoice.scoring.views.report.tables import SystemRow, Table, bucket_tables, main_tables, part_tables
from rightvoice.util.files import spreadsheet_text

_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|(?<=\w):(?=//)|(?<=www)\.")
_LATEX_SPECIAL = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "†": r"\textdagger{}"}
)
# The accents that LaTeX sets with no package.
_LATEX_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"


def to_markdown(report: Report) -> str:
    systems, tables = report.systems.values(), main_tables(report)
    about = [*provenance(report.build, report.recognisers), *([SWAP] if report.build.swap_triples else [])]
    legend = [
        "Each cell has its 95% interval and n, the items that it rests on.",
        ORDER,
        f"Bold is {BEST}",
        f"†{thin(report.build)}",
        controls_explained(report),
    ]
    blocks = ["# rightvoice report", *(_markdown(" ".join(part)) for part in (report.answer, about, legend))]
    blocks += _markdown_supplements(report.supplements)
    for table in tables:
        drawn = _markdown_table(table, digests=table is tables[0])
        blocks += [f"## {table.title}", _markdown(table.note.replace("`", "")), drawn]
    blocks += _markdown_list("Notes", headline_notes(report))
    blocks += _markdown_list("Warnings", all_warnings(report))
    weakest = said_once({system.name: weakest_or_why_none(system) for system in systems if not system.control})
    blocks += _markdown_list("Weakest buckets", weakest, BUCKET)
    blocks += _markdown_supplements(report.diagnoses)
    blocks += _markdown_list("Signatures", [f"{system.name}: {system.signature}" for system in systems])
    for table in tables[: not report.columns]:
        rows = ([HEADINGS[key].with_unit, *(_reading(key, row) for row in table.rows)] for key in table.every_key)
        blocks += ["## Every metric", _pipes([table.title, *(row.system.label for row in table.rows)], rows)]
    by_bucket = part_tables(report) + bucket_tables(report)
    blocks.append("## Buckets" if by_bucket else "")
    for table in by_bucket:
        blocks += [f"### {_markdown(table.title)}", _markdown_table(table, labelled=True)]
    return "\n\n".join(block for block in blocks if block) + "\n"


def to_csv(report: Report) -> str:
    """A row per estimate. Each row says what it is of, since rows get copied out of their file."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*Cell.__struct_fields__, "scope", "partial", "synthetic", "signature"])
    for cell in report.rows():
        # A result that the published set ships is no scoring of ours.
        ours = report.systems.get(cell.system)
        scope, partial, signature = (ours.scope, ours.partial, ours.signature) if ours else ("", "", "")
        row = (*msgspec.structs.astuple(cell), scope, partial, report.build.synthetic, signature)
        writer.writerow([spreadsheet_text(value) if isinstance(value, str) else value for value in row])
    return text.getvalue()


def to_latex(report: Report) -> str:
    tables = [_latex_table(table, report, digests=not at) for at, table in enumerate(main_tables(report))]
    tables += (
        _latex_supplement(title, one, table) for title, one in report.supplements.items() for table in one.tables
    )
    return "\n\n".join([r"% Needs \usepackage{booktabs,graphicx}.", *tables]) + "\n"


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(lambda found: "\\" + found[0], printable(text).strip())


def _markdown_list(title: str, sentences: Sequence[str], note: str = "") -> list[str]:
    listed = "\n".join(f"- {_markdown(text)}" for text in sentences)
    return [f"## {_markdown(title)}", note, listed] if sentences else []


def _markdown_supplements(supplements: Mapping[str, Supplement]) -> Iterator[str]:
    for title, one in supplements.items():
        yield from _markdown_list(title, one.sentences) or [f"## {_markdown(title)}"]
        for table in one.tables:
            rows = ([re.sub(r"\n(.*)", r" (\1)", cell) for cell in row] for row in table.rows)
            yield from (table.title and f"### {_markdown(table.title)}", _pipes(table.header, rows))
        yield from map(_markdown, one.notes)


class _Written(str):
    """A cell that is Markdown already."""


def _pipes(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        # A cell cannot begin a list, so a minus sign needs no escape there.
        written = (cell if isinstance(cell, _Written) else re.sub(r"^\\-", "-", _markdown(cell)) for cell in cells)
        return "| " + " | ".join(written) + " |"

    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])


def _markdown_table(table: Table, *, labelled: bool = False, digests: bool = False) -> str:
    keys = table.keys
    rows = []
    for section in table.sections:
        if not labelled and section.ranked and section is not table.sections[0]:
            rows.append([f"{section.title}:", *[""] * len(keys)])
        for row in section.rows:
            kind = ["a control"] if row.system.control and not labelled else []
            name = ", ".join([row.system.label, *kind, *(row.system.digests if digests else ())])
            cells = [_reading(key, row, best=(key, row.system.name) in table.best) for key in keys]
            rows.append([*([section.title] if labelled else []), name, *cells])
    return _pipes([*(["Label"] if labelled else []), "System", *(HEADINGS[key].with_unit for key in keys)], rows)


def _reading(key: str, row: SystemRow, *, best: bool = False) -> _Written:
    cell, bold = row.cell(key), "**" * best
    text = f"{bold}{HEADINGS[key].number(cell.value)}{bold}"
    if cell.value is None or not HEADINGS[key].counts:
        return _Written(text)
    return _Written(f"{text}{'†' * cell.thin} ({', '.join(filter(None, [interval(key, cell), f'n={cell.n}']))})")


def _latex(text: str) -> str:
    """A character that would stop pdflatex is given by its code point."""

    def settable(character: str) -> str:
        letter, *accents = list(unicodedata.normalize("NFD", character))
        known = letter.isascii() and ord(character) < 0x180 and set(accents) <= set(_LATEX_ACCENTS)
        return character if known or character in "ßæÆøØłŁ†" else f"[U+{ord(character):04X}]"

    return re.sub("-(?=-)", "-{}", "".join(map(settable, printable(text))).translate(_LATEX_SPECIAL))


def _latex_cell(table: Table, key: str, row: SystemRow) -> str:
    cell = row.cell(key)
    if cell.value is None:
        return "--"
    value, bounds = HEADINGS[key].number(cell.value), interval(key, cell, ", ")
    value = rf"\mathbf{{{value}}}" if (key, row.system.name) in table.best else value
    dagger = r"^\dagger" if cell.thin else ""
    return f"${value}{dagger}$" + (rf" {{\scriptsize $[{bounds}]$}}" if bounds else "")


def _latex_table(table: Table, report: Report, *, digests: bool) -> str:
    keys = table.keys
    arrows = {"higher": r" $\uparrow$", "lower": r" $\downarrow$", None: ""}
    titles = (_latex(HEADINGS[key].with_unit) + arrows[HEADINGS[key].better] for key in keys)
    body = [" & ".join(["System", *titles]) + r" \\"]
    for section in table.sections:
        body.append(r"\midrule")
        if section is not table.sections[0]:
            body.append(rf"\multicolumn{{{len(keys) + 1}}}{{l}}{{\emph{{{_latex(section.title)}}}}} \\")
        for row in section.rows:
            weights = [rf"{{\scriptsize {_latex(digest)}}}" for digest in row.system.digests if digests]
            name = " ".join([_latex(row.system.label), *weights])
            body.append(" & ".join([name, *(_latex_cell(table, key, row) for key in keys)]) + r" \\")
        if any(counts := [section.count(key, "--") for key in keys]):
            body.append(" & ".join(rf"{{\scriptsize {text}}}" for text in ("Items", *counts)) + r" \\")
    said = [f"{table.title}.", table.note.replace("`", ""), f"Bold is {BEST}" if table.best else ""]
    caption = _latex(" ".join(filter(None, [*said, *provenance(report.build, report.recognisers)])))
    caption += rf" $^\dagger${thin(report.build)}" * table.has_thin
    signatures = (f"% {printable(row.system.name)}: {row.system.signature}" for row in table.rows)
    return "\n".join([*signatures, _latex_float(table.title, caption, len(keys), body)])


def _latex_supplement(title: str, supplement: Supplement, table: TextTable) -> str:
    def cell(text: str) -> str:
        value, _, bounds = text.partition("\n")
        return _latex(value) + (rf" {{\scriptsize [{_latex(bounds)}]}}" if bounds else "")

    header, *rows = (" & ".join(map(cell, row)) + r" \\" for row in (table.header, *table.rows))
    said = [f"{title}.", table.title and f"{table.title}.", *supplement.notes]
    caption = _latex(" ".join(filter(None, said)).replace("`", ""))
    return _latex_float(table.title or title, caption, len(table.header) - 1, [header, r"\midrule", *rows])


def _latex_float(title: str, caption: str, columns: int, body: Sequence[str]) -> str:
    return "\n".join(
        [
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{caption}}}",
            rf"\label{{tab:rightvoice-{re.sub('[^a-z0-9]+', '-', title.lower())}}}",
            # A wide table is shrunk to the page, and a narrow one keeps its size.
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * columns}}}",
            r"\toprule",
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table*}",
        ]
    )
