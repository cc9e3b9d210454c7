"""`rightvoice pack`."""

from pathlib import Path

import click

from rightvoice.cli import options
from rightvoice.errors import counted


@click.command("pack")
@options.build
@options.scores
@click.option("--system", metavar="NAME", required=True, help="The scored system, or a control.")
@click.option("--out", type=options.FILE, required=True, help="The file to write, such as my-model.rvpack.")
def command(build_dir: Path, scores_dir: Path | None, system: str, out: Path) -> None:
    """Write a system's scores as one small file, to share.

    `rightvoice unpack` adds it to another copy of the same build. It holds no audio and no path of this machine.
    """
    from rightvoice.dataset.build_folder import open_build
    from rightvoice.scoring.packs.packing import pack_scores
    from rightvoice.scoring.store.folders import scores_root
    from rightvoice.util.progress import notify

    build, out = open_build(build_dir), out.expanduser()
    pack = pack_scores(build, scores_root(build, scores_dir), system, out)
    size = f"{out.stat().st_size / 1000:,.0f} kB"
    click.echo(f"Wrote {out} ({size}): the scores of {pack.run.system} on {counted(len(pack.items), 'item')}.")
    if build.private and any(item.words for item in pack.items):
        notify("It holds the words that were heard in your recordings. Scores made with --no-words hold none.")
