"""`rightvoice check`."""

from pathlib import Path

import click

from rightvoice.cli import options
from rightvoice.util.jobs import Workers

channel = click.option(
    "--channel", type=click.IntRange(min=0), help="Which channel to take where they differ; the first is 0."
)
allow_missing = click.option("--allow-missing", is_flag=True, help="Accept missing outputs, in a run labelled partial.")


@click.command("check")
@options.build
@click.option("--outputs", "outputs_dir", type=options.FOLDER, required=True, help="The folder of <id>.wav files.")
@options.quick
@channel
@allow_missing
@options.jobs
def command(
    build_dir: Path, outputs_dir: Path, quick: bool, channel: int | None, allow_missing: bool, jobs: int | None
) -> None:
    """Say in seconds whether outputs can be scored."""
    from rightvoice.dataset.build_folder import open_build
    from rightvoice.scoring.outputs.check import check_outputs
    from rightvoice.scoring.outputs.find import FolderOutputs

    outputs = FolderOutputs(outputs_dir, channel)
    build = open_build(build_dir)
    checked = check_outputs(build, outputs, quick=quick, allow_missing=allow_missing, workers=Workers(jobs))
    click.echo("\n".join([f"{checked.count} outputs can be scored.", *checked.notes]))
