"""`rightvoice export`."""

from pathlib import Path

import click

from rightvoice.cli import options

NEXT_STEP = {
    "flat": "Name each output <id>.wav, then run `rightvoice score --system NAME --outputs DIR`.",
    "lhotse": "The manifests point into the build, and include the answers.",
    "huggingface": "The folder includes the answers.",
}


@click.command("export")
@options.build
@click.option("--out", type=options.FOLDER, required=True, help="An empty or new folder.")
@click.option(
    "--format",
    "form",
    type=click.Choice(list(NEXT_STEP)),
    default="flat",
    show_default=True,
    help="flat has the inputs only; the others also have the answers.",
)
@options.quick
def command(build_dir: Path, out: Path, form: str, quick: bool) -> None:
    """Write the inputs for a hosted tool, or the set for Lhotse or Hugging Face."""
    from rightvoice.dataset.build_folder import open_build
    from rightvoice.systems.export import EXPORTERS

    build = open_build(build_dir)
    items = build.select(quick=quick)
    EXPORTERS[form](build, items, out)
    click.echo(f"Exported {len(items)} items to {out}. {NEXT_STEP[form]}")
