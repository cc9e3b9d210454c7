"""`rightvoice demo`."""

from pathlib import Path

import click

from rightvoice.cli import options
from rightvoice.cli.build import edition
from rightvoice.util.extras import MissingExtra
from rightvoice.util.jobs import Workers


@click.command("demo")
@click.option("--out", type=options.FOLDER, default="rightvoice-demo", show_default=True, help="The demo's folder.")
@click.option("--clips", type=click.IntRange(min=2), default=12, show_default=True, help="Items of 30 s.")
@edition
@options.no_words
@click.option("--recogniser", metavar="MODEL", default="base", show_default=True, help="As for `score`.")
@options.device
@options.jobs
def command(
    out: Path, clips: int, edition: int | None, no_words: bool, recogniser: str, device: str, jobs: int | None
) -> None:
    """Build, score and report a small set of synthetic voices. It needs no corpus."""
    from rightvoice.recogniser.hub import RecogniserUnavailable
    from rightvoice.recogniser.load import load_recogniser
    from rightvoice.scoring.views.report.text import short_text
    from rightvoice.util.progress import notify
    from rightvoice.workflows.demo import run_demo

    loaded, why_no_words = None, ""
    try:
        loaded = None if no_words else load_recogniser(recogniser, device=device)
    except (RecogniserUnavailable, MissingExtra) as error:
        why_no_words = f"There are no word metrics, because Whisper could not be downloaded ({error.cause})."
        notify(why_no_words)

    report, report_page, listening_page = run_demo(out, clips, loaded, Workers(jobs), edition)
    click.echo(short_text(report))
    if why_no_words:
        click.echo(f"\n{why_no_words}")
    click.echo(f"\nReport:  {report_page}\nListen:  {listening_page}")
