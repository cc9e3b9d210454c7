"""`rightvoice run`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rightvoice.cli import options, system_options
from rightvoice.errors import RightVoiceError
from rightvoice.util.jobs import Workers

if TYPE_CHECKING:
    from rightvoice.systems.choice import Choice


def _list_systems(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if not wanted:
        return
    from rightvoice.systems.registry import BUILT_INS, registered

    for name, built_in in BUILT_INS.items():
        install = built_in.how_to_install()
        needs = "".join(f" --set {key}=..." for key in built_in.needs)
        click.echo(f"{name:34}{f'not installed: {install}' if install else 'installed'}{needs and f'; needs{needs}'}")
    for name, point in registered().items():
        click.echo(f"{name:34}installed, from {point.dist.name if point.dist else point.module}")
    context.exit()


@click.command("run")
@system_options.system
@options.build
@click.option("--outputs", type=options.FOLDER, required=True, help="The folder to write <id>.wav into.")
@click.option("--name", help="Its name in reports. [default: from SYSTEM]")
@options.quick
@system_options.timeout
@click.option("--overwrite", is_flag=True, help="Delete the folder's earlier outputs and start again.")
@click.option("--keep", is_flag=True, help="Keep earlier outputs although the system's files have changed.")
@click.option("--score", is_flag=True, help="Go on to score the outputs.")
@click.option(
    "--sweep",
    "sweeps",
    metavar="KEY=V1,V2,...",
    multiple=True,
    help="Run and score it at each value of a setting. The report joins them into a curve.",
)
@options.scoring
@options.workers
@click.option(
    "--list", is_flag=True, is_eager=True, expose_value=False, callback=_list_systems, help="List the named systems."
)
def command(
    choice: "Choice",
    build_dir: Path,
    outputs: Path,
    name: str | None,
    quick: bool,
    time_limit_s: float | None,
    overwrite: bool,
    keep: bool,
    score: bool,
    sweeps: tuple[str, ...],
    no_words: bool,
    workers: Workers,
    **scoring: Any,
) -> None:
    """Run a system on every item, and optionally score it.

    SYSTEM is a name from --list, module:callable for a function of (mixture, sample) that returns audio, or a voice
    agent's filter, as livekit:MODULE:FACTORY or pipecat:MODULE:CLASS. With --command it is only a name. A run resumes
    where it stopped. The exit status is 1 if any item failed.
    """
    from rightvoice.dataset.build_folder import open_build
    from rightvoice.scoring.options import ScoreOptions
    from rightvoice.scoring.views.report.pooling import make_report
    from rightvoice.scoring.views.report.text import headline
    from rightvoice.systems.run.runner import RunOptions, run_system
    from rightvoice.workflows.running import run_sweep, score_run

    if score and workers.shard:
        raise RightVoiceError(
            "--score", "one shard has only some of the outputs", "When all have finished, run it again without --shard"
        )
    if len(sweeps) > 1:
        raise RightVoiceError(
            "--sweep", "it is given more than once", "Sweep one setting, and fix the others with --set"
        )
    build = open_build(build_dir)
    run_options = RunOptions(name=name, quick=quick, time_limit_s=time_limit_s, overwrite=overwrite, keep=keep)
    score_options = ScoreOptions(quick=quick, words=not no_words, **scoring)
    if sweeps:
        results = run_sweep(build, choice, sweeps[0], outputs, run_options, workers)
    else:
        results = iter([run_system(build, choice, outputs, run_options, workers)])
    scored, failed = [], False
    for result in results:
        system_options.show_run(result)
        failed |= bool(result.failures)
        if (score or (sweeps and not workers.shard)) and (scores := score_run(build, result, score_options, workers)):
            scored.append(scores)
    if scored:
        click.echo(f"\n{headline(make_report(build, scored, quick=quick))}")
    if failed:
        sys.exit(1)
