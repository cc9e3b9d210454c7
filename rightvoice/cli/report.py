"""`rightvoice report`."""

import errno
import json
import sys
from pathlib import Path

import click

from rightvoice.cli import options
from rightvoice.errors import RightVoiceError, named
from rightvoice.util.jobs import Workers


@click.command("report")
@options.build
@options.scores
@options.quick
@options.as_json
@click.option("--buckets", is_flag=True, help="Print every bucket too. The files always have them.")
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
    buckets: bool,
    names: tuple[str, ...],
    keys: tuple[str, ...],
    summary: bool,
    required: tuple[str, ...],
    on_value: bool,
    jobs: int | None,
) -> None:
    """Show every scored system with 95% intervals.

    Writes report.html, report.md, report.csv, report.tex and SVG figures. A control that has no scores yet is scored
    first, without words.
    """
    if required and not names:
        raise RightVoiceError("--require", "it needs to know of which system", "Add --system NAME")
    if on_value and not required:
        raise RightVoiceError("--on-value", "there is nothing to judge", "Add --require, or leave it out")

    import msgspec

    from rightvoice.dataset.build_folder import open_build
    from rightvoice.scoring.store import folders
    from rightvoice.scoring.views.report.columns import checked_keys
    from rightvoice.scoring.views.report.page import write_report
    from rightvoice.scoring.views.report.requirements import check, describe, parse_requirement
    from rightvoice.scoring.views.report.text import full_text
    from rightvoice.scoring.views.summary.page import write_summary
    from rightvoice.system_info import CONTROL_NAMES
    from rightvoice.util.progress import notify
    from rightvoice.workflows.reporting import answered, report_on_all

    requirements = [parse_requirement(text) for text in required]
    keys = checked_keys(keys)
    build = open_build(build_dir)
    root = folders.scores_root(build, scores_dir)
    # A mistake in a name must not wait for the controls to be scored.
    for name in (name for name in names if name not in CONTROL_NAMES):
        if folders.load_scores(root, name).run.signature.build_id != build.id:
            raise RightVoiceError(name, "its scores are of another build", "Score it again on this one")
    report, scores = report_on_all(build, root, Workers(jobs), quick=quick)
    chosen = [named(report.systems, name, "system in the report") for name in dict.fromkeys(names)]
    outcomes = list(check(chosen, requirements, on_value=on_value))
    shown = answered(build, scores, report.only(names, keys))
    if unmeasured := [key for key in keys if key not in {cell.metric for cell in shown.rows()}]:
        remedy = "Leave it out, or measure it: words, `score --with`, `run` and `probe` each add some"
        raise RightVoiceError(f"--metric {unmeasured[0]}", "no system shown has it", remedy)
    # A script that reads or gates one system must not take the others out of the files.
    written = answered(build, scores, report) if names and (as_json or required) and not keys else shown
    if as_json:
        gate = {"requirements": msgspec.to_builtins(outcomes)} if outcomes else {}
        click.echo(json.dumps(shown.as_json() | gate, indent=1))
    else:
        click.echo(full_text(shown, buckets=buckets) + (f"\n\n{describe(outcomes)}" if outcomes else ""))
    try:
        notify(f"Wrote {write_report(build, written, root)}, with .md, .csv and .tex beside it.")
        if summary:
            notify(f"Wrote {write_summary(build, scores, written, root)}.")
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EROFS):
            raise
        notify(
            f"No pages were written ({error.strerror}). Copy {root} to a folder of yours, and name it with --scores."
        )
    if not all(outcome.met for outcome in outcomes):
        sys.exit(1)
