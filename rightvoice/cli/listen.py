"""`rightvoice listen`."""

from pathlib import Path

import click

from rightvoice.cli import options
from rightvoice.errors import RightVoiceError


@click.command("listen")
@options.build
@options.scores
@click.option("--system", metavar="NAME", help="Open on this system's track. With --out, leave the others out.")
@click.option("--worst", is_flag=True, help="Play the worst items of --system, worst first.")
@click.option("--item", "ids", metavar="ID", multiple=True, help="Play this item. Repeat it for more.")
@click.option("--count", type=click.IntRange(min=1), default=24, show_default=True, help="How many items to choose.")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Write the page and its audio to this new or empty folder, which plays wherever it is sent.",
)
def command(
    build_dir: Path,
    scores_dir: Path | None,
    system: str | None,
    worst: bool,
    ids: tuple[str, ...],
    count: int,
    out: Path | None,
) -> None:
    """Write listen.html: hear mixtures, stems and every scored system."""
    if worst and not system:
        raise RightVoiceError("--worst", "it needs to know whose worst items", "Add --system NAME")
    if worst and ids:
        raise RightVoiceError("--worst", "it chooses the items, and so does --item", "Leave one of them out")

    from rightvoice.dataset.build_folder import open_build
    from rightvoice.scoring.store.folders import scores_root
    from rightvoice.scoring.views.listen.page import write_listen

    build = open_build(build_dir)
    root, out = scores_root(build, scores_dir), out.expanduser().absolute() if out else None
    click.echo(write_listen(build, root, system=system, worst=worst, ids=ids, count=count, out=out))
