"""`rightvoice report`."""

import errno
import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rightvoice.cli import options

if TYPE_CHECKING:
    from rightvoice.dataset.items import Build
    from rightvoice.scoring.store.records import Scores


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
    from rightvoice.scoring.diagnosis.display import for_report
    from rightvoice.scoring.report.page import write_report
    from rightvoice.scoring.report.pooling import make_report
    from rightvoice.scoring.report.text import full_text
    from rightvoice.scoring.store import folders
    from rightvoice.util.progress import notify

    build = open_build(build_dir)
    root = folders.scores_root(build, scores_dir)
    scores = [folders.load_scores(root, name) for name in folders.list_systems(root)]
    scores += _score_missing_controls(build, scores, root, quick=quick, jobs=jobs)
    report = make_report(build, scores, quick=quick, diagnoses=for_report(build, root, scores))
    click.echo(json.dumps(report.as_json(), indent=1) if as_json else full_text(report, buckets=buckets))
    try:
        notify(f"Wrote {write_report(build, report, root)}, with .md, .csv and .tex beside it.")
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EROFS):
            raise
        notify(
            f"No pages were written ({error.strerror}). Copy {root} to a folder of yours, and name it with --scores."
        )


def _score_missing_controls(
    build: "Build", scores: list["Scores"], root: Path, *, quick: bool, jobs: int | None
) -> list["Scores"]:
    from rightvoice.scoring.options import ScoreOptions
    from rightvoice.scoring.outputs.find import FunctionOutputs
    from rightvoice.scoring.score import score_system
    from rightvoice.systems.controls import CONTROLS
    from rightvoice.util.jobs import Workers
    from rightvoice.util.progress import notify

    missing = [name for name in CONTROLS if name not in {one.run.system for one in scores}]
    if not missing:
        return []
    scopes = {one.run.scope for one in scores if one.run.system not in CONTROLS} or {one.run.scope for one in scores}
    quick = quick or scopes == {"quick"}
    notify(
        f"Scoring controls without words: {', '.join(missing)}. "
        f"`rightvoice score --system {missing[0]}{' --quick' if quick else ''}` adds a control's words."
    )
    settings = ScoreOptions(quick=quick, words=False, scores_dir=root)
    return [
        score_system(build, name, FunctionOutputs(CONTROLS[name], control=True), settings, Workers(jobs))
        for name in missing
    ]
