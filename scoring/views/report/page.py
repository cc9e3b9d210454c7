"""Writing a report's files: the page, its tables and its figures."""

import base64
import gzip
import re
from itertools import chain
from pathlib import Path

from rightvoice.dataset.items import Build
from rightvoice.scoring.metrics.catalogue import COLUMNS, HEADLINE, METRICS
from rightvoice.scoring.views.display.html import LISTEN_PAGE, REPORT_PAGE, pages_folder, render
from rightvoice.scoring.views.display.wording import provenance
from rightvoice.scoring.views.report import curves, figures
from rightvoice.scoring.views.report.columns import HEADINGS
from rightvoice.scoring.views.report.exports import to_csv, to_latex, to_markdown
from rightvoice.scoring.views.report.notes import all_warnings, headline_notes, weakest_or_why_none
from rightvoice.scoring.views.report.records import Report
from rightvoice.scoring.views.report.summary import summary_page
from rightvoice.scoring.views.report.tables import bucket_tables, main_tables, part_tables
from rightvoice.util.files import remove
from rightvoice.util.overwrite import check_replaceable, is_ours, write_ours

SUMMARY_PAGE = "summary.html"
MOVE_IT = "Move it away, or keep the scores and their report in another folder with --scores"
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
# The first is shown. That is not WER, which follows how much the other voices say more than any condition.
CURVED = (*HEADLINE, "target_lost_rate", "false_barge_ins_per_min", "missed_turn_rate")


def write_report(build: Build, report: Report, scores_root: Path, *, summary: bool = False) -> Path:
    """Write `report.html`, `.md`, `.csv` and `.tex`, and the figures as SVG. Returns the page's path.

    An earlier `summary.html` is rewritten unasked, as it might pick another system.
    """
    folder = pages_folder(build, scores_root)
    files = {folder / name: text for name, text in _files(report).items()}
    if summary or is_ours(folder / SUMMARY_PAGE, _by_an_earlier_release):
        files[folder / SUMMARY_PAGE] = summary_page(build, report)
    check_replaceable(files, _by_an_earlier_release, MOVE_IT)
    for path in {*(folder / FIGURES_FOLDER).glob("*.svg")} - files.keys():
        if is_ours(path, _by_an_earlier_release):
            remove(path)
    # The page goes last, as an earlier release's files are known by it.
    for path in sorted(files, key=lambda path: path.name == REPORT_PAGE):
        write_ours(path, files[path], _by_an_earlier_release, MOVE_IT)
    return folder / REPORT_PAGE


def _by_an_earlier_release(path: Path) -> bool:
    """Those kept no record of what they wrote. But a page says who made it, and carries a copy of its other files."""
    folder = path.parent.parent if path.parent.name == FIGURES_FOLDER else path.parent
    page = path if path.suffix == ".html" else folder / REPORT_PAGE
    html = page.read_text(encoding="utf-8", errors="replace") if page.is_file() else ""
    if not re.search(r"Made by rightvoice \d\S*\.</p>\s*</footer>", html):
        return False
    if path == page:
        return True
    if 'id="carried"' not in html:
        return any(mark in path.read_bytes() for mark in (b"rightvoice|build:", b'class="figure"'))
    copy = re.search(rf'id="carried".*"{re.escape(path.name)}": "([^"]*)"', html)
    return bool(copy and gzip.decompress(base64.b64decode(copy[1])).splitlines() == path.read_bytes().splitlines())


def _files(report: Report) -> dict[str, str]:
    trade_offs = figures.trade_offs(report)
    by_bucket = bucket_tables(report) + part_tables(report)
    plotted = [key for key in report.columns or PLOTTED if key in METRICS]
    panels = {key: drawn for key in plotted if (drawn := figures.bucket_panels(by_bucket, key, report.build))}
    by_condition = {
        key: own for key in report.columns or CURVED if key in plotted and (own := curves.condition_plots(report, key))
    }
    det = [plot] if (plot := curves.det_plot(report)) and "absent_eer" in (report.columns or METRICS) else []
    shared = {"report": report, "build": report.build}
    marks = {"style_of": figures.styles(report), "letter_of": figures.letters(report)}

    notes = provenance(report.build, report.recognisers)
    drawings = {
        key: render("buckets.svg", key=key, panels=panels[key], notes=notes, **shared, **marks) for key in panels
    }
    drawings |= {plot.name: render("trade_off.svg", plot=plot, notes=notes, **marks) for plot in trade_offs}
    every_curve = [*chain(*by_condition.values()), *det]
    drawings |= {plot.name: render("curve_file.svg", plot=plot, notes=notes, **marks) for plot in every_curve}
    exports = {"report.md": to_markdown(report), "report.csv": to_csv(report), "report.tex": to_latex(report)}

    plots = {key: render("bucket_panels.html", key=key, panels=panels[key], **marks) for key in panels}
    carried = exports | {f"{name}.svg": text for name, text in drawings.items()} | plots
    curve_panels = {key: render("curve_panels.html", plots=own, **marks) for key, own in by_condition.items()}
    carried |= {f"curves of {key}": text for key, text in curve_panels.items()}
    paneled = {panel.title for drawn in panels.values() for panel in drawn}
    html = render(
        REPORT_PAGE,
        warnings=all_warnings(report),
        notes=headline_notes(report),
        tables=main_tables(report),
        headings=HEADINGS,
        weakest=weakest_or_why_none,
        trade_offs=trade_offs,
        plots=plots,
        curves=curve_panels,
        detection=render("curve_panels.html", plots=det, **marks) if det else "",
        buckets=[table.title for table in by_bucket if table.title in paneled],
        carried={name: _packed(text) for name, text in carried.items()},
        axis_around=figures.Axis.around,
        listen_page=LISTEN_PAGE,
        **shared,
        **marks,
    )
    return {REPORT_PAGE: html} | exports | {f"{FIGURES_FOLDER}/{name}.svg": text for name, text in drawings.items()}


def _packed(text: str) -> str:
    """The page carries its exports and plots, so that it can be sent alone. Packed, they are far smaller."""
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()
