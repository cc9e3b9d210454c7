"""`rightvoice report`."""

import errno
import json
import sys
from pathlib import Path

import click

from rightvoice.cli import options
from rightvoice.errors import RightVoiceError
from rightvoice.util.jobs import Workers


@click.command("report")
@options.build
@options.scores
@options.quick
@options.as_json
@click.option("--details", is_flag=True, help="Print every table, the weakest buckets and the signatures.")
@click.option("--buckets", is_flag=True, help="Print those, and every bucket too. The files always have them.")
@click.option(
    "--system",
    "names",
    metavar="NAME",
    multiple=True,
    help="Show only this system, beside the controls. Repeat it for more.",
)
@click.option(
    "--metric",
    "keys",
    metavar="KEY",
    multiple=True,
    help="Show only this metric or cost, such as si_sdr_improvement or latency_ms. Repeat it for more columns.",
)
@click.option("--summary", is_flag=True, help="Write summary.html too: which system to pick, on one page.")
@click.option(
    "--pick",
    metavar="KEY",
    help="Pick the system that is best on this metric or cost, among those that meet every --require. "
    "Exit 1 only if none does.",
)
@click.option(
    "--require",
    "required",
    metavar="'KEY>=VALUE'",
    multiple=True,
    help="Exit 1 unless the whole 95% interval of each --system meets this. Rates are fractions, or end in %. "
    "Repeat it for more.",
)
@click.option("--on-value", is_flag=True, help="Judge --require on the value, and not on its interval.")
@options.jobs
def command(
    build_dir: Path,
    scores_dir: Path | None,
    quick: bool,
    as_json: bool,
    details: bool,
    buckets: bool,
    names: tuple[str, ...],
    keys: tuple[str, ...],
    summary: bool,
    pick: str | None,
    required: tuple[str, ...],
    on_value: bool,
    jobs: int | None,
) -> None:
    """Say which system to pick, and show every scored one with 95% intervals.

    Writes report.html, report.md, report.csv, report.tex and SVG figures. A control that has no scores yet is scored
    first, without words.
    """
    if required and not names and pick is None:
        raise RightVoiceError("--require", "it needs to know of which system", "Add --system NAME, or --pick KEY")

    from msgspec.structs import replace

    from rightvoice.dataset.build_folder import open_build
    from rightvoice.scoring.store import folders
    from rightvoice.scoring.views.report.columns import heading_named
    from rightvoice.scoring.views.report.page import SUMMARY_PAGE, write_report
    from rightvoice.scoring.views.report.requirements import parse_goal
    from rightvoice.scoring.views.report.text import full_text, short_text
    from rightvoice.system_info import CONTROL_NAMES
    from rightvoice.util.progress import notify
    from rightvoice.workflows.reporting import StoredScores

    goal = parse_goal(required, on_value=on_value, pick=pick, names=names)
    keys = tuple(heading_named(key, f"--metric {key}").key for key in dict.fromkeys(keys))
    build = open_build(build_dir)
    root = folders.scores_root(build, scores_dir)
    # A mistake in a name must not wait for the controls to be scored.
    for name in (name for name in names if name not in CONTROL_NAMES):
        folders.load_scores(root, name)
    stored = StoredScores(build, root, Workers(jobs), quick=quick)
    other_controls = not keys or set(names).isdisjoint(CONTROL_NAMES)
    shown = replace(stored.report(goal, names, other_controls=other_controls), columns=keys)
    if unmeasured := [key for key in keys if key not in {cell.metric for cell in shown.rows()}]:
        remedy = "Leave it out, or measure it: words, `score --with`, `run` and `probe` each add some"
        raise RightVoiceError(f"--metric {unmeasured[0]}", "no system shown has it", remedy)
    if as_json:
        click.echo(json.dumps(shown.as_json(), indent=1))
    else:
        click.echo(full_text(shown, buckets=buckets) if details or buckets else short_text(shown))
    # A script that reads or gates one system must not take the others out of the files.
    written = stored.report(goal) if names and (as_json or required) and not keys else shown
    try:
        page = write_report(build, written, root, summary=summary)
        notify(f"Wrote {page}, with .md, .csv and .tex beside it.")
        if summary:
            notify(f"Wrote {page.with_name(SUMMARY_PAGE)}.")
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EROFS):
            raise
        notify(
            f"No pages were written ({error.strerror}). Copy {root} to a folder of yours, and name it with --scores."
        )
    if shown.pick is None if pick else not all(outcome.met for outcome in shown.requirements):
        sys.exit(1)
