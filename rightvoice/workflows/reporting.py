"""A report on everything that has been scored, with its floor and ceiling."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from rightvoice.dataset.items import Build
from rightvoice.scoring.diagnosis.display import for_report
from rightvoice.scoring.metrics.basis import lacks_words
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.store.folders import list_systems, load_scores
from rightvoice.scoring.store.records import Scores, is_control
from rightvoice.scoring.views.report.pooling import make_report
from rightvoice.scoring.views.report.records import Report
from rightvoice.scoring.views.summary.answer import answer
from rightvoice.system_info import CONTROL_NAMES, HEADSET
from rightvoice.systems.controls import why_no_control
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import notify
from rightvoice.workflows.scoring import score_control


def report_on_all(build: Build, root: Path, workers: Workers, *, quick: bool) -> tuple[Report, list[Scores]]:
    """The report, and the scores that it is of. A control that has none yet is scored first, without words.

    `ideal-mask` is shown only if it has been scored.
    """
    scores = [load_scores(root, name) for name in list_systems(root)]
    runs = [one.run for one in scores]
    possible = [name for name in (*CONTROL_NAMES, HEADSET) if not why_no_control(build, name)]
    if missing := [name for name in possible if name not in {run.system for run in runs}]:
        scopes = {one.run.scope for one in scores if not is_control(one)} or {run.scope for run in runs}
        options = ScoreOptions(quick=quick or scopes == {"quick"}, words=False, scores_dir=root)
        command = f"rightvoice score --system {missing[0]}{' --quick' if options.quick else ''}"
        hint = "" if lacks_words(build) else f" `{command}` adds a control's words."
        notify(f"Scoring controls without words: {', '.join(missing)}.{hint}")
        scores += [score_control(build, name, options, workers) for name in missing]
    return make_report(build, scores, quick=quick, diagnoses=for_report(build, root, scores)), scores


def answered(build: Build, scores: Sequence[Scores], report: Report) -> Report:
    """The report, opening with which of its systems to pick."""
    return replace(report, answer=answer(build, scores, report).sentences)
