"""Writing `summary.html`: the answer, on one page, for someone who has not read the docs."""

import re
from collections.abc import Sequence
from pathlib import Path

from rightvoice.dataset.items import Build
from rightvoice.errors import counted
from rightvoice.scoring.store.records import Scores
from rightvoice.scoring.views.display.html import pages_folder, render
from rightvoice.scoring.views.report.records import Report
from rightvoice.scoring.views.summary.answer import answer
from rightvoice.scoring.views.summary.phrases import MEASURES, short_names
from rightvoice.scoring.views.summary.sheet import FEW_SYSTEMS, make_sheet
from rightvoice.util.files import write_text

SUMMARY_PAGE = "summary.html"


def write_summary(build: Build, scores: Sequence[Scores], report: Report, scores_root: Path) -> Path:
    """Beside `report.html`. `scores` are those that the report was made from. Returns the page's path."""
    found = answer(build, scores, report)
    sheet, short = make_sheet(report, found), short_names(list(report.systems))
    any_name = re.compile("|".join(map(re.escape, sorted(short, key=len, reverse=True))) or "(?!)")
    leader = report.systems.get(found.contest.leader or "")
    page = pages_folder(build, scores_root) / SUMMARY_PAGE
    html = render(
        SUMMARY_PAGE,
        build=report.build,
        sentences=[any_name.sub(lambda name: short[name[0]], sentence) for sentence in found.sentences],
        picked=found.pick is not None,
        sheet=sheet,
        crowded=bool(sheet and len(sheet.rows) > FEW_SYSTEMS),
        short=short,
        measures=MEASURES,
        test_set=_test_set(build, report, quick=(leader.scope if leader else report.build.scope) == "quick"),
        recogniser=leader.recogniser if leader else None,
    )
    write_text(page, html)
    return page


def _test_set(build: Build, report: Report, *, quick: bool) -> str:
    """Of the items that the page's figures rest on."""
    chosen = build.select(quick=quick)
    items = [item for item in chosen if item.kind == "clip"] or [item for item in chosen if item.kind == "long"]
    minutes = sum(item.duration_s for item in items) / 60
    length = f"{minutes / 60:.1f} hours" if minutes >= 90 else counted(max(round(minutes), 1), "minute")
    size = f"{counted(len(items), 'item')} ({length})"
    if readers := report.build.readers:
        size += f" from {counted(readers, 'recording' if report.build.resampled == 'recording' else 'speaker')}"
    if build.imported:
        what = f"{size}, cut from real recordings."
    elif build.info:
        what = f"{size}. The conversations are simulated from read speech, so real calls may rank systems otherwise."
    else:
        what = f"{size}, in a set that was made elsewhere."
    return f"A system is given a sample of one person's voice and must keep only that voice. There are {what}"
