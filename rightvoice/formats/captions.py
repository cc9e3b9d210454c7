"""Cues of text between two times: WebVTT, SRT and Audacity's labels. A speaker's name stands in the text."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from rightvoice.errors import RightVoiceError
from rightvoice.formats.text import read_lines, read_text
from rightvoice.formats.timed_text import Segment, are_names, seconds

_TIMES = re.compile(r"\s*(\S+?)\s*-->\s*(\S+).*")
_VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s+([^>]*)>")
_TAG = re.compile(r"</?(?:[ibucv]|font|lang|ruby|rt)\b[^<>]*>|<[\d:.]+>")
# As WhisperX writes it in subtitles and in Audacity's labels.
_BRACKETED_NAME = re.compile(r"\[([^\[\]]+)\]:|\[\[([^\[\]]+)\]\]")
# Deepgram writes this only where the speaker changes.
_NEW_SPEAKER = re.compile(r"\[(speaker \w+)\]", re.I)
_PLAIN_NAME = re.compile(r"([^:!?\n]{1,50}):(?:\s|$)")
_AUDACITY_LINE = re.compile(r"\s*(-?[\d.,]+)[ \t]+(-?[\d.,]+)(?:[ \t]+(.*))?")


def read_subtitles(path: Path) -> Iterator[Segment]:
    """WebVTT or SRT. A cue with several voices gives a segment for each, all as long as the cue."""
    cues = [
        cue._replace(speaker=speaker.strip(), text=_TAG.sub("", text).strip())
        for cue in _cues(path)
        for speaker, text in _voices(cue.text or "")
    ]
    last = None
    for cue in cues if any(cue.speaker for cue in cues) else _named_in_text(cues):
        # To highlight each word in turn, a cue is shown again for every word.
        if last and (last.speaker, last.text, last.end_s) == (cue.speaker, cue.text, cue.start_s):
            cue = last._replace(end_s=cue.end_s)
        elif last:
            yield last
        last = cue
    if last:
        yield last


def _cues(path: Path) -> Iterator[Segment]:
    """A cue's text runs from its times to an empty line, or to the next cue's number."""
    lines = read_lines(path)
    starts = [at for at, line in enumerate(lines) if "-->" in line]
    for at, following in zip(starts, [*starts[1:], len(lines)], strict=False):
        where, text = f"{path}, line {at + 1}", [line.strip() for line in lines[at + 1 : following]]
        if not (times := _TIMES.fullmatch(lines[at])):
            raise RightVoiceError(where, "it lacks a time", "Write it as 00:01:02.500 --> 00:01:04.000")
        if "" in text:
            text = text[: text.index("")]
        elif following < len(lines) and text and text[-1].isdecimal():
            text.pop()
        yield Segment("", seconds(times[1], "start", where), seconds(times[2], "end", where), "\n".join(text), where)


def _voices(text: str) -> list[tuple[str, str]]:
    before, *rest = _VOICE.split(text)
    return list(zip(rest[::2], rest[1::2], strict=True)) or [("", before)]


def _named_in_text(cues: Sequence[Segment]) -> Iterator[Segment]:
    """`Anna: hello` names a speaker only in a file where most cues start so, since a sentence may hold a colon."""
    plain = 2 * sum(bool(_PLAIN_NAME.match(cue.text or "")) for cue in cues) > len(cues)
    standing = ""
    for cue in _by_voice(cues, plain=plain):
        text = cue.text or ""
        if found := _BRACKETED_NAME.match(text):
            speaker = found[1] or found[2]
        elif found := _NEW_SPEAKER.match(text):
            speaker = standing = found[1]
        elif found := (plain and _PLAIN_NAME.match(text)) or None:
            speaker = found[1]
        else:
            speaker = standing
        yield cue._replace(speaker=speaker.strip(), text=text[found.end() if found else 0 :].strip())


def _by_voice(cues: Sequence[Segment], *, plain: bool) -> Iterator[Segment]:
    """A later line of a cue may start with another name. A plain one must also start some cue, to count as one."""
    names = {found[1] for cue in cues if plain and (found := _PLAIN_NAME.match(cue.text or ""))}
    starts = [_BRACKETED_NAME.pattern, _NEW_SPEAKER.pattern, *(f"{re.escape(name)}:" for name in names)]
    new_voice = re.compile(f"\n(?={'|'.join(starts)})", re.I)
    for cue in cues:
        text = cue.text or ""
        edges = [0, *(found.end() for found in new_voice.finditer(text)), len(text)]
        yield from (cue._replace(text=text[start:end]) for start, end in pairwise(edges))


def is_audacity(path: Path) -> bool:
    return bool(_AUDACITY_LINE.fullmatch(read_text(path).lstrip().partition("\n")[0]))


def read_audacity(path: Path) -> Iterator[Segment]:
    """A label is a speaker's name, or text that may start with one. A label at a single point is passed over."""
    cues = []
    for number, line in enumerate(read_lines(path), 1):
        where = f"{path}, line {number}"
        if not line.strip() or line.startswith("\\"):  # the frequencies of the label above
            continue
        if not (fields := _AUDACITY_LINE.fullmatch(line)):
            raise RightVoiceError(where, "it is not an Audacity label", "Write start, end and label, with tabs between")
        start_s, end_s = seconds(fields[1], "start", where), seconds(fields[2], "end", where)
        if end_s != start_s:
            cues.append(Segment("", start_s, end_s, (fields[3] or "").strip(), where))
    if are_names([cue.text or "" for cue in cues]):
        return (cue._replace(speaker=cue.text or "", text=None) for cue in cues)
    return _named_in_text(cues)
