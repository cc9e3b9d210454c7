"""`rightvoice diagnose`."""

from pathlib import Path
from typing import Any

import click

from rightvoice.cli import options
from rightvoice.scoring.diagnosis.options import STAGES, DiagnoseOptions
from rightvoice.util.jobs import Workers


@click.command("diagnose")
@options.build
@click.option("--system", "name", required=True, metavar="NAME", help="A system or a control that has been scored.")
@options.quick
@options.as_json
@click.option("--stages", metavar="A,B", help=f"Some of {', '.join(STAGES)}. [default: all]")
@click.option("--items", type=click.IntRange(min=1), metavar="N", help="Only N items, spread evenly over readers.")
@options.recogniser
@click.option(
    "--second-recogniser", metavar="MODEL", help="wav2vec2[:MODEL] or openai-whisper[:MODEL]. [default: wav2vec2]"
)
@click.option(
    "--speaker-encoder",
    metavar="NAME[:PATH]",
    help="ecapa, wavlm, resemblyzer or onnx. [default: the first of those three on torch that loads]",
)
@click.option("--textgrids", type=options.FOLDER, help="Take phone times from <utterance>.TextGrid files here.")
@options.language
@options.device
@options.scores
@options.workers
def command(build_dir: Path, name: str, as_json: bool, stages: str | None, workers: Workers, **settings: Any) -> None:
    """Say what a scored system did to the voice it kept.

    None of it has been checked against listeners, and none of it enters `compare`. A stage whose extra is not installed
    is reported as not run. `rightvoice report` shows the results too.
    """
    import msgspec

    from rightvoice.dataset.build_folder import open_build
    from rightvoice.scoring.diagnosis.diagnose import diagnose_system
    from rightvoice.scoring.diagnosis.display import describe
    from rightvoice.systems.controls import CONTROLS

    asked = tuple((stages or "").replace(",", " ").replace("-", "_").lower().split()) or STAGES
    build = open_build(build_dir)
    diagnosis = diagnose_system(build, name, DiagnoseOptions(stages=asked, **settings), workers, CONTROLS)
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(diagnosis), indent=1).decode())
    else:
        click.echo(describe(diagnosis, synthetic=build.synthetic))
