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


def _kinds(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str]:
    return (text or "").lower().replace(",", " ").split()


def _levels(_context: click.Context, _option: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(level) for level in text.replace("\N{MINUS SIGN}", "-").split(",")]
    except ValueError:
        raise click.BadParameter("give numbers of dB with commas between them, as in --levels=-25,-15,-5") from None


@click.command("import")
@click.option("--audio", type=PATH, help="A folder of recordings, or one file.")
@click.option(
    "--labels",
    type=PATH,
    help="Who spoke when, and what: a table, RTTM, subtitles, a recogniser's JSON and more, or a folder of them.",
)
@click.option(
    "--channel", type=click.IntRange(0), metavar="N", help="Take this side alone as the target. The first is 0."
)
@click.option("--add", metavar="KINDS", callback=_kinds, help="What to add behind that side: any of talker,tv,noise.")
@click.option(
    "--levels",
    metavar="DB,...",
    callback=_levels,
    help="Levels of what is added, against the caller's speech. [default: -25,-15,-5]",
)
@click.option(
    "--speech", type=PATH, help="A corpus or speaker folders to take voices from. [default: your other calls]"
)
@click.option("--noise", type=PATH, help="A folder of noise, for --add noise.")
@click.option("--seed", type=int, help="Decides what is added. [default: 0]")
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
    """Make a set from real recordings. They are only read.

    With --channel, --add or no labels, the target is one side of each call, alone and with voices or noise added to it.
    Otherwise the recordings stay as they are, and each labelled speaker is the target in turn.
    """
    from rightvoice.workflows.importing import import_set

    build = import_set(build_dir, Workers(jobs), **arguments)
    click.echo("\n".join(_described(build, build_dir)))


def _described(build: "Build", folder: Path) -> Iterator[str]:
    from rightvoice.dataset.trials import LEFT_OUT

    info = build.imported
    assert info
    counts = info.counts
    recordings = counted(info.recordings, "recording")
    if added := [item.added for item in build if item.added]:
        untouched = sum(each.kind == "none" for each in added)
        yield (
            f"Set {build.id} in {folder}: {counted(untouched, 'untouched excerpt')} from {recordings}, "
            f"and {len(added) - untouched:,} with something added."
        )
    else:
        yield (
            f"Set {build.id} in {folder}: {counted(counts.clips + counts.long - counts.absent, 'trial')} with a "
            f"target, {counts.absent} without, and {counted(counts.swap_triples, 'swap triple')}, from {recordings}."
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
    yield f"Next: rightvoice run SYSTEM --build {shlex.quote(str(folder))} --outputs out/NAME --score"
