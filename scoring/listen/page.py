"""Writing `listen.html`."""

from collections.abc import Sequence
from pathlib import Path

from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.scoring.controls import is_control
from rightvoice.scoring.display.html import LISTEN_PAGE, REPORT_PAGE, pages_folder, render
from rightvoice.scoring.listen.audio import Media
from rightvoice.scoring.listen.choice import across_buckets, worst_items
from rightvoice.scoring.listen.drawings import WAVE_BOX
from rightvoice.scoring.listen.items import CONTROL_OF_STEM, view
from rightvoice.scoring.stats.summary import summarise_build
from rightvoice.scoring.store import folders
from rightvoice.scoring.store.records import Scores
from rightvoice.util.files import write_text
from rightvoice.util.progress import notify, progress_bar

ITEM_COUNT = 24


def write_listen(
    build: Build,
    scores_root: Path,
    *,
    system: str | None = None,
    worst: bool = False,
    ids: Sequence[str] = (),
    count: int = ITEM_COUNT,
) -> Path:
    """The page opens on `system`'s track. It plays the items named, that system's worst, or some of every bucket."""
    scores = _load(build, scores_root, system)
    if ids:
        items, choice = _named(build, ids), "The items you named."
    elif worst and system:
        items, choice = worst_items(build, scores[system], count), f"The worst items of {system}, worst first."
        choice += "" if scores[system].run.signature.recogniser else " Score it with words to see them marked."
    else:
        items, choice = across_buckets(build, list(scores.values()), count), "Chosen across the buckets."
    if not items:
        raise RightVoiceError(system or build.root, "there is no item to play", "Build and score some clips first")
    folder = pages_folder(build, scores_root)
    media = Media(folder, scores_root)
    views = []
    with progress_bar("Drawing items", len(items)) as bar:
        for item in items:
            views.append(view(item, scores, media))
            bar.update()
    stems = {control: stem for stem, control in CONTROL_OF_STEM.items()}
    page = render(
        LISTEN_PAGE,
        build=summarise_build(build, quick=False),
        views=views,
        choice=choice,
        has_systems=any(not is_control(one) for one in scores.values()),
        opens_on=("system", system)
        if system and not is_control(scores[system])
        else (stems.get(system or "", ""),) * 2,
        recognisers=sorted({one.run.signature.recogniser or "" for one in scores.values()} - {""}),
        wave_box=WAVE_BOX,
        has_report=(folder / REPORT_PAGE).exists(),
    )
    write_text(folder / LISTEN_PAGE, page)
    media.remove_unused()
    return folder / LISTEN_PAGE


def _load(build: Build, root: Path, wanted: str | None) -> dict[str, Scores]:
    scores = {}
    for name in dict.fromkeys([*([wanted] if wanted else []), *folders.list_systems(root)]):
        one = folders.load_scores(root, name)
        if one.run.signature.build_id == build.id:
            scores[name] = one
        elif name == wanted:
            raise RightVoiceError(name, "its scores are of another build", "Score it again on this one")
        else:
            notify(f"{name} is left out: its scores are of another build.")
    return scores


def _named(build: Build, ids: Sequence[str]) -> list[Item]:
    known = [item.id for item in build]
    if unknown := set(ids) - set(known):
        raise RightVoiceError(
            name_some(sorted(unknown)), "the build has no such item", f"Use ids such as {name_some(known, 2)}"
        )
    return [build[item_id] for item_id in dict.fromkeys(ids)]
