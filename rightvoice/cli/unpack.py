"""`rightvoice unpack`."""

from pathlib import Path

import click

from rightvoice.cli import options
from rightvoice.errors import counted


@click.command("unpack")
@click.argument("file", type=options.FILE)
@options.build
@options.scores
@click.option("--system", metavar="NAME", help="Its name here. [default: the pack's]")
@click.option("--overwrite", is_flag=True, help="Replace the scores that are here under that name.")
def command(file: Path, build_dir: Path, scores_dir: Path | None, system: str | None, overwrite: bool) -> None:
    """Add the scores in a file from `rightvoice pack`.

    They must be of the same build, audio and scorer. Reports and comparisons then show them like your own.
    """
    from rightvoice.dataset.build_folder import open_build
    from rightvoice.scoring.packs.unpacking import unpack_scores
    from rightvoice.scoring.store.folders import scores_root
    from rightvoice.scoring.store.records import is_control
    from rightvoice.scoring.views.display.terminal import printable
    from rightvoice.util.progress import notify

    build = open_build(build_dir)
    done = unpack_scores(build, scores_root(build, scores_dir), file.expanduser(), name=system, overwrite=overwrite)
    run = done.scores.run
    silent = "" if is_control(done.scores) or run.outputs else " There is no audio, for `listen` or `diagnose`."
    click.echo(f"{run.system} has scores on {counted(len(done.scores.items), 'item')}.{silent}")
    for note in done.notes:
        notify(printable(note))
