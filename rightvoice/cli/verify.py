"""`rightvoice verify`."""

import sys
from pathlib import Path

import click

from rightvoice.cli import options
from rightvoice.util.jobs import Workers


@click.command("verify")
@options.build
@options.jobs
def command(build_dir: Path, jobs: int | None) -> None:
    """Check every item against the manifest's sample hashes. Exit 1 if any differs."""
    from rightvoice.builder.verification import verify
    from rightvoice.dataset.build_folder import open_unchecked

    build = open_unchecked(build_dir)
    faults = verify(build, Workers(jobs))
    if faults:
        click.echo("\n".join(faults))
        remedy = f"To mend the set, delete these files and run its `rightvoice {build.made_by}` command again."
        click.echo(remedy, err=True)
        sys.exit(1)
    click.echo(f"Build {build.id}: all {len(build)} items match the manifest.")
