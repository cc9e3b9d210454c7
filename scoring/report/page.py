"""Writing a report's files: the page, its tables and its figures."""

from pathlib import Path

from rightvoice.dataset.items import Build
from rightvoice.scoring.display.html import LISTEN_PAGE, REPORT_PAGE, pages_folder, render
from rightvoice.scoring.display.wording import provenance
from rightvoice.scoring.metrics.catalogue import COLUMNS, HEADLINE, METRICS
from rightvoice.scoring.report import figures
from rightvoice.scoring.report.exports import to_csv, to_latex, to_markdown
from rightvoice.scoring.report.records import Report
from rightvoice.scoring.report.tables import all_warnings, bucket_tables, headline_notes, main_tables, part_tables
from rightvoice.util.files import remove, write_text

# No system's folder begins with an underscore.
FIGURES_FOLDER = "_figures"
TRADE_OFF = "trade_off"
PLOTTED = sorted(
    (
        key
        for key in COLUMNS
        if not METRICS[key].of_triples and key != "si_sdr_median" and COLUMNS[key].group != "errors"
    ),
    key=lambda key: (key not in HEADLINE, not METRICS[key].needs_words),
)


def write_report(build: Build, report: Report, scores_root: Path) -> Path:
    """Write `report.html`, `.md`, `.csv` and `.tex`, and the figures as SVG. Returns the page's path."""
    folder = pages_folder(build, scores_root)
    style_of = figures.styles(report)
    trade_off = figures.trade_off(report, style_of)
    by_bucket = bucket_tables(report) + part_tables(report)
    panels = {key: drawn for key in PLOTTED if (drawn := figures.bucket_panels(by_bucket, key, style_of, report.build))}
    shared = {"report": report, "build": report.build, "style_of": style_of}

    notes = provenance(report.build, report.recognisers)
    drawings = {key: render("buckets.svg", key=key, panels=panels[key], notes=notes, **shared) for key in panels}
    if trade_off:
        drawings[TRADE_OFF] = render("trade_off.svg", plot=trade_off, notes=notes, **shared)
    for name in (*PLOTTED, TRADE_OFF):
        path = folder / FIGURES_FOLDER / f"{name}.svg"
        if name in drawings:
            write_text(path, drawings[name])
        else:
            remove(path)

    page = folder / REPORT_PAGE
    for suffix, export in ((".md", to_markdown), (".csv", to_csv), (".tex", to_latex)):
        write_text(page.with_suffix(suffix), export(report))
    html = render(
        REPORT_PAGE,
        warnings=all_warnings(report),
        notes=headline_notes(report),
        tables=main_tables(report),
        trade_off=trade_off,
        panels=panels,
        axis_around=figures.Axis.around,
        figures_folder=FIGURES_FOLDER,
        has_listen=(folder / LISTEN_PAGE).exists(),
        **shared,
    )
    write_text(page, html)
    return page
