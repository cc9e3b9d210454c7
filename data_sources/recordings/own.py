"""A user's recordings: a folder of audio, their labels, and perhaps a folder of enrollments."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from rightvoice.data_sources.folders import audio_files, list_files, printable, unread_audio, without_suffix
from rightvoice.data_sources.own.tables import speaker_key
from rightvoice.data_sources.recordings.records import (
    VIDEO_SUFFIXES,
    AudioTrack,
    LabelledRecording,
    LeftOut,
    Recordings,
)
from rightvoice.dataset.trials import WORK_FOLDER
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.formats.labels import holds_labels, read_label_file
from rightvoice.formats.tables import name_key
from rightvoice.formats.timed_text import UNSCORED, Segment
from rightvoice.util.progress import notify

DETAILS = ("none", "activity", "segments", "words")
_SUFFIX = re.compile(r"\.(wav|flac|ogg|opus|mp3|aiff?|m4a|aac|wma|webm|amr|sph|mp4|mkv|mov)$", re.I)


def load(audio: Path, labels: Path) -> Recordings:
    by_recording = read_labels(labels)
    root, files = _listed(audio)
    unread = {file: why for file, why in unread_audio(files).items() if not _is_also_read(file)}
    readable = [
        file for file in (*audio_files(files), *filter(_is_also_read, unread_audio(files))) if file not in unread
    ]
    found = _files_by_recording(by_recording, readable)
    if lost := [name for name in by_recording if name not in found]:
        cause = f"no audio file in {audio} is named for {name_some(lost, 4)}"
        remedy = "Give WAV, FLAC, MP3, Ogg, Opus or M4A files"
        if unread:
            remedy += f", in place of {name_some(map(printable, unread), 2)}"
        elif readable:
            remedy = f"Name each recording as its file is named, such as {without_suffix(readable[0])}"
        raise RightVoiceError(by_recording[lost[0]][0].where, cause, remedy)
    recordings = tuple(
        LabelledRecording(
            name,
            tuple(AudioTrack(root / file) for file in found[name]),
            tuple(label for label in own if label.speaker != UNSCORED),
            tuple((label.start_s, label.end_s) for label in own if label.speaker == UNSCORED),
        )
        for name, own in sorted(by_recording.items())
    )
    used = {file for own in found.values() for file in own}
    unused = {file: "no label names it" for file in readable if file not in used} | unread
    left_out = tuple(LeftOut(printable(file), "", reason) for file, reason in unused.items())
    return Recordings("Own recordings", recordings, own=True, left_out=left_out)


def _is_also_read(file: str) -> bool:
    return file == printable(file) and file.lower().endswith((".sph", ".au", ".caf", ".w64", *VIDEO_SUFFIXES))


def read_labels(path: Path) -> dict[str, list[Segment]]:
    """By recording. Where several files describe one speaker, the most detailed is taken."""
    root, files = _listed(path)
    accounts: dict[str, dict[str, list[Segment]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        if path.is_file() or holds_labels(root / file):
            for label in read_label_file(root / file):
                name = _SUFFIX.sub("", unicodedata.normalize("NFC", label.recording).replace("\\", "/"))
                accounts[name][file].append(label)
    if not accounts:
        remedy = "Give RTTM, STM, SegLST, or a table with the columns recording, speaker, start, end and text"
        raise RightVoiceError(path, "it holds no labels", remedy)
    names = _spellings(label for by_file in accounts.values() for own in by_file.values() for label in own)
    chosen, passed_over = {}, set()
    for recording, by_file in accounts.items():
        kept = _most_detailed(by_file)
        passed_over |= {file for file in by_file if len(kept[file]) < len(by_file[file])}
        chosen[recording] = _joined(recording, {root / file: own for file, own in kept.items()}, names)
    if passed_over:
        notify(f"{path}: more detailed labels are used in place of those in {name_some(sorted(passed_over), 3)}.")
    return chosen


def _most_detailed(by_file: dict[str, list[Segment]]) -> dict[str, list[Segment]]:
    """Labels with text are never joined with labels that lack it, since the words would be incomplete."""
    detail = {file: DETAILS.index(LabelledRecording("", (), tuple(own)).detail) for file, own in by_file.items()}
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


def with_enrollments(found: Recordings, folder: Path) -> Recordings:
    """A file is `<recording>/<speaker>`, `<recording>_<speaker>`, or `<speaker>` for a name that means one person."""
    root, files = _listed(folder)
    by_key: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for file in audio_files(files):
        *above, stem = without_suffix(file).split("/")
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
    unused = (LeftOut(printable(f), "", "this sample names no speaker") for f in audio_files(files) if f not in used)
    return replace(found, recordings=tuple(recordings), left_out=(*found.left_out, *unused))


def _listed(path: Path) -> tuple[Path, list[str]]:
    if not path.exists():
        raise RightVoiceError(path, "there is no such file or folder", "Correct the path")
    if not path.is_dir():
        return path.parent, [path.name]
    # A set may be imported into a folder among its own sources.
    sets = tuple(f"{work.parent.relative_to(path).as_posix()}/" for work in path.rglob(WORK_FOLDER))
    return path, [file for file in list_files(path) if not file.startswith(sets)]


def _files_by_recording(names: Iterable[str], files: Sequence[str]) -> dict[str, list[str]]:
    """The files of the recording's name. Failing that, those in a folder of its name or that begin with it."""
    exact: dict[str, list[str]] = defaultdict(list)
    for file in files:
        steps = without_suffix(file).split("/")
        for key in {speaker_key("/".join(steps[start:])) for start in range(len(steps))}:
            exact[key].append(file)
    found, waiting = {}, {}
    for name in names:
        steps = name.split("/")
        endings = (speaker_key("/".join(steps[start:])) for start in range(len(steps)))
        if fitting := next((exact[ending] for ending in endings if ending in exact), None):
            found[name] = [file for file in fitting if without_suffix(file) == name] or fitting
        else:
            waiting[speaker_key(name)] = name
    taken: dict[str, str] = {}
    for name, own in found.items():
        # Of a file and its conversion, the one that is not lossy.
        ordered = sorted(own, key=lambda file: not file.lower().endswith((".wav", ".flac")), reverse=True)
        found[name] = sorted({without_suffix(file): file for file in ordered}.values())
        for file in own:
            if taken.setdefault(file, name) != name:
                raise RightVoiceError(file, f"labels name it both {taken[file]} and {name}", "Use one name for it")
    for file in (file for file in files if file not in taken):
        folder, _, stem = without_suffix(file).rpartition("/")
        starts = [stem[: at.start()] for at in re.finditer("[-_. ]", stem)][::-1]
        keys = map(speaker_key, (*starts, folder, folder.rpartition("/")[2]))
        if owner := next((waiting[key] for key in keys if key in waiting), None):
            found.setdefault(owner, []).append(file)
    return found
