"""`rightvoice items`."""

from pathlib import Path

import click

from rightvoice.cli import options


@click.command("items")
@options.build
@options.quick
def command(build_dir: Path, quick: bool) -> None:
    """Print the ids of a set's items, one to a line."""
    from rightvoice.dataset.build_folder import open_build

    for item in open_build(build_dir).select(quick=quick):
        click.echo(item.id)
