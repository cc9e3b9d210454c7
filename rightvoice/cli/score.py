"""`rightvoice score`."""

from pathlib import Path
from typing import Any

import click

from rightvoice.cli import check, options
from rightvoice.errors import RightVoiceError
from rightvoice.util.jobs import Workers


@click.command("score")
@options.build
@click.option("--system", "name", required=True, metavar="NAME", help="The system's name in reports, or a control's.")
@click.option(
    "--outputs",
    "outputs_dir",
    type=options.FOLDER,
    help="The folder of <id>.wav files; not for a control. [default: BUILD/outputs/NAME]",
)
@options.quick
@options.scoring
@click.option("--protocol", type=click.Choice(["v1"]), help="On the published set, use the tools behind its results.")
@click.option("--transcripts", type=options.FILE, help="Take the outputs' words from this CTM or SegLST file.")
@click.option("--transcripts-name", metavar="NAME", help="What made those transcripts, for the signature.")
@click.option("--export-transcripts", type=options.FILE, help="Write the outputs' words to this .ctm or .json file.")
@click.option("--export-reference", type=options.FILE, help="Write the target's words to this .ctm or .json file.")
@click.option("--delay-samples", type=int, help="How late every output is, at 16 kHz. [default: found for each]")
@click.option("--gain-db", type=float, help="How much louder than its input the system is. [default: estimated]")
@check.channel
@check.allow_missing
@click.option("--no-sample", is_flag=True, help="The system did not use the voice sample.")
@options.workers
def command(
    build_dir: Path,
    name: str,
    outputs_dir: Path | None,
    channel: int | None,
    no_words: bool,
    export_transcripts: Path | None,
    export_reference: Path | None,
    workers: Workers,
    **settings: Any,
) -> None:
    """Score a system's outputs, or a control: mixture, silence, ideal-mask, oracle or headset."""
    from rightvoice.dataset.build_folder import open_build
    from rightvoice.scoring.options import ScoreOptions
    from rightvoice.scoring.outputs.find import FolderOutputs
    from rightvoice.scoring.pipeline.score import score_system
    from rightvoice.scoring.views.report.pooling import make_report
    from rightvoice.scoring.views.report.text import headline
    from rightvoice.workflows.scoring import score_by_name

    asked = ScoreOptions(words=not no_words, **settings)
    _check_exports([path for path in (export_transcripts, export_reference) if path], no_words, asked.transcripts)
    build = open_build(build_dir)
    if outputs_dir is None:
        scores = score_by_name(build, name, asked, workers, channel)
    else:
        scores = score_system(build, name, FolderOutputs(outputs_dir.absolute(), channel), asked, workers)
    if export_transcripts or export_reference:
        from rightvoice.scoring.words import export

        if export_transcripts:
            export.export_hypotheses(build, scores, export_transcripts)
        if export_reference:
            export.export_reference(build, scores, asked, workers, export_reference)
    if workers.shard and scores.run.missing:
        click.echo(f"Shard done. {len(scores.run.missing)} items have no score yet; the last shard completes the run.")
        return
    click.echo(headline(make_report(build, [scores], quick=asked.quick)))
    run = scores.run
    low, high = run.delay_range_samples or (run.delay_samples, run.delay_samples)
    spread = f" (most items from {low:g} to {high:g})" if high - low >= 1 else ""
    click.echo(f"Delay {run.delay_samples} samples{spread}, gain {run.gain_db:z.2f} dB.")


def _check_exports(paths: list[Path], no_words: bool, transcripts: Path | None) -> None:
    """Before hours of scoring, not after."""
    for number, path in enumerate(paths):
        from rightvoice.scoring.words.formats import check_export

        check_export(path)
        if no_words:
            raise RightVoiceError(path, "a scoring without words has none to export", "Leave out --no-words")
        if any(other and other.resolve() == path.resolve() for other in (transcripts, *paths[:number])):
            raise RightVoiceError(path, "another option names the same file", "Export to a file of its own")
