"""Running and scoring the controls and the reference systems."""

from collections.abc import Callable
from pathlib import Path

from rightvoice.dataset.items import Build
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.store.records import Scores
from rightvoice.systems.controls import CONTROLS
from rightvoice.systems.references import ReferencePlan, run_reference
from rightvoice.systems.run.runner import RunOptions, RunResult
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import notify
from rightvoice.workflows.running import score_run
from rightvoice.workflows.scoring import score_control


def run_references(
    build: Build,
    plan: ReferencePlan,
    outputs: Path,
    running: RunOptions,
    scoring: ScoreOptions | None,
    workers: Workers,
    on_run: Callable[[RunResult], None],
) -> tuple[list[Scores], list[str]]:
    """The scores, and a sentence for each system that could not run or failed on an item. One such stops no other."""
    scored = [score_control(build, name, scoring, workers) for name in CONTROLS if scoring and name in plan.wanted]
    problems = []
    for choice in plan.choices:
        try:
            result = run_reference(build, choice, outputs, running, workers)
        except RightVoiceError as error:
            problems.append(f"{choice.label} did not run: {error}")
            notify(problems[-1])
            continue
        on_run(result)
        if result.failures:
            problems.append(f"{choice.label} failed on {len(result.failures)} of its items.")
        if scoring and choice.label in plan.wanted and (scores := score_run(build, result, scoring, workers)):
            scored.append(scores)
    return scored, problems
