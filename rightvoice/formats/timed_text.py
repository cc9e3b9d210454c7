"""What every reader of labels and transcripts returns, and the one parser of their times."""

import html
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rightvoice.errors import RightVoiceError

LONGEST_RECORDING_S = 48 * 3600
# The speaker of a stretch that must not be scored.
UNSCORED = "<unscored>"

_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:\.\d*)?)")
_MARK = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}")
_NAME = re.compile(r"[^\s:!?,\[\]]{0,40}( [^\s:!?,]{1,40}){0,2}(?<!\.)")
_MOST_NAMES = 8
_NOT_TEXT = re.compile(r"\x1b\[[\d;]*m|\0")  # a terminal's colours, and padding
_NO_VOICE = re.compile(
    r"\W*(noise|music|baby|dog|click|typing|sil|silence|static|beep|ring(ing)?|dtmf|no.?speech|pause|sp)\W*", re.I
)


class Segment(NamedTuple):
    """A word, a phrase or a turn. What its format does not give is empty, and `text` is then `None`.

    `where` is its file and line, for messages.
    """

    speaker: str
    start_s: float
    end_s: float
    text: str | None = None
    where: str = ""
    recording: str = ""
    channel: str = ""


def seconds(value: object, what: str, where: str, *, per_second: int = 1, signed: bool = False) -> float:
    """A time as people and tools write it. Only with `signed` may it be negative.

    >>> seconds("1:02.5", "start", ""), seconds("2,5 s", "start", ""), seconds("1,500", "end", "", per_second=1000)
    (62.5, 2.5, 1.5)
    """
    remedy = "Give seconds from the start of the recording, as 62.5 or 0:01:02.5"
    text = "" if value is None else str(value).strip().removeprefix("'")
    if not text:
        raise RightVoiceError(where, f"it has no {what} time", remedy)
    # A comma parts the thousands in milliseconds, and before a decimal point.
    thousands = per_second != 1 or re.search(r",\d{3}\.", text)
    text = re.sub(r"\s*s(ec)?$", "", text).replace(",", "" if thousands else ".")
    try:
        clock = _CLOCK.fullmatch(text)
        time_s = 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3]) if clock else float(text) / per_second
    except (ValueError, OverflowError):
        time_s = math.nan
    if not 0 <= (abs(time_s) if signed else time_s) <= LONGEST_RECORDING_S:
        raise RightVoiceError(where, f"its {what} is {str(value)[:40]!r}, which is not a time", remedy)
    return time_s


def as_labels(segments: Iterable[Segment]) -> Iterator[Segment]:
    """Timed to the millisecond, and without marks. One that only marks a noise is dropped; `[laugh]` is still a voice.

    >>> [each.text for each in as_labels(Segment("A", 0, 1, text) for text in ("so [cough] yes", "[noise]", "[laugh]"))]
    ['so yes', '']
    """
    for segment in segments:
        start_s, end_s, text = segment.start_s, segment.end_s, segment.text
        if not 0 <= start_s <= end_s:
            fault = f"ends at {end_s:g} s, before it starts" if end_s < start_s else "starts before the recording,"
            remedy = "Give its start and its end, from the start of the recording"
            raise RightVoiceError(segment.where, f"it {fault} at {start_s:g} s", remedy)
        if text is not None:
            text = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), _NOT_TEXT.sub("", text))
            text = unicodedata.normalize("NFC", text)
            marks, text = _MARK.findall(text), " ".join(_MARK.sub(" ", text).split())
            if marks and not text and all(map(_NO_VOICE.fullmatch, marks)):
                continue
        yield segment._replace(start_s=round(start_s, 3), end_s=round(end_s, 3), text=text)


def are_names(texts: Sequence[str]) -> bool:
    """Whether labels name who speaks, rather than hold what is said: they are short, and few.

    >>> are_names(["agent", "Anna Berg", "agent"]), are_names(["Hello.", "Yes"])
    (True, False)
    """
    distinct = set(texts)
    return len(distinct) <= max(_MOST_NAMES, len(texts) / 20) and all(map(_NAME.fullmatch, distinct))
