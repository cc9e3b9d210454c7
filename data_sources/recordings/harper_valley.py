"""Harper Valley: calls to a bank, with a file for the agent and one for the caller, and text corrected by people."""

from pathlib import Path
from statistics import median_low

from msgspec import Struct

from rightvoice.data_sources.folders import audio_files, list_files, without_suffix
from rightvoice.data_sources.recordings.records import AudioTrack, LabelledRecording, LeftOut, Recordings
from rightvoice.errors import RightVoiceError
from rightvoice.formats.timed_text import Segment, as_labels
from rightvoice.util.files import read_json

ROLES = ("agent", "caller")
RESTORE = "Restore it from the corpus"


class _Said(Struct):
    """`start_ms` is on the clock of the speaker's own file, and `offset_ms` on the one that both share."""

    speaker_role: str
    start_ms: int
    offset_ms: int
    duration_ms: int
    human_transcript: str


class _Side(Struct):
    speaker_id: int


class _CallSides(Struct):
    agent: _Side
    caller: _Side


def load(folder: Path) -> Recordings:
    root = next((each for each in (folder, folder / "data") if (each / "transcript").is_dir()), None)
    if root is None or not (root / "audio").is_dir():
        remedy = "Name the corpus's folder that holds audio/, transcript/ and metadata/"
        raise RightVoiceError(folder, "it is not Harper Valley's layout", remedy)
    audio = {without_suffix(file): root / "audio" / file for file in audio_files(list_files(root / "audio"))}
    recordings, left_out = [], []
    for call in (without_suffix(file) for file in list_files(root / "transcript", 1) if file.endswith(".json")):
        path = root / "transcript" / f"{call}.json"
        said = read_json(path, list[_Said], RESTORE)
        sides = read_json(root / "metadata" / path.name, _CallSides, RESTORE)
        names = {"agent": str(sides.agent.speaker_id), "caller": str(sides.caller.speaker_id)}
        if any(f"{role}/{call}" not in audio for role in ROLES):
            left_out.append(LeftOut(call, "", "the audio of one side is missing"))
        elif {each.speaker_role for each in said} != set(ROLES) or names["agent"] == names["caller"]:
            left_out.append(LeftOut(call, "", "it is not a call between two people who both speak"))
        else:
            recordings.append(_call(path, said, names, {role: audio[f"{role}/{call}"] for role in ROLES}))
    return Recordings("Harper Valley", tuple(recordings), True, language="en", left_out=tuple(left_out))


def _call(path: Path, said: list[_Said], names: dict[str, str], files: dict[str, Path]) -> LabelledRecording:
    """The word times in the corpus belong to a recogniser's words, so the labels are the people's segments."""
    late_ms = {role: median_low(s.offset_ms - s.start_ms for s in said if s.speaker_role == role) for role in ROLES}
    delay_s = {role: (late_ms[role] - min(late_ms.values())) / 1000 for role in ROLES}
    labels = []
    for number, each in enumerate(said, 1):
        start_s = max(each.start_ms / 1000 + delay_s[each.speaker_role], 0)
        end_s, where = start_s + each.duration_ms / 1000, f"{path}, segment {number}"
        labels.append(Segment(names[each.speaker_role], start_s, end_s, each.human_transcript, where))
    tracks = tuple(AudioTrack(files[role], speaker=names[role], delay_s=delay_s[role]) for role in ROLES)
    return LabelledRecording(path.stem, tracks, tuple(as_labels(labels)), roles={names[role]: role for role in ROLES})
