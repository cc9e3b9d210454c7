"""Timelines from RTTM files, as any diarization corpus or system writes them."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from rightvoice.data_sources.folders import printable
from rightvoice.data_sources.records import Meeting, Segment, Timelines
from rightvoice.data_sources.segments import make_meeting
from rightvoice.errors import RightVoiceError
from rightvoice.util.progress import notify
from rightvoice.util.text import read_lines

OTHER_TYPES = re.compile("SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P|SPKR-INFO")
EMPTY = "<NA>"
LONGEST_RECORDING_S = 48 * 3600
FORM = "Write it as: SPEAKER recording 1 start duration <NA> <NA> speaker <NA> <NA>, with times in seconds"


def load(root: Path, files: Sequence[str]) -> Timelines | None:
    """`None` if the folder has no RTTM file."""
    files = [file for file in files if file.lower().endswith(".rttm")]
    if not files:
        return None
    turns: dict[str, dict[str, list[Segment]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        for _, recording, turn in read_turns(root / file):
            turns[recording][file].append(turn)
    meetings = [meeting for recording in turns for meeting in _meetings(recording, turns[recording])]
    if len(meetings) > len(turns):
        notify(f"{root}: some recordings are annotated differently in several files; each file counts as a meeting.")
    meetings.sort(key=lambda meeting: meeting.id)
    return Timelines("RTTM files", tuple(meeting for meeting in meetings if meeting.segments))


def _meetings(recording: str, by_file: dict[str, list[Segment]]) -> list[Meeting]:
    """Files with different speakers make one meeting. Laying two accounts of one speaker together would invent one."""
    distinct: dict[tuple[Segment, ...], str] = {}
    for file, turns in by_file.items():
        distinct.setdefault(make_meeting(recording, turns).segments, file)
    if len(distinct) == 1:
        return [Meeting(recording, *distinct)]
    speakers = [speaker for segments in distinct for speaker in {segment.speaker for segment in segments}]
    if len(speakers) > len(set(speakers)):
        return [Meeting(f"{recording} ({printable(file)})", segments) for segments, file in distinct.items()]
    return [make_meeting(recording, (segment for segments in distinct for segment in segments))]


def read_turns(path: Path) -> Iterator[tuple[str, str, Segment]]:
    """Each turn, after its file and line and its recording."""
    for number, line in enumerate(read_lines(path), 1):
        fields = line.partition(";;")[0].split()
        if not fields or fields[0].startswith((";", "#")) or OTHER_TYPES.fullmatch(fields[0].upper()):
            continue
        try:
            yield f"{path}, line {number}", *_turn(fields)
        except ValueError as error:
            raise RightVoiceError(f"{path}, line {number}", str(error), FORM) from None


def _turn(fields: list[str]) -> tuple[str, Segment]:
    if fields[0].upper() != "SPEAKER" or len(fields) < 8:
        raise ValueError(f"{' '.join(fields)[:60]!r} is not an RTTM line")
    # Names with spaces break the format but are common. The two empty fields then show where the times end.
    after = next((at for at in range(5, len(fields) - 2) if fields[at] == fields[at + 1] == EMPTY), 5)
    speaker = _speaker(fields[after + 2 :])
    if not speaker:
        raise ValueError("it names no speaker")
    start_s, duration_s = _seconds(fields[after - 2], "start"), _seconds(fields[after - 1], "duration")
    return " ".join(fields[1 : after - 3]), Segment(speaker, start_s, start_s + duration_s)


def _speaker(words: list[str]) -> str:
    """The name, without the confidence and look-ahead that may follow it. A whole number is part of the name."""
    name = words[:1]
    for word in words[1:]:
        if word == EMPTY or re.fullmatch(r"\d*[.,]\d+|NA", word):
            break
        name.append(word)
    return "" if name[0] == EMPTY else " ".join(name)


def _seconds(text: str, what: str) -> float:
    try:
        seconds = float(text.replace(",", "."))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds <= LONGEST_RECORDING_S:
        raise ValueError(f"the {what} is {text}")
    return seconds
