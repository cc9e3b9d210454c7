"""`rightvoice demo`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click

from rightvoice.cli import options
from rightvoice.util.extras import MissingExtra

if TYPE_CHECKING:
    from rightvoice.dataset.items import Build
    from rightvoice.util.jobs import Workers

SEED = 1
SWAP_TRIPLES = 2
BASELINE = "pitch-gate"


@click.command("demo")
@click.option("--out", type=options.FOLDER, default="rightvoice-demo", show_default=True, help="The demo's folder.")
@click.option("--clips", type=click.IntRange(min=2), default=12, show_default=True, help="Items of 30 s.")
@options.no_words
@click.option("--recogniser", metavar="MODEL", default="base", show_default=True, help="As for `score`.")
@options.device
@options.jobs
def command(out: Path, clips: int, no_words: bool, recogniser: str, device: str, jobs: int | None) -> None:
    """Build, score and report a small set of synthetic voices. It needs no corpus."""
    from rightvoice.recogniser.hub import RecogniserUnavailable
    from rightvoice.recogniser.load import load_recogniser
    from rightvoice.scoring.listen.page import write_listen
    from rightvoice.scoring.options import ScoreOptions
    from rightvoice.scoring.outputs.find import FolderOutputs, FunctionOutputs, Outputs
    from rightvoice.scoring.report.page import write_report
    from rightvoice.scoring.report.pooling import make_report
    from rightvoice.scoring.report.text import headline
    from rightvoice.scoring.score import score_system
    from rightvoice.scoring.store.folders import scores_root
    from rightvoice.systems.choice import Choice
    from rightvoice.systems.controls import CONTROLS
    from rightvoice.systems.run.runner import RunOptions, run_system
    from rightvoice.util.jobs import Workers
    from rightvoice.util.progress import notify

    listener, why_no_words = None, ""
    try:
        listener = None if no_words else load_recogniser(recogniser, device=device)
    except (RecogniserUnavailable, MissingExtra) as error:
        why_no_words = f"There are no word metrics, because Whisper could not be downloaded ({error.cause})."
        notify(why_no_words)

    workers = Workers(jobs)
    build = _build(out, clips, workers)
    baseline = build.root / "outputs" / BASELINE
    run_system(build, Choice(spec=BASELINE), baseline, RunOptions(), workers)
    outputs: dict[str, Outputs] = {name: FunctionOutputs(control, control=True) for name, control in CONTROLS.items()}
    outputs[BASELINE] = FolderOutputs(baseline)
    settings = ScoreOptions(words=listener is not None, recogniser=listener)
    report = make_report(
        build, [score_system(build, *each, settings, workers) for each in outputs.items()], quick=False
    )

    root = scores_root(build)
    # Each page links to the other only if it is there.
    write_report(build, report, root)
    listening_page = write_listen(build, root)
    report_page = write_report(build, report, root)
    click.echo(headline(report))
    if why_no_words:
        click.echo(f"\n{why_no_words}")
    click.echo(f"\nReport:  {report_page}\nListen:  {listening_page}")


def _build(out: Path, clips: int, workers: "Workers") -> "Build":
    from rightvoice.builder.blueprint import Request, make_blueprint
    from rightvoice.builder.recipe import Recipe, Shares
    from rightvoice.builder.writing import refuse_other_content, write_build
    from rightvoice.data_sources.demo.sources import demo_sources
    from rightvoice.dataset.build_folder import open_build

    refuse_other_content(out)
    request = Request(SEED, clips, long=0, swap=SWAP_TRIPLES, recipe=Recipe(shares=Shares(measured_room=0)))
    with TemporaryDirectory(prefix="rightvoice-demo-") as scratch:
        write_build(out, make_blueprint(request, demo_sources(Path(scratch)), workers), workers, quick=False)
    return open_build(out)
