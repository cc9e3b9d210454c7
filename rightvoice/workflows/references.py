"""Running and scoring the controls and the reference systems."""

from collections.abc import Callable, Container, Iterator
from pathlib import Path

from rightvoice.dataset.items import Build
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.store.records import Scores
from rightvoice.system_info import HEADSET
from rightvoice.systems.controls import CONTROLS, why_no_control
from rightvoice.systems.references import ReferencePlan
from rightvoice.systems.run.runner import RunOptions, RunResult, run_system
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import notify
from rightvoice.workflows.running import score_run
from rightvoice.workflows.scoring import score_control


def score_controls(build: Build, wanted: Container[str], options: ScoreOptions, workers: Workers) -> list[Scores]:
    return [score_control(build, name, options, workers) for name in usable_controls(build, wanted)]


def usable_controls(build: Build, wanted: Container[str]) -> Iterator[str]:
    """It says why any other is left out."""
    for name in (name for name in CONTROLS if name in wanted):
        if reason := why_no_control(build, name):
            # Few sets have a headset, so its lack is news only to someone who asked for it by name.
            if name != HEADSET or not all(other in wanted for other in CONTROLS):
                notify(f"The {name} control is left out: {reason}.")
        else:
            yield name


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
    scored = score_controls(build, plan.wanted, scoring, workers) if scoring else []
    problems = []
    for choice in plan.choices:
        try:
            result = run_system(build, choice, outputs / choice.label, running, workers)
        except RightVoiceError as error:
            problems.append(f"{choice.label} did not run: {error}")
            notify(problems[-1])
            continue
        on_run(result)
        if result.failures:
            problems.append(f"{choice.label} failed on {len(result.failures)} of its items.")
        if scoring and (scores := score_run(build, result, scoring, workers)):
            scored.append(scores)
    return scored, problems
