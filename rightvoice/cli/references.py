"""`rightvoice references`."""

import sys
from pathlib import Path
from typing import Any

import click

from rightvoice.cli import options, system_options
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
@options.scoring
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
    scores_dir: Path | None,
    workers: Workers,
    **recognition: Any,
) -> None:
    """Run and score the controls and every installed reference system.

    Outputs are kept in BUILD/outputs, and finished work is not done again. The exit status is 1 if a system that is
    installed could not run, or failed on an item.
    """
    from rightvoice.dataset.build_folder import open_build
    from rightvoice.scoring.options import ScoreOptions
    from rightvoice.scoring.store.folders import scores_root
    from rightvoice.scoring.views.report.pooling import make_report
    from rightvoice.scoring.views.report.text import headline
    from rightvoice.systems.references import plan_references
    from rightvoice.systems.run.runner import RunOptions
    from rightvoice.workflows.references import run_references

    build = open_build(build_dir)
    plan = plan_references(only, system_options.parse_settings(pairs))
    root = scores_root(build, scores_dir) / "_outputs" if scores_dir else build.home / "outputs"
    run_options = RunOptions(quick=quick, time_limit_s=time_limit_s, overwrite=overwrite)
    asked = ScoreOptions(quick=quick, words=not no_words, scores_dir=scores_dir, **recognition)
    scoring = None if no_score or workers.shard else asked
    scored, problems = run_references(build, plan, root, run_options, scoring, workers, system_options.show_run)
    if scored:
        click.echo(f"\n{headline(make_report(build, scored, quick=quick))}")
    if plan.left_out:
        click.echo("\nNot run:\n" + "\n".join(f"  {name}: {reason}" for name, reason in plan.left_out.items()))
    if problems:
        click.echo("\n" + "\n".join(problems))
        sys.exit(1)
