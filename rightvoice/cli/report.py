"""`rightvoice report`."""

import errno
import json
from pathlib import Path

import click

from rightvoice.cli import options
from rightvoice.util.jobs import Workers


@click.command("report")
@options.build
@options.scores
@options.quick
@options.as_json
@click.option("--buckets", is_flag=True, help="Print every bucket too. The files always have them.")
@options.jobs
def command(
    build_dir: Path, scores_dir: Path | None, quick: bool, as_json: bool, buckets: bool, jobs: int | None
) -> None:
    """Show every scored system with 95% intervals.

    Writes report.html, report.md, report.csv, report.tex and SVG figures. A control that has no scores yet is scored
    first, without words.
    """
    from rightvoice.dataset.build_folder import open_build
    from rightvoice.scoring.report.page import write_report
    from rightvoice.scoring.report.text import full_text
    from rightvoice.scoring.store import folders
    from rightvoice.util.progress import notify
    from rightvoice.workflows.reporting import report_on_all

    build = open_build(build_dir)
    root = folders.scores_root(build, scores_dir)
    report = report_on_all(build, root, Workers(jobs), quick=quick)
    click.echo(json.dumps(report.as_json(), indent=1) if as_json else full_text(report, buckets=buckets))
    try:
        notify(f"Wrote {write_report(build, report, root)}, with .md, .csv and .tex beside it.")
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EROFS):
            raise
        notify(
            f"No pages were written ({error.strerror}). Copy {root} to a folder of yours, and name it with --scores."
        )
