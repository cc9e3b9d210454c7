"""`rightvoice fetch`."""

from pathlib import Path

import click

from rightvoice.data_sources.catalogue import FETCH_KEYS, fetchable


@click.command(short_help="Download, verify and index the official corpora.")
@click.argument("corpora", nargs=-1, type=click.Choice(FETCH_KEYS, case_sensitive=False))
@click.option("--yes", "-y", "assume_yes", is_flag=True, help="Download without asking.")
@click.option(
    "--from",
    "own_folders",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Use the official archives in this folder, and download only the rest. May be repeated.",
)
@click.option(
    "--mirror",
    metavar="URL|FOLDER|TOML",
    help="Get every archive from here, never from the official hosts. [env var: RIGHTVOICE_MIRROR]",
)
@click.option("--fsd50k-dev", is_flag=True, help="Also FSD50K's dev audio (18.4 GB more), for use with build --noise.")
@click.option(
    "--training",
    is_flag=True,
    help="What TrainingSet uses: LibriTTS-R's train subsets and FSD50K's dev clips, in place of the benchmark's.",
)
def command(
    corpora: tuple[str, ...],
    assume_yes: bool,
    own_folders: tuple[Path, ...],
    mirror: str | None,
    fsd50k_dev: bool,
    training: bool,
) -> None:
    """Download, verify and index the official corpora: all four, or those named.

    Sizes are shown first. An interrupted fetch resumes. The corpora are kept in the cache folder, which
    RIGHTVOICE_CACHE names and which can be moved.
    """
    from rightvoice.data_sources.corpora import fsd50k
    from rightvoice.data_sources.fetch.fetching import fetch
    from rightvoice.data_sources.load import official_folder, summary

    chosen = fetchable(corpora or FETCH_KEYS, training=training)
    if fsd50k_dev:
        chosen = [*(corpus for corpus in chosen if corpus.key != fsd50k.CORPUS.key), fsd50k.WITH_DEV]
    fetch(chosen, assume_yes=assume_yes, own_folders=own_folders, mirror=mirror)
    for corpus in chosen:
        click.echo(f"{corpus.title}: {summary(corpus)}, in {official_folder(corpus)}")
    if fsd50k_dev:
        click.echo("The benchmark uses the eval clips only. To add the dev clips, pass that folder to build --noise.")
