"""A user's labels: one file or a folder of them, gathered by recording."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from rightvoice.data_sources.folders import list_files, without_suffix
from rightvoice.data_sources.recordings.records import DETAILS, NAMELESS, detail_of
from rightvoice.dataset.trials import WORK_FOLDER, Span
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.formats.labels import FORMATS, LABEL_SUFFIXES, preference, read_label_file
from rightvoice.formats.nist import read_uem
from rightvoice.formats.tables import name_key
from rightvoice.formats.timed_text import UNSCORED, Segment
from rightvoice.util.progress import notify

_AUDIO_SUFFIX = re.compile(
    r"\.(wav|flac|og[ga]|opus|mp[34]|aiff?|m4a|aac|wma|webm|amr|sph|mk[va]|mov|sln\d*|[ua]law|gsm|g722)$", re.I
)


def listed(path: Path) -> tuple[Path, list[str]]:
    """A folder and the files in it, or a lone file and its folder."""
    if not path.exists():
        raise RightVoiceError(path, "there is no such file or folder", "Correct the path")
    if not path.is_dir():
        return path.parent, [path.name]
    # A set may be imported into a folder among its own sources.
    sets = tuple(f"{work.parent.relative_to(path).as_posix()}/" for work in path.rglob(WORK_FOLDER))
    return path, [file for file in list_files(path) if not file.startswith(sets)]


def read_labels(path: Path, *, nameless: bool = False) -> dict[str, list[Segment]]:
    """By recording. Where several files describe one speaker, the most detailed is taken.

    Only with `nameless` may a file name no speakers.
    """
    root, files = listed(path)
    accounts: dict[str, dict[str, list[Segment]]] = defaultdict(lambda: defaultdict(list))
    unused_columns: dict[str, None] = {}
    for file in files if path.is_file() else _label_files(root, files):
        found = read_label_file(root / file)
        if not found.labels and path.is_dir():
            notify(f"{root / file} holds no labels.")
        unused_columns |= dict.fromkeys(found.unused_columns)
        for label in found.labels:
            if not (label.speaker or nameless):
                remedy = "Export it with speakers, or take one side of each call with --channel"
                raise RightVoiceError(root / file, "it does not say who speaks", remedy)
            accounts[_recording_name(label)][file].append(label._replace(speaker=label.speaker or NAMELESS))
    if not accounts:
        raise RightVoiceError(path, "it holds no labels that can be read", FORMATS)
    if unused_columns:
        notify(
            f"{path}: these columns are not used: {name_some(unused_columns)}. "
            "Those that are read are recording, speaker, channel, start, end and text."
        )
    names = _spellings(label for by_file in accounts.values() for own in by_file.values() for label in own)
    chosen, passed_over = {}, set()
    for recording, by_file in accounts.items():
        kept = _most_detailed(by_file)
        passed_over |= {file for file in by_file if len(kept[file]) < len(by_file[file])}
        chosen[recording] = _joined(recording, {root / file: own for file, own in kept.items()}, names)
    if passed_over:
        notify(f"{path}: more detailed labels are used in place of those in {name_some(sorted(passed_over), 3)}.")
    return chosen


def read_scored_regions(path: Path) -> dict[str, list[Span]]:
    """By recording, from the UEM files in a folder of labels, or from the one named as a file of labels is."""
    root, files = listed(path if path.is_dir() or not path.with_suffix(".uem").is_file() else path.with_suffix(".uem"))
    regions: dict[str, list[Span]] = defaultdict(list)
    for file in files:
        for region in read_uem(root / file) if file.lower().endswith(".uem") else ():
            regions[_recording_name(region)].append((region.start_s, region.end_s))
    return dict(regions)


def _recording_name(label: Segment) -> str:
    return _AUDIO_SUFFIX.sub("", unicodedata.normalize("NFC", label.recording).replace("\\", "/"))


def _label_files(root: Path, files: Sequence[str]) -> list[str]:
    """Those of a folder that are read. Any other that might have been meant as labels is named."""
    ranks = {file: rank for file in files if (rank := preference(root / file)) is not None}
    best: dict[str, int] = {}
    for file, rank in ranks.items():
        best[without_suffix(file)] = min(rank, best.get(without_suffix(file), rank))
    chosen = [file for file, rank in ranks.items() if rank == best[without_suffix(file)]]
    if others := sorted({file for file in files if file.lower().endswith(LABEL_SUFFIXES)} - set(chosen)):
        notify(f"{root}: not read, as they hold no labels or repeat a file of their name: {name_some(others, 4)}.")
    return chosen


def _most_detailed(by_file: dict[str, list[Segment]]) -> dict[str, list[Segment]]:
    """Labels with text are never joined with labels that lack it, since the words would be incomplete."""
    detail = {file: DETAILS.index(detail_of(own)) for file, own in by_file.items()}
    best: dict[str, int] = defaultdict(lambda: min(max(detail.values()), DETAILS.index("segments")))
    for file, own in by_file.items():
        for speaker in {label.speaker for label in own} - {UNSCORED}:
            best[name_key(speaker)] = max(best[name_key(speaker)], detail[file])
    return {
        file: [label for label in own if label.speaker == UNSCORED or detail[file] == best[name_key(label.speaker)]]
        for file, own in by_file.items()
    }


def _spellings(labels: Iterable[Segment]) -> dict[str, str]:
    """A name is one speaker however it is typed. Its commonest form stands for all."""
    counts = Counter(label.speaker for label in labels)
    usual = {name_key(name): name for name in sorted(counts, key=lambda name: (counts[name], name))}
    return {name: unicodedata.normalize("NFC", usual[name_key(name)]) for name in counts}


def _joined(recording: str, by_file: dict[Path, list[Segment]], names: dict[str, str]) -> list[Segment]:
    """Files with different speakers add up, and a repeated label counts once."""
    first: dict[str, tuple[Path, set[Segment]]] = {}
    joined: dict[Segment, Segment] = {}
    for path, own in by_file.items():
        by_speaker: dict[str, set[Segment]] = defaultdict(set)
        for label in own:
            bare = label._replace(speaker=names[label.speaker], where="", recording="", channel="")
            by_speaker[bare.speaker].add(bare)
            joined.setdefault(bare, bare._replace(where=label.where))
        for speaker, labels in by_speaker.items():
            if (earlier := first.setdefault(speaker, (path, labels)))[1] != labels and speaker != UNSCORED:
                cause = f"it labels {speaker} in {recording} otherwise than {earlier[0].name} does"
                raise RightVoiceError(path, cause, "Name one of the two with --labels")
    return list(joined.values())
