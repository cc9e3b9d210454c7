"""`rightvoice import`."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rightvoice.cli import options
from rightvoice.data_sources.catalogue import RECORDED_CORPORA
from rightvoice.errors import counted
from rightvoice.util.jobs import Workers

if TYPE_CHECKING:
    from rightvoice.dataset.items import Build

PATH = click.Path(path_type=Path)
LABELS = {
    "words": "words, each with its time",
    "segments": "text, timed by segment",
    "activity": "who spoke when, with no text",
    "none": "none",
}


@click.command("import")
@click.option("--audio", type=PATH, help="A folder of recordings, or one file.")
@click.option("--labels", type=PATH, help="Who spoke when: RTTM, STM, SegLST, CSV or TSV, or a folder of them.")
@click.option("--corpus", type=click.Choice(RECORDED_CORPORA), help="Import the corpus at PATH. AMI can be downloaded.")
@click.argument("path", type=PATH, required=False)
@options.out
@click.option(
    "--samples",
    type=PATH,
    help="A folder with a sample of each speaker, or LibriMix's list. [default: cut from the recordings]",
)
@click.option("--target", "targets", metavar="SPEAKER", multiple=True, help="Only speakers of this name are targets.")
@click.option(
    "--clip-s",
    type=float,
    help="Cut recordings at pauses into clips of up to this length. [default: whole; for AMI, 30]",
)
@click.option("--global-speakers", is_flag=True, help="A name means one person, and one only, in every recording.")
@click.option("--mix-down", is_flag=True, help="Do not use the speakers' own channels as stems.")
@click.option("--language", metavar="CODE", help="The language spoken. [default: en]")
@click.option("--yes", "-y", "assume_yes", is_flag=True, help="Download without asking.")
@options.jobs
def command(build_dir: Path, jobs: int | None, **arguments: Any) -> None:
    """Make a set from real recordings and their labels.

    Each speaker is the target in turn. The recordings and labels are only read.
    """
    from rightvoice.workflows.importing import import_set

    build = import_set(build_dir, Workers(jobs), **arguments)
    click.echo("\n".join(_described(build, build_dir)))


def _described(build: "Build", folder: Path) -> Iterator[str]:
    from rightvoice.dataset.trials import LEFT_OUT

    info = build.imported
    assert info
    counts = info.counts
    yield (
        f"Set {build.id} in {folder}: {counted(counts.clips + counts.long - counts.absent, 'trial')} with a target, "
        f"{counts.absent} without, and {counted(counts.swap_triples, 'swap triple')}, "
        f"from {counted(info.recordings, 'recording')}."
    )
    yield f"Labels: {LABELS[info.labels]}. Stems: {'one for each speaker' if info.stems else 'none'}."
    if leak := info.crosstalk:
        yield (
            f"Crosstalk over {counted(leak.channels, 'channel')}: median {leak.median_db:.0f} dB, "
            f"worst {leak.worst_db:.0f} dB."
        )
    yield from info.notes
    if info.left_out:
        yield f"{folder / LEFT_OUT} lists what was left out, and why ({counted(info.left_out, 'row')})."
    yield f"Next: rightvoice run SYSTEM --build {shlex.quote(str(folder))}"
