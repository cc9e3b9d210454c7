"""From the source flags to records: each folder's layout is detected, and a missing flag means the official corpus."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from rightvoice.data_sources.catalogue import LAYOUTS
from rightvoice.data_sources.corpora import ami, common_voice, fsd50k, libritts_r, reverbdb
from rightvoice.data_sources.corpus import Corpus
from rightvoice.data_sources.fetch import cache
from rightvoice.data_sources.fetch.fetching import fetch
from rightvoice.data_sources.folders import list_files, printable, unread_audio
from rightvoice.data_sources.own import noise_folder, room_folder, rttm, speaker_folders
from rightvoice.data_sources.own.archives import open_source
from rightvoice.data_sources.records import Noise, Rooms, Sources, Speech, Timelines
from rightvoice.errors import RightVoiceError, counted, name_some
from rightvoice.util.progress import notify

T = TypeVar("T")
Records = TypeVar("Records", Speech, Rooms, Noise)


def load_sources(
    speech: Path | None,
    timelines: Path | None,
    rooms: Path | None,
    noise: Path | None,
    *,
    need_rooms: bool,
    need_noise: bool,
    assume_yes: bool,
    training: bool = False,
) -> Sources:
    """Each path is a folder or an archive. `None` stands for the official corpus, which is fetched if it must be.

    For `training`, the official speech and noise are the parts that the benchmark never uses. The official meetings and
    rooms have no such part.
    """
    speech_corpus = libritts_r.TRAINING if training else libritts_r.CORPUS
    noise_corpus = fsd50k.TRAINING if training else fsd50k.CORPUS
    # The user's own sources come first, so that a mistake in one shows before a long download and not after it.
    own_speech = load_speech(speech) if speech else None
    own_timelines = load_timelines(timelines) if timelines else None
    own_rooms = load_rooms(rooms) if rooms and need_rooms else None
    own_noise = load_noise(noise) if noise and need_noise else None
    official = [
        (ami.CORPUS, not timelines),
        (speech_corpus, not speech),
        (noise_corpus, need_noise and not noise),
        (reverbdb.CORPUS, need_rooms and not rooms),
    ]
    fetch([corpus for corpus, wanted in official if wanted], assume_yes=assume_yes)
    return Sources(
        own_speech or load_speech(official_folder(speech_corpus)),
        own_timelines or load_timelines(official_folder(ami.CORPUS)),
        own_rooms or (load_rooms(official_folder(reverbdb.CORPUS)) if need_rooms else None),
        own_noise or (load_noise(official_folder(noise_corpus)) if need_noise else None),
    )


def official_folder(corpus: Corpus) -> Path:
    """The source flag that a fetched corpus amounts to."""
    return cache.corpus_dir(corpus) / corpus.subfolder


def summary(corpus: Corpus) -> str:
    """What a fetched corpus holds, in a few words."""
    folder = official_folder(corpus)
    if corpus.flag == "--speech":
        speech = load_speech(folder)
        counts = {"reader": len(speech.readers), "utterance": len(speech.utterances)}
    elif corpus.flag == "--timelines":
        counts = {"meeting": len(load_timelines(folder).meetings)}
    elif corpus.flag == "--rooms":
        rooms = load_rooms(folder).rooms
        counts = {"microphone": len(rooms), "response": sum(len(room.files) for room in rooms)}
    else:
        kinds = Counter(clip.kind for clip in load_noise(folder).clips)
        counts = {"noise clip": kinds["noise"], "music clip": kinds["music"]}
    return ", ".join(counted(count, thing) for thing, count in counts.items())


def load_speech(path: Path) -> Speech:
    folder = open_source(path, libritts_r.CORPUS)
    speech = common_voice.load(folder) or _read_audio("speech", folder, speaker_folders.load)
    if not speech.utterances:
        raise RightVoiceError(path, _nothing_usable("utterance", speech.left_out), "Check it, or name another --speech")
    return speech


def load_timelines(path: Path) -> Timelines:
    if path.suffix.lower() == ".rttm" and path.is_file():
        timelines = rttm.load(path.parent, [path.name])
    else:
        folder = open_source(path, ami.CORPUS)
        timelines = _read("timelines", folder, list_files(folder), rttm.load)
    if timelines is None:
        raise RightVoiceError(path, "it holds no *.rttm and no *.words.xml", "Name RTTM files or the AMI annotations")
    if not timelines.meetings:
        raise RightVoiceError(path, "nobody speaks in its files", "Check them, or name another --timelines")
    return timelines


def load_rooms(path: Path) -> Rooms:
    rooms = _read_audio("rooms", open_source(path, reverbdb.CORPUS), room_folder.load)
    if not rooms.rooms:
        raise RightVoiceError(
            path,
            "it holds no usable room response",
            "Name a folder of WAV responses, or a ReverbDB tree with two or more loudspeaker positions",
        )
    return rooms


def load_noise(path: Path) -> Noise:
    noise = _read_audio("noise", open_source(path, fsd50k.WITH_DEV), noise_folder.load)
    if not noise.clips:
        raise RightVoiceError(path, _nothing_usable("clip", noise.left_out), "Check it, or name another --noise")
    return noise


def _read_audio(kind: str, folder: Path, load_own: Callable[[Path, Sequence[str]], Records]) -> Records:
    """As `_read`, but audio that cannot be used for its name or format is set aside first, and named."""
    files = list_files(folder)
    unread = unread_audio(files)
    left_out = {printable(file): reason for file, reason in unread.items()}
    for reason in dict.fromkeys(left_out.values()):
        names = name_some((file for file in left_out if left_out[file] == reason), 3)
        notify(f"{folder}: left out, because {reason}: {names}. Save such files as WAV or FLAC, under UTF-8 names.")
    records = _read(kind, folder, [file for file in files if file not in unread], load_own)
    if isinstance(records, Rooms):
        return records
    return replace(records, left_out=records.left_out | left_out)


def _read(kind: str, folder: Path, files: Sequence[str], load_own: Callable[[Path, Sequence[str]], T]) -> T:
    """The records of the first corpus whose layout the folder has, or else of the folder as a user's own."""
    found = (layout.imported().load(folder, files) for layout in LAYOUTS if layout.gives == kind)
    return next(filter(None, found), None) or load_own(folder, files)


def _nothing_usable(thing: str, left_out: Mapping[str, str]) -> str:
    reasons = "; ".join(f"{count} because {reason}" for reason, count in Counter(left_out.values()).most_common())
    return f"every {thing} is left out: {reasons}" if left_out else f"it holds no {thing}"
