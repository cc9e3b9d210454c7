"""`rightvoice build`."""

from pathlib import Path
from typing import Any

import click

from rightvoice.cli import options
from rightvoice.util.jobs import Workers

CLIPS = 1500
SOURCE = click.Path(path_type=Path)
edition = click.option(
    "--edition", type=int, metavar="N", help="This release builds edition 2. Edition 1 needs commit 82e8720."
)


@click.command("build")
@click.option("--seed", type=int, required=True, help="The benchmark's is 20261022.")
@options.out
@click.option("--speech", type=SOURCE, help="Speech to use in place of LibriTTS-R.")
@click.option("--timelines", type=SOURCE, help="AMI annotations or RTTMs to use in place of the official AMI ones.")
@click.option("--rooms", type=SOURCE, help="Room responses to use in place of BUT ReverbDB.")
@click.option("--noise", type=SOURCE, help="Noise and music to use in place of FSD50K.")
@click.option("--clips", type=click.IntRange(min=0), default=CLIPS, show_default=True, help="Items of 30 s.")
@click.option("--long", type=click.IntRange(min=0), help="Items of 5 to 10 minutes. [default: one per 50 clips]")
@click.option("--swap", type=click.IntRange(min=0), default=0, help="Add this many swap triples.")
@click.option(
    "--recipe", type=SOURCE, metavar="NAME|FILE", help="voice-agent, overlap, or a TOML file of shares and ranges."
)
@edition
@click.option(
    "--exclude",
    type=options.FOLDER,
    multiple=True,
    metavar="BUILD",
    help="Use none of this build's readers, meetings, measured rooms and noise clips. May be repeated.",
)
@options.quick
@options.no_words
@options.recogniser
@click.option("--language", metavar="CODE", default="en", show_default=True, help="The speech's language.")
@options.device
@click.option("--yes", is_flag=True, help="Download corpora without asking.")
@options.workers
def command(build_dir: Path, swap: int, no_words: bool, workers: Workers, **flags: Any) -> None:
    """Build a set from a seed. Run it again to resume."""
    from rightvoice.workflows.building import make_build

    build = make_build(build_dir, workers, swap=swap, words=not no_words, **flags)
    if build is None:
        click.echo(f"This shard's part of {build_dir} is done. The last shard to finish completes the build.")
        return
    hours = sum(item.duration_s for item in build) / 3600
    absent = sum(item.target_absent for item in build if item.kind != "swap")
    triples = f", {swap} swap triples among them" if swap else ""
    click.echo(f"Build {build.id}: {len(build)} items ({absent} target-absent{triples}), {hours:.2f} h, in {build_dir}")
