"""`rightvoice references`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rightvoice.cli import options, system_options
from rightvoice.errors import RightVoiceError
from rightvoice.util.progress import notify

if TYPE_CHECKING:
    from rightvoice.util.jobs import Workers


@click.command("references")
@options.build
@options.quick
@click.option("--only", metavar="NAME", multiple=True, help="Just this control or system. May be repeated.")
@click.option(
    "--set", "pairs", metavar="SYSTEM.KEY=VALUE", multiple=True, help="A setting, as in deepfilternet3.weights=FILE."
)
@click.option("--no-score", is_flag=True, help="Only make the outputs. --shard implies this.")
@click.option("--overwrite", is_flag=True, help="Make the outputs again.")
@system_options.timeout
@options.no_words
@options.recogniser
@options.language
@options.device
@options.scores
@options.workers
def command(
    build_dir: Path,
    quick: bool,
    only: tuple[str, ...],
    pairs: tuple[str, ...],
    no_score: bool,
    overwrite: bool,
    time_limit_s: float | None,
    no_words: bool,
    recogniser: str | None,
    language: str | None,
    device: str,
    scores_dir: Path | None,
    workers: "Workers",
) -> None:
    """Run and score the controls and every installed reference system.

    Outputs are kept in BUILD/outputs, and finished work is not done again. The exit status is 1 if a system that is
    installed could not run, or failed on an item.
    """
    from rightvoice.dataset.build_folder import open_build
    from rightvoice.scoring.options import ScoreOptions
    from rightvoice.scoring.outputs.find import FolderOutputs, FunctionOutputs, Outputs
    from rightvoice.scoring.report.pooling import make_report
    from rightvoice.scoring.report.text import headline
    from rightvoice.scoring.score import score_system
    from rightvoice.scoring.store.folders import scores_root
    from rightvoice.systems.controls import CONTROLS
    from rightvoice.systems.references import plan_references, run_reference
    from rightvoice.systems.run.runner import RunOptions

    build = open_build(build_dir)
    plan = plan_references(only, system_options.parse_settings(pairs))
    root = scores_root(build, scores_dir) / "_outputs" if scores_dir else build.root / "outputs"
    run_options = RunOptions(quick=quick, time_limit_s=time_limit_s, overwrite=overwrite)
    scored, problems = [], []

    def score(name: str, outputs: Outputs, allow_missing: bool = False) -> None:
        if no_score or workers.shard or name not in plan.wanted:
            return
        score_options = ScoreOptions(
            quick=quick,
            words=not no_words,
            recogniser=recogniser,
            language=language,
            device=device,
            allow_missing=allow_missing,
            scores_dir=scores_dir,
        )
        scored.append(score_system(build, name, outputs, score_options, workers))

    for name, control in CONTROLS.items():
        score(name, FunctionOutputs(control, control=True))
    for choice in plan.choices:
        try:
            result = run_reference(build, choice, root, run_options, workers)
        except RightVoiceError as error:
            problems.append(f"{choice.label} did not run: {error}")
            notify(problems[-1])
            continue
        click.echo(system_options.describe_run(result, root / choice.label))
        if result.failures:
            problems.append(f"{choice.label} failed on {len(result.failures)} of its items.")
        if result.made + result.kept:
            score(choice.label, FolderOutputs(root / choice.label), bool(result.failures))
    if scored:
        click.echo(f"\n{headline(make_report(build, scored, quick=quick))}")
    if plan.left_out:
        click.echo("\nNot run:\n" + "\n".join(f"  {name}: {reason}" for name, reason in plan.left_out.items()))
    if problems:
        click.echo("\n" + "\n".join(problems))
        sys.exit(1)
