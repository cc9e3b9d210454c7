"""From a seed and sources to a finished build."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from rightvoice.builder.blueprint import Request, make_blueprint, require_counts
from rightvoice.builder.exclusion import without_build
from rightvoice.builder.recipe import Recipe, read_recipe
from rightvoice.builder.writing import check_folder, import_renderer, write_build
from rightvoice.data_sources.load import load_sources
from rightvoice.dataset.build_folder import open_build
from rightvoice.dataset.items import Build
from rightvoice.dataset.manifest import MANIFEST
from rightvoice.dataset.word_timings import ensure_word_timings, utterances_by_source
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.load import load_recogniser
from rightvoice.recogniser.whisper.forced_alignment import can_align, load_aligner
from rightvoice.scoring.store.folders import scores_root
from rightvoice.scoring.views.listen.page import write_listen
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import notify

CLIPS_PER_LONG_FILE = 50
# With fewer, planning is over too soon for the workers to start meanwhile.
WORTH_WARMING_CLIPS = 50


def make_build(
    out: Path,
    workers: Workers,
    *,
    seed: int,
    speech: Path | None,
    timelines: Path | None,
    rooms: Path | None,
    noise: Path | None,
    clips: int,
    long: int | None,
    swap: int,
    recipe: Path | None,
    quick: bool,
    words: bool,
    recogniser: str | None,
    language: str,
    device: str,
    yes: bool,
    edition: int | None = None,
    exclude: Sequence[Path] = (),
) -> Build | None:
    """Makes it or resumes it, by the flags of `rightvoice build`. `None` while other shards have work left."""
    require_counts(clips=clips, long=long or 0, swap=swap)
    long = round(clips / CLIPS_PER_LONG_FILE) if long is None else long
    if not clips + swap + (0 if quick else long):
        raise RightVoiceError("--clips 0", "the build would have no items", "Ask for some clips")
    check_folder(out, edition)
    asked = read_recipe(recipe) if recipe else Recipe()
    excluded = [open_build(folder) for folder in exclude]
    # Models are fetched before hours of downloading and rendering, not after. Transcripts need only the aligner.
    load = partial(load_recogniser, recogniser, language=language, device=device)
    loaded = load() if words and (recogniser or not can_align(language)) else None
    if words and can_align(language):
        load_aligner(language)
    sources = load_sources(
        speech, timelines, rooms, noise, need_rooms=asked.needs_rooms, need_noise=asked.needs_noise, assume_yes=yes
    )
    for other in excluded:
        sources = without_build(sources, other)
    if clips >= WORTH_WARMING_CLIPS and not (out / MANIFEST).exists():
        workers.warm_up(import_renderer)
    blueprint = make_blueprint(Request(seed, clips, long, swap, asked, language), sources, workers)
    for source, left_out in blueprint.selection["left_out"].items():
        if left_out:
            notify(f"Left out of the {source}: {len(left_out)}. selection.json gives each with its reason.")
    if not write_build(out, blueprint, workers, quick=quick):
        return None
    build = open_build(out)
    write_listen(build, scores_root(build))
    if words:
        _, untranscribed = utterances_by_source(build, language)
        ensure_word_timings(build, loaded or (load() if untranscribed else None), workers)
    return build
