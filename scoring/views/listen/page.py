"""Writing `listen.html`."""

from collections.abc import Sequence
from pathlib import Path

from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.scoring.stats.summary import summarise_build
from rightvoice.scoring.store import folders
from rightvoice.scoring.store.records import Scores, is_control
from rightvoice.scoring.store.stems import why_stale
from rightvoice.scoring.views.display.html import LISTEN_PAGE, REPORT_PAGE, pages_folder, render
from rightvoice.scoring.views.listen.audio import MEDIA_FOLDER, MEDIA_NAME, Media
from rightvoice.scoring.views.listen.choice import across_buckets, ranks_by_words, worst_items
from rightvoice.scoring.views.listen.drawings import WAVE_BOX
from rightvoice.scoring.views.listen.faults import ORACLE, has_words, heard_alike
from rightvoice.scoring.views.listen.items import CONTROL_OF_STEM, ItemView, Played, view
from rightvoice.util.overwrite import check_replaceable, replacing
from rightvoice.util.progress import notify, progress_bar

ITEM_COUNT = 24
# As the templates write them. No user's text can, since that is escaped.
OUR_TITLE = "<title>Listen · rightvoice ".encode()
MADE_TO_SEND = b'<div class="layout" data-to-send>'


def write_listen(
    build: Build,
    scores_root: Path,
    *,
    system: str | None = None,
    worst: bool = False,
    ids: Sequence[str] = (),
    count: int = ITEM_COUNT,
    out: Path | None = None,
) -> Path:
    """The page opens on `system`'s track. It plays the items named, that system's worst, or some of every bucket.

    With `out`, it goes in that folder with all its audio, and refers to nothing outside it. It then holds no other
    system than the one named.
    """
    if out:
        _refuse_unrelated(out)
    folder = out or pages_folder(build, scores_root)
    check_replaceable([folder / LISTEN_PAGE], _is_listening_page)
    scores = _load(build, scores_root, system)
    if out and system:
        scores = {name: one for name, one in scores.items() if name == system or is_control(one)}
    if ids:
        items, choice = _named(build, ids), "The items you named."
    elif worst and system:
        items = worst_items(build, scores[system], count, scores.get(ORACLE))
        choice = f"The worst items of {system}, worst first, {_ranked_by(build, scores[system], scores.get(ORACLE))}"
    else:
        items, choice = across_buckets(build, list(scores.values()), count), "Chosen across the buckets."
    if not items:
        raise RightVoiceError(system or build.root, "there is no item to play", "Build and score some clips first")
    played = {name: Played(one, has_words(one), heard_alike(one, scores.get(ORACLE))) for name, one in scores.items()}
    controls = {name: one for name, one in played.items() if is_control(one.scores)}
    stem = next((stem for stem, name in CONTROL_OF_STEM.items() if name == system and name in controls), None)
    systems = [one for name, one in played.items() if name not in controls or (name == system and not stem)]
    media = Media(build, folder, scores_root, to_send=bool(out))
    views = []
    with progress_bar("Drawing items", len(items)) as bar:
        for item in items:
            views.append(view(item, controls, systems, media))
            bar.update()
    page = render(
        LISTEN_PAGE,
        build=summarise_build(build, quick=False),
        views=views,
        choice=choice,
        has_systems=bool(systems),
        opens_on=(stem, stem) if stem else ("system", system),
        recognisers=sorted({one.run.signature.recogniser or "" for one in scores.values()} - {""}),
        wave_box=WAVE_BOX,
        to_send=bool(out),
        has_report=(folder / REPORT_PAGE).exists(),
    )
    with replacing(folder / LISTEN_PAGE, _is_listening_page, record=False) as scratch:
        scratch.write_bytes(page.encode())
    media.remove_unused()
    _tell_of_missing_audio(views)
    return folder / LISTEN_PAGE


def _is_listening_page(path: Path) -> bool:
    return OUR_TITLE in path.read_bytes()


def _refuse_unrelated(out: Path) -> None:
    """The folder must be new, empty, or one that `--out` made or began. What a user has added to that is left be."""
    remedy = "Name a new or empty folder with --out"
    if out.exists() and not out.is_dir():
        raise RightVoiceError(out, "it is a file, not a folder", remedy)
    page, media = out / LISTEN_PAGE, out / MEDIA_FOLDER
    if page.is_file() and MADE_TO_SEND in page.read_bytes():
        return
    others = [path for path in out.glob("[!.]*") if path != media or not media.is_dir()]
    others += [path for path in media.glob("[!.]*") if not MEDIA_NAME.fullmatch(path.name)]
    if others:
        raise RightVoiceError(out, f"it holds other files, such as {min(others).relative_to(out)}", remedy)


def _ranked_by(build: Build, scores: Scores, oracle: Scores | None) -> str:
    if ranks_by_words(build, scores, oracle):
        return "by the words that it gets wrong and the oracle does not."
    if not has_words(scores):
        return "by signal measures. Score it with words to see them marked."
    if scores is oracle or not build.has_stems:
        return "by signal measures, or by wrong words where an item has none."
    return "by signal measures. To rank by words, score the oracle on these items with the same recogniser."


def _tell_of_missing_audio(views: Sequence[ItemView]) -> None:
    systems = [track for one in views for track in one.tracks if track.kind == "system"]
    heard = {track.name for track in systems if track.address}
    for name, note in {track.name: track.note for track in systems if track.name not in heard}.items():
        notify(f"{name} cannot be played. {note}")


def _load(build: Build, root: Path, wanted: str | None) -> dict[str, Scores]:
    scores = {}
    for name in dict.fromkeys([*([wanted] if wanted else []), *folders.list_systems(root)]):
        one = folders.load_scores(root, name)
        if not (cause := why_stale(build, root, one)):
            scores[name] = one
        elif name == wanted:
            raise RightVoiceError(name, cause, folders.RESCORE)
        else:
            notify(f"{name} is left out: {cause}.")
    return scores


def _named(build: Build, ids: Sequence[str]) -> list[Item]:
    known = [item.id for item in build]
    if unknown := set(ids) - set(known):
        raise RightVoiceError(
            name_some(sorted(unknown)), "the build has no such item", f"Use ids such as {name_some(known, 2)}"
        )
    return [build[item_id] for item_id in dict.fromkeys(ids)]
