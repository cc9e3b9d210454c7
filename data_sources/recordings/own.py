"""A user's recordings: a folder of audio, perhaps their labels, and perhaps a folder of enrollments."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from rightvoice.audio import AUDIO_SUFFIXES
from rightvoice.data_sources.folders import audio_files, printable, unread_audio
from rightvoice.data_sources.own.tables import path_endings, speaker_key
from rightvoice.data_sources.recordings.own_labels import listed, read_labels, read_scored_regions
from rightvoice.data_sources.recordings.records import AudioTrack, LabelledRecording, LeftOut, Recordings, outside
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.formats.audio_files import HEADERLESS, open_audio
from rightvoice.formats.labels import LABEL_SUFFIXES
from rightvoice.formats.timed_text import UNSCORED

TITLE = "Own recordings"
_BAD_NAME = "its name is not UTF-8"


def load(audio: Path, labels: Path, *, nameless: bool = False) -> Recordings:
    by_recording, regions = read_labels(labels, nameless=nameless), read_scored_regions(labels)
    root, files, left_out = _audio_in(audio)
    named, begun = _files_by_recording(by_recording, files)
    if lost := [name for name in by_recording if name not in named and name not in begun]:
        remedy = f"Name each recording as its file is named, such as {_stem(files[0])}"
        raise RightVoiceError(
            by_recording[lost[0]][0].where, f"no audio file in {audio} is named for {name_some(lost, 4)}", remedy
        )
    recordings = []
    for name, own in sorted(by_recording.items()):
        if regions and name not in regions:
            left_out.append(LeftOut(name, "", "the UEM has no region in it"))
            continue
        whole, legs = (tuple(AudioTrack(root / file) for file in found.get(name, ())) for found in (named, begun))
        unscored = [(label.start_s, label.end_s) for label in own if label.speaker == UNSCORED]
        unscored += outside(regions[name]) if regions else []
        spoken = tuple(label for label in own if label.speaker != UNSCORED)
        recordings.append(LabelledRecording(name, whole or legs, spoken, tuple(unscored), legs=legs if whole else ()))
    used = {file for found in (named, begun) for own in found.values() for file in own}
    left_out += [LeftOut(file, "", "no label names it") for file in files if file not in used]
    return Recordings(TITLE, tuple(recordings), own=True, left_out=tuple(left_out))


def load_unlabelled(audio: Path) -> Recordings:
    """Each file is a recording."""
    root, files, left_out = _audio_in(audio)
    recordings = tuple(LabelledRecording(_stem(file), (AudioTrack(root / file),)) for file in files)
    return Recordings(TITLE, recordings, own=True, left_out=tuple(left_out))


def _audio_in(path: Path) -> tuple[Path, list[str], list[LeftOut]]:
    """The folder, its audio files, and those that cannot be used. Of a file and its conversion, the lossless one."""
    root, files = listed(path)
    by_suffix = {
        *audio_files(files),
        *unread_audio(files),
        *(f for f in files if f.lower().endswith(tuple(HEADERLESS))),
    }
    found = [file for file in files if path.is_file() or file in by_suffix or _holds_audio(root / file)]
    left_out = [LeftOut(printable(file), "", _BAD_NAME) for file in found if file != printable(file)]
    by_stem: dict[str, str] = {}
    for file in sorted(
        found, key=lambda file: [not file.lower().endswith(s) for s in (AUDIO_SUFFIXES[:2], AUDIO_SUFFIXES)]
    ):
        if file == printable(file):
            by_stem.setdefault(_stem(file), file)
    if not by_stem:
        cause = f"{left_out[0].recording}: {_BAD_NAME}" if left_out else "it holds no audio"
        raise RightVoiceError(path, cause, "Name a folder of recordings, in any common format")
    return root, sorted(by_stem.values()), left_out


def _holds_audio(path: Path) -> bool:
    if path.suffix.lower() in (*LABEL_SUFFIXES, ".uem") or not path.is_file():
        return False
    try:
        with open_audio(path):
            return True
    except RightVoiceError:
        return False


def _stem(file: str) -> str:
    """A switch may name a call `1700000000.12`, with no suffix."""
    return re.sub(r"\.\d?[^\W\d]\w{0,5}$", "", file)


def with_enrollments(found: Recordings, folder: Path) -> Recordings:
    """A file is `<recording>/<speaker>`, `<recording>_<speaker>`, or `<speaker>` for a name that means one person."""
    root, files, unread = _audio_in(folder)
    by_key: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for file in files:
        *above, stem = _stem(file).split("/")
        keys = {(speaker_key(stem),), *((speaker_key(parent), speaker_key(stem)) for parent in above[-1:])}
        keys |= {(speaker_key(stem[: at.start()]), speaker_key(stem[at.end() :])) for at in re.finditer("[-_. ]", stem)}
        for key in keys:
            by_key[key].append(file)
    seen_in = Counter(speaker for recording in found.recordings for speaker in recording.speakers)
    recordings, used = [], set()
    for recording in found.recordings:
        own = dict(recording.enrollments)
        for speaker in recording.speakers:
            local = by_key[speaker_key(recording.id.rpartition("/")[2]), speaker_key(speaker)]
            fitting = local or [file for file in by_key[(speaker_key(speaker),)] if "/" not in file]
            if fitting and not local and seen_in[speaker] > 1 and not found.global_speakers:
                cause = f"{seen_in[speaker]} recordings have a speaker called {speaker}, who may not be one person"
                remedy = f"Pass --global-speakers if they are, or give a file for each, as {recording.id}/{fitting[0]}"
                raise RightVoiceError(root / fitting[0], cause, remedy)
            if len(fitting) > 1:
                raise RightVoiceError(folder, f"{name_some(fitting)} could each be {speaker}'s sample", "Keep one")
            if fitting:
                own[speaker] = root / fitting[0]
                used.add(fitting[0])
        recordings.append(replace(recording, enrollments=own))
    if not used:
        remedy = f"Name each file as its speaker is labelled, such as {next(iter(seen_in), 'anna')}.wav"
        raise RightVoiceError(folder, "no audio file in it is named for a speaker", remedy)
    unused = (LeftOut(file, "", "this sample names no speaker") for file in files if file not in used)
    return replace(found, recordings=tuple(recordings), left_out=(*found.left_out, *unread, *unused))


def _files_by_recording(
    names: Collection[str], files: Sequence[str]
) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """The files of each recording's name, and those that begin with it or lie in a folder of that name."""
    exact: dict[str, list[str]] = defaultdict(list)
    for file in files:
        for key in set(map(speaker_key, path_endings(_stem(file)))):
            exact[key].append(file)
    named: dict[str, list[str]] = {}
    for name in names:
        endings = map(speaker_key, path_endings(name))
        if fitting := next((exact[ending] for ending in endings if ending in exact), None):
            named[name] = [file for file in fitting if _stem(file) == name] or fitting
    taken: dict[str, str] = {}
    for name, own in named.items():
        for file in own:
            if taken.setdefault(file, name) != name:
                raise RightVoiceError(file, f"labels name it both {taken[file]} and {name}", "Use one name for it")
    by_key, begun = {speaker_key(name): name for name in names}, dict[str, list[str]]()
    for file in (file for file in files if file not in taken):
        folder, _, stem = _stem(file).rpartition("/")
        starts = [stem[: at.start()] for at in re.finditer("[-_. ]", stem)][::-1]
        keys = map(speaker_key, (*starts, folder, folder.rpartition("/")[2]))
        if owners := [by_key[key] for key in keys if key in by_key]:
            begun.setdefault(min(owners, key=lambda name: name in named), []).append(file)
    return named, begun
