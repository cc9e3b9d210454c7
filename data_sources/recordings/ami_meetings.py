"""AMI's test meetings on one microphone, with the manual words, and each speaker's headset as the ceiling."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from posixpath import basename

from rightvoice.data_sources.corpora import ami
from rightvoice.data_sources.corpora.ami_audio import DISTANT, TEST_MINUTES, audio_corpus
from rightvoice.data_sources.fetch.cache import corpus_dir
from rightvoice.data_sources.fetch.fetching import fetch
from rightvoice.data_sources.folders import audio_files, list_files, without_suffix
from rightvoice.data_sources.recordings.records import AudioTrack, LabelledRecording, LeftOut, Recordings
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.formats.timed_text import Segment
from rightvoice.util.progress import notify


def load(folder: Path | None, microphone: str, *, assume_yes: bool) -> Recordings:
    """With no folder, everything is downloaded. With one, only the annotations are, and only if it lacks them."""
    if folder is None:
        fetch([ami.CORPUS, corpus := audio_corpus(microphone)], assume_yes=assume_yes)
        folder = corpus_dir(corpus)
    files = _by_name(folder)
    audio = {without_suffix(name): files[name] for name in audio_files(list(files))}
    meetings = [meeting for meeting in TEST_MINUTES if f"{meeting}.{microphone}" in audio]
    if not meetings:
        remedy = f"Name a folder with files such as ES2004a.{microphone}.wav, or none to download them"
        raise RightVoiceError(folder, "it holds none of AMI's test meetings", remedy)
    if "meetings.xml" not in files:
        fetch([ami.CORPUS], assume_yes=assume_yes)
        files = _by_name(corpus_dir(ami.CORPUS))
    seats: dict[str, list[dict[str, str]]] = {
        meeting.get("observation", ""): [speaker.attrib for speaker in meeting.iter("speaker")]
        for meeting in ami.parse(files["meetings.xml"]).iter("meeting")
    }
    if unknown := [meeting for meeting in meetings if not seats.get(meeting)]:
        raise RightVoiceError(files["meetings.xml"], f"it lacks the speakers of {name_some(unknown)}", ami.RESTORE)
    worn = {
        meeting: {seat["global_name"]: f"{meeting}.Headset-{seat['channel']}" for seat in seats[meeting]}
        for meeting in meetings
    }
    if lacking := [name for own in worn.values() for name in own.values() if name not in audio]:
        notify(f"{folder} lacks {name_some(lacking, 3)}, so the set has no headsets and no ceiling.")
    recordings = []
    for meeting in meetings:
        headsets = [] if lacking else [AudioTrack(audio[name], "headset", who) for who, name in worn[meeting].items()]
        words = tuple(word for seat in seats[meeting] for word in _words(files, meeting, seat))
        recordings.append(
            LabelledRecording(meeting, (AudioTrack(audio[f"{meeting}.{microphone}"], "mixture"), *headsets), words)
        )
    left_out = tuple(
        LeftOut(name, "", "its audio is not in the folder") for name in TEST_MINUTES if name not in meetings
    )
    title = f"AMI test meetings, {'distant microphone' if microphone == DISTANT else 'headset mix'}"
    return Recordings(title, tuple(recordings), True, language="en", left_out=left_out)


def _by_name(folder: Path) -> dict[str, Path]:
    return {basename(file): folder / file for file in list_files(folder)}


def _words(files: Mapping[str, Path], meeting: str, seat: Mapping[str, str]) -> Iterator[Segment]:
    name = f"{meeting}.{seat['nxt_agent']}.words.xml"
    if name not in files:
        raise RightVoiceError(name, "the file is missing from the annotations", ami.RESTORE)
    elements = list(ami.parse(files[name]))
    for place, start_s, end_s in ami.timed_words(files[name], elements):
        # Letters that are spelt out are written as T_V_.
        text = " ".join((elements[place].text or "").replace("_", " ").split())
        yield Segment(seat["global_name"], start_s, max(start_s, end_s), text, str(files[name]))
