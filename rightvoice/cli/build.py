"""`rightvoice build`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rightvoice.cli import options

if TYPE_CHECKING:
    from rightvoice.util.jobs import Workers

CLIPS = 1500
CLIPS_PER_LONG_FILE = 50
SOURCE = click.Path(path_type=Path)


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
@click.option("--recipe", "recipe_file", type=options.FILE, help="A TOML file of shares and ranges.")
@options.quick
@options.no_words
@options.recogniser
@click.option("--language", metavar="CODE", default="en", show_default=True, help="The speech's language.")
@options.device
@click.option("--yes", is_flag=True, help="Download corpora without asking.")
@options.workers
def command(
    seed: int,
    build_dir: Path,
    speech: Path | None,
    timelines: Path | None,
    rooms: Path | None,
    noise: Path | None,
    clips: int,
    long: int | None,
    swap: int,
    recipe_file: Path | None,
    quick: bool,
    no_words: bool,
    recogniser: str | None,
    language: str,
    device: str,
    yes: bool,
    workers: "Workers",
) -> None:
    """Build a set from a seed. Run it again to resume."""
    from rightvoice.builder.blueprint import Request, make_blueprint
    from rightvoice.builder.recipe import Recipe, read_recipe
    from rightvoice.builder.writing import refuse_other_content, write_build
    from rightvoice.data_sources.load import load_sources
    from rightvoice.dataset.build_folder import open_build
    from rightvoice.dataset.word_timings import ensure_word_timings
    from rightvoice.errors import RightVoiceError
    from rightvoice.recogniser.load import load_recogniser
    from rightvoice.scoring.listen.page import write_listen
    from rightvoice.scoring.store.folders import scores_root
    from rightvoice.util.progress import notify

    long = round(clips / CLIPS_PER_LONG_FILE) if long is None else long
    if not clips + swap + (0 if quick else long):
        raise RightVoiceError("--clips 0", "the build would have no items", "Ask for some clips")
    refuse_other_content(build_dir)
    recipe = read_recipe(recipe_file) if recipe_file else Recipe()
    # Before hours of downloading and rendering, not after.
    listener = None if no_words else load_recogniser(recogniser, language=language, device=device)
    sources = load_sources(
        speech, timelines, rooms, noise, need_rooms=recipe.needs_rooms, need_noise=recipe.needs_noise, assume_yes=yes
    )
    blueprint = make_blueprint(Request(seed, clips, long, swap, recipe, language), sources, workers)
    for source, left_out in blueprint.selection["left_out"].items():
        if left_out:
            notify(f"Left out of the {source}: {len(left_out)}. selection.json gives each with its reason.")
    if not write_build(build_dir, blueprint, workers, quick=quick):
        click.echo(f"This shard's part of {build_dir} is done. The last shard to finish completes the build.")
        return
    build = open_build(build_dir)
    write_listen(build, scores_root(build))
    if listener:
        ensure_word_timings(build, listener, workers)
    hours = sum(item.duration_s for item in build) / 3600
    absent = sum(item.target_absent for item in build if item.kind != "swap")
    triples = f", {swap} swap triples among them" if swap else ""
    click.echo(f"Build {build.id}: {len(build)} items ({absent} target-absent{triples}), {hours:.2f} h, in {build_dir}")
