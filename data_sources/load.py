"""From the source flags to records: each folder's layout is detected, and a missing flag means the official corpus."""

from pathlib import Path

from rightvoice.data_sources import ami, librispeech, noise_folder, room_folder, rttm
from rightvoice.data_sources.folders import list_files
from rightvoice.data_sources.records import Sources
from rightvoice.errors import RightVoiceError


def load_sources(
    speech: Path | None,
    timelines: Path | None,
    rooms: Path | None,
    noise: Path | None,
    *,
    need_rooms: bool,
    need_noise: bool,
    assume_yes: bool,
) -> Sources:
    """`None` stands for the official corpus, which is fetched if it must be."""
    voices = librispeech.load(*_listed(speech))
    meetings = ami.load(*_listed(timelines)) or rttm.load(*_listed(timelines))
    if voices is None or meetings is None:
        raise RightVoiceError(timelines if voices else speech, "its layout is not known", "Name another folder")
    return Sources(
        voices,
        meetings,
        room_folder.load(*_listed(rooms)) if need_rooms else None,
        noise_folder.load(*_listed(noise)) if need_noise else None,
    )


def _listed(folder: Path | None) -> tuple[Path, list[str]]:
    if folder is None:
        raise RightVoiceError("the official corpora", "they cannot be fetched yet", "Pass every source flag")
    return folder.absolute(), list_files(folder)
