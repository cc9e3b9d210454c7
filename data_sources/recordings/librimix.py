"""Libri2Mix as its own scripts write it, with the list of enrollments that published results use.

A line of the list is `mixture utterance enrollment`, as in `a_b a s2/c_d`, where `a` to `d` are LibriSpeech's ids.
"""

import re
from collections import defaultdict
from pathlib import Path

from rightvoice.data_sources.folders import audio_files, list_files, without_suffix
from rightvoice.data_sources.recordings.records import AudioTrack, LabelledRecording, LeftOut, Recordings
from rightvoice.errors import RightVoiceError
from rightvoice.formats.text import read_lines

MIXTURES = ("mix_clean", "mix_both")
_LINE = re.compile(r"(\d+-\d+-\d+(?:_\d+-\d+-\d+)+)\s+(\S+)\s+s(\d)/([\d_-]+)(?:\.wav)?")
_FORM = "Write each line as: mixture_id utterance_id s1/other_mixture_id"


def load(folder: Path, path: Path | None) -> Recordings:
    """`folder` holds the mixtures, and `path` is the list."""
    mixtures, root = folder.absolute(), folder.absolute().parent
    if mixtures.name not in MIXTURES:
        remedy = "Name one such folder, as Libri2Mix/wav16k/min/test/mix_clean"
        raise RightVoiceError(folder, f"it is not {' or '.join(MIXTURES)}", remedy)
    if path is None or not path.is_file():
        remedy = "Name it with --samples. Published results use SpeakerBeam's map_mixture2enrollment"
        raise RightVoiceError(path or root, "there is no list of enrollments", remedy)
    files = {without_suffix(file): root / file for file in audio_files(list_files(root, 2))}

    def file(name: str) -> Path:
        if name not in files:
            raise RightVoiceError(root / f"{name}.wav", "the file is missing", f"Use the split that {path.name} is for")
        return files[name]

    enrollments: dict[str, dict[str, Path]] = defaultdict(dict)
    for number, line in enumerate(read_lines(path), 1):
        where, fields = f"{path}, line {number}", _LINE.fullmatch(line.strip())
        if not line.strip():
            continue
        if not fields or fields[2] not in fields[1].split("_"):
            raise RightVoiceError(where, "it does not name a mixture, one of its utterances and an enrollment", _FORM)
        reader = _readers(fields[2])[0]
        if _readers(fields[4])[int(fields[3]) - 1 :][:1] != [reader]:
            raise RightVoiceError(where, f"its enrollment is not by reader {reader}", _FORM)
        enrollments[fields[1]][reader] = file(f"s{fields[3]}/{fields[4]}")
    recordings = []
    for name, own in sorted(enrollments.items()):
        roles = {reader: f"s{number}" for number, reader in enumerate(_readers(name), 1)}
        if len(roles) < len(_readers(name)):
            raise RightVoiceError(name, "one reader is in this mixture twice", f"Take its lines out of {path.name}")
        tracks = [AudioTrack(file(f"{mixtures.name}/{name}"), "mixture")]
        tracks += [AudioTrack(file(f"{role}/{name}"), speaker=reader) for reader, role in roles.items()]
        tracks += [AudioTrack(file(f"noise/{name}"), "background")] if mixtures.name == "mix_both" else []
        recordings.append(LabelledRecording(name, tuple(tracks), enrollments=own, roles=roles))
    every = (name.partition("/")[2] for name in files if name.startswith(f"{mixtures.name}/"))
    left_out = tuple(LeftOut(name, "", "the list has no line for it") for name in every if name not in enrollments)
    title = f"LibriMix {'/'.join(mixtures.parts[-4:])}" if root.parent.name in ("min", "max") else "LibriMix"
    return Recordings(title, tuple(recordings), True, published=True, language="en", left_out=left_out)


def _readers(name: str) -> list[str]:
    return [utterance.partition("-")[0] for utterance in name.split("_")]
