"""Writing a report's files: the page, its tables and its figures."""

import base64
import gzip
from pathlib import Path

from rightvoice.dataset.items import Build
from rightvoice.scoring.metrics.catalogue import COLUMNS, HEADLINE, METRICS
from rightvoice.scoring.views.display.html import LISTEN_PAGE, REPORT_PAGE, pages_folder, render
from rightvoice.scoring.views.display.wording import provenance
from rightvoice.scoring.views.report import figures
from rightvoice.scoring.views.report.columns import HEADINGS
from rightvoice.scoring.views.report.exports import to_csv, to_latex, to_markdown
from rightvoice.scoring.views.report.notes import all_warnings, headline_notes
from rightvoice.scoring.views.report.records import Report
from rightvoice.scoring.views.report.tables import bucket_tables, main_tables, part_tables
from rightvoice.scoring.views.report.weakest import weakest_or_why_none
from rightvoice.util.files import remove, write_text

# No system's folder begins with an underscore.
FIGURES_FOLDER = "_figures"
PLOTTED = sorted(
    (
        key
        for key, column in COLUMNS.items()
        if not METRICS[key].of_triples and not METRICS[key].quantile and column.group not in ("errors", "barge_ins")
    ),
    key=lambda key: (key not in HEADLINE, not METRICS[key].needs_words),
)


def write_report(build: Build, report: Report, scores_root: Path) -> Path:
    """Write `report.html`, `.md`, `.csv` and `.tex`, and the figures as SVG. Returns the page's path."""
    folder = pages_folder(build, scores_root)
    trade_offs = figures.trade_offs(report)
    by_bucket = bucket_tables(report) + part_tables(report)
    plotted = [key for key in report.columns or PLOTTED if key in METRICS]
    panels = {key: drawn for key in plotted if (drawn := figures.bucket_panels(by_bucket, key, report.build))}
    shared = {"report": report, "build": report.build}
    marks = {"style_of": figures.styles(report), "letter_of": figures.letters(report)}

    notes = provenance(report.build, report.recognisers)
    drawings = {
        key: render("buckets.svg", key=key, panels=panels[key], notes=notes, **shared, **marks) for key in panels
    }
    drawings |= {plot.name: render("trade_off.svg", plot=plot, notes=notes, **marks) for plot in trade_offs}
    for name in (*METRICS, "trade_off", "trade_off_signal"):
        path = folder / FIGURES_FOLDER / f"{name}.svg"
        if name in drawings:
            write_text(path, drawings[name])
        else:
            remove(path)
    exports = {"report.md": to_markdown(report), "report.csv": to_csv(report), "report.tex": to_latex(report)}
    for name, text in exports.items():
        write_text(folder / name, text)

    plots = {key: render("bucket_panels.html", key=key, panels=panels[key], **marks) for key in panels}
    carried = exports | {f"{name}.svg": text for name, text in drawings.items()} | plots
    html = render(
        REPORT_PAGE,
        warnings=all_warnings(report),
        notes=headline_notes(report),
        tables=main_tables(report),
        headings=HEADINGS,
        weakest=weakest_or_why_none,
        trade_offs=trade_offs,
        plots=plots,
        buckets=[table.title for table in by_bucket],
        carried={name: _packed(text) for name, text in carried.items()},
        axis_around=figures.Axis.around,
        listen_page=LISTEN_PAGE,
        **shared,
        **marks,
    )
    write_text(folder / REPORT_PAGE, html)
    return folder / REPORT_PAGE


def _packed(text: str) -> str:
    """The page carries its exports and plots, so that it can be sent alone. Packed, they are far smaller."""
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()
