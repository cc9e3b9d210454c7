"""`rightvoice fetch`."""

import shutil
import sys
from pathlib import Path

import click
from click.core import ParameterSource

from rightvoice.cli import options
from rightvoice.data_sources.catalogue import FETCH_KEYS, fetchable
from rightvoice.errors import RightVoiceError, counted
from rightvoice.util.progress import notify

PUBLISHED = "v1"


@click.command(short_help="Download the published set, or the corpora for a build.")
@click.argument("corpora", nargs=-1, type=click.Choice((PUBLISHED, *FETCH_KEYS), case_sensitive=False))
@options.out
@click.option("--quick", is_flag=True, help="Of v1, only the quick subset. The rest can be added later.")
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
    build_dir: Path,
    quick: bool,
    assume_yes: bool,
    own_folders: tuple[Path, ...],
    mirror: str | None,
    fsd50k_dev: bool,
    training: bool,
) -> None:
    """Download the published set (v1), or the corpora for a build: all four, or those named.

    Sizes are shown first, every file is checked, and an interrupted fetch resumes. v1 goes into --out. The corpora
    are kept in the cache folder, which RIGHTVOICE_CACHE names and which can be moved.
    """
    given = click.get_current_context().get_parameter_source("build_dir") == ParameterSource.COMMANDLINE
    if PUBLISHED in corpora:
        if len(set(corpora)) > 1 or own_folders or mirror or fsd50k_dev or training:
            remedy = "Fetch it alone. To get it from a mirror of the hub, set HF_ENDPOINT"
            raise RightVoiceError(PUBLISHED, "it takes no corpus, and only --out, --quick and --yes", remedy)
        _fetch_published(build_dir.expanduser(), quick=quick, assume_yes=assume_yes)
        return
    if given or quick:
        remedy = f"Run `rightvoice fetch {PUBLISHED}`, or leave them out: corpora go to the cache folder"
        raise RightVoiceError("--out and --quick", "they are for the published set", remedy)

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


def _fetch_published(root: Path, *, quick: bool, assume_yes: bool) -> None:
    from rightvoice.data_sources.fetch.fetching import show_size
    from rightvoice.dataset.build_folder import open_build
    from rightvoice.dataset.published_download import plan_download
    from rightvoice.dataset.published_set import REPOSITORY

    download = plan_download(root, quick=quick)
    if download.files:
        size = show_size(download.size_bytes)
        free_bytes = shutil.disk_usage(next(path for path in (root, *root.absolute().parents) if path.exists())).free
        notify(
            f"RightVoice v1, by Crele ({REPOSITORY}, CC BY 4.0){', the quick subset' if quick else ''}: {size} in "
            f"{counted(len(download.files), 'file')} to download. {root} has {show_size(free_bytes)} free."
        )
        if free_bytes < download.size_bytes:
            raise RightVoiceError(root, "the disk has too little room", "Free some space, or name another --out")
        if not assume_yes and not (sys.stdin and sys.stdin.isatty()):
            cause = f"{size} must be downloaded, and there is no terminal to ask at"
            raise RightVoiceError(PUBLISHED, cause, "Pass --yes to download it")
        if not assume_yes and not click.confirm(f"Download {size}?", err=True):
            raise RightVoiceError(PUBLISHED, "no audio was downloaded", "Run the command again and answer y")
        download.run()
    build = open_build(root)
    subset = " (the quick subset; without --quick, this command adds the rest)" if build.partial else ""
    click.echo(f"RightVoice v1: {counted(len(build), 'item')}{subset}, in {root}. Every file matches the hub's.")
